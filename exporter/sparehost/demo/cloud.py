"""The demo's inventory. It also simulates the tenants, Cortex and the operator who drains and evacuates."""

import contextlib
import random
import threading
import time
from collections import Counter
from collections.abc import Collection, Iterator, Mapping

from msgspec.structs import replace

from sparehost.demo.scenario import GROUPS, PROJECTS, Layout
from sparehost.errors import ConflictError
from sparehost.model.fleet import VM, Flavor, Fleet, HostState, VMState
from sparehost.model.names import named_vm
from sparehost.model.reservation import Phase, Reservation
from sparehost.model.units import MIB
from sparehost.model.vms import not_evacuable
from sparehost.moves.drain_progress import CATCHING_UP, draining, paused
from sparehost.ports.inbox import Inbox
from sparehost.ports.store import ReservationStore
from sparehost.report.report import Drain, Status
from sparehost.verdict.judge import Judgement

TICK_SECONDS = 2.0
TICKS_BEFORE_EVACUATION = 45
"""Long enough to look at a down host before the simulated operator evacuates it."""
EVACUATIONS_PER_TICK = 2
FLAPS = 3


class DemoCloud:
    name = "demo"

    def __init__(self, seed: int, store: ReservationStore, inbox: Inbox) -> None:
        self._rng = random.Random(seed)
        self._layout = Layout(self._rng)
        self._store = store
        self._inbox = inbox
        self._lock = threading.RLock()
        self._usual_count = len(self._layout.vms)
        self._ticks_down: Counter[str] = Counter()
        self._flapping: dict[str, list[HostState]] = {}
        """The states that each host has yet to go through, one for each tick."""
        self._fleet = self._build()

    def snapshot(self, *, afresh: bool = False) -> Fleet:
        return self._fleet

    @contextlib.contextmanager
    def changing(self) -> Iterator[Layout]:
        with self._lock:
            yield self._layout
            self._fleet = self._build()

    def set_state(self, host: str, state: HostState) -> None:
        with self._lock:
            self._flapping.pop(host, None)
            self._put(host, state)

    def flap(self, host: str) -> None:
        with self._lock:
            self._flapping[host] = [HostState.DOWN, HostState.UP] * FLAPS

    def fail_drain(self, spare: str) -> None:
        """Reports the failure as a real drain would."""
        with self._lock:
            cause = "A VM could not be migrated in 3 attempts: the demo's Nova refused on purpose."
            self._inbox.news = replace(self._inbox.news, failed={**self._inbox.news.failed, spare: cause})

    def tick(self, judgement: Judgement | None) -> None:
        if judgement is None:
            return
        report = judgement.report
        stored = {reservation.target: reservation for reservation in self._store.reservations()}
        down = {name: verdict.landing for name, verdict in report.hosts.items() if verdict.status is Status.DOWN}
        self._ticks_down = Counter({name: self._ticks_down[name] + 1 for name in down})
        with self._lock:
            self._churn(stored)
            self._flap_on()
            designated = {host for host, reservation in stored.items() if reservation.phase is Phase.DESIGNATED}
            failed = {spare: cause for spare, cause in self._inbox.news.failed.items() if spare in designated}
            drains = [drain for drain in report.drains if drain.spare in designated and drain.spare not in failed]
            progress = {drain.spare: self._drain(drain, stored) for drain in drains}
            self._inbox.news = replace(self._inbox.news, failed=failed, progress=progress)
        for name, landing in down.items():
            if self._ticks_down[name] > TICKS_BEFORE_EVACUATION * 2 // 3:
                self._force_down(name)
            if self._ticks_down[name] <= TICKS_BEFORE_EVACUATION or self._fleet.hosts[name].state is not HostState.DOWN:
                continue
            if landing is None:
                outlook = judgement.recoveries().outlook(judgement.links.index.position[name])
                self._evacuate_into_room(name, outlook.placements)
            elif landing in stored:
                ignored = {vm.id for vm in judgement.links.fleet.vms[name] if not vm.protect}
                self._evacuate_onto_spare(name, stored[landing], ignored)

    def _build(self) -> Fleet:
        return replace(Fleet.of(self._layout.hosts.values(), self._layout.vms.values(), GROUPS), project_names=PROJECTS)

    def _force_down(self, host: str) -> None:
        with self._lock:
            if self._layout.hosts[host].forced_down is False:
                with self.changing() as layout:
                    layout.hosts[host] = replace(layout.hosts[host], forced_down=True)

    def _put(self, host: str, state: HostState) -> None:
        with self.changing() as layout:
            forced_down = False if state is HostState.DOWN else None
            layout.hosts[host] = replace(layout.hosts[host], state=state, forced_down=forced_down)

    def _flap_on(self) -> None:
        for host, states in self._flapping.items():
            self._put(host, states.pop(0))
        self._flapping = {host: states for host, states in self._flapping.items() if states}

    def _churn(self, reserved: Collection[str]) -> None:
        fleet, flavors = self._fleet, self._layout.flavors
        hosts = [name for name in flavors if name not in reserved and fleet.hosts[name].state is HostState.UP]
        if not hosts:
            return
        host = self._rng.choice(hosts)
        size, vms = self._rng.choice(flavors[host]), fleet.vms[host]
        ordinary = [vm for vm in vms if vm.kind and vm.kind.flavor in flavors[host] and vm.state is VMState.ACTIVE]
        ordinary = [vm for vm in ordinary if vm.group is None]
        with self.changing() as layout:
            if len(layout.vms) > self._usual_count and len(ordinary) > 2:
                del layout.vms[self._rng.choice(ordinary).id]
            elif self._room(host, size) > fleet.hosts[host].capacity["memory"] // 3:
                layout.boot(host, size)

    def _drain(self, drain: Drain, reserved: Collection[str]) -> str:
        """Makes one of the report's migrations, which keep within the limits of the pools. Returns the progress."""
        if (state := self._fleet.hosts[drain.spare].state) is not HostState.UP:
            return paused(f"{drain.spare} is {state}")
        vms = {vm.id: vm for vm in self._fleet.vms[drain.spare]}
        for migration in drain.migrations:
            vm, host = vms.get(migration.vm), migration.to
            if vm and host not in reserved and self._can_take(host, vm):
                self._move(vm, host)
                return draining(len(vms) - 1, f"VM {named_vm(vm)} has just moved to {host}")
        return paused(drain.obstacle) if drain.obstacle else CATCHING_UP

    def _evacuate_onto_spare(self, host: str, spare: Reservation, ignored: Collection[str]) -> None:
        if spare.phase is Phase.ACTIVE:
            with contextlib.suppress(ConflictError):
                self._store.update(replace(spare, phase=Phase.IN_USE, claimed_by=host, since=time.time()))
        elif spare.claimed_by == host:
            vms = self._fleet.vms[host]
            stuck = not_evacuable(vms, self._fleet.groups)
            for vm in [vm for vm in vms if vm.id not in stuck and vm.id not in ignored][:EVACUATIONS_PER_TICK]:
                self._move(vm, spare.target)

    def _evacuate_into_room(self, host: str, placements: Mapping[str, str]) -> None:
        """The report may be a tick old, so each target is checked again."""
        with self._lock:
            vms = {vm.id: vm for vm in self._fleet.vms[host]}
            moves = [(vms[vm_id], target) for vm_id, target in placements.items() if vm_id in vms]
            for vm, target in moves[:EVACUATIONS_PER_TICK]:
                if self._can_take(target, vm):
                    self._move(vm, target)

    def _can_take(self, host: str, vm: VM) -> bool:
        running = self._fleet.hosts[host].state is HostState.UP
        return running and vm.kind is not None and self._room(host, vm.kind.flavor) >= 0

    def _move(self, vm: VM, host: str) -> None:
        with self.changing() as layout:
            layout.vms[vm.id] = replace(vm, host=host)

    def _room(self, host: str, size: Flavor) -> int:
        taken = size.memory_mb + sum(vm.kind.flavor.memory_mb for vm in self._fleet.vms[host] if vm.kind)
        return self._fleet.hosts[host].capacity["memory"] - taken * MIB
