"""Moving all the VMs of a fenced host, onto its spare or into the free room of other hosts.

`Evacuator.plan` reads the whole fleet and asks the scheduler, which is slow on a large cloud. Minutes may pass before
`Evacuator.run`, at the prompt or while another process has the lock. So `run` repeats the cheap checks, and reads the
fleet again only if they show a change or the first reading has expired. Then it claims the spares that it uses.

The VMs move in two rounds, each through the `EvacuationQueue`. First go those for which `place` has named a host. Only
then do the rest try their `Fallbacks`, because they could otherwise take the room of the first.

The store keeps only the claims, a forced hold, and whether each VM was running before its first try.
"""

import contextlib
import time
from collections.abc import Callable, Collection, Generator, Hashable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple

from msgspec.structs import replace

from sparehost.errors import CloudError, ConflictError, RefusalError, SchedulerError, SparehostError
from sparehost.fit.links import Links
from sparehost.model.fleet import VM, Fleet, HostState
from sparehost.model.reservation import Phase, Reservation
from sparehost.model.scope import Scope
from sparehost.moves.eligibility import (
    as_requested,
    detail_of,
    left_behind,
    state_before,
    warnings_for,
    with_unknown_disks,
)
from sparehost.moves.evacuation_order import goes_alone, in_order
from sparehost.moves.evacuation_queue import EvacuationQueue
from sparehost.moves.fallbacks import Fallbacks
from sparehost.moves.forced_hold import ForcedHold, evacuation_key
from sparehost.moves.heartbeat import Fence
from sparehost.moves.placement import Destination, Placement, place
from sparehost.moves.vm_evacuation import NO_HOST_LEFT, Sighting, Try, VMEvacuation, evacuates, look
from sparehost.ports.compute import Compute, Server, Service
from sparehost.ports.documents import load, pack
from sparehost.ports.scheduler import Scheduler, with_holds_checked
from sparehost.ports.store import NoReservations, ReservationStore, StateStore
from sparehost.report.evacuation import EvacuatedVM, Evacuation, EvacuationRequest, EvacuationState, VMOutcome
from sparehost.text import counted

POLL_SECONDS = 0.5
OUTAGE_SECONDS = 120.0
"""How long Nova may fail to answer during an evacuation before we stop."""
READING_SECONDS = 10.0
"""How long a reading holds. The cheap checks miss a change to free room or traits, and a migration onto the spare."""

_CLAIM_TRIES = 10


class EvacuationParts(NamedTuple):
    nova: Compute
    store: ReservationStore | NoReservations
    state: StateStore
    scheduler: Scheduler
    read_fleet: Callable[[], Fleet]
    """It has only the hosts in the `scope`."""
    scope: Scope
    exclusively: Callable[[str], AbstractContextManager[object]]
    """Waits until no other process works under this name."""
    timeout: float
    enforced_by_cortex: bool = False
    plan_spares: Callable[[Fleet], Sequence[Reservation]] = lambda _: ()
    """Asked if nothing is stored: the reservations by which `plan` and `explain` then judge."""


class _Reading(NamedTuple):
    """The slow part of a plan, with what the cheap checks showed at that time."""

    links: Links
    planned: Sequence[Reservation]
    vms: Mapping[str, VM]
    """Those of the host, with the obstacles that the request lifts in `links`."""
    services: Mapping[str, Service]
    servers: Sequence[Server]
    stored: Sequence[Reservation]
    spare: str | None
    expires_at: float


class _Prepared(NamedTuple):
    evacuation: Evacuation
    waiting: Mapping[VMEvacuation, VM]
    """In the order in which they go."""
    fallbacks: Fallbacks


