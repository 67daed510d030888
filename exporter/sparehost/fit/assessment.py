"""What would become of the VMs of a failed host, and in words why some would stay down."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from sparehost.fit.links import Links
from sparehost.fit.packer import Packer
from sparehost.fit.search import Moves
from sparehost.model.fleet import VM, Kind, Obstacle
from sparehost.model.hostset import HostSet, first, members
from sparehost.model.names import named_group
from sparehost.model.site import storage_needs
from sparehost.model.units import format_amount
from sparehost.text import listed

_MOST_COMPARED = 16

UNCHECKED_NEEDS = "it has NUMA, huge-page or PCI needs, which can be checked only on an empty host like its own"


class Assessment(NamedTuple):
    moves: Moves
    """Unless it is `whole`, without some that are sure to find a place."""
    scarce: Moves
    """Those of them that compete for room. Unless it is `whole`, the places may be worse than an evacuation's."""
    left: Sequence[VM]
    """Nova would evacuate these, but there is no place for them."""
    stuck: Mapping[str, str]
    """Nova would not evacuate these."""
    unchecked: Sequence[VM]
    proven: bool
    contested: HostSet
    margin: int
    """Nothing gets worse unless one of the `contested` hosts loses room, or more others than this."""
    tight: HostSet = 0
    """Some of the `contested` hosts. If another of those loses room, any new places for its VMs will do."""

    @property
    def lost(self) -> int:
        return len(self.left) + len(self.stuck)


class Outlook(NamedTuple):
    """An assessment in words. All is by the VM's id."""

    placements: Mapping[str, str]
    """The host of each VM that has a place, whether that is the spare or free room."""
    unplaced: Mapping[str, str]
    unchecked: Mapping[str, str]
    proven: bool
    """False if a longer search might find places for the unplaced VMs."""


class Wording:
    def __init__(self, links: Links, packer: Packer, available: HostSet) -> None:
        self._links = links
        self._packer = packer
        self._available = available

    def of(self, found: Assessment, room: HostSet) -> Outlook:
        """The packer must be as it was for the assessment, which placed the VMs in the `room`."""
        links, unplaced = self._links, {}
        if found.left:
            unplaced = self._lacks([vm for vm in found.left if not self._packer.candidates(vm, room)], room)
            if crowded_out := [vm for vm in found.left if vm.id not in unplaced]:
                mark = self._packer.place_all(found.scarce)
                unplaced |= self._lacks(crowded_out, room, " once the other VMs are placed")
                self._packer.undo(mark)
                unplaced = {vm.id: unplaced[vm.id] for vm in found.left}
        unplaced |= {vm_id: _why_stuck(obstacle) for vm_id, obstacle in found.stuck.items()}
        unchecked = {vm.id: _why_unchecked(links, vm) for vm in found.unchecked}
        placements = {vm.id: links.index.names[target] for vm, target in found.moves}
        return Outlook(placements, unplaced, unchecked, found.proven or bool(found.stuck))

    def _lacks(self, vms: Sequence[VM], room: HostSet, when: str = "") -> dict[str, str]:
        roomiest: dict[HostSet, int] = {}
        return {vm.id: self._lack(vm, room, when, roomiest) for vm in vms}

    def _lack(self, vm: VM, room: HostSet, when: str, roomiest: dict[HostSet, int]) -> str:
        assert vm.kind is not None
        packer, needs = self._packer, vm.kind.flavor.needs
        if not (accepting := self._links.answers.accepted[vm.kind] & room):
            return self._behind_a_boundary(vm, vm.kind) or "no other available host accepts it"
        if when and packer.candidates(vm, room):
            group = named_group(self._links.fleet, vm.group or "")
            return f"its server group {group} is at its limit on each host that has room"
        but_memory = {resource: amount for resource, amount in needs.items() if resource != "memory"}
        hosts = packer.with_room(but_memory, accepting) or accepting
        if (closest := roomiest.get(hosts)) is None:
            closest = roomiest[hosts] = packer.by_memory(hosts)
        lacking = {r: amount - free for r, amount in needs.items() if amount > (free := packer.free(closest, r))}
        wanted = listed([format_amount(resource, needs[resource]) for resource in lacking])
        missing = listed([format_amount(resource, amount) for resource, amount in lacking.items()])
        name = self._links.index.names[closest]
        return f"it needs {wanted}, and the host with the most room, {name}, lacks {missing}{when}"

    def _behind_a_boundary(self, vm: VM, kind: Kind) -> str | None:
        """Names a host that would do, but for the cell, the storage, the architecture or the like."""
        links, source = self._links, self._links.index.position[vm.host]
        near = self._available & links.zones[links.hosts[source].zone] & ~(1 << source)
        if barred := near & links.answers.accepted[kind] & ~self._packer.reach(source):
            other = first(barred)
            objections = links.boundaries.objections(source, other)
        elif (storage := storage_needs(vm)) and (near := near & self._packer.reach(source)):
            plain = replace(kind, implied_traits=tuple(own for own in kind.implied_traits if own[0] not in storage))
            suited = (i for i in members(near)[:_MOST_COMPARED] if not links.rules.objections(plain, links.hosts[i]))
            other = next(suited, source)
            shares = all((trait in links.hosts[other].traits) == wanted for trait, wanted in storage.items())
            objections = [] if shares else ["does not reach the storage that holds its disks"]
        else:
            return None
        if not objections:
            return None
        return f"no other available host can take it: {links.index.names[other]}, for example, {objections[0]}"


def _why_stuck(obstacle: str) -> str:
    if obstacle == Obstacle.LOCAL_DISKS:
        return "its disks are on its host, and an evacuation would rebuild it with blank ones"
    return f"Nova would not evacuate it ({obstacle})"


def _why_unchecked(links: Links, vm: VM) -> str:
    if vm.kind is None:
        return "its details are unknown"
    return UNCHECKED_NEEDS if vm.kind in links.answers.accepted else "the scheduler rejected the request for it"
