"""Emptying the spares, a few migrations at a time.

The report says where each VM of a spare should go. `Drainer` decides which of these migrations may start now, and says
how each drain is going. `Migrations` starts them in Nova and follows them to their end. It keeps them in the store, so
that a restarted exporter or the next leader can go on following them.
"""

from collections.abc import Mapping
from types import MappingProxyType

import msgspec

from sparehost.config.settings import Settings
from sparehost.errors import CloudError
from sparehost.fit.drains import DrainPlanner
from sparehost.fit.pools import PoolLimits
from sparehost.metrics.counters import Counters
from sparehost.model.fleet import VM
from sparehost.model.names import named, named_vm, named_vms
from sparehost.model.units import format_duration
from sparehost.moves.drain_progress import draining, paused
from sparehost.moves.pauses import source_that_is_back, spare_pauses
from sparehost.moves.switches import covers
from sparehost.ports.compute import Compute, Move, is_refusal
from sparehost.ports.documents import load, pack
from sparehost.ports.inbox import DrainNews, Inbox
from sparehost.ports.store import StateStore
from sparehost.report.report import Drain
from sparehost.text import counted, listed
from sparehost.verdict.drains import situation_of
from sparehost.verdict.judge import Judgement

STALE_INTERVALS = 3
"""After this many intervals, we stop waiting for the report to show that a migration has ended."""
STATE_KEY = "drains"
RECORD_SECONDS = 30.0
"""Nova's record of a migration can appear some time after it has accepted the request."""
RETRY_SECONDS = 5.0


class RunningMigration(msgspec.Struct):
    spare: str
    to: str
    group: str | None
    started_at: float
    after: int
    """The id of Nova's latest record for this VM before ours."""
    overdue: bool = False
    name: str = ""
    """The VM's, for the events."""


class FailedMigration(msgspec.Struct):
    spare: str
    tried: list[str]
    cause: str
    at: float
    final: bool = False


class _Document(msgspec.Struct):
    """By VM. The stored names must not change."""

    running: dict[str, RunningMigration] = msgspec.field(default_factory=dict, name="flights")
    failures: dict[str, FailedMigration] = msgspec.field(default_factory=dict, name="setbacks")


class Migrations:
    def __init__(
        self, nova: Compute, state: StateStore, inbox: Inbox, metrics: Counters, timeout: float, key: str = STATE_KEY
    ) -> None:
        """Only one process at a time may use a `key`."""
        self._key = key
        self._nova = nova
        self._state = state
        self._inbox = inbox
        self._metrics = metrics
        self._timeout = timeout
        self._document = load(state, key, _Document) or _Document()
        self.running, self.failures = self._document.running, self._document.failures

    def start(self, vm: str, group: str | None, spare: str, to: str, now: float, name: str = "") -> bool:
        """Returns False if the VM is busy or has left, which the report may not show yet."""
        server = self._nova.server(vm)
        if server is None or server.host != spare or server.task or server.state not in ("active", "paused", "stopped"):
            return False
        before = self._nova.latest_move(vm)
        # Stored first: a migration that nobody remembers would never be confirmed.
        migration = RunningMigration(spare, to, group, now, before.id if before else 0, name=name)
        self._state.save(self._key, pack(_Document({**self.running, vm: migration}, self.failures)))
        self.running[vm] = migration
        try:
            self._nova.migrate(vm, to, live=server.state != "stopped")
        except CloudError as error:
            if not is_refusal(error):
                raise  # Nova may have got the request all the same, so we follow it.
            self._fail(vm, str(error), now)
        return True

    def follow(self, now: float) -> bool:
        """Returns whether any migration has ended."""
        before = len(self.running)
        for vm, migration in list(self.running.items()):
            move = self._nova.latest_move(vm)
            try:
                self._follow(vm, migration, move if move and move.id > migration.after else None, now)
            except CloudError as error:
                if not is_refusal(error):  # Nova refuses to abort or confirm a migration that has moved on.
                    raise
        return len(self.running) < before

    def may_retry(self, vm: str, now: float) -> bool:
        failure = self.failures.get(vm)
        return failure is None or abs(now - failure.at) >= RETRY_SECONDS * len(failure.tried)

    def forget_failures_except(self, spares: set[str]) -> None:
        if stale := [vm for vm, failure in self.failures.items() if failure.spare not in spares]:
            for vm in stale:
                del self.failures[vm]
            self._save()

    def _follow(self, vm: str, migration: RunningMigration, move: Move | None, now: float) -> None:
        server, age = self._nova.server(vm), now - migration.started_at
        if server is None or (move is None and not server.task and age > RECORD_SECONDS):
            del self.running[vm]
            self._save()
        elif move is not None and move.done and not server.task:
            del self.running[vm]
            self.failures.pop(vm, None)
            self._save()
            self._metrics.migrated(succeeded=True)
            self._inbox.note(
                migration.spare, "VM migrated", f"VM {named(vm, migration.name)} has moved to {server.host}."
            )
        elif move is not None and move.failed and not server.task:
            fault = f": {server.fault}" if server.fault else ""
            self._fail(vm, f"the migration's status in Nova is {move.status}{fault}", now)
        elif age > self._timeout and not migration.overdue:
            # We keep following it, because a cold migration cannot be aborted and may still need confirming.
            cause = f"it took longer than {format_duration(self._timeout)}"
            migration.overdue = True
            self.failures[vm] = FailedMigration(migration.spare, [migration.to], cause, now, final=True)
            self._save()
            if move is not None and move.kind == "live-migration":
                self._nova.abort(vm, move)
        elif move is not None and move.awaits_confirmation and server.state == "resized" and not server.task:
            self._nova.confirm(vm)

    def _fail(self, vm: str, cause: str, now: float) -> None:
        migration, earlier = self.running.pop(vm), self.failures.get(vm)
        if not migration.overdue:
            self.failures[vm] = FailedMigration(
                migration.spare, [*(earlier.tried if earlier else ()), migration.to], cause, now
            )
        self._save()
        self._metrics.migrated(succeeded=False)
        self._inbox.note(
            migration.spare, "migration failed", f"VM {named(vm, migration.name)} did not reach {migration.to}: {cause}"
        )

    def _save(self) -> None:
        self._state.save(self._key, pack(self._document) if self.running or self.failures else None)


