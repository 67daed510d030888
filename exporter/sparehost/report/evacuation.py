"""An evacuation: what is asked, what is planned, and how it went."""

from enum import StrEnum

from msgspec import field

from sparehost.report.report import Record


class EvacuationRequest(Record, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Evacuate a host that is forced down."""

    host: str
    dry_run: bool = False
    force: bool = False
    """Land on the spare while it is held, with no check by Nova's scheduler. Only if no other VMs run there."""
    without_spare: bool = False
    """If no spare is ready, send each VM to its place in the free room of other hosts, and do not refuse."""
    ignore_heartbeat: bool = False
    """Go on even if the host still sends heartbeats. A VM that still runs there then runs twice."""
    reset_paused: bool = False
    """Reset paused and suspended VMs, and evacuate them. They boot afresh, and their memory state is lost."""
    rebuild_local_disks: bool = False
    """Also evacuate VMs whose local disks are on the dead host. They get blank disks, and their data is lost."""


class VMOutcome(StrEnum):
    WAITING = "waiting"
    ON_SPARE = "on-spare"
    ELSEWHERE = "elsewhere"
    FAILED = "failed"
    DELETED = "deleted"
    LEFT = "left"
    """On purpose: its owner was deleting it, or a rule says `protect: false`."""


class VMWarning(StrEnum):
    BLANK_DISKS = "blank-disks"
    DISKS_UNKNOWN = "disks-unknown"
    """It gets blank disks, unless the hosts share their instance storage."""
    MEMORY_LOST = "memory-lost"
    RUNS_BRIEFLY = "runs-briefly"
    """Nova starts a stopped VM while it rebuilds it."""
    TASK_DROPPED = "task-dropped"
    """The dead host had not finished a task, such as a rebuild or a snapshot."""


class Chooser(StrEnum):
    PLAN = "plan"
    SCHEDULER = "scheduler"
    FALLBACK = "fallback"
    """We have named another host of its zone."""


class EvacuatedVM(Record, frozen=True, kw_only=True):
    id: str
    outcome: VMOutcome = VMOutcome.WAITING
    host: str | None
    """Where it is. While it is waiting: where it is to go, or null for any host of its zone that has room."""
    detail: str | None = None
    unplaced: bool = False
    """The plan has no place for it, and it has not found one. It is tried after the others."""
    chosen_by: Chooser | None = None
    """Once it has arrived: who chose its host. Null if someone else, or an earlier run, sent it to another host."""
    warnings: tuple[VMWarning, ...] = ()
    """What the evacuation does to it, or has done. `detail` says the same in words."""


class EvacuationState(StrEnum):
    PLANNED = "planned"
    RUNNING = "running"
    DONE = "done"
    INCOMPLETE = "incomplete"
    """Some VMs could not be moved, or the evacuation broke off. Asking again carries on."""


class Evacuation(Record, frozen=True, kw_only=True):
    """The plan of an evacuation, or its progress."""

    host: str
    spare: str | None
    state: EvacuationState
    vms: tuple[EvacuatedVM, ...]
    error: str | None = None
    forced: bool = False
    """Whether the VMs that go to the spare skip the checks of Nova's scheduler."""
    names: dict[str, str] = field(default_factory=dict)
    """By the VM's id, for those that have a name."""
