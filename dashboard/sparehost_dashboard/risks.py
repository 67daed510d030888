"""Choosing, ordering and grouping the hosts that need attention. The verdicts come from the exporter."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from sparehost.report.masakari import MasakariFault, MasakariOutcome
from sparehost.report.reasons import REASONS, STEPS, Reason
from sparehost.report.report import AT_RISK, HostVerdict, Recovery, Status
from sparehost_dashboard.feed import Snapshot
from sparehost_dashboard.outages import has_vms_down
from sparehost_dashboard.remedies import ABOUT_VMS
from sparehost_dashboard.tones import WITHOUT_SPARE, shown_status
from sparehost_dashboard.urls import View, url

STOPS = {"down": "Is not down"} | {str(step): f"{step}. {title}" for step, title in STEPS.items()}
"""What a host must pass to be protected."""
RANKS = {status: rank for rank, status in enumerate(Status)}
_RECOVERY_RANKS = {recovery: rank for rank, recovery in enumerate([*Recovery, None])}
_WITHOUT_A_REASON: dict[Recovery | None, str] = {
    Recovery.SHORT: "Some VMs have no place to go",
    Recovery.UNKNOWN: "Some VMs cannot be checked",
    Recovery.ROOM: "The other hosts have room",
}


class Entry(NamedTuple):
    name: str
    verdict: HostVerdict

    @property
    def vms_at_risk(self) -> int:
        """Those that no ready spare would take. They add up to the total on every page."""
        return 0 if self.verdict.status is Status.EXCLUDED else self.verdict.vms - self.verdict.protected_vms

    @property
    def unchecked_vms(self) -> int:
        v = self.verdict
        return v.vms - v.recoverable_vms - len(v.unplaced_vms) if v.recovery else 0


def worst_first(entry: Entry) -> tuple[bool, int, int, int, int, bool, int, str]:
    v = entry.verdict
    gravity = not v.is_down, _RECOVERY_RANKS[v.recovery], -len(v.unplaced_vms), -entry.unchecked_vms
    return *gravity, RANKS[v.status], v.landing is not None, -entry.vms_at_risk, entry.name


SORTS: dict[str, Callable[[Entry], Any]] = {
    "host": lambda entry: entry.name,
    "recovery": worst_first,
    "status": lambda entry: RANKS[shown_status(entry.verdict)],
    "zone": lambda entry: entry.verdict.zone,
    "vms": lambda entry: entry.vms_at_risk,
    "memory": lambda entry: entry.verdict.memory_at_risk,
    "step": lambda entry: entry.verdict.step or 0,
    "since": lambda entry: entry.verdict.since or 0,
}


class Group(NamedTuple):
    """Hosts that have the same problem and the same recovery."""

    problem: str
    recovery: Recovery | None
    title: str
    cause: str | None
    entries: list[Entry]

    @property
    def is_calm(self) -> bool:
        """The hosts are running, and their VMs would come back in free room."""
        return self.status is not Status.DOWN and self.recovery is Recovery.ROOM

    @property
    def unplaced_vms(self) -> int:
        return sum(len(entry.verdict.unplaced_vms) for entry in self.entries)

    @property
    def unchecked_vms(self) -> int:
        return sum(entry.unchecked_vms for entry in self.entries)

    @property
    def status(self) -> Status:
        return min((shown_status(entry.verdict) for entry in self.entries), key=RANKS.__getitem__)

    @property
    def vms_at_risk(self) -> int:
        return sum(entry.vms_at_risk for entry in self.entries)

    @property
    def memory_at_risk(self) -> int:
        return sum(entry.verdict.memory_at_risk for entry in self.entries)

    def list_url(self, filters: Mapping[str, str]) -> str:
        own = {"problem": self.problem, "recovery": self.recovery, "view": "list", "page": None}
        return url("unprotected", **{**filters, **own})


def relevant_reason(verdict: HostVerdict, wants_spares: bool) -> Reason | None:
    """Why a host has no spare does not matter where none is wanted."""
    return verdict.reason if wants_spares or verdict.reason in ABOUT_VMS else None


def problem_of(verdict: HostVerdict, wants_spares: bool) -> str:
    """The key by which hosts are grouped. It also appears in URLs."""
    if verdict.is_down and not verdict.vms:
        return "down with no VM to evacuate"
    if verdict.is_down and verdict.status is Status.EXCLUDED:
        return "down and excluded"
    if verdict.status is Status.SPARE:
        return "spare"
    fate = f"down with {'a' if verdict.landing else 'no'} spare" if verdict.status is Status.DOWN else None
    reason = relevant_reason(verdict, wants_spares)
    return ", ".join(filter(None, (fate, reason, reason and verdict.cause))) or "none"


def title_of(verdict: HostVerdict, wants_spares: bool) -> str:
    reason = relevant_reason(verdict, wants_spares)
    title = REASONS[reason].title if reason else ""
    if verdict.is_down and not verdict.vms:
        return "Down, with no VM to evacuate"
    if verdict.is_down and verdict.status is Status.EXCLUDED:
        return "Down, and excluded"
    if verdict.status is Status.DOWN:
        fate = "Down, with a spare to evacuate to" if verdict.landing else "Down, with no spare to evacuate to"
        fate = fate if wants_spares else "Down"
        return f"{fate}. {title}" if title else fate
    if verdict.status is Status.SPARE and (verdict.vms or verdict.ignored_vms):
        return "It is a spare that still runs VMs"
    return title or _WITHOUT_A_REASON.get(verdict.recovery, "No problem found")


def is_at_risk(verdict: HostVerdict) -> bool:
    """The status of a spare does not tell what would become of the VMs that are still on it."""
    lacks_spare = verdict.status in AT_RISK or verdict.leaves_vms_unprotected
    return lacks_spare or verdict.recovery in WITHOUT_SPARE or has_vms_down(verdict)


def stop_of(verdict: HostVerdict) -> str | None:
    """Its key in `STOPS`. A spare with VMs that are not protected has no reason, but is not ready."""
    if verdict.status is Status.EXCLUDED:
        return None
    if verdict.is_down:
        return "down"
    step = verdict.step or (max(STEPS) if verdict.protected_vms < verdict.vms else None)
    return str(step) if step else None


def at_risk(snapshot: Snapshot) -> list[Entry]:
    return sorted((Entry(name, v) for name, v in snapshot.hosts.items() if is_at_risk(v)), key=worst_first)


def harmed_by_masakari(snapshot: Snapshot) -> list[str]:
    """The hosts of which Masakari would lose more than their verdict says: further VMs, or disks. Worst first."""
    if snapshot.masakari is None:
        return []
    hosts, verdicts = snapshot.masakari.hosts, snapshot.hosts
    blanked = {name for f in snapshot.masakari.findings if f.fault is MasakariFault.LOCAL_DISKS for name in f.hosts}
    failing = (name for name, host in hosts.items() if host.outcome is MasakariOutcome.FAILS and name in verdicts)
    harmed = [name for name in failing if name in blanked or hosts[name].lost_vms > len(verdicts[name].unplaced_vms)]
    return sorted(harmed, key=lambda name: (name not in blanked, -hosts[name].lost_vms))


def select(snapshot: Snapshot, view: View, ignoring: str = "") -> list[Entry]:
    """The hosts at risk that a URL asks for. A filter on the verdict also finds hosts that are not at risk."""
    wanted = {
        "zone": view.choice("zone", snapshot.zones),
        "status": view.choice("status", list(Status)),
        "recovery": view.choice("recovery", list(Recovery)),
        "reason": view.choice("reason", list(Reason)),
        "step": view.choice("step", STOPS),
        "partition": view.choice("partition", snapshot.partitions),
    }
    filters = [(name, value) for name, value in wanted.items() if value and name != ignoring]
    any_status = any(name in ("status", "recovery", "reason", "step") for name, _ in filters)
    text, problem = view["q"].strip().lower(), view["problem"]
    return [
        Entry(host, verdict)
        for host, verdict in snapshot.hosts.items()
        if (any_status or is_at_risk(verdict))
        and text in host.lower()
        and (not problem or problem_of(verdict, snapshot.wants_spares) == problem)
        and all(_value_of(verdict, name) == value for name, value in filters)
    ]


def _value_of(verdict: HostVerdict, name: str) -> str | None:
    if name == "step":
        return stop_of(verdict)
    return str(shown_status(verdict) if name == "status" else getattr(verdict, name))


def in_order(entries: Iterable[Entry], view: View) -> list[Entry]:
    sort = view.choice("sort", [*SORTS, *(f"-{name}" for name in SORTS)]) or "recovery"
    return sorted(sorted(entries, key=worst_first), key=SORTS[sort.removeprefix("-")], reverse=sort.startswith("-"))


def by_cause(entries: Iterable[Entry], wants_spares: bool) -> list[Group]:
    """Worst first. Each keeps the order of its hosts."""
    groups: dict[tuple[str, Recovery | None], Group] = {}
    for entry in entries:
        v = entry.verdict
        if (key := (problem_of(v, wants_spares), v.recovery)) not in groups:
            groups[key] = Group(*key, title_of(v, wants_spares), relevant_reason(v, wants_spares) and v.cause, [])
        groups[key].entries.append(entry)

    def gravity(g: Group) -> tuple[bool, int, int, int, int, int]:
        losses = -g.unplaced_vms, -g.unchecked_vms
        return g.status is not Status.DOWN, _RECOVERY_RANKS[g.recovery], *losses, RANKS[g.status], -g.vms_at_risk

    return sorted(groups.values(), key=gravity)
