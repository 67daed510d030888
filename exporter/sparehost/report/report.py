"""The one verdict: the plan, and every host judged by it. Times are seconds since 1970; memory is bytes."""

from enum import StrEnum

from msgspec import field

from sparehost.model.fleet import GroupPolicy, HostState
from sparehost.model.plan import Allotment, Booking
from sparehost.model.policy import CoverKind
from sparehost.model.reservation import Phase
from sparehost.report.maintenance import HostInMaintenance
from sparehost.report.masakari import MasakariReport
from sparehost.report.reasons import Reason
from sparehost.report.record import Record as Record


class Pool(Record, frozen=True, kw_only=True):
    """A server group, or a pool rule that names none."""

    members: int
    max_on_one_host: int
    max_server_per_host: int | None
    violated: bool
    """One host or one failure domain holds more members than the pool may lose."""
    known: bool = True
    """False if a rule names it, but the fleet has no such server group."""
    policy: GroupPolicy | None = None
    fullest_host: str | None = None
    max_in_one_domain: int = 0
    fullest_domain: str | None = None
    k: int | None = None
    max_share: float | None = None
    host_limit: int | None = None
    """The least of `max_server_per_host`, `k` and the share of its present size."""
    domain_limit: int | None = None
    """The lesser of `k` and the share of its present size."""
    explanation: str = ""
    name: str | None = None
    """Of the server group."""
    down: int = 0
    """Members on hosts that are down."""
    degraded: bool = False
    """Members are down, and with them one more failure would take more than its `k` or its share allows."""


class Domain(Record, frozen=True, kw_only=True):
    """Hosts that are likely to fail together."""

    hosts: tuple[str, ...]
    vms: int
    spares: tuple[str, ...]
    labels: dict[str, str]
    """Those that make a host a member."""
    weight: float | None
    """Null if it weighs as much as it has members in a partition."""
    unavailable: str | None
    """Why it gets no spares."""
    self_reliant: tuple[str, ...]
    """Its hosts with VMs whose ready spares are all in this domain too, and would fail with it."""


class BookingState(StrEnum):
    SCHEDULED = "scheduled"
    ACTIVE = "active"
    DEGRADED = "degraded"


class BookingReport(Record, frozen=True, kw_only=True):
    """Extra spares for a window of time."""

    id: str
    state: BookingState
    partition: str
    zone: str
    count: int
    starts_at: float
    ends_at: float
    note: str
    hosts: tuple[str, ...]
    failed_hosts: tuple[str, ...]
    """Out of service, and replaced only once the booking starts within the healing interval."""
    ready: int | None
    """How many of its hosts are ready spares now. Null if that is not known."""
    shortfall: str | None
    """Why it is degraded."""


def report_booking(booking: Booking, allotment: Allotment, *, started: bool, ready: int | None) -> BookingReport:
    state = BookingState.ACTIVE if started and allotment.partition else BookingState.SCHEDULED
    return BookingReport(
        id=booking.id,
        state=BookingState.DEGRADED if allotment.shortfall else state,
        partition=allotment.partition or booking.partition or f"that of {booking.members[0]}",
        zone=allotment.zone,
        count=booking.count,
        starts_at=booking.starts_at,
        ends_at=booking.ends_at,
        note=booking.note,
        hosts=allotment.hosts,
        failed_hosts=allotment.failed,
        ready=ready,
        shortfall=allotment.shortfall,
    )


class Status(StrEnum):
    """Worst first."""

    DOWN = "down"
    UNPROTECTED = "unprotected"
    PENDING = "pending"
    PARTIAL = "partial"
    PROTECTED = "protected"
    SPARE = "spare"
    IDLE = "idle"
    EXCLUDED = "excluded"


AT_RISK = (Status.DOWN, Status.UNPROTECTED, Status.PENDING, Status.PARTIAL)


class Recovery(StrEnum):
    """Whether a host's VMs would come back if it alone failed now. Worst first."""

    SHORT = "short"
    UNKNOWN = "unknown"
    ROOM = "room"
    SPARE = "spare"


