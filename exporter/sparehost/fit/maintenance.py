"""Where the VMs of a host go when it is emptied for maintenance.

They go onto the lent spare, and those that it does not take go where a drain would send them. A drain is given up if
it would cost any cover. Maintenance must go on, so its last resort is any running host that is no spare, and a VM
without a place does not keep the others from moving.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sparehost.fit.destinations import LIVE_STATES
from sparehost.fit.drains import DrainPlanner, Situation
from sparehost.fit.links import Links
from sparehost.fit.packer import largest_first
from sparehost.model.fleet import VM, VMState
from sparehost.model.hostset import HostSet, has
from sparehost.model.names import named_group
from sparehost.model.vms import not_migratable


class Emptying(NamedTuple):
    moves: Sequence[tuple[VM, int]]
    stuck: Mapping[str, str]
    """By VM, why it stays. Each reads well after "because"."""


def immovable(links: Links, vms: Sequence[VM]) -> dict[str, str]:
    """The VMs that stay however much room there is."""
    found, pinned = {}, not_migratable(vms, links.fleet.groups)
    for vm in vms:
        if vm.id in pinned or not (vm.state in LIVE_STATES or vm.state is VMState.STOPPED):
            found[vm.id] = f"it cannot be migrated ({pinned.get(vm.id, vm.state)})"
        elif vm.kind not in links.answers.accepted:
            found[vm.id] = "it is not known which hosts accept it"
    return found


class Emptier:
    def __init__(self, links: Links, situation: Situation, host: int) -> None:
        planner = DrainPlanner(links, situation)
        self._links = links
        self._host = host
        self._packer, self._destinations = planner.room.packer, planner.destinations
        self._partition = next((hosts for hosts in situation.partitions if has(hosts, host)), 0)
        self._running = self._packer.reach(host) & ~self._destinations.closed & ~situation.spares.taken
        if masakari := links.fleet.masakari:
            self._running &= ~links.index.set_of(masakari.reserved_by_others)

    def place(self, vms: Sequence[VM], spare: HostSet, shunned: Mapping[str, HostSet]) -> Emptying:
        """`spare` has one host or none. A VM goes to a host that it has `shunned` only if no other takes it."""
        stuck = immovable(self._links, vms)
        waiting = largest_first(vm for vm in vms if vm.id not in stuck)
        best = self._attempt(waiting, spare, shunned, tightest=False)
        if best.stuck:
            best = min(best, self._attempt(waiting, spare, shunned, tightest=True), key=lambda found: len(found.stuck))
        return Emptying(best.moves, {**stuck, **best.stuck})

    def _attempt(
        self, vms: Sequence[VM], spare: HostSet, shunned: Mapping[str, HostSet], *, tightest: bool
    ) -> Emptying:
        packer, moves, stuck = self._packer, [], {}
        mark = packer.mark()
        for vm in vms:
            found = (self._find(vm, spare, among, tightest=tightest) for among in (~shunned.get(vm.id, 0), -1))
            if (host := next((host for host in found if host is not None), None)) is not None:
                packer.place(vm, host)
                moves.append((vm, host))
            else:
                stuck[vm.id] = self._why_no_place(vm, spare)
        packer.undo(mark)
        return Emptying(moves, stuck)

    def _why_no_place(self, vm: VM, spare: HostSet) -> str:
        if not (with_room := self._packer.candidates(vm, self._running | spare)):
            return "no other host that accepts it has room for it"
        if vm.state in LIVE_STATES and not with_room & self._links.boundaries.no_older_than(self._host):
            return "each host with room for it has an older hypervisor, to which Nova does not migrate it live"
        pool = named_group(self._links.fleet, vm.group or "")
        return f"no other host has room for it within the limits of its pool {pool}"

    def _find(self, vm: VM, spare: HostSet, among: HostSet, *, tightest: bool) -> int | None:
        packer, destinations = self._packer, self._destinations
        if live := vm.state in LIVE_STATES:
            among &= self._links.boundaries.no_older_than(self._host)
        tiers = destinations.tiers(self._host, self._partition, live=live)
        for hosts, only, veto in (
            ([spare], among, packer.pools.ruled_out),
            (tiers, among & destinations.open_to(vm), destinations.veto),
            ([*tiers, self._running], among, packer.pools.ruled_out),
        ):
            if (host := packer.find(vm, hosts, tightest=tightest, only=only, veto=veto)) is not None:
                return host
        return None
