"""What goes into the planner beside the fleet, and what comes out."""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from fractions import Fraction

from msgspec import Struct

from sparehost.model.booking import Allotment, Demand
from sparehost.model.domains import DomainRule, Domains
from sparehost.model.fleet import RACK_LABEL, Host
from sparehost.model.pools import PoolRule
from sparehost.model.reservation import Reservation


class Policy(Struct, frozen=True):
    ratio: Fraction = Fraction(1, 10)
    minimum: int = 1
    failure_domain_label: str = RACK_LABEL
    domain_rules: tuple[DomainRule, ...] = ()
    pool_rules: tuple[PoolRule, ...] = ()
    max_concurrent: int = 0
    """Spares of one partition that may drain at once. 0 is no limit."""

    def domains(self, hosts: Sequence[Host]) -> Domains:
        return Domains(hosts, self.failure_domain_label, self.domain_rules)

    def spare_count(self, size: int) -> int:
        return min(max(size * self.ratio.numerator // self.ratio.denominator, self.minimum), size - 1)


class Census(Struct, frozen=True):
    """A zone as it was at its last unfrozen pass."""

    hosts: tuple[str, ...]
    vms: int


class FreezeCause(StrEnum):
    HOSTS_DOWN = "hosts-down"
    VANISHED = "vanished"
    COVER_LOST = "cover-lost"


class Freeze(Struct, frozen=True):
    cause: FreezeCause
    detail: str


class History(Struct, frozen=True):
    """What earlier passes left behind. Timers are already resolved, for the planner reads no clock."""

    censuses: Mapping[str, Census] = {}
    accepted_down: frozenset[str] = frozenset()
    accepting: frozenset[str] = frozenset()
    """The zones that an operator has accepted as they are now, which this plan does not freeze."""
    standing_freezes: Mapping[str, Freeze] = {}
    """Those that this plan keeps, whatever it finds."""
    cooling: frozenset[str] = frozenset()
    moving: frozenset[str] = frozenset()
    """VMs that we are migrating. Their passing state pins no host."""
    surplus: frozenset[str] = frozenset()
    """Spares that were surplus at the last pass."""
    releasable: frozenset[str] = frozenset()
    """Spares that go at once if they are surplus."""
    flapping: frozenset[str] = frozenset()
    redrawn: frozenset[str] = frozenset()
    """Hosts whose failure domain has changed. The spares of their partitions are spread anew."""
    demands: tuple[Demand, ...] = ()
    overdue_before: float = 0.0
    """A spare that was designated before this time is past the deadline of a drain."""


class Partition(Struct, frozen=True):
    id: str
    zone: str
    hosts: tuple[str, ...]
    targets: tuple[str, ...]
    description: str
    wanted: int
    """The spare count for its size."""


class Plan(Struct, frozen=True):
    partitions: tuple[Partition, ...]
    reservations: tuple[Reservation, ...]
    """Each in the phase that it would have once stored."""
    surplus: frozenset[str] = frozenset()
    """Ready spares that nothing needs, whether still in `reservations` or already released."""
    cooling: frozenset[str] = frozenset()
    freezes: Mapping[str, Freeze] = {}
    approximate: bool = False
    """Too many cliques to list, so some groups come from a greedy cover."""
    misplaced: frozenset[str] = frozenset()
    """Spares that the failure domains would have elsewhere."""
    allotments: Mapping[str, Allotment] = {}
    """By the booking's id."""
    policy: Policy = Policy()
    history: History = History()
    """What it was made by."""