class HostVerdict(Record, frozen=True, kw_only=True):
    """What holds for one host, and why."""

    status: Status
    partition: str | None = None
    reason: Reason | None = None
    step: int | None = None
    blocking_vms: tuple[str, ...] = field(default=(), name="blockingVMs")
    caveats: tuple[str, ...] = ()
    landing: str | None = None
    evidence: str | None = None
    cause: str | None = None
    """The flavor, spare or partition behind the reason. Hosts that share both have one problem."""
    peer: str | None = None
    """The other host that the evidence speaks of."""
    zone: str
    state: HostState
    vms: int
    protected_vms: int = field(default=0, name="protectedVMs")
    memory: int
    """Allocated to its VMs."""
    memory_at_risk: int = 0
    ready_spares: int = 0
    since: float | None = None
    """When it got this status and reason. Only a running exporter knows."""
    recovery: Recovery | None = None
    """Null if it runs no VMs, or is excluded."""
    recoverable_vms: int = field(default=0, name="recoverableVMs")
    """Those that are sure to come back, on a spare or in free room."""
    unplaced_vms: tuple[str, ...] = field(default=(), name="unplacedVMs")
    """Those that would stay down."""
    recovery_evidence: str | None = None
    """What is lacking and by how much, or what could not be checked."""
    caveat_vms: int = field(default=0, name="caveatVMs")
    """Those of its protected VMs that have needs which were not checked. Its caveats name the needs."""
    ignored_vms: int = field(default=0, name="ignoredVMs")
    """Those with `protect: false`. No other count includes them."""
    stuck_vms: int = field(default=0, name="stuckVMs")
    """How many of its `unplacedVMs` Nova would not evacuate, however much room there is."""
    forced_down: bool | None = None
    """Whether someone has told Nova that it is powered off. Null if it is up, or the inventory does not tell."""
    disabled_too: bool = False
    """It is down, and someone has disabled its service. If it is empty, its state is `disabled`. Only Nova tells."""

    @property
    def is_down(self) -> bool:
        """The status is `down` only if it has VMs, and is not excluded."""
        return self.state is HostState.DOWN or self.disabled_too

    @property
    def leaves_vms_unprotected(self) -> bool:
        """A spare can too: it may still be draining, or run the VMs of a failed host."""
        return bool(self.vms) and (
            self.status in AT_RISK or (self.status is Status.SPARE and self.protected_vms < self.vms)
        )


class PlannedReservation(Record, frozen=True, kw_only=True):
    """A reservation that the plan wants."""

    name: str
    target_host: str
    source_hosts: tuple[str, ...]
    partition_description: str


class Spare(Record, frozen=True, kw_only=True):
    """A stored reservation, and the state of its host."""

    host: str
    reservation: str
    zone: str
    partition: str | None
    phase: Phase
    ready: bool
    """Whether it would take a host that failed now."""
    needed_by: str | None
    """The down host that has claimed it, or is matched to it."""
    vms: int
    sources: int
    capacity: dict[str, int]
    since: float | None
    held: bool
    """Whether something keeps new VMs off it: Cortex, or our hold in Nova."""
    surplus: bool
    owned: bool
    domain: str | None = None
    misplaced: str | None = None
    """Why it does not comply with the failure domains."""
    booking: str | None = None
    lent_to: tuple[str, ...] = ()
    """The other partitions, and the hosts in no partition, that it also covers."""


class Migration(Record, frozen=True, kw_only=True):
    vm: str
    to: str
    live: bool


class Drain(Record, frozen=True, kw_only=True):
    """What it takes to empty a spare."""

    spare: str
    partition: str
    vms: int
    fits: bool
    """Whether other hosts can take all of them, and no host is worse off. If not, there are no migrations."""
    obstacle: str | None
    hopeless: bool
    """Waiting for room will not help."""
    migrations: tuple[Migration, ...]
    progress: str | None
    """Null unless sparehost itself drains in this zone."""
    turn: int = 0
    """The drains get their room in this order, the lowest first."""
    waits_for: str | None = None
    """A down host without a spare that must be evacuated first. Until then `afterDrains` leaves the drain out."""


class PartitionReport(Record, frozen=True, kw_only=True):
    """Interchangeable hosts."""

    id: str
    hosts: tuple[str, ...]
    targets: tuple[str, ...]
    description: str
    tolerates: int
    zone: str
    wanted_spares: int
    spares: dict[Phase, int]
    reserved: dict[str, int]
    """The capacity of its stored spares."""
    free: dict[str, int]
    """The unallocated capacity of its other members."""
    tolerates_after_drains: int = 0
    """Once the drains that fit have ended. `tolerates` is the figure for now."""
    borrowed: tuple[str, ...] = ()
    """The spares outside it that cover all its members."""
    shares_with: tuple[str, ...] = ()
    """The other partitions, and the hosts in no partition, that rely on one of its own or borrowed spares."""


