"""The claims that the exporter makes by itself, for evacuations that someone else runs.

A spare is claimed when a VM of a down host arrives on it, when it is a landing that we no longer hold, or when a
running recovery of Masakari takes it as its reserved host. Not every inventory says that a VM was evacuated, so the VMs
of down hosts are remembered until they show up elsewhere.

Such a claim is given back at once if the host no longer needs it and no VM has come. Otherwise each reboot of a host
would cost a drain.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from sparehost.control.state import ControllerState, Rescue
from sparehost.model.fleet import Fleet, HostState
from sparehost.model.reservation import Phase, Reservation
from sparehost.model.vms import to_evacuate
from sparehost.moves.needed_holds import is_enabled_by_masakari
from sparehost.report.report import Status

MOST_STORED_VMS = 2_000
"""The stored state is small. More VMs than this are remembered only until the exporter stops."""


class Claim(NamedTuple):
    source: str
    cause: str


class DueClaims(NamedTuple):
    """By spare."""

    wanted: Mapping[str, Claim] = {}
    unused: frozenset[str] = frozenset()


class Rescues:
    def __init__(self, state: ControllerState, cooldown: float) -> None:
        self._state = state
        self._cooldown = cooldown
        self._stranded = dict(state.stranded)
        self._seen: tuple[Fleet, Sequence[Reservation], Mapping[str, str]] | None = None
        self._due = DueClaims()

    def observe(
        self, fleet: Fleet, stored: Sequence[Reservation], landings: Mapping[str, str], now: float
    ) -> DueClaims:
        """`landings` has the down host of each spare that the drain thread wants claimed."""
        seen = self._seen
        if seen is None or seen[0] is not fleet or (seen[1], seen[2]) != (stored, landings):
            if seen is None or seen[0] is not fleet:
                self._note_arrivals(seen[0] if seen else fleet, fleet, stored, now)
            self._due = self._due_claims(fleet, stored, landings)
        # Also if they are equal: a large partition's reservations compare quickly only with themselves.
        self._seen = fleet, stored, landings
        return self._due

    def _note_arrivals(self, before: Fleet, fleet: Fleet, stored: Sequence[Reservation], now: float) -> None:
        state = self._state
        down = [name for name, host in fleet.hosts.items() if host.state is HostState.DOWN and not host.excluded]
        # A host can fail and be evacuated between two readings, or while the exporter is stopped.
        origins = self._missed(fleet) | self._stranded | _homes(before, down)
        for spare in (r.target for r in stored if origins and r.target not in down):
            arrived = [vm.id for vm in fleet.vms.get(spare, ()) if not vm.shadow and origins.get(vm.id, spare) != spare]
            if arrived:
                earlier = state.rescues[spare].vms if spare in state.rescues else ()
                state.rescues[spare] = Rescue(origins[arrived[0]], sorted({*earlier, *arrived}), now)
        state.rescues = {
            spare: rescue
            for spare, rescue in state.rescues.items()
            if (not rescue.claimed and rescue.is_on(spare, fleet)) or rescue.shelters(spare, fleet, self._cooldown, now)
        }
        self._stranded = _homes(fleet, down)
        state.stranded = dict(islice(self._stranded.items(), MOST_STORED_VMS))

    def _missed(self, fleet: Fleet) -> dict[str, str]:
        """Only those whose host's failure is news. Otherwise they may have come before their new host was a spare."""
        standings = self._state.standings
        return {
            vm: host
            for vm, host in fleet.evacuated.items()
            if host in standings and standings[host].status not in (Status.DOWN, Status.IDLE)
        }

    def _due_claims(self, fleet: Fleet, stored: Sequence[Reservation], landings: Mapping[str, str]) -> DueClaims:
        state, wanted = self._state, {}
        free = [r.target for r in stored if r.phase is not Phase.IN_USE and _is_running(fleet, r.target)]
        for spare in free:
            if (source := landings.get(spare)) and _is_waiting(fleet, source):
                cause = f"It is the landing of {source}, and is no longer held."
                if is_enabled_by_masakari(fleet, spare, source):
                    cause = f"Masakari is recovering {source}, and takes this reserved host."
                wanted[spare] = Claim(source, cause)
        for spare, vm, source in self._on_their_way(fleet, free):
            wanted[spare] = Claim(source, f"VM {vm} of {source}, which is down, is on its way here.")
        for spare, rescue in state.rescues.items():
            rescue.claimed |= spare not in free
            if not rescue.claimed:
                wanted[spare] = Claim(rescue.source, f"It has taken VMs of {rescue.source}, which was down.")
        own = [r for r in stored if r.phase is Phase.IN_USE and state.own_claims.get(r.target) == r.claimed_by]
        state.own_claims = {r.target: r.claimed_by for r in own if r.claimed_by} | {
            spare: claim.source for spare, claim in wanted.items()
        }
        unused = (r.target for r in own if r.target not in state.rescues and _is_over(r, fleet))
        return DueClaims(wanted, frozenset(unused))

    def _on_their_way(self, fleet: Fleet, spares: Sequence[str]) -> Iterator[tuple[str, str, str]]:
        """Each spare on which a VM of a down host takes room already, with that VM and that host."""
        for spare in spares if self._stranded else ():
            for vm in fleet.vms[spare]:
                source = self._stranded.get(vm.id) if vm.shadow else None
                if source and any(own.id == vm.id for own in to_evacuate(fleet.vms[source], fleet.groups)):
                    yield spare, vm.id, source


def _homes(fleet: Fleet, hosts: Sequence[str]) -> dict[str, str]:
    return {vm.id: name for name in hosts for vm in fleet.vms.get(name, ()) if not vm.shadow}


def _is_running(fleet: Fleet, host: str) -> bool:
    return host in fleet.hosts and fleet.hosts[host].state is not HostState.DOWN


def _is_waiting(fleet: Fleet, host: str) -> bool:
    return host in fleet.hosts and not _is_running(fleet, host) and bool(to_evacuate(fleet.vms[host], fleet.groups))


def _is_over(claim: Reservation, fleet: Fleet) -> bool:
    return not claim.completed and not _is_waiting(fleet, claim.claimed_by or "")
