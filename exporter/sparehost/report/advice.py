"""What to do so that every VM is safe. Each figure comes from evaluating a copy of the fleet after the actions."""

from collections import Counter
from collections.abc import Sequence
from enum import StrEnum
from typing import Self

from msgspec import field

from sparehost.model.fleet import VMState
from sparehost.report.record import Record


class Goal(StrEnum):
    RECOVERY = "recovery"
    """Every VM would come back if its host alone failed."""
    PROTECTION = "protection"
    """A ready spare would take every VM."""


class Figures(Record, frozen=True, kw_only=True):
    """The whole fleet at one moment. In a gain, the difference between two moments."""

    protected_vms: int = field(name="protectedVMs")
    recoverable_vms: int = field(name="recoverableVMs")
    unplaced_vms: int = field(name="unplacedVMs")
    short_hosts: int
    violated_pools: int


class Set(Record, frozen=True, kw_only=True, tag_field="kind", tag="set"):
    """Change a setting of sparehost."""

    flag: str
    value: str
    gives_up: str


class Resume(Record, frozen=True, kw_only=True, tag_field="kind", tag="resume"):
    """Bring a VM into a state in which Nova evacuates it: unpause, resume or unrescue it, or confirm its resize."""

    vm: str
    vm_name: str = ""
    host: str
    state: VMState


class Migrate(Record, frozen=True, kw_only=True, tag_field="kind", tag="migrate"):
    """Move a VM to another host."""

    vm: str
    vm_name: str = ""
    source: str = field(name="from")
    to: str
    live: bool


class Add(Record, frozen=True, kw_only=True, tag_field="kind", tag="add-host"):
    """Add an empty host with the size, traits and aggregates of the one that it is `like`."""

    like: str
    name: str
    """Stands for the new host in later actions."""
    zone: str
    verified: bool = True
    """False with Cortex, which cannot be asked about a host that does not exist. Its model's answers are used."""
    beside: str | None = None
    """Where the model stands in another zone or cell: a host whose zone, cell and network the new one shares."""


Action = Set | Resume | Migrate | Add


class ActionCost(Record, frozen=True, kw_only=True):
    """From cheap to dear."""

    settings: int = 0
    resumes: int = 0
    migrations: int = 0
    hosts: int = 0

    @classmethod
    def of(cls, actions: Sequence[Action]) -> Self:
        counts = Counter[type](map(type, actions))
        return cls(settings=counts[Set], resumes=counts[Resume], migrations=counts[Migrate], hosts=counts[Add])


class Group(Record, frozen=True, kw_only=True):
    """Actions that are worth doing even if no later group follows. It needs the groups before it."""

    summary: str
    actions: tuple[Action, ...]
    commands: tuple[str, ...]
    """Lines for a POSIX shell, in order."""
    cost: ActionCost
    gain: Figures
    after: Figures
    helps: tuple[str, ...] = ()
    """The hosts of which more VMs are then recoverable or protected."""
    pools: tuple[str, ...] = ()
    """The pools that are then no longer violated."""


class Purchase(Record, frozen=True, kw_only=True):
    """A line of the shopping list."""

    count: int
    like: str
    zone: str
    capacity: dict[str, int]
    traits: tuple[str, ...]
    """Those of the model that VMs ask for."""
    verified: bool = True


class Unfixed(Record, frozen=True, kw_only=True):
    """What is still wrong after all the groups, and why."""

    reason: str
    hosts: tuple[str, ...] = ()
    vms: int = 0
    pool: str | None = None


class FlavorRoom(Record, frozen=True, kw_only=True):
    """How many more VMs of a flavor fit in a zone as it is today."""

    zone: str
    flavor: str
    vms: int
    """Before some host would leave more VMs down than it does now."""
    limited_by: str | None = None
    """The host that one more would hurt. Null if the zone is simply full then."""
    verified: bool = True
    """False if fewer may fit: the flavor has NUMA or PCI needs, Cortex was not asked, or the zone is frozen."""


class Advice(Record, frozen=True, kw_only=True):
    """The cheapest actions that were found, in the order in which to do them."""

    goal: Goal
    summary: str
    vms: int
    """Those that need cover."""
    before: Figures
    after: Figures
    actions: tuple[Action, ...]
    """Those of all the groups."""
    groups: tuple[Group, ...]
    shopping: tuple[Purchase, ...]
    unfixed: tuple[Unfixed, ...]
    complete: bool
    """False if the time limit ended the search. The groups hold all the same."""
    headroom: tuple[FlavorRoom, ...] = ()
