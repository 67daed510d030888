"""Planned maintenance: the hosts that are in it, the plan for one host, and the order for a whole upgrade."""

import shlex
from enum import StrEnum

from msgspec import Struct, field


def done_command(host: str) -> str:
    """For people to paste into a shell."""
    return f"`sparehost maintain {shlex.quote(host)} --done`"


class _Record(Struct, frozen=True, kw_only=True, rename="camel"):
    """As the records of `report`, which imports this module."""


class HostInMaintenance(_Record, frozen=True, kw_only=True):
    """A host between `sparehost maintain HOST` and `--done`."""

    host: str
    zone: str
    since: float
    due_at: float
    """When --maintenance-limit passes."""
    overdue: bool
    """Its partition no longer waits for it, and a lack of cover counts as it would without maintenance."""
    vms: int
    """Those that are still on it."""
    spare: str | None
    """The ready spare that was lent for its VMs, or the host itself if it was one."""
    exposed: tuple[str, ...]
    """The hosts that lack a ready spare, or room for their VMs, only because of it. Empty if it is overdue."""
    blocked: dict[str, int] = field(default_factory=dict)
    """For the exposed hosts that have any: how many of their VMs would stay down even with a spare."""
    partitions: tuple[str, ...] = ()
    """Those that start no drain until it is back. Empty if it is overdue."""
    warning: str | None = None
    """The one among the report's warnings that says that it is overdue."""


class MaintenanceState(StrEnum):
    PLANNED = "planned"
    RUNNING = "running"
    EMPTY = "empty"
    INCOMPLETE = "incomplete"


class MoveOutcome(StrEnum):
    WAITING = "waiting"
    MOVED = "moved"
    STUCK = "stuck"
    DELETED = "deleted"


class MaintainedVM(_Record, frozen=True, kw_only=True):
    id: str
    name: str = ""
    outcome: MoveOutcome = MoveOutcome.WAITING
    host: str | None = None
    """Where it is to go, or has gone."""
    live: bool = True
    detail: str | None = None
    """Why it is stuck, or what is wrong with it on its new host."""


class CoverChange(_Record, frozen=True, kw_only=True):
    """What holds from the last migration until `--done`."""

    protected_vms_before: int = field(name="protectedVMsBefore")
    protected_vms: int = field(name="protectedVMs")
    recoverable_vms_before: int = field(name="recoverableVMsBefore")
    recoverable_vms: int = field(name="recoverableVMs")
    uncovered: tuple[str, ...]
    """The hosts with VMs that lose their last ready spare."""
    short: tuple[str, ...]
    """The hosts of which more VMs would stay down if they failed."""


class MaintenanceRun(_Record, frozen=True, kw_only=True):
    """The plan for emptying one host, its progress, or its result."""

    host: str
    state: MaintenanceState
    spare: str | None
    """The spare that is lent for its VMs, or the host itself if it was a ready one."""
    vms: tuple[MaintainedVM, ...]
    cover: CoverChange
    resumed: bool = False
    disabled_by_other: bool = False
    """Someone else has disabled it. Their reason stays, and `--done` does not enable it."""
    watched_by_masakari: bool = False
    """It was in a segment and not `on_maintenance`, so Masakari would take a reboot for a failure."""


class Afterwards(StrEnum):
    HELD = "held"
    """It stays disabled, as a spare."""
    ENABLED = "enabled"
    DISABLED = "disabled"
    """Someone else has disabled it."""
    GONE = "gone"


class Return(_Record, frozen=True, kw_only=True):
    """The end of a host's maintenance."""

    host: str
    service: Afterwards
    spare: bool
    """Whether it is reserved as a spare."""
    vms: int
    dry_run: bool = False


class UpgradeStep(_Record, frozen=True, kw_only=True):
    host: str
    partition: str | None
    vms: int
    free_room: bool
    """No spare takes its VMs. Those that land on a host of a later batch move again."""
    stuck: dict[str, str]
    """The VMs that cannot be migrated, each with its obstacle."""


class UpgradeOrder(_Record, frozen=True, kw_only=True):
    batches: tuple[tuple[UpgradeStep, ...], ...]
    """The hosts of one batch can be in maintenance together."""
    skipped: dict[str, str]
    """The hosts that are not in service, each with its state."""