class Headroom(Record, frozen=True, kw_only=True):
    """A zone's worst single failure, beside the room that there is for it."""

    host: str
    """The one with the most VMs that would stay down for lack of room, or else with the most memory in use."""
    needs: dict[str, int]
    """What its VMs take."""
    free: dict[str, int]
    """On the hosts and spares that have room for at least one of them."""


class Coverage(Record, frozen=True, kw_only=True):
    """Counts for a zone, or for the whole fleet."""

    hosts: dict[Status, int]
    vms: dict[Status, int]
    """By the status of their host."""
    protected_vms: int = field(name="protectedVMs")
    """Those that a ready spare would take, on hosts of any status."""
    spares: dict[Phase, int]
    capacity: dict[str, int]
    reserved: dict[str, int]
    slots: int
    """Cortex's deprecated slot-based failover reservations."""
    slot_capacity: dict[str, int]
    frozen: str | None = None
    recoverable_vms: int = field(default=0, name="recoverableVMs")
    """Those that are sure to come back if their host alone fails, the protected ones among them."""
    unplaced_vms: int = field(default=0, name="unplacedVMs")
    """Those that would stay down if their host alone failed."""
    recoveries: dict[Recovery, int] = field(default_factory=dict)
    """Hosts, by their recovery."""
    room: Headroom | None = None
    """Null for the whole fleet, and for a zone without VMs."""
    caveat_vms: int = field(default=0, name="caveatVMs")
    """Those of the protected ones that have needs which were not checked, such as huge pages."""
    ignored_vms: int = field(default=0, name="ignoredVMs")
    """Those with `protect: false`. No other count includes them."""

    @property
    def unchecked_vms(self) -> int:
        """Those of which it is not known whether they would come back."""
        return self.judged_vms - self.recoverable_vms - self.unplaced_vms

    @property
    def judged_vms(self) -> int:
        return sum(self.vms.values()) - self.vms[Status.EXCLUDED]


class AfterDrains(Record, frozen=True, kw_only=True):
    """The whole fleet, once the drains that fit have ended."""

    protected_vms: int = field(default=0, name="protectedVMs")
    recoverable_vms: int = field(default=0, name="recoverableVMs")
    unplaced_vms: int = field(default=0, name="unplacedVMs")
    short_hosts: int = 0
    drains: int = 0
    migrations: int = 0
    caveat_vms: int = field(default=0, name="caveatVMs")


class Report(Record, frozen=True, kw_only=True):
    """The plan, and the verdict on every host."""

    partitions: tuple[PartitionReport, ...]
    reservations: tuple[PlannedReservation, ...]
    hosts: dict[str, HostVerdict]
    pools: dict[str, Pool]
    frozen: str | None
    spares: tuple[Spare, ...]
    drains: tuple[Drain, ...]
    total: Coverage
    zones: dict[str, Coverage]
    scheduler: str
    """Who answered: `cortex` or `builtin`."""
    warnings: tuple[str, ...]
    planned_at: float | None = None
    """When the pass behind this plan finished. Only a running exporter sets it."""
    domains: dict[str, Domain] = field(default_factory=dict)
    bookings: tuple[BookingReport, ...] = ()
    flapping: tuple[str, ...] = ()
    """Hosts that keep failing, and are passed over as spares."""
    after_drains: AfterDrains = field(default_factory=AfterDrains)
    maintenance: tuple[HostInMaintenance, ...] = ()
    paused_until: float | None = None
    """`sparehost pause` keeps holds and drains from starting until then. Null if there is no pause."""
    cover: CoverKind = CoverKind.MUTUAL
    wants_spares: bool = True
    """False if the ratio and the minimum are both 0. Then only recovery matters."""
    no_spare_wanted: tuple[str, ...] = ()
    """The hosts whose ratio and minimum are both 0, while other hosts want spares."""
    masakari: MasakariReport | None = None
    """Null if the cloud has no Masakari."""
