"""What happened to the VMs of a host that went down. Times are seconds since 1970, as the exporter saw them.

These types are also stored, so a new field needs a default.
"""

from enum import StrEnum

from msgspec import field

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
    Ending.INCOMPLETE: "Some VMs did not run again.",
    Ending.HOST_GONE: "The host left the inventory, or this exporter's scope.",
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
    promised: Prospect = Prospect.UNKNOWN
    outcome: Outcome = Outcome.WAITING
    host: str = ""
    """Where it was last seen."""
    running_at: float | None = None
    """When it was first seen running again. Null while it is not."""


class Incident(Record, frozen=True, kw_only=True):
    """A host that went down with VMs. It is open until they are back. A host has at most one that is open."""

    id: int
    host: str
    zone: str
    partition: str | None = None
    excluded: bool = False
    opened_at: float
    found_down: bool = False
    """The host failed while no exporter was looking, so earlier than `openedAt`."""
    failures: int = 1
    """More than 1 if the host came back and failed again before the incident was over."""
    down_since: float | None = None
    """Null once the host is back."""
    promise: Promise | None = None
    """Null if the host was found down."""
    forced_down: bool | None = None
    """Whether it is forced down in Nova now. Null if the inventory does not tell."""
    forced_down_at: float | None = None
    evacuation_began_at: float | None = None
    """Whoever evacuates. Null again if an attempt ends and has moved no VM."""
    host_back_at: float | None = None
    """This and `enabledAt` are also filled in after the incident has closed."""
    enabled_at: float | None = None
    """When the host was both up and enabled again."""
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


class IncidentList(Record, frozen=True, kw_only=True):
    incidents: tuple[Incident, ...] = ()
    """The open ones first, and then the newest first."""
    matching: int = 0
    """How many there are without the limit."""
    recorded_since: float | None = None
    """The records are complete from then on, apart from times when no exporter ran."""
