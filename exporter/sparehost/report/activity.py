"""What a running exporter says about itself."""

from enum import StrEnum

from msgspec import field

from sparehost.model.fleet import HostState
from sparehost.model.reservation import Phase
from sparehost.report.command_line import CommandLine
from sparehost.report.maintenance import HostInMaintenance
from sparehost.report.report import AfterDrains, Coverage, Record
from sparehost.report.symptoms import Symptom


class Mode(StrEnum):
    RESERVE = "reserve"
    OBSERVE = "observe"


class AbortReason(StrEnum):
    COLLECT = "collect"
    PATHFINDING = "pathfinding"


class Pass(Record, frozen=True, kw_only=True):
    """One attempt to plan."""

    started_at: float
    seconds: float
    aborted: AbortReason | None = None
    error: str | None = None
    step_seconds: dict[str, float]
    scheduler_requests: int = 0
    scheduler_errors: int = 0


class EventKind(StrEnum):
    STATUS = "status"
    RESERVATION = "reservation"
    ZONE = "zone"
    MOVE = "move"


class Event(Record, frozen=True, kw_only=True):
    """A change of a host's status or partition, of a reservation or of a zone's freeze, or something done in Nova."""

    id: int = 0
    time: float
    kind: EventKind
    host: str | None = None
    zone: str
    change: str
    """Such as `protected → pending`, `created` or `frozen`."""
    cause: str
    phase: Phase | None = None
    """The phase that a reservation has moved to, if that is the change."""
    created: bool = False
    """The reservation is new."""
    partition: str | None = None
    """That of the host or the reservation. For a host that has just left one, the one that it has left."""
    hosts: tuple[str, ...] = ()
    """If one cause has changed several hosts in the same way, all of them. `host` is then null."""
    state: HostState | None = None
    """The state that the host has moved to, if it has died or is back."""
    went_to: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The hosts that have left `partition`, by the partition that they are in now. The key is empty for none."""

    def is_about_partition(self, partition: str) -> bool:
        return partition == self.partition or partition in self.went_to


class Setbacks(Record, frozen=True, kw_only=True):
    """Hosts that have proved unfit as spares."""

    flapping: tuple[str, ...] = ()
    breakages: tuple[Event, ...] = ()
    """Newest first. A broken spare is soon replaced, and then its event is all that is left of it."""
    replacements: dict[int, str] = field(default_factory=dict)
    """By the id of a breakage, the next spare that its partition got."""


class Problem(Record, frozen=True, kw_only=True):
    symptom: Symptom
    message: str


class ExporterStatus(Record, frozen=True, kw_only=True):
    """The exporter's health, and the totals of its report if it has one."""

    version: str
    mode: Mode
    leader: bool
    leader_since: float | None
    inventory: str
    scheduler: str
    store: str
    demo: bool
    interval_seconds: float
    now: float
    started_at: float
    planned_at: float | None
    revision: str | None
    """Changes whenever the report does. Null while there is no report."""
    stale: bool
    """The verdicts may no longer be true. Do not show them as good news."""
    problems: tuple[Problem, ...]
    warnings: tuple[str, ...]
    total: Coverage | None
    zones: dict[str, Coverage]
    after_drains: AfterDrains | None = None
    wants_spares: bool = True
    """False if the ratio and the minimum are both 0. Then only recovery matters."""
    maintenance: tuple[HostInMaintenance, ...] = ()
    paused_until: float | None = None
    """`sparehost pause` keeps holds and drains from starting until then. Null if there is no pause."""
    command_line: CommandLine | None = None
    """How to run a command with this exporter's settings. Null if it reads no cloud."""


class FaultKind(StrEnum):
    FAIL_HOST = "fail-host"
    RECOVER_HOST = "recover-host"
    BREAK_SCHEDULER = "break-scheduler"
    MEND_SCHEDULER = "mend-scheduler"
    PIN_HOST = "pin-host"
    DELETE_RESERVATION = "delete-reservation"
    FAIL_SPARE = "fail-spare"
    FLAP_HOST = "flap-host"
    FAIL_DRAIN = "fail-drain"
    FAIL_BOOKED_HOST = "fail-booked-host"
    RELABEL_HOST = "relabel-host"


class Fault(Record, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Something to do to the demo's cloud. If you name no host, the demo picks one."""

    kind: FaultKind
    host: str | None = None


class FaultResult(Record, frozen=True, kw_only=True):
    message: str
    host: str | None = None


class Failure(Record, frozen=True, kw_only=True):
    """The body of every error reply."""

    error: str
