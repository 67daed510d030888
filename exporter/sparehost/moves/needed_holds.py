"""Which holds stand in the way of the VMs of down hosts.

Nova evacuates in any order, and puts each VM on whichever enabled host it likes best. So it is not enough that the
enabled hosts have a place for every VM. A hold stays only if its host could take none of the VMs, or if no order and no
choice of hosts can leave a VM without a place.
"""

from bisect import bisect_right
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import accumulate

from sparehost.fit.hardware_needs import needs_more_than_sums
from sparehost.fit.links import Links
from sparehost.fit.packer import Packer
from sparehost.model.fleet import VM, Fleet, Obstacle
from sparehost.model.hostset import HostSet, fold, members, union
from sparehost.model.policy import Policy
from sparehost.model.reservation import Phase
from sparehost.model.vms import never_evacuated, to_evacuate
from sparehost.ports.compute import Service
from sparehost.verdict.judge import Judgement


def waiting_hosts(links: Links) -> dict[str, Sequence[VM]]:
    """The down hosts that still have VMs to evacuate, with those VMs. Masakari also tries those that we would leave."""
    fleet, index = links.fleet, links.index
    waiting: dict[str, Sequence[VM]] = {
        name: to_evacuate(fleet.vms[name], fleet.groups) for name in index.names_of(links.waiting)
    }
    recovering = members(index.set_of(recovering_hosts(fleet)) & links.down)
    return waiting | {index.names[host]: vms for host in recovering if (vms := links.own_vms(host))}


def recovering_hosts(fleet: Fleet) -> Sequence[str]:
    """Those for which Masakari has an open notification."""
    return fleet.masakari.recovering if fleet.masakari else ()


def landings_of(judgement: Judgement, waiting: Collection[str]) -> dict[str, str]:
    """The spares that these down hosts use or are about to use, each with its host."""
    cover, masakari = judgement.cover, judgement.links.fleet.masakari
    claims = {r.target: r.claimed_by for r in cover.stored if r.claimed_by and r.claimed_by in waiting}
    landings = claims | {spare: host for spare, host in cover.needed_by.items() if host in waiting}
    unclaimed = {r.target for r in cover.stored if r.phase is not Phase.IN_USE}
    for host in (name for name in recovering_hosts(judgement.links.fleet) if name in waiting):
        assert masakari is not None
        # Masakari clears the flag of the host that it takes, and the next one in line is then not meant.
        used_up = {m.name for m in masakari.places[host][0].members if not m.reserved}
        if not any(claims.get(spare) == host for spare in used_up):
            pick = next((t for t in masakari.targets(host) if claims.get(t, host) == host), None)
            if pick in unclaimed and landings.get(pick) not in masakari.recovering:
                landings[pick] = host
    return landings


def is_enabled_by_masakari(fleet: Fleet, spare: str, host: str) -> bool:
    """Whether a running recovery may take this spare as its reserved host.

    Masakari waits three minutes first, in which an enabled spare would get Nova's next new VMs. So the hold stays.
    """
    return fleet.masakari is not None and host in fleet.masakari.recovering and spare in fleet.masakari.targets(host)


def why_landing_is_needed(fleet: Fleet, host: str, service: Service | None) -> str | None:
    """Whether someone is about to evacuate this down host through Nova's scheduler. It reads well after "which"."""
    if service and service.forced_down:
        return "is forced down"
    if fleet.masakari and fleet.masakari.targets(host):
        return None  # Masakari enables its reserved host itself. Our reading may be older than its notification.
    # The reason also shows a recovery that has failed, or one by a Masakari that we cannot read.
    is_recovering = host in recovering_hosts(fleet) or (service and service.disabled_by_masakari)
    return "is being recovered by Masakari" if is_recovering else None


def is_reserved_by_others(fleet: Fleet, host: str) -> bool:
    """Someone counts on it staying disabled, so only a down host that needs the room ends its hold."""
    return fleet.masakari is not None and host in fleet.masakari.reserved_by_others


def needed_holds(
    judgement: Judgement, waiting: Mapping[str, Sequence[VM]], held: Collection[str], kept: Collection[str] = ()
) -> dict[str, str]:
    """The `held` hosts that must be enabled, each with a down host that needs it.

    The `kept` ones among them are landings that stay held, because their own host's VMs are forced onto them.
    """
    links, index = judgement.links, judgement.links.index
    needed: dict[str, str] = {}
    closed, fixed = index.set_of(held) & links.up, index.set_of(kept)
    cells = fold((links.cell_of(links.fleet.hosts[name]), index.position[name]) for name in waiting)
    if not closed & ~fixed & union(cells):
        return {}
    recoveries, packer = judgement.recoveries(), Packer(links, Policy())
    landings = {host: index.set_of([spare]) for host, spare in judgement.cover.landings.items()}
    # A landing is enabled only if it has to be, because a new VM could take its room.
    not_promised = fixed | union(landings.values())
    for cell, down in cells.items():
        for name in index.names_of(down):
            promised = index.set_of(recoveries.outlook(index.position[name]).placements.values()) & ~not_promised
            needed |= dict.fromkeys(index.names_of(promised & closed), name)
            closed &= ~promised
        crowd = {vm.id: vm for name in index.names_of(down) for vm in (*waiting[name], *_left_to_others(links, name))}
        vms = [vm for vm in crowd.values() if vm.id not in links.bound_for]
        for host, source in _Crowd(links, packer, vms, cell, landings).hosts_to_open(closed, fixed):
            needed[index.names[host]] = source
    return needed


