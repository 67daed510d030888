"""What would happen if hosts failed, and what other settings would cost. Memory is bytes."""

from msgspec import field

from sparehost.report.report import AfterDrains, Record

EXCLUDED = "excluded"
"""Why a host that is left out on purpose is stranded. Any other has one of the report's reasons."""


class Stranding(Record, frozen=True, kw_only=True):
    """A failed host that gets no spare."""

    reason: str
    vms: tuple[str, ...]
    evidence: str


class PoolLoss(Record, frozen=True, kw_only=True):
    """What a server group loses."""

    members: int
    lost: int
    """Members on the hosts that were asked to fail. They are out until they are evacuated."""
    already_down: int
    """Members on other hosts that are down."""
    unrecovered: int
    """Those of both that reach no spare."""
    limit: int | None
    """How many it may lose: its k or its share, or else `max_server_per_host` for a single host."""
    exceeded: bool
    name: str | None = None


class Simulation(Record, frozen=True, kw_only=True):
    """Some hosts fail at once. Those that are down already still need a spare, and are listed with them."""

    landings: dict[str, str]
    """The spare of each host."""
    stranded: dict[str, Stranding]
    pools: dict[str, PoolLoss]
    summary: str
    failed: tuple[str, ...]
    """The hosts that were asked to fail, by name or with their domain."""
    domains: tuple[str, ...]
    already_down: tuple[str, ...]
    vms: dict[str, int]
    """How many run on each host in `landings` and `stranded`."""
    left_behind: dict[str, dict[str, str]]
    """For a host that lands: the VMs that would not arrive or could not be checked, each with its obstacle."""
    lost_spares: tuple[str, ...]
    """The failed hosts that are spares."""
    uncovered: tuple[str, ...]
    """Surviving hosts with VMs that have a ready spare now, and none afterwards."""
    caveats: tuple[str, ...]
    placements: dict[str, str] = field(default_factory=dict)
    """For the VMs that reach no spare: the host whose free room takes each."""
    unplaced: dict[str, str] = field(default_factory=dict)
    """For those that would stay down: why."""
    unchecked: dict[str, str] = field(default_factory=dict)
    """For those of which that is not known: why. One that fits by the sums is in `placements` too."""
    shared: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """For each spare in `landings` that is shared: the partitions and lone hosts that rely on it."""
    names: dict[str, str] = field(default_factory=dict)
    """Of the VMs above that have a name, by their id."""


class Risk(Record, frozen=True, kw_only=True):
    """What the failure of one host or domain adds to today's harm. Excluded hosts do not count."""

    name: str
    hosts: int
    vms: int
    stranded_hosts: int
    stranded_vms: int = field(name="strandedVMs")
    stuck_vms: int = field(name="stuckVMs")
    """Those that would not arrive even with a spare."""
    exceeded_pools: int
    unplaced_vms: int = field(default=0, name="unplacedVMs")
    """Those that would stay down, because neither a spare nor free room takes them."""


class WorstCases(Record, frozen=True, kw_only=True):
    """Worst means most VMs that stay down; then stranded VMs, stranded hosts, stuck VMs, exceeded pools, and VMs."""

    host: Simulation | None
    domain: Simulation | None
    """Null if no host is in a failure domain."""
    hosts: tuple[Risk, ...]
    """The ten worst, worst first."""
    domains: tuple[Risk, ...]
    """Every domain with members, worst first."""


class Cost(Record, frozen=True, kw_only=True):
    """The spares of a partition, or of the whole fleet."""

    spares: int
    cpus: int
    memory: int
    share: float
    """Of all memory, from 0 to 1."""
    drains: int
    """Spares that must be emptied first."""
    blocked_drains: int
    """Those of them whose VMs have nowhere to go."""
    vms_to_move: int
    tolerates: int
    """Failures at once, before any drain. For the fleet, those of its weakest partition."""
    tolerates_after_drains: int
    """Once the drains that are not blocked have ended."""


class PartitionSizing(Record, frozen=True, kw_only=True):
    id: str
    zone: str
    description: str
    hosts: int
    today: Cost | None
    """Null if none of its members is in a partition today."""
    proposed: Cost


class SpareCount(Record, frozen=True, kw_only=True):
    ratio: float
    minimum: int


class Sizing(Record, frozen=True, kw_only=True):
    """What the planner would do with another ratio or minimum."""

    today_settings: SpareCount
    proposed_settings: SpareCount
    today: Cost
    proposed: Cost
    partitions: tuple[PartitionSizing, ...]
    frozen: str | None
    """The zones in which the proposed settings would change nothing, and why."""
    summary: str
    today_after_drains: AfterDrains | None = None
    """The whole fleet with today's settings, once the drains that fit have ended."""
    proposed_after_drains: AfterDrains | None = None
