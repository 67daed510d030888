"""Shows by counting that VMs will find a place, however the ones before them are placed.

Each placement spoils at most one host for the next VM. So a VM that has more hosts than there are VMs can go last, and
is in no other's way. Mostly that holds even if each VM of a host is taken to be as large and as choosy as the worst of
them, and then one count will do: see `Bulk`. Or else one count for each flavor will.

Where few hosts accept a VM, it is enough that one of them has room for all these VMs together.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct

from sparehost.fit.hardware_needs import needing_more_than_sums
from sparehost.fit.links import Links
from sparehost.fit.packer import Packer
from sparehost.fit.search import Choices
from sparehost.model.fleet import VM, Flavor, Resources
from sparehost.model.hostset import HostSet
from sparehost.model.vms import largest_needs, never_evacuated

_NARROW_MARGIN = 10
"""One drain can use it up. Then it is less work to place the VM, and to watch the host that it gets."""
_FEWEST_BY_FAR = 5
"""With fewer hosts, not even a single VM is plentiful by far."""


class Bulk(Struct, frozen=True, gc=False):
    """The VMs of one host, as if all were alike."""

    count: int
    accepted: HostSet
    """The hosts that accept them all."""
    largest: Resources
    refusals: int
    """Their server groups keep none of them off more hosts than this."""


class Bulks:
    """The `Bulk` of each host. It is None if some VM needs a closer look."""

    def __init__(self, links: Links) -> None:
        self._links = links
        self._particular = needing_more_than_sums(links.answers.accepted)
        self._has_limits = any(group.limit for group in links.fleet.groups.values())
        self._bulks: dict[int, Bulk | None] = {}

    @classmethod
    def of(cls, links: Links) -> "Bulks":
        return links.remember(cls, lambda: cls(links))

    def particular(self, vms: Sequence[VM]) -> list[VM]:
        """Those whose needs are more than sums."""
        return [vm for vm in vms if vm.kind in self._particular] if self._particular else []

    def on_host(self, host: int, packer: Packer) -> Bulk | None:
        if host not in self._bulks:
            workload, vms = self._links.workloads[host], self._links.vms_to_protect(host)
            is_plain = vms and workload.accepted and not workload.not_evacuable and not workload.unanswered
            self._bulks[host] = self._bulk(vms, workload.accepted, packer) if is_plain else None
        return self._bulks[host]

    def with_arrivals(self, bulk: Bulk, vms: Sequence[VM], packer: Packer) -> Bulk | None:
        accepted = bulk.accepted
        for vm in vms:
            accepted &= self._links.answers.accepted.get(vm.kind, 0) if vm.kind else 0
        if not accepted or never_evacuated(vms, self._links.fleet.groups) or not (new := self._bulk(vms, -1, packer)):
            return None
        largest = {**bulk.largest, **{r: max(n, bulk.largest.get(r, 0)) for r, n in new.largest.items()}}
        return Bulk(bulk.count + new.count, accepted, largest, max(bulk.refusals, new.refusals))

    def _bulk(self, vms: Sequence[VM], accepted: HostSet, packer: Packer) -> Bulk | None:
        if self.particular(vms):
            return None
        refusals = max([packer.pools.most_refusals(vm) for vm in vms if vm.group], default=0) if self._has_limits else 0
        return Bulk(len(vms), accepted, largest_needs(vms), refusals)


class Split(NamedTuple):
    scarce: Choices
    """These must be placed to know whether they fit. Each comes with the hosts that accept it and have room."""
    plentiful: Sequence[VM]
    """These are sure to fit afterwards."""
    margin: int
    """How many hosts they can do without."""


class _Rooms(dict[Flavor, HostSet]):
    def __init__(self, packer: Packer, hosts: HostSet) -> None:
        self._packer = packer
        self._hosts = hosts

    def __missing__(self, flavor: Flavor) -> HostSet:
        return self.setdefault(flavor, self._packer.with_room(flavor.needs, self._hosts))


class Plenty:
    """The room on some hosts of one zone and cell. It holds for as long as the packer stays as it is now."""

    def __init__(self, links: Links, packer: Packer, hosts: HostSet) -> None:
        self._accepted = links.answers.accepted
        self._packer = packer
        self._hosts = hosts
        self._size = hosts.bit_count()
        self._rooms = _Rooms(packer, hosts)

    def margin_for(self, bulk: Bulk) -> int | None:
        """None unless all its VMs are plentiful by far."""
        count = self._packer.with_room(bulk.largest, self._hosts & bulk.accepted).bit_count()
        over = count - bulk.refusals - 1 - bulk.count
        return over if over > count // 2 else None

    def margin_by_size(self, bulk: Bulk, vms: Sequence[VM]) -> int | None:
        """The same, if only their flavors tell the VMs apart. A large one goes early, so it needs fewer hosts."""
        hosts, margin = self._hosts & bulk.accepted, self._size
        widest = self._packer.with_room({"cpu": bulk.largest["cpu"]}, hosts)
        if hosts.bit_count() <= bulk.count or widest.bit_count() < _FEWEST_BY_FAR:
            return None
        flavors = Counter([vm.kind.flavor for vm in vms if vm.kind])
        for flavor in flavors:
            count = (self._rooms[flavor] & hosts).bit_count()
            if (over := count - bulk.refusals - 1 - bulk.count) <= count // 2:
                over += sum([number for other, number in flavors.items() if other.size < flavor.size])
            if over <= count // 2:
                return None
            margin = min(margin, over)
        return margin

    def split(self, vms: Sequence[VM], needs: Resources) -> Split:
        """The scheduler must have answered for each VM. Together they take no more than `needs`."""
        accepted, rooms, total, margin = self._accepted, self._rooms, len(vms), self._size
        # Amounts are rounded up, because the packer keeps a set of hosts for each.
        roomy = self._packer.with_room({r: 1 << n.bit_length() for r, n in needs.items() if n}, self._hosts)
        scarce, plentiful, least = [], [], min(total, _NARROW_MARGIN)
        for vm in vms:
            kind = vm.kind
            assert kind is not None
            hosts = accepted[kind]
            # The failed host may be among those counted.
            unusable = 1 + self._packer.pools.most_refusals(vm) if vm.group else 1
            if (over := (roomy & hosts).bit_count() - unusable - 1) < _NARROW_MARGIN:
                hosts &= rooms[kind.flavor]
                if (by_number := hosts.bit_count() - unusable - total) >= least or by_number > over >= 0:
                    over = by_number
            if over < 0:
                scarce.append((vm, hosts))
            else:
                plentiful.append(vm)
                if over < margin:
                    margin = over
        return Split(scarce, plentiful, margin)