def _left_to_others(links: Links, host: str) -> list[VM]:
    """We would not evacuate these, but Nova would, for whoever evacuates the whole host."""
    vms = links.own_vms(links.index.position[host])
    obstacles = never_evacuated(vms, links.fleet.groups)
    return [vm for vm in vms if obstacles.get(vm.id) == Obstacle.LOCAL_DISKS or not (vm.protect or vm.id in obstacles)]


class _Crowd:
    """The VMs that compete for the room of one zone and cell."""

    def __init__(
        self, links: Links, packer: Packer, vms: Sequence[VM], cell: HostSet, landings: Mapping[str, HostSet]
    ) -> None:
        self._links = links
        self._packer = packer
        self._vms = vms
        self._cell = cell & links.up
        self._landings = landings
        self._needs = [vm.kind.flavor.needs for vm in vms if vm.kind]
        self._members = Counter(vm.group for vm in vms)
        self._largest: dict[str, list[int]] = {}

    def hosts_to_open(self, closed: HostSet, kept: HostSet) -> Iterator[tuple[int, str]]:
        """Each with the down host that needs it."""
        distinct = list({(vm.kind, vm.group, vm.host): vm for vm in self._vms}.values())
        for vm in distinct:
            landing = self._landings.get(vm.host, 0)
            while closed & ~kept & self._cell and not self._is_sure(vm, ~closed | landing & kept):
                if not (hosts := self._might_take(vm) & closed & ~kept):
                    # All that can still help this VM is that the others go elsewhere.
                    for other in distinct:
                        hosts = self._might_take(other) & closed & ~kept
                        yield from ((host, other.host) for host in members(hosts))
                        closed &= ~hosts
                    return
                # Its landing is lost anyway, and a draining spare protects nobody yet.
                host = self._packer.by_memory(hosts & landing or hosts & self._links.occupied or hosts)
                yield host, vm.host
                closed &= ~(1 << host)

    def _might_take(self, vm: VM) -> HostSet:
        near = self._near(vm)
        if vm.kind not in self._links.answers.accepted:
            return near
        return self._packer.candidates(vm, near) | near & ~self._links.measured

    def _near(self, vm: VM) -> HostSet:
        return self._cell & self._links.within_reach(self._links.fleet.hosts[vm.host])

    def _is_sure(self, vm: VM, enabled: HostSet) -> bool:
        """Whether the other VMs are too few, or too small, to fill all the hosts that have room for this one."""
        packer, others = self._packer, len(self._vms) - 1
        if vm.kind is None or len(self._needs) < len(self._vms):
            return False
        hosts = packer.candidates(vm, self._near(vm) & enabled & self._links.measured)
        if needs_more_than_sums(vm.kind):
            hosts &= self._landings.get(vm.host, 0)
        if hosts.bit_count() > others + packer.pools.most_refusals(vm):
            return True
        allowed = [host for host in members(hosts) if packer.pools.nova_allows(vm, host)]
        # Each other member of its server group can close one host to it, however small that member is.
        rivals = self._members[vm.group] - 1 if packer.pools.most_refusals(vm) else 0
        everything = {resource: self._sums_of_largest(resource)[-1] for resource in vm.kind.flavor.needs}
        if sum(packer.has_room(host, everything) for host in allowed) > rivals:
            return True
        to_fill = max(0, len(allowed) - rivals)
        most_filled, fewest_vms = 0, [len(self._vms)] * len(allowed)
        for resource, amount in vm.kind.flavor.needs.items():
            sums = self._sums_of_largest(resource)
            slack = [packer.free(host, resource) - amount for host in allowed]
            most_filled += bisect_right(list(accumulate(left + 1 for left in sorted(slack))), sums[-1] - amount)
            fewest_vms = [min(count, bisect_right(sums, left)) for count, left in zip(fewest_vms, slack, strict=True)]
        return most_filled < to_fill or sum(sorted(fewest_vms)[:to_fill]) > others

    def _sums_of_largest(self, resource: str) -> list[int]:
        """What no VM takes of it, the largest, the two largest, and so on."""
        if resource not in self._largest:
            amounts = sorted((needs.get(resource, 0) for needs in self._needs), reverse=True)
            self._largest[resource] = list(accumulate(amounts, initial=0))
        return self._largest[resource]
