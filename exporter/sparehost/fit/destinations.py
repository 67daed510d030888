"""The hosts to which a drain may send a VM without costing any host its cover."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from sparehost.fit.hardware_needs import has_numa_needs
from sparehost.fit.links import Links, comparable
from sparehost.fit.packer import UNLIMITED, Packer
from sparehost.fit.recovery import Roles
from sparehost.fit.rules import FIT_ONLY
from sparehost.model.fleet import VM, VMState
from sparehost.model.hostset import HostSet, fold, members, set_of, union

LIVE_STATES = (VMState.ACTIVE, VMState.PAUSED)


class Destinations:
    """A host must keep its links to the other members of its partition, and to each spare that lists it."""

    def __init__(self, links: Links, packer: Packer, partitions: Sequence[HostSet], spares: Roles) -> None:
        self._links = links
        self._packer = packer
        # The spares of one partition have the same sources, apart from themselves.
        by_sources = fold((sources | 1 << spare, spare) for spare, sources in spares.sources.items())
        pairs = (*zip(partitions, partitions, strict=True), *by_sources.items())
        peers_of: defaultdict[HostSet, HostSet] = defaultdict(int)
        for hosts, peers in pairs:
            peers_of[hosts] |= peers & links.targets
        self._reliance = list(peers_of.items())
        """Pairs of some hosts, and the peers to which each of them must keep its link."""
        self._with_spare = union(by_sources)
        # An empty host that has no spare would turn from idle into unprotected.
        self._usable = (links.occupied | self._with_spare) & ~links.doubtful & ~spares.taken
        if masakari := links.fleet.masakari:
            self._usable &= ~links.index.set_of(masakari.reserved_by_others)
        self.closed = set_of(spares.sources)
        """The spares."""
        self.avoided: HostSet = 0
        """These get VMs last."""
        self._keeping_links: dict[int, HostSet] = {}
        self._kept_free = _KeptFree(links, self._reliance)

    def tiers(self, spare: int, partition: HostSet, *, live: bool) -> list[HostSet]:
        usable = self._packer.reach(spare) & self._usable & ~self.closed & ~(1 << spare)
        usable &= self._links.boundaries.no_older_than(spare) if live else -1
        foreign = self._links.boundaries.other_vendors(spare) if live else 0
        tiers = [usable]
        for preferred in (~foreign, ~self.avoided, partition, self._with_spare):
            tiers = [part for hosts in tiers for part in (hosts & preferred, hosts & ~preferred) if part]
        return tiers

    def open_to(self, vm: VM) -> HostSet:
        """The hosts that accept the VM, and whose peers all do too."""
        assert vm.kind is not None
        accepted = self._links.answers.accepted[vm.kind]
        if id(accepted) not in self._keeping_links:
            keeping = unseen = accepted
            while unseen:
                alike, peers = self._peers_of[unseen.bit_length() - 1]
                unseen &= ~alike
                if peers & accepted != peers:
                    keeping &= ~alike
            self._keeping_links[id(accepted)] = keeping
        hosts = self._keeping_links[id(accepted)] & (self._among_twins if has_numa_needs(vm.kind) else -1)
        # A paused VM migrates, but Nova does not evacuate it. It must not make another host short.
        return hosts & set_of(self._links.stuck) if vm.state is VMState.PAUSED else hosts

    def veto(self, vm: VM, host: int) -> HostSet:
        assert vm.kind is not None
        for resource, amount in vm.kind.flavor.needs.items():
            if (kept := self._kept_free[resource].get(host)) and self._packer.free(host, resource) - amount < kept:
                return 1 << host
        return self._packer.pools.ruled_out(vm, host) if vm.group else 0

    @cached_property
    def _peers_of(self) -> list[tuple[HostSet, HostSet]]:
        """For each host: the hosts that are in the same pairs as it, and all their peers."""
        pairs: list[tuple[int, ...]] = [()] * len(self._links.hosts)
        for number, (hosts, _) in enumerate(self._reliance):
            for host in members(hosts):
                pairs[host] += (number,)
        alike = fold((own, host) for host, own in enumerate(pairs))
        found = {own: (hosts, union(self._reliance[number][1] for number in own)) for own, hosts in alike.items()}
        return [found[own] for own in pairs]

    @cached_property
    def _among_twins(self) -> HostSet:
        """The hosts that would keep their links if they ran a VM with NUMA needs."""
        are_twins = self._links.boundaries.are_twins
        return ~union(hosts for hosts, peers in self._reliance if not are_twins(hosts | peers))


class _KeptFree(dict[str, dict[int, int]]):
    """For each resource and host: how much must stay free, so that the host's load still fits its smallest peer."""

    def __init__(self, links: Links, reliance: Sequence[tuple[HostSet, HostSet]]) -> None:
        self._links = links
        self._reliance = reliance

    def __missing__(self, resource: str) -> dict[int, int]:
        links, kept = self._links, self.setdefault(resource, {})
        capacity = [host.capacity.get(resource, 0) for host in links.hosts]
        fit_only = resource in FIT_ONLY
        for hosts, peers in self._reliance:
            least = min([capacity[peer] for peer in members(peers)], default=UNLIMITED)
            for host in members(hosts & links.sizes.at_least(resource, least + 1)):
                # Once a host uses a resource at all, its peers need as much of it as it has.
                usable = least if fit_only or least >= comparable(links.hosts[host], resource) else 0
                kept[host] = max(kept.get(host, 0), capacity[host] - usable)
            if links.room is not links.sizes:
                room = min([links.hosts[peer].room(resource) for peer in members(peers)], default=UNLIMITED)
                for host in members(hosts & links.room.at_least(resource, room + 1)):
                    kept[host] = max(kept.get(host, 0), links.hosts[host].room(resource) - room)
        return kept
