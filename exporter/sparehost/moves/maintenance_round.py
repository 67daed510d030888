"""One round of a maintenance's migrations. They are started and followed like those of a drain."""

import time
from collections.abc import Iterator, Mapping, Sequence

from sparehost.errors import CloudError
from sparehost.fit.destinations import LIVE_STATES
from sparehost.fit.hardware_needs import needs_more_than_sums
from sparehost.model.fleet import VM, HostState
from sparehost.moves.drainer import Migrations
from sparehost.moves.evacuation import OUTAGE_SECONDS
from sparehost.moves.hold_memory import services_of
from sparehost.moves.maintenance_plan import Reading
from sparehost.ports.compute import Compute, Service
from sparehost.report.maintenance import MaintainedVM, MoveOutcome
from sparehost.text import counted

POLL_SECONDS = 0.5
BUSY_SECONDS = 60.0
"""How long we wait for a VM that has another task, once nothing else is moving."""


class Round:
    """It starts no more migrations once a host of the zone goes down, because the room may then be needed."""

    def __init__(self, nova: Compute, migrations: Migrations, host: str, reading: Reading) -> None:
        self._nova = nova
        self._migrations = migrations
        self._host = host
        self._settings = reading.settings
        fleet = reading.fleet
        zone = fleet.hosts[host].zone
        self._were_alive = {
            name
            for name, other in fleet.hosts.items()
            if other.zone == zone and other.state is not HostState.DOWN
            if other.state is HostState.UP or fleet.vms[name]
        }
        self._vms = {vm.id: vm for vm in fleet.vms[host]}
        self._waiting: list[tuple[VM, str]] = []
        self._begun = {vm: migration.started_at for vm, migration in migrations.running.items()}
        """The migrations whose end we have not reported yet, with their start."""
        self._last_news = time.monotonic()

    def follow_only(self) -> list[MaintainedVM]:
        return [vm for vm in self.make(()) if vm.outcome is not MoveOutcome.STUCK]

    def make(self, moves: Sequence[tuple[VM, str]]) -> Iterator[MaintainedVM]:
        """Yields each VM that has left, or that is given up. The others are for the next round."""
        self._waiting, answered_at = [move for move in moves if move[0].id not in self._begun], time.monotonic()
        while self._waiting or self._begun:
            try:
                yield from self._step(time.time())
                answered_at = time.monotonic()
            except CloudError as error:
                if error.status in (401, 403) or time.monotonic() - answered_at > OUTAGE_SECONDS:
                    raise
            if self._waiting or self._begun:
                time.sleep(POLL_SECONDS)

    def _step(self, now: float) -> Iterator[MaintainedVM]:
        migrations = self._migrations
        involved = {self._host, *(migration.to for migration in migrations.running.values())}
        down = _down(services_of(self._nova, involved if self._begun else ()))
        migrations.follow(now)
        for vm in list(self._begun):
            running = migrations.running.get(vm)
            if running is None or running.overdue:
                outcome = self._outcome(vm)
                yield from [outcome] if outcome else ()
            elif down.isdisjoint((self._host, running.to)):
                continue
            else:
                # It never ends while the host is down. It stays stored, so that a later run can confirm it.
                dead = self._host if self._host in down else running.to
                yield self._result(vm, MoveOutcome.STUCK, detail=f"{dead} went down during its migration")
            del self._begun[vm]
            self._last_news = time.monotonic()
        for vm_and_target in list(self._waiting):
            if not self._has_its_turn(vm_and_target[0], now):
                continue
            if _down(self._nova.services()) & self._were_alive:
                self._waiting.clear()
                return
            yield from self._start(*vm_and_target, now)

    def _has_its_turn(self, vm: VM, now: float) -> bool:
        if len(self._begun) >= self._settings.drain_concurrency or not self._migrations.may_retry(vm.id, now):
            return False
        return not any(_must_take_turns(vm, self._vms[other]) for other in self._begun if other in self._vms)

    def _start(self, vm: VM, to: str, now: float) -> Iterator[MaintainedVM]:
        migrations = self._migrations
        try:
            started = migrations.start(vm.id, vm.group, self._host, to, now)
        except CloudError:
            if vm.id in migrations.running:  # Nova may have got the request.
                self._begun[vm.id] = now
                self._waiting.remove((vm, to))
            raise
        if started:
            self._begun[vm.id] = now
        elif (server := self._nova.server(vm.id)) is None or server.host != self._host:
            yield from filter(None, [self._outcome(vm.id)])
        elif not self._begun and time.monotonic() - self._last_news > BUSY_SECONDS:
            yield self._result(vm.id, MoveOutcome.STUCK, detail=f"it is busy ({server.task or server.state})")
        else:
            return
        self._waiting.remove((vm, to))

    def _outcome(self, vm: str) -> MaintainedVM | None:
        """None if it gets another try."""
        server, failure = self._nova.server(vm), self._migrations.failures.get(vm)
        if server is None:
            return self._result(vm, MoveOutcome.DELETED)
        if server.host != self._host and vm not in self._migrations.running:
            harm = (
                f"it is in the state error ({server.fault or 'Nova names no cause'})"
                if server.state == "error"
                else None
            )
            return self._result(vm, MoveOutcome.MOVED, host=server.host, detail=harm)
        if failure is None or failure.at < self._begun[vm]:
            stage = "finished" if vm in self._migrations.running else "started"
            return self._result(vm, MoveOutcome.STUCK, detail=f"Nova has not {stage} its migration")
        if failure.final or len(failure.tried) >= self._settings.drain_attempts:
            detail = f"it could not be migrated in {counted(len(failure.tried), 'attempt')}: {failure.cause}"
            return self._result(vm, MoveOutcome.STUCK, detail=detail)
        return None

    def _result(
        self, vm: str, outcome: MoveOutcome, *, host: str | None = None, detail: str | None = None
    ) -> MaintainedVM:
        known = self._vms.get(vm)
        name, live = (known.name, known.state in LIVE_STATES) if known else ("", True)
        return MaintainedVM(id=vm, name=name, outcome=outcome, host=host, live=live, detail=detail)


def _down(services: Mapping[str, Service]) -> set[str]:
    return {name for name, service in services.items() if service.down}


def _must_take_turns(vm: VM, other: VM) -> bool:
    """Nova lands only one of several members of a group that are sent at once. With NUMA, the order matters."""
    if vm.group is not None and vm.group == other.group:
        return True
    return all(own.kind is not None and needs_more_than_sums(own.kind) for own in (vm, other))
