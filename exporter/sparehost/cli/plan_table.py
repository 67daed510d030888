"""The result of `plan`, for a terminal: the summary, the VMs that are in danger, and then the spares."""

from collections import Counter
from collections.abc import Mapping, Sequence

from rich.text import Text

from sparehost.cli.plan_masakari import print_masakari
from sparehost.cli.plan_spares import print_spares, waits_for_a_drain
from sparehost.cli.plan_summary import print_summary
from sparehost.cli.terminal import (
    FEW_ROWS,
    MOST_NAMES,
    RECOVERY_STYLES,
    STYLES,
    Terminal,
    grouped,
    plain,
    print_bookings,
)
from sparehost.model.fleet import Fleet
from sparehost.model.names import named
from sparehost.model.policy import CoverKind
from sparehost.report.reasons import Reason
from sparehost.report.report import AT_RISK, HostVerdict, Pool, Recovery, Report, Status
from sparehost.text import counted, listed, suggestion

MOST_POOLS = 10
MOST_HOSTS = 5

_SCHEDULERS = {"builtin": "the built-in rules", "cortex": "Cortex"}
_WORST_FIRST = {status: rank for rank, status in enumerate(Status)}


def print_plan(report: Report, fleet: Fleet | None = None, *, show_all: bool) -> None:
    out = Terminal(show_all=show_all)
    print_summary(out, report)
    _print_recovery(out, report)
    print_masakari(out, report.masakari)
    if report.wants_spares or report.spares:
        print_spares(out, report, fleet)
    if show_all:
        _print_hosts(out, report)
    elif report.wants_spares:
        _print_unprotected(out, report)
    print_pools(out, report.pools)
    out.bullets("Failure domains", _domain_notes(report))
    print_bookings("", report.bookings)
    caveats = Counter(caveat for verdict in report.hosts.values() for caveat in verdict.caveats)
    out.bullets("Caveats", [f"{caveat} ({counted(number, 'host')})" for caveat, number in caveats.most_common()], 3)
    if report.spares:
        hint = " --all lists its migrations." if report.after_drains.migrations and not show_all else ""
        out.say(f"All this assumes that the plan is stored.{hint}", "dim")
    out.say(f"Answered by {_SCHEDULERS[report.scheduler]}. Nothing was written.", "dim")
    out.say("`sparehost explain HOST` shows where its VMs would go, and what to fix.", "dim")


def _print_recovery(out: Terminal, report: Report) -> None:
    hosts = sorted(report.hosts.items(), key=lambda item: (-len(item[1].unplaced_vms), -item[1].vms))
    down = [(name, v.vms, len(v.unplaced_vms), _fate(v)) for name, v in hosts if v.status is Status.DOWN]
    out.table(("Down now", "VMs", "Stay down", "If you evacuate it"), down, FEW_ROWS)
    running = [(name, verdict) for name, verdict in hosts if verdict.status is not Status.DOWN]
    short = [(name, v.vms, len(v.unplaced_vms), v.recovery_evidence) for name, v in running if v.unplaced_vms]
    out.table(("Short host", "VMs", "Stay down", "Why"), short, MOST_HOSTS)
    unknown = [
        (name, v.vms, v.vms - v.recoverable_vms, v.recovery_evidence)
        for name, v in running
        if v.recovery is Recovery.UNKNOWN
    ]
    out.table(("Unknown host", "VMs", "Not checked", "Why"), sorted(unknown, key=lambda row: -row[2]), MOST_NAMES)


def _fate(verdict: HostVerdict) -> str:
    landing = f"Lands on {verdict.landing}. " if verdict.landing else ""
    in_room = "Its VMs fit in free room." if verdict.recovery is Recovery.ROOM and not landing else ""
    return landing + (verdict.recovery_evidence or in_room)


def _print_unprotected(out: Terminal, report: Report) -> None:
    """Hosts with one cause share a row, which has the evidence of the first."""
    hosts = [
        (name, v)
        for name, v in _by_status(report)
        if (v.status in AT_RISK or v.reason) and v.status is not Status.DOWN and not waits_for_a_drain(v)
    ]
    rows = []
    for (status, reason, _), names in grouped(((v.status, v.reason, v.cause), name) for name, v in hosts).items():
        example = f"{names[0]}{', for example' if names[1:] else ''}: {report.hosts[names[0]].evidence}"
        vms = sum(report.hosts[name].vms for name in names)
        rows.append((plain(status, STYLES[status]), reason, len(names), vms, example))
    out.table(("Status", "Reason", "Hosts", "VMs", "Evidence"), rows, MOST_HOSTS)
    if report.cover is CoverKind.MUTUAL and any(v.reason is Reason.ONE_WAY_LINKS for _, v in hosts):
        out.say("With --cover one-way, a larger spare may also cover smaller hosts.")
        out.say()


def _print_hosts(out: Terminal, report: Report) -> None:
    hosts = _by_status(report)
    recoveries = [plain(v.recovery, RECOVERY_STYLES[v.recovery]) if v.recovery else "" for _, v in hosts]
    rows: list[Sequence[object]] = [(name, own, v.vms) for (name, v), own in zip(hosts, recoveries, strict=True)]
    if report.wants_spares:
        rows = [(*row, _status(v), _why(v)) for row, (_, v) in zip(rows, hosts, strict=True)]
    out.table(("Host", "Recovery", "VMs", *(("Status", "Reason") if report.wants_spares else ())), rows)


def _by_status(report: Report) -> list[tuple[str, HostVerdict]]:
    return sorted(report.hosts.items(), key=lambda item: (_WORST_FIRST[item[1].status], -item[1].vms))


def _status(verdict: HostVerdict) -> Text:
    return plain(verdict.status, STYLES[verdict.status])


def _why(verdict: HostVerdict) -> Text:
    return Text.assemble(plain(f"{verdict.reason}: ", "bold") if verdict.reason else "", plain(verdict.evidence or ""))


def _domain_notes(report: Report) -> list[str]:
    domains = report.domains.items()
    return [
        *(f"{name} is unavailable: {domain.unavailable}" for name, domain in domains if domain.unavailable),
        *(f"{name} is defined, but has no host." for name, domain in domains if not domain.hosts),
        *(f"The spare {spare.host} is misplaced. {spare.misplaced}" for spare in report.spares if spare.misplaced),
        *(
            f"If {name} fails, so do all the ready spares of its hosts {listed(d.self_reliant)}."
            for name, d in domains
            if d.self_reliant
        ),
    ]


def print_pools(out: Terminal, pools: Mapping[str, Pool]) -> None:
    """Prints nothing unless a pool is violated or degraded, or a rule names no server group."""
    hurt = [(named(name, p.name), p) for name, p in pools.items() if p.violated or p.degraded]
    for title, violated in (("Violated pool", True), ("Pool with members down", False)):
        rows = [(name, pool.members, pool.explanation) for name, pool in hurt if pool.violated is violated]
        out.table((title, "Members", "Why"), rows, MOST_POOLS)
    for warning in unmatched_rules(pools):
        out.say(warning, "bold yellow")
        out.say()


def unmatched_rules(pools: Mapping[str, Pool]) -> list[str]:
    known = [name for name, pool in pools.items() if pool.known]
    ids = {pool.name: f". A rule takes the group's id, which is {name}." for name, pool in pools.items() if pool.name}
    return [
        f"The pool rule {name!r} names no server group{ids.get(name) or suggestion(name, known) or '.'}"
        for name, pool in pools.items()
        if not pool.known
    ]