class Evacuator:
    def __init__(self, parts: EvacuationParts, request: EvacuationRequest) -> None:
        self._parts = parts
        self._request = request
        self._host = request.host
        self._key = evacuation_key(request.host)
        self._hold = ForcedHold(parts.nova, parts.state, request.host)
        self._fence = Fence(parts.nova, request.host, ignore_heartbeat=request.ignore_heartbeat)
        self._reading: _Reading | None = None

    def plan(self) -> Evacuation:
        """Changes nothing. Raises RefusalError if the host must not be evacuated."""
        return self._prepare(claim=False).evacuation

    def run(self) -> Iterator[Evacuation]:
        """Yields the progress after each change. The last one is the result."""
        with self._parts.exclusively(self._key):
            try:
                prepared = self._claim()
                evacuation = replace(prepared.evacuation, state=EvacuationState.RUNNING)
                yield evacuation
                for outcome in self._move_all(prepared):
                    vms = tuple(outcome if vm.id == outcome.id else vm for vm in evacuation.vms)
                    yield (evacuation := replace(evacuation, vms=vms))
            except BaseException:
                with contextlib.suppress(SparehostError):  # The first error is the one to show.
                    self._hold.end(all_moved=False)
                raise
            failed = {vm.id: vm.host for vm in evacuation.vms if vm.outcome is VMOutcome.FAILED}
            self._hold.end(all_moved=not failed)
            not_arrived = {vm for vm, host in failed.items() if host in (self._host, None)}
            self._remember({vm: was for vm, was in self._remembered().items() if vm in not_arrived})
            yield replace(evacuation, state=EvacuationState.INCOMPLETE if failed else EvacuationState.DONE)

    def _claim(self) -> _Prepared:
        """The write is conditional, so if two hosts want one spare, only one gets it."""
        for _ in range(_CLAIM_TRIES):
            with contextlib.suppress(ConflictError):
                return self._prepare(claim=True)
        raise RefusalError(f"no spare could be claimed for {self._host} because the reservations keep changing")

    def _prepare(self, *, claim: bool) -> _Prepared:
        host, request = self._host, self._request
        reading, placement = self._current_reading()
        fleet, spare = reading.links.fleet, _spare_of(placement)
        left = {
            s.id: end for s in reading.servers if (end := left_behind(s, reading.vms.get(s.id), fleet.groups, request))
        }
        to_move = {s.id: self._destination(s.id, placement, reading) for s in reading.servers if s.id not in left}
        if to_move and spare is None and not request.without_spare:
            store = self._parts.store
            why = store.why if isinstance(store, NoReservations) else placement.why_no_spare
            raise RefusalError(f"{host} has no ready spare. {why} With --without-spare, {_prospect(to_move, left)}")
        if to_move and self._fence.await_silence() and claim:
            return self._prepare(claim=True)  # The reading may have expired meanwhile.
        was = {vm: state for vm, state in self._states_before(reading.servers).items() if vm not in left}
        if claim:
            self._claim_spares(placement, {destination.host for destination in to_move.values()})
            self._remember(was)
        force = False
        if to_move and request.force and placement.landing:
            if claim:
                self._hold.start(placement.landing)  # First, so that no VM can come after the check.
            force = self._runs_no_other_vms(placement.landing, reading)
        waiting = self._line_up(reading, placement, was)
        entries = (*(vm.planned for vm in waiting), *left.values())
        names = {vm.id: vm.name for vm in reading.vms.values() if vm.name}
        evacuation = Evacuation(
            host=host, spare=spare, state=EvacuationState.PLANNED, vms=entries, forced=force, names=names
        )
        fallbacks = Fallbacks(
            self._parts.nova,
            reading.links,
            reading.stored,
            reading.services,
            source=host,
            targets={vm.id: vm.planned.host for vm in waiting},
            enforced_by_cortex=self._enforced(reading.links),
        )
        return _Prepared(evacuation, waiting, fallbacks)

    def _line_up(self, reading: _Reading, placement: Placement, was: Mapping[str, str]) -> dict[VMEvacuation, VM]:
        host, servers = self._host, {server.id: server for server in reading.servers}
        destinations = {vm: self._destination(vm, placement, reading) for vm in sorted(was)}
        targets = {vm: destination.host for vm, destination in destinations.items()}
        vms = [reading.vms.get(vm) or VM(vm, host, None) for vm in targets]
        ordered, waiting = in_order(vms, targets, reading.links.fleet, placement.landing), {}
        for vm in sorted(ordered, key=lambda vm: targets[vm.id] is None):
            to, server = destinations[vm.id], servers.get(vm.id)
            has_task = bool(server and server.task) and not self._is_on_its_way(vm.id)
            warnings = warnings_for(reading.vms.get(vm.id) if server else vm, was[vm.id], has_task=has_task)
            detail = detail_of(to.remark, warnings=() if to.unplaced else warnings)
            planned = EvacuatedVM(id=vm.id, host=to.host, detail=detail, unplaced=to.unplaced, warnings=warnings)
            waiting[
                VMEvacuation(self._parts.nova, planned, source=host, was=was[vm.id], spare=_spare_of(placement))
            ] = vm
        return waiting

    def _destination(self, vm: str, placement: Placement, reading: _Reading) -> Destination:
        """Another inventory may be wrong about Nova's zones."""
        destination, services = placement.destination(vm), reading.services
        if (to := services.get(destination.host or "")) and to.zone != services[self._host].zone:
            return Destination(None, f"in Nova, {to.host} is in another zone, {to.zone}", unchecked=True)
        return destination

    def _states_before(self, servers: Sequence[Server]) -> dict[str, str]:
        """Of the host's VMs, and of those that an earlier run has sent and that still need us."""
        remembered = self._remembered()
        states = {server.id: state_before(server, remembered.get(server.id)) for server in servers}
        for vm, was in remembered.items():
            server, move, under_way = self._look(vm)
            has_arrived = server is not None and server.host != self._host and evacuates(move, self._host)
            # A stopped VM may be running now, which the result must say.
            if under_way or (has_arrived and was == "stopped"):
                states[vm] = was
        return states

    def _is_on_its_way(self, vm: str) -> bool:
        server, _, under_way = self._look(vm)
        return under_way or (server is not None and server.host != self._host)

    def _look(self, vm: str) -> Sighting:
        """An error about one VM must not keep the others down. Its own steps will meet that error again."""
        try:
            return look(self._parts.nova, vm, self._host)
        except CloudError:
            self._fence.look()  # Raises if Nova is out of order.
            return Sighting(None, None, False)

    def _current_reading(self) -> tuple[_Reading, Placement]:
        """Makes the cheap checks, and reads the fleet unless the last reading still holds."""
        parts, host = self._parts, self._host
        services, servers = self._fence.look(), parts.nova.servers_on(host)
        reading = self._reading
        if reading and (_unavailable(services), servers) == (_unavailable(reading.services), reading.servers):
            stored = parts.store.reservations()
            placement = self._place(reading.links, stored, reading.planned)
            if _spare_of(placement) == reading.spare and self._still_holds(reading, stored):
                return reading._replace(services=services, stored=stored), placement
        began = time.monotonic()
        links, vms = self._read_links(servers)
        planned = () if parts.store.reservations() else parts.plan_spares(links.fleet)
        # A slow reading is already old when it ends, and repeating it keeps the VMs down. So it holds as long as it
        # took. Not with `force`, because then Nova would not catch our mistake.
        holds = max(READING_SECONDS, 0.0 if self._request.force else time.monotonic() - began)
        self._fence.look()  # The reading may have taken minutes.
        stored = parts.store.reservations()
        placement = self._place(links, stored, planned)
        spare = _spare_of(placement)
        self._reading = _Reading(links, planned, vms, services, servers, stored, spare, time.monotonic() + holds)
        return self._reading, placement

    def _place(self, links: Links, stored: Sequence[Reservation], planned: Sequence[Reservation]) -> Placement:
        return place(links, stored, self._host, enforced_by_cortex=self._enforced(links), planned=planned)

    def _enforced(self, links: Links) -> bool:
        return links.answers.enforced(self._parts.enforced_by_cortex)

    def _still_holds(self, reading: _Reading, stored: Sequence[Reservation]) -> bool:
        if time.monotonic() > reading.expires_at:
            return False
        if reading.spare is None:
            return list(stored) == list(reading.stored)  # Otherwise a spare may have become ready.
        known = {vm.id for vm in reading.links.fleet.vms[reading.spare]}
        return reading.spare not in _unavailable(reading.services) and known == {
            server.id for server in self._parts.nova.servers_on(reading.spare)
        }

    def _read_links(self, servers: Sequence[Server]) -> tuple[Links, Mapping[str, VM]]:
        fleet, host = self._parts.read_fleet(), self._host
        if host not in fleet.hosts and (scope := self._parts.scope):
            raise RefusalError(f"{host} is outside {scope}; use the settings or the API of the shard that has it")
        if host not in fleet.hosts:
            raise RefusalError(f"Nova knows {host}, but the inventory does not")
        # Nova says that it is forced down, even if another inventory does not know yet. If it stayed excluded, the
        # scheduler would not be asked about its VMs.
        failed = replace(fleet.hosts[host], state=HostState.DOWN, excluded=False)
        own = with_unknown_disks(fleet, host, servers)
        requested = as_requested(fleet.vms[host], servers, self._request)
        fleet = replace(fleet, hosts={**fleet.hosts, host: failed}, vms={**fleet.vms, host: requested})
        # Only the VMs of down hosts need answers, and a whole pass would take too long.
        down = {name: vms if fleet.hosts[name].state is HostState.DOWN else () for name, vms in fleet.vms.items()}
        scheduler, asked = self._parts.scheduler, replace(fleet, vms=down)
        answers = scheduler.ask(asked)
        if self._parts.enforced_by_cortex:
            with contextlib.suppress(SchedulerError):  # An evacuation must not wait for this.
                answers = with_holds_checked(scheduler, asked, answers, self._parts.store.reservations())
        return Links(fleet, answers), own

    def _runs_no_other_vms(self, spare: str, reading: _Reading) -> bool:
        """Than those that come from this host. Our rules can stand in for Nova's scheduler only then."""
        nova = self._parts.nova
        there = {vm.id for vm in reading.links.fleet.vms[spare]} | {server.id for server in nova.servers_on(spare)}
        moves = (self._look(vm).move for vm in sorted(there))
        return all(evacuates(move, self._host) for move in moves)

    def _claim_spares(self, placement: Placement, targets: set[str | None]) -> None:
        """A spare that serves as room is claimed too, so that it is neither held again nor drained."""
        store, spare = self._parts.store, placement.spare
        if targets and spare and spare.phase is not Phase.IN_USE and not spare.owned:
            raise RefusalError(f"the spare {spare.target} is reserved by another controller")
        for reservation in placement.unclaimed:
            if reservation.target in targets and not isinstance(store, NoReservations):
                store.update(replace(reservation, phase=Phase.IN_USE, claimed_by=self._host, since=time.time()))

    def _move_all(self, prepared: _Prepared) -> Iterator[EvacuatedVM]:
        queue = EvacuationQueue(
            self._fence, timeout=self._parts.timeout, poll_seconds=POLL_SECONDS, outage_seconds=OUTAGE_SECONDS
        )
        refused = yield from self._try_targets(queue, prepared)
        rest = {vm: prepared.fallbacks.tries(vm.id) for vm in prepared.waiting if vm in refused or not vm.planned.host}

        def begin_next(vm: VMEvacuation) -> bool:
            if attempt := next(rest[vm], None):
                vm.begin(attempt)
            return attempt is not None

        for vm, tries in rest.items():
            vm.begin(next(tries, NO_HOST_LEFT))
        lanes = {vm: _lanes(prepared.waiting[vm], None) for vm in rest}
        yield from (outcome for _, outcome in queue.run(lanes, lambda vm: vm.found_no_host and begin_next(vm)))
        if queue.forbidden and len(queue.forbidden) == len(prepared.waiting):
            raise queue.forbidden[0]

    def _try_targets(
        self, queue: EvacuationQueue, prepared: _Prepared
    ) -> Generator[EvacuatedVM, None, set[VMEvacuation]]:
        """Returns the VMs that their targets have refused."""
        forced_onto = prepared.evacuation.spare if prepared.evacuation.forced else None
        lanes, refused = {}, set()
        for vm, details in prepared.waiting.items():
            if target := vm.planned.host:
                vm.begin(Try(target, force=True) if target == forced_onto else Try(target, release=[target]))
                lanes[vm] = _lanes(details, target)
        for vm, outcome in queue.run(lanes):
            if vm.stayed:
                refused.add(vm)
            else:
                yield outcome
            if forced_onto in vm.attempt.release and not any(forced_onto in o.attempt.release for o in queue.moving):
                with contextlib.suppress(CloudError):  # The other VMs matter more than the hold.
                    self._hold.renew()
        return refused

    def _remembered(self) -> dict[str, str]:
        return load(self._parts.state, self._key, dict[str, str]) or {}

    def _remember(self, states: Mapping[str, str]) -> None:
        if states != self._remembered():
            self._parts.state.save(self._key, pack(states) if states else None)


def _unavailable(services: Mapping[str, Service]) -> dict[str, HostState]:
    """The hosts that are down, or that someone else has disabled."""
    return {
        host: HostState.DOWN if service.down else HostState.DISABLED
        for host, service in services.items()
        if service.down or (service.disabled and not service.disabled_by_us)
    }


def _spare_of(placement: Placement) -> str | None:
    return placement.spare.target if placement.spare else None


def _lanes(vm: VM, target: str | None) -> list[Hashable]:
    """If several members of a server group are sent at once, Nova lands only one of them."""
    return [*([("group", vm.group)] if vm.group else []), *([("host", target)] if goes_alone(vm) else [])]


def _prospect(to_move: Mapping[str, Destination], left: Collection[str]) -> str:
    maybe = sum(destination.unchecked for destination in to_move.values())
    sure = sum(not destination.unplaced for destination in to_move.values()) - maybe
    vms = counted(len(to_move) + len(left), "VM")
    return f"{sure:,} of its {vms} would come back on other hosts{f', and {maybe:,} more might' if maybe else ''}"