class Drainer:
    def __init__(self, migrations: Migrations, settings: Settings, *, enforced_by_cortex: bool) -> None:
        self.migrations = migrations
        self._settings = settings
        self._enforced_by_cortex = enforced_by_cortex
        self._stalled_since: dict[str, float] = {}
        self._unseen: dict[str, RunningMigration] = dict(migrations.running)
        """Migrations whose outcome the report does not show yet, by VM."""
        self._ended_at: dict[str, float] = {}
        self._begun: set[str] = set()

    def migrating(self, judgement: Judgement, now: float) -> set[str]:
        """The spares off which a VM is moving, or has moved since the report."""
        self._forget_seen(judgement, now)
        return {migration.spare for migration in self._unseen.values()}

    def own_drains(self, judgement: Judgement) -> list[Drain]:
        hosts = judgement.links.fleet.hosts
        return [drain for drain in judgement.report.drains if covers(self._settings.drain, hosts[drain.spare].zone)]

    def advance(self, judgement: Judgement, now: float, unheld: Mapping[str, str] = MappingProxyType({})) -> DrainNews:
        """Start what may be started, and say how each drain is going. `unheld` says why a spare is not held."""
        report, hosts, running = judgement.report, judgement.links.fleet.hosts, self.migrations.running
        drains = self.own_drains(judgement)
        self.migrations.forget_failures_except({spare.host for spare in report.spares})
        self._forget_seen(judgement, now)
        self._begun = {*self._begun, *judgement.plan.history.draining} & {drain.spare for drain in drains}
        pools, waiting = PoolLimits(judgement.links, judgement.plan.policy), spare_pauses(judgement)
        progress, failed, stalled_since = {}, {}, {}
        for drain in sorted(drains, key=lambda drain: drain.turn):
            zone = hosts[drain.spare].zone
            if pause := f"zone {zone} is frozen" if report.zones[zone].frozen else waiting.get(drain.spare):
                progress[drain.spare] = paused(pause)
            elif cause := self._reason_to_fail(judgement, drain):
                failed[drain.spare] = cause
            elif pause := drain.obstacle or unheld.get(drain.spare) or self._reason_to_pause(judgement, drain):
                progress[drain.spare] = paused(pause)
            else:
                self._start(judgement, drain, pools, now)
                progress[drain.spare] = self._progress(drain)
                if cause := self._reason_for_stall(judgement, drain):
                    since = stalled_since[drain.spare] = self._stalled_since.get(drain.spare, now)
                    progress[drain.spare] = paused(cause)
                    if now - since > self._settings.move_timeout:
                        failed[drain.spare] = f"No VM has moved in {format_duration(now - since)} because {cause}."
        self._stalled_since = stalled_since
        begun = frozenset({*stalled_since, *(migration.spare for migration in running.values())})
        self._begun |= begun
        return DrainNews(progress, frozenset(running), failed, begun=begun, waiting=frozenset(waiting))

    def _reason_to_pause(self, judgement: Judgement, drain: Drain) -> str | None:
        answers = judgement.links.answers
        by_cortex = answers.enforced(self._enforced_by_cortex) and not answers.hold_unchecked
        if not (judgement.links.fleet.hosts[drain.spare].disabled_by_us or by_cortex):
            return f"nothing keeps new VMs off {drain.spare} yet"
        return source_that_is_back(judgement.report, drain.spare)

    def _reason_to_fail(self, judgement: Judgement, drain: Drain) -> str | None:
        """A drain that never began has done no harm. Its spare gives way to a better one, unless it is booked."""
        report = judgement.report
        if drain.hopeless and (
            drain.spare in self._begun or any(spare.booking for spare in report.spares if spare.host == drain.spare)
        ):
            return f"The drain cannot finish because {drain.obstacle}."
        for vm, failure in self.migrations.failures.items():
            if failure.spare == drain.spare and (failure.final or len(failure.tried) >= self._settings.drain_attempts):
                [which] = named_vms([vm], judgement.links.fleet.vms[drain.spare])
                return f"VM {which} could not be migrated in {counted(len(failure.tried), 'attempt')}: {failure.cause}"
        return None

    def _start(self, judgement: Judgement, drain: Drain, pools: PoolLimits, now: float) -> None:
        running = self.migrations.running
        vms = {vm.id: vm for vm in judgement.links.fleet.vms[drain.spare]}
        for migration in drain.migrations:
            vm = vms[migration.vm]
            if self._is_at_its_limit():
                return
            if vm.id in running or self._group_is_busy(vm) or not self.migrations.may_retry(vm.id, now):
                continue
            home = self._home(judgement, drain, vm, migration.to)
            # If the VM already takes room there, as after someone else's attempt, nobody has checked the pool's limits.
            if pools.allow(vm, judgement.links.index.position[home]):
                try:
                    self.migrations.start(vm.id, vm.group, drain.spare, home, now, vm.name)
                finally:
                    self._unseen |= running

    def _group_is_busy(self, vm: VM) -> bool:
        """One member moves at a time, because the report checks a group's limit by where the members were."""
        return vm.group is not None and any(m.group == vm.group for other, m in self._unseen.items() if other != vm.id)

    def _forget_seen(self, judgement: Judgement, now: float) -> None:
        running, fleet = self.migrations.running, judgement.links.fleet
        self._ended_at = {vm: self._ended_at.get(vm, now) for vm in self._unseen if vm not in running}
        for vm_id, ended_at in self._ended_at.items():
            migration, failure = self._unseen[vm_id], self.migrations.failures.get(vm_id)
            failed = failure is not None and failure.at >= migration.started_at and not migration.overdue
            gone = not any(vm.id == vm_id and not vm.shadow for vm in fleet.vms.get(migration.spare, ()))
            if failed or gone or now - ended_at > STALE_INTERVALS * self._settings.interval:
                del self._unseen[vm_id]

    def _is_at_its_limit(self) -> bool:
        running = self.migrations.running.values()
        return sum(not migration.overdue for migration in running) >= self._settings.drain_concurrency

    def _reason_for_stall(self, judgement: Judgement, drain: Drain) -> str | None:
        """Why nothing is moving although everything fits and --drain-concurrency allows another migration."""
        if self._is_at_its_limit() or any(m.spare == drain.spare for m in self.migrations.running.values()):
            return None
        vms = judgement.links.fleet.vms[drain.spare]
        if drain.migrations:
            return f"VM {named_vms([drain.migrations[0].vm], vms)[0]} is busy or is waiting for its next attempt"
        return f"VM {named_vm(vms[0])} runs elsewhere, but still takes room on the spare"

    def _home(self, judgement: Judgement, drain: Drain, vm: VM, planned: str) -> str:
        """After a failure, try another host if there is one."""
        failure, (_, links, cover, plan, *_) = self.migrations.failures.get(vm.id), judgement
        if failure is None or planned not in failure.tried:
            return planned
        enforced = links.answers.enforced(self._enforced_by_cortex)
        planner = DrainPlanner(links, situation_of(links, plan, cover, enforced_by_cortex=enforced))
        other = planner.other_home(vm, links.index.position[drain.spare], links.index.set_of(failure.tried))
        return planned if other is None else links.index.names[other]

    def _progress(self, drain: Drain) -> str:
        running = self.migrations.running
        moving = [f"VM {named(vm, m.name)} to {m.to}" for vm, m in sorted(running.items()) if m.spare == drain.spare]
        doing = f"migrating {listed(moving, 2)}" if moving else "waiting for other migrations to finish"
        return draining(drain.vms, doing)
