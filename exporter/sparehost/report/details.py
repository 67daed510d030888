"""Closer looks at one host, one VM, one pair of hosts or one partition."""

from enum import StrEnum

from msgspec import field

from sparehost.model.fleet import VMState
from sparehost.model.reservation import Phase
from sparehost.report.masakari import MasakariFinding, MasakariHost
from sparehost.report.report import Drain, HostVerdict, PartitionReport, Record, Spare


class Outcome(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"


class StepResult(Record, frozen=True, kw_only=True):
    step: int
    title: str
    outcome: Outcome
    text: str


class VMDetail(Record, frozen=True, kw_only=True):
    id: str
    flavor: str | None
    project: str | None
    vcpus: int
    memory: int
    state: VMState
    server_group: str | None
    blocking: bool
    obstacle: str | None
    """Why Nova would not evacuate it."""
    destination: str | None = None
    """Where it would go if its host failed now."""
    unplaced: str | None = None
    """Why it would stay down."""
    unchecked: str | None = None
    """Why it is not known whether it would come back."""
    protect: bool = True
    priority: int = 0
    caveats: tuple[str, ...] = ()
    name: str | None = None
    project_name: str | None = None
    server_group_name: str | None = None
    rebuilding: bool = False
    """Nova is evacuating or rebuilding it."""
    abandoned: bool = False
    """Its owner was deleting it, and its host is down. That is why `protect` is false."""
    passing: bool = False
    """It only takes room here, as during a migration or a boot."""


class NamedVM(Record, frozen=True, kw_only=True):
    """Who a VM is, and where. A name is null if the inventory has none."""

    id: str
    name: str | None = None
    host: str
    project: str | None = None
    project_name: str | None = None
    server_group: str | None = None
    server_group_name: str | None = None


class Project(Record, frozen=True, kw_only=True):
    """A project that has VMs."""

    id: str
    name: str | None
    vms: int


class Fate(StrEnum):
    """What becomes of one VM if its host fails. The first four mean what a host's recovery means."""

    SHORT = "short"
    UNKNOWN = "unknown"
    ROOM = "room"
    SPARE = "spare"
    IGNORED = "ignored"


class VMStory(Record, frozen=True, kw_only=True):
    """Whether one VM would come back, and where."""

    fate: Fate
    headline: str
    notes: tuple[str, ...]
    caveats: tuple[str, ...]
    """Its own, and those of its spare."""
    vm: VMDetail
    host: str
    host_verdict: HostVerdict
    also_on: tuple[str, ...]
    """The other end of a move that is under way."""
    evacuated_from: str | None
    """A host that is still down. Only Nova tells."""
    masakari: MasakariHost | None
    """What Masakari would do with its host. The fate is what holds without Masakari."""


class HostDetail(Record, frozen=True, kw_only=True):
    """One host's way through the five steps."""

    name: str
    verdict: HostVerdict
    headline: str
    steps: tuple[StepResult, ...]
    remedy: str | None
    peer_differences: tuple[str, ...]
    """How the verdict's peer differs from this host."""
    spares: tuple[Spare, ...]
    """The stored reservations that list it as a source."""
    reservation: Spare | None
    """The one that it is the target of."""
    vms: tuple[VMDetail, ...]
    capacity: dict[str, int]
    load: dict[str, int]
    traits: tuple[str, ...]
    aggregates: tuple[str, ...]
    labels: dict[str, str]
    domain: str | None = None
    self_reliant: bool = False
    """Its ready spares are all in its own failure domain."""
    domain_notes: tuple[str, ...] = ()
    """Its failure domain, and where its spares lie. Empty in a fleet without domains."""
    flapping: bool = False
    recovery_headline: str | None = None
    """Whether its VMs would come back. Null if it has no recovery."""
    rules: tuple[str, ...] = ()
    """The `hostRules` and `vmRules` that apply to it and to its VMs, in their order. A later one wins."""
    masakari: MasakariHost | None = None
    """Null if the cloud has no Masakari, or it cannot be read."""
    masakari_findings: tuple[MasakariFinding, ...] = ()
    """Those that concern this host, or all hosts."""
    commands: tuple[str, ...] = ()
    """Lines for a POSIX shell that carry out the remedy. Empty if there are none, or other steps must come first."""
    advice_pending: bool = False
    """The exporter is still looking for a more exact remedy. Ask again soon."""
    room_warning: str | None = None
    """Why its failure may cost more than its recovery says: VMs of a down host are to go to this one."""


class Answer(StrEnum):
    """Whether a host could fail over to another, as things stand."""

    YES = "yes"
    PARTLY = "partly"
    IF_EMPTIED = "if-emptied"
    UNKNOWN = "unknown"
    NO = "no"
    NO_VMS = "no-vms"


class LinkDetail(Record, frozen=True, kw_only=True):
    """Whether one host could fail over to another."""

    source: str
    target: str
    linked: bool
    """The target would be large enough and accept the VMs, were it empty. Whether they would arrive is in `answer`."""
    linked_back: bool
    summary: str
    obstacles: tuple[str, ...]
    """Why there is no link."""
    blocking_vms: tuple[str, ...] = field(name="blockingVMs")
    """Those that the target refuses, that could not be checked, or that Nova would not evacuate."""
    differences: tuple[str, ...]
    answer: Answer | None = None
    """It agrees with the source's verdict. Only an older exporter leaves it out."""
    hindrances: tuple[str, ...] = ()
    """What a link does not show: VMs that Nova would not evacuate, and a target that another host needs."""
    arriving_vms: int = field(default=0, name="arrivingVMs")
    """How many are sure to go to the target if the source fails now."""


class StoredReservation(Record, frozen=True, kw_only=True):
    """A reservation as the store has it."""

    name: str
    target_host: str
    source_hosts: tuple[str, ...]
    zone: str
    partition: str | None
    phase: Phase
    first_choice_of: tuple[str, ...] = ()
    """The sources whose VMs would go to this spare, and not to another, if one of them failed now."""


class PartitionDetail(Record, frozen=True, kw_only=True):
    partition: PartitionReport
    members: dict[str, HostVerdict]
    spares: tuple[Spare, ...]
    drains: tuple[Drain, ...]


class Match(Record, frozen=True, kw_only=True):
    """A host found by its name, or a VM found by its id, its name, its project or its server group."""

    host: str
    vm: str | None = None
