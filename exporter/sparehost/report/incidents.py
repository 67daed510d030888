"""What happened to the VMs of a host that went down. Times are seconds since 1970, as the exporter saw them.

These types are also stored, so a new field needs a default.
"""

from collections.abc import Iterable
from enum import StrEnum
from typing import Self

from msgspec import field
from msgspec.structs import replace

from sparehost.model.fleet import VMState
from sparehost.report.reasons import Reason
from sparehost.report.record import Record
from sparehost.report.report import Recovery, Status


class Outcome(StrEnum):
    """What has become of a VM so far. Worst first."""

    FAILED = "failed"
    WAITING = "waiting"
    REBUILDING = "rebuilding"
    NOT_STARTED = "not-started"
    UNKNOWN = "unknown"
    RUNNING = "running"
    OFF_AS_BEFORE = "off-as-before"
    DELETED = "deleted"


RUNNING_STATES = frozenset({VMState.ACTIVE, VMState.RESIZED, VMState.RESCUED})
NOT_BACK = (Outcome.FAILED, Outcome.WAITING, Outcome.REBUILDING, Outcome.NOT_STARTED)

OUTCOMES = {
    Outcome.FAILED: "in error",
    Outcome.WAITING: "on a down host",
    Outcome.REBUILDING: "being rebuilt",
    Outcome.NOT_STARTED: "not started",
    Outcome.UNKNOWN: "unknown",
    Outcome.RUNNING: "running again",
    Outcome.OFF_AS_BEFORE: "off, as before",
    Outcome.DELETED: "deleted or shelved",
}


class Ending(StrEnum):
    EVACUATED = "evacuated"
    HOST_RETURNED = "host-returned"
    DELETED = "deleted"
    INCOMPLETE = "incomplete"
    HOST_GONE = "host-gone"


ENDINGS = {
    Ending.EVACUATED: "Its VMs were evacuated.",
    Ending.HOST_RETURNED: "The host came back with VMs on it.",
    Ending.DELETED: "Its VMs were deleted or shelved.",
    Ending.INCOMPLETE: "Some VMs were not seen running again.",
    Ending.HOST_GONE: "The host left the inventory, and so did some of its VMs.",
}


class Prospect(StrEnum):
    """What the report said of a VM just before its host failed."""

    COMES_BACK = "comes-back"
    STAYS_DOWN = "stays-down"
    UNKNOWN = "unknown"
    IGNORED = "ignored"


PROSPECTS = {
    Prospect.COMES_BACK: "would come back",
    Prospect.STAYS_DOWN: "would stay down",
    Prospect.UNKNOWN: "not known",
    Prospect.IGNORED: "not protected, on purpose",
}


class Promise(Record, frozen=True, kw_only=True):
    """The last verdict on the host before it failed."""

    status: Status
    reason: Reason | None = None
    recovery: Recovery | None = None
    protected_vms: int = field(default=0, name="protectedVMs")
    recoverable_vms: int = field(default=0, name="recoverableVMs")
    evidence: str = ""


class AffectedVM(Record, frozen=True, kw_only=True):
    id: str
    name: str = ""
    project: str = ""
    project_name: str = ""
    state_before: VMState = VMState.ACTIVE
    rebuilding_before: bool = False
    """The failure has cut off a rebuild, which is no sign of an evacuation."""
    promised: Prospect = Prospect.UNKNOWN
    outcome: Outcome = Outcome.WAITING
    host: str = ""
    """Where it was last seen."""
    moved_at: float | None = None
    running_at: float | None = None
    """When it was first seen running again. Null while it is not."""
    seen_late: bool = False
    """It got its outcome while no exporter was looking, so earlier than these times say."""

    @property
    def was_running(self) -> bool:
        return self.state_before in RUNNING_STATES or self.state_before is VMState.UNKNOWN


