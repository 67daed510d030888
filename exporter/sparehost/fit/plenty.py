"""Shows by counting that VMs will find a place, however the ones before them are placed.

Each placement spoils at most one host for the next VM. So the tenth VM is sure to fit if ten hosts have room for it.
One that has far more hosts than there are VMs goes last, and is in no other's way. Mostly that holds even if each VM
of a host is taken to be as large and as choosy as the worst of them, and then one count will do: see `Bulk`.

Where few hosts accept a VM, it is enough that one of them has room for all these VMs together. Failing that, slots
are counted. A host with room for three such VMs has three slots, and an earlier VM that is two and a half times as
large spoils at most three. The VM is sure to fit if a slot is left.
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from operator import attrgetter
from typing import NamedTuple

from msgspec import Struct

from sparehost.fit.links import Links
from sparehost.fit.packer import Packer
from sparehost.fit.rules import needing_more_than_sums
from sparehost.model.fleet import VM, Flavor, Resources
from sparehost.model.hostset import HostSet
from sparehost.model.vms import largest_needs, never_evacuated, total_needs

_MULTIPLES = (1, 2, 4, 8, 16, 32, 64)
MOST_SLOTS = _MULTIPLES[-1]
"""No more are counted on one host."""


class Batch(Struct, eq=False, gc=False):
    """VMs of one host that are alike, as far as room goes."""

    vms: list[VM]
    accepted: HostSet
    flavor: Flavor
    needs_more_than_sums: bool
    refusals: int
    """Their server groups keep none of them off more hosts than this."""


class Bulk(Struct, frozen=True, gc=False):
    """The VMs of one host, as if all were alike."""

    count: int
    accepted: HostSet
    """The hosts that accept them all."""
    largest: Resources
    refusals: int


class Batches:
    """Sorts VMs into batches, the largest first. The scheduler must have answered for each VM."""

    def __init__(self, links: Links) -> None:
        self._links = links
        self._particular = needing_more_than_sums(links.answers.accepted)
        self._has_limits = any(group.limit for group in links.fleet.groups.values())
        self._of_host: dict[int, Sequence[Batch]] = {}
        self._bulks: dict[int, Bulk | None] = {}

    @classmethod
    def of(cls, links: Links) -> "Batches":
        return links.remember(cls, lambda: cls(links))

    def sort(self, vms: Iterable[VM], packer: Packer) -> Sequence[Batch]:
        accepted, particular = self._links.answers.accepted, self._particular
        batches: dict[tuple[int, Flavor, bool], Batch] = {}
        for vm in vms:
            kind = vm.kind
            assert kind is not None
            # Equal answers are mostly one object, and to hash a large set for each VM would be slow.
            answer, is_particular = accepted[kind], kind in particular
            if batch := batches.get(key := (id(answer), kind.flavor, is_particular)):
                batch.vms.append(vm)
            else:
                batch = batches[key] = Batch([vm], answer, kind.flavor, is_particular, 0)
            if vm.group:
                batch.refusals = max(batch.refusals, packer.pools.most_refusals(vm))
        return sorted(batches.values(), key=attrgetter("flavor.size"), reverse=True)

    def on_host(self, host: int, vms: Iterable[VM], packer: Packer) -> Sequence[Batch]:
        """The same for all the VMs of a host, which are asked for again and again."""
        if host not in self._of_host:
            self._of_host[host] = self.sort(vms, packer)
        return self._of_host[host]

    def bulk(self, host: int, packer: Packer) -> Bulk | None:
        """None if some VM needs a closer look."""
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
        if self._particular and not self._particular.isdisjoint([vm.kind for vm in vms]):
            return None
        refusals = max([packer.pools.most_refusals(vm) for vm in vms if vm.group], default=0) if self._has_limits else 0
        return Bulk(len(vms), accepted, largest_needs(vms), refusals)


class Split(NamedTuple):
    scarce: Sequence[Batch]
    """These must be placed to know whether they fit."""
    plentiful: Sequence[Batch]
    """These are sure to fit afterwards."""
    margin: int
    """How many hosts they can do without."""


class Plenty:
    """The room on some hosts of one zone and cell. It holds for as long as the packer stays as it is now."""

    def __init__(self, packer: Packer, hosts: HostSet) -> None:
        self._packer = packer
        self._hosts = hosts
        self._size = hosts.bit_count()
        self._slots: dict[tuple[Flavor, int], int] = {}
        self._rooms: dict[tuple[Flavor, int], HostSet] = {}

    def margin_for(self, bulk: Bulk) -> int | None:
        """None unless all its VMs are plentiful by far."""
        count = self._packer.with_room(bulk.largest, self._hosts & bulk.accepted).bit_count()
        over = count - bulk.refusals - 1 - bulk.count
        return over if over > count // 2 else None

    def split(self, batches: Sequence[Batch]) -> Split:
        total, margin = sum([len(batch.vms) for batch in batches]), self._size
        in_turn, counts, last, roomy = [], [], [], None
        for batch in batches:
            count = self._with_room(batch, 1).bit_count()
            # The failed host may be among those counted.
            over = count - batch.refusals - 1 - total
            if not (is_last := over > count // 2) and count:
                roomy = self._with_room_for_all(batches, total) if roomy is None else roomy
                roomy_over = (roomy & batch.accepted).bit_count() - batch.refusals - 2
                is_last, over = roomy_over >= max(over, 0), roomy_over
            if is_last:
                last.append(batch)
                if over < margin:
                    margin = over
            elif count:  # One that fits none of these hosts spoils none.
                in_turn.append(batch)
                counts.append(count)
        if len(last) == len(batches):
            return Split((), last, margin)
        scarce, their_margin = self._scarce(in_turn, counts)
        sure = set(plentiful := in_turn[scarce:] + last)
        return Split([batch for batch in batches if batch not in sure], plentiful, min(margin, their_margin))

    def _scarce(self, batches: Sequence[Batch], counts: Sequence[int]) -> tuple[int, int]:
        """How many batches must be placed to know that all fit, and how many hosts the others can do without."""
        margin, placed = self._size, sum([len(batch.vms) for batch in batches])
        for number in range(len(batches), 0, -1):
            batch, count = batches[number - 1], counts[number - 1]
            unusable = batch.refusals + 1
            over = count - unusable - placed
            if over < count // 2 and count > unusable and (slots := self._slots_for(batch)) > unusable * MOST_SLOTS:
                spoiled = sum([len(own.vms) * _spoils(own.flavor, batch.flavor) for own in batches[:number]])
                over = max(over, (slots - spoiled) // MOST_SLOTS - unusable)
            if over < 0:
                return number, margin
            margin, placed = min(margin, over), placed - len(batch.vms)
        return 0, margin

    def _with_room_for_all(self, batches: Sequence[Batch], count: int) -> HostSet:
        # Amounts are rounded up, because the packer keeps a set of hosts for each. A full cloud ends at the first test.
        if not self._packer.with_room({"cpu": 1 << count.bit_length()}, self._hosts):
            return 0
        needs = total_needs([vm for batch in batches for vm in batch.vms])
        return self._packer.with_room({r: 1 << n.bit_length() for r, n in needs.items() if n}, self._hosts)

    def _with_room(self, batch: Batch, many: int) -> HostSet:
        if (hosts := self._rooms.get(key := (batch.flavor, many))) is None:
            wanted = {resource: many * amount for resource, amount in batch.flavor.needs.items()}
            hosts = self._rooms[key] = self._packer.with_room(wanted, self._hosts)
        return hosts & batch.accepted

    def _slots_for(self, batch: Batch) -> int:
        if (key := (batch.flavor, id(batch.accepted))) not in self._slots:
            self._slots[key] = sum(self._with_room(batch, n).bit_count() * (n - n // 2) for n in _MULTIPLES)
        return self._slots[key]


@lru_cache(maxsize=1 << 16)
def _spoils(placed: Flavor, wanted: Flavor) -> int:
    """The most slots for the `wanted` flavor that one placed VM can cost."""
    ratios = (-(-placed.needs.get(resource, 0) // amount) for resource, amount in wanted.needs.items() if amount)
    return min(max(ratios, default=0), MOST_SLOTS)