class Incident(Record, frozen=True, kw_only=True):
    """A host that went down with VMs. It is open until they are back. A host has at most one that is open."""

    id: int
    host: str
    zone: str
    partition: str | None = None
    excluded: bool = False
    opened_at: float
    changed_at: float = 0
    """When the outcome or the host of one of its VMs last changed."""
    seen_late: bool = False
    """That change was made while no exporter was looking, so the incident may have been shorter than it seems."""
    found_down: bool = False
    """The host failed while no exporter was looking, so earlier than `openedAt`."""
    failures: int = 1
    """More than 1 if the host came back and failed again before the incident was over."""
    down_since: float | None = None
    """Null once the host is back."""
    promise: Promise | None = None
    """Null if this run of the exporter has not seen the host up."""
    forced_down: bool | None = None
    """Whether it is forced down in Nova now. Null if it is back, or the inventory does not tell."""
    forced_down_at: float | None = None
    evacuation_began_at: float | None = None
    """Whoever evacuates. Null again if an attempt ends and has moved no VM."""
    host_back_at: float | None = None
    """This and `enabledAt` are also filled in after the incident has closed."""
    enabled_at: float | None = None
    """When the host was both up and enabled again."""
    host_gone: bool = False
    """The host is no longer in the inventory."""
    closed_at: float | None = None
    ending: Ending | None = None
    vms_on_host: int = field(default=0, name="vmsOnHost")
    """Those that are still on the host while it is down."""
    outcomes: dict[Outcome, int] = field(default_factory=dict)
    """All its VMs, by outcome."""
    recovered_at: float | None = None
    """When the last of those that run again did so."""
    vms: tuple[AffectedVM, ...] = ()
    """Empty in a list of incidents unless you ask for them, and if there was no room to store them."""

    @property
    def is_open(self) -> bool:
        return self.closed_at is None

    @property
    def total_vms(self) -> int:
        return sum(self.outcomes.values())

    @property
    def vms_not_back(self) -> int:
        return sum(self.outcomes.get(outcome, 0) for outcome in NOT_BACK)

    def seconds_down(self, vm: AffectedVM) -> float | None:
        """None unless it ran before and runs again. A VM that had moved before anyone saw the failure has no time."""
        if vm.was_running and vm.running_at is not None and vm.running_at > self.opened_at:
            return vm.running_at - self.opened_at
        return None

    def time_to_recover(self, vm: AffectedVM) -> float | None:
        """Only if the exporter saw both the failure and the recovery."""
        return None if self.found_down or vm.seen_late else self.seconds_down(vm)


class IncidentList(Record, frozen=True, kw_only=True):
    incidents: tuple[Incident, ...] = ()
    """The open ones first, and then the newest first."""
    matching: int = 0
    """How many there are without the limit."""
    recorded_since: float | None = None
    """The records are complete from then on, apart from times when no exporter ran."""


BUCKETS = 30, 60, 120, 180, 300, 600, 900, 1800, 3600, 4 * 3600, 24 * 3600


class Durations(Record, frozen=True, kw_only=True):
    """A histogram that can be stored."""

    count: int = 0
    seconds: float = 0
    within: dict[int, int] = field(default_factory=dict)
    """How many took no longer than each of `BUCKETS`."""

    def plus(self, durations: Iterable[float]) -> Self:
        if not (new := [max(0.0, seconds) for seconds in durations]):
            return self
        within = {bound: self.within.get(bound, 0) + sum(own <= bound for own in new) for bound in BUCKETS}
        return replace(self, count=self.count + len(new), seconds=self.seconds + sum(new), within=within)


class Tally(Record, frozen=True, kw_only=True):
    """Counts over all incidents, also the forgotten ones."""

    endings: dict[Ending, int] = field(default_factory=dict)
    recoveries: Durations = field(default_factory=Durations)
    durations: Durations = field(default_factory=Durations)

    def with_recoveries(self, seconds: Iterable[float]) -> Self:
        return replace(self, recoveries=self.recoveries.plus(seconds))

    def with_closed(self, incident: Incident) -> Self:
        assert incident.ending is not None and incident.closed_at is not None
        endings = self.endings | {incident.ending: self.endings.get(incident.ending, 0) + 1}
        is_timed = not (incident.found_down or incident.seen_late)
        durations = self.durations.plus([incident.closed_at - incident.opened_at] if is_timed else ())
        return replace(self, endings=endings, durations=durations)
