"""The page that `sparehost report` writes."""

import statistics
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeVar

from sparehost.cli.markdown import Markdown
from sparehost.model.names import named
from sparehost.model.units import format_amount, format_duration
from sparehost.report import advice_words, incident_words
from sparehost.report.activity import ExporterStatus
from sparehost.report.advice import Advice, Goal, Group, Set
from sparehost.report.incidents import OUTCOMES, PROSPECTS, Incident, IncidentList, Outcome
from sparehost.report.latest_advice import LatestAdvice
from sparehost.report.report import Coverage, Status
from sparehost.text import counted, listed, timestamp

MOST_INCIDENTS, MOST_VMS, MOST_STEPS = 10, 15, 5

_T = TypeVar("_T")


class Week(NamedTuple):
    status: ExporterStatus
    start: float
    end: float
    incidents: IncidentList | str
    """Or why they could not be read."""
    latest: LatestAdvice


def weekly_report(week: Week, *, show_all: bool) -> str:
    page, status = _Page(show_all=show_all), week.status
    page.heading(1, f"sparehost report: {_moment(week.start)} to {_moment(week.end)} UTC")
    if status.stale:
        page.warn("The exporter's data is out of date. The figures below are the last known ones.")
    for warning in (*(problem.message for problem in status.problems), *status.warnings):
        page.warn(warning)
    page.heading(2, "Coverage")
    if status.total is None:
        page.warn("Coverage and cost are not known, because the exporter has no plan yet.")
    else:
        _coverage(page, status, status.total)
        page.heading(2, "Cost")
        _cost(page, status, status.total)
    page.heading(2, "Incidents")
    if isinstance(week.incidents, str):
        page.warn(f"The incidents are not known: {week.incidents}")
    else:
        _incidents(page, week, week.incidents)
    page.heading(2, "What to do next")
    page.items(_urgent(week))
    if week.latest.advice is None:
        page.warn(f"There is no advice: {week.latest.problem or 'the search takes longer than --time-limit'}")
    else:
        _advice(page, week.latest, week.latest.advice)
    return str(page)


class _Page(Markdown):
    def __init__(self, *, show_all: bool) -> None:
        super().__init__()
        self._show_all = show_all

    def first(self, items: Sequence[_T], most: int, noun: str) -> tuple[Sequence[_T], str]:
        """Those to show, and a sentence on the others."""
        if self._show_all or len(items) <= most:
            return items, ""
        return items[:most], f"And {counted(len(items) - most, f'more {noun}')}. `sparehost report --all` has them all."


def _coverage(page: _Page, status: ExporterStatus, total: Coverage) -> None:
    down = total.vms[Status.DOWN]
    page.say(
        f"At {_moment(status.now)} UTC, {total.recoverable_vms:,} of {counted(total.judged_vms, 'VM')}",
        "would come back if their host alone failed.",
        f"{total.unplaced_vms:,} would stay down." if total.unplaced_vms else "",
        f"For {total.unchecked_vms:,} it is not known." if total.unchecked_vms else "",
        f"{total.protected_vms:,} would have a ready spare." if status.wants_spares else "",
        f"Of those, {total.caveat_vms:,} may have needs that were not checked." if total.caveat_vms else "",
        f"These counts include {counted(down, 'VM')} on hosts that are down now." if down else "",
    )
    titles = "Zone", "VMs", "Protected", "Come back, not protected", "Not known", "Would stay down"
    rows = [
        (
            zone,
            own.judged_vms,
            own.protected_vms,
            own.recoverable_vms - own.protected_vms,
            own.unchecked_vms,
            own.unplaced_vms,
        )
        for zone, own in _zones(status, total)
    ]
    page.table(titles, rows)
    left_out = {"on excluded hosts": total.vms[Status.EXCLUDED], "with protect: false": total.ignored_vms}
    if said := listed([f"{counted(count, 'VM')} {why}" for why, count in left_out.items() if count]):
        page.say(f"Not counted: {said}.")


def _cost(page: _Page, status: ExporterStatus, total: Coverage) -> None:
    def row(zone: str, own: Coverage) -> Sequence[str | int]:
        amounts = (format_amount(name, own.reserved.get(name, 0)) for name in ("memory", "cpu"))
        share = f"{own.reserved['memory'] / own.capacity['memory']:.1%}" if own.capacity["memory"] else ""
        return zone, sum(own.hosts.values()), sum(own.spares.values()), *amounts, share

    if phases := listed([f"{count:,} {phase}" for phase, count in total.spares.items() if count], len(total.spares)):
        page.say(f"sparehost has reserved {counted(sum(total.spares.values()), 'host')}: {phases}.")
        titles = "Zone", "Hosts", "Spares", "Reserved memory", "Reserved CPUs", "Share of the memory"
        page.table(titles, [row(*zone) for zone in _zones(status, total)])
    else:
        page.say("No host is reserved as a spare.")
    if total.slots:
        memory = format_amount("memory", total.slot_capacity.get("memory", 0))
        page.say(f"Cortex also keeps {counted(total.slots, 'slot reservation')}, with {memory} of memory.")


def _zones(status: ExporterStatus, total: Coverage) -> list[tuple[str, Coverage]]:
    zones = [(zone or "No zone", own) for zone, own in status.zones.items()]
    return zones if len(zones) == 1 else [*zones, ("All", total)]


def _incidents(page: _Page, week: Week, records: IncidentList) -> None:
    if records.recorded_since is not None and records.recorded_since > week.start:
        page.warn(f"The records are complete only from {_moment(records.recorded_since)} UTC on.")
    if not records.incidents:
        page.say("No incident is recorded for this time.")
        return
    page.items(_totals(records.incidents))
    gravest = sorted(records.incidents, key=lambda own: (not own.is_open, -own.vms_not_back, -own.total_vms, -own.id))
    shown, more = page.first(gravest, MOST_INCIDENTS, "incident")
    for incident in shown:
        _incident(page, incident, week.status.now)
    page.say(more)


def _totals(incidents: Sequence[Incident]) -> Iterator[str]:
    outcomes = sum((Counter(own.outcomes) for own in incidents), Counter[Outcome]())
    hosts, still_open = Counter(own.host for own in incidents), sum(own.is_open for own in incidents)
    yield f"{counted(len(incidents), 'incident')} on {counted(len(hosts), 'host')}, {still_open or 'none'} still open."
    yield f"{counted(outcomes.total(), 'VM')} went down: {incident_words.outcomes(outcomes)}."
    if times := [seconds for own in incidents for vm in own.vms if (seconds := own.time_to_recover(vm))]:
        median, longest = format_duration(statistics.median(times)), format_duration(max(times))
        yield f"Time to recover, measured for {counted(len(times), 'VM')}: {median} at the median, {longest} at most."
    if broken := sum(len(incident_words.broken_promises(own)) for own in incidents):
        yield f"{counted(broken, 'VM')} did not come back as promised."
    if repeated := [f"{host} ({count:,} times)" for host, count in hosts.most_common() if count > 1]:
        yield f"Failed more than once: {listed(repeated, 5)}."


def _incident(page: _Page, incident: Incident, now: float) -> None:
    page.heading(3, f"Incident {incident.id}: {incident.host}")
    when = f"{'was found' if incident.found_down else 'went'} down at {_moment(incident.opened_at)} UTC"
    length = incident_words.length(incident, now)
    page.items(
        [
            f"The host {when}, in zone {incident.zone or 'none'}, with {counted(incident.total_vms, 'VM')}.",
            f"{incident_words.standing(incident)} {'Open so far' if incident.is_open else 'Length'}: {length}.",
            f"{incident_words.promise(incident)} {incident.promise.evidence if incident.promise else ''}",
        ]
    )
    shown, more = page.first(incident_words.worst_first(incident.vms), MOST_VMS, "VM")
    rows = [
        (
            named(vm.id, vm.name),
            named(vm.project, vm.project_name),
            PROSPECTS[vm.promised],
            OUTCOMES[vm.outcome],
            vm.host,
            incident_words.time_down(incident, vm),
        )
        for vm in shown
    ]
    if rows:
        page.table(("VM", "Project", "Promised", "Outcome", "Last seen on", "Down for"), rows)
    page.say(more, incident_words.unlisted(incident))


def _urgent(week: Week) -> Iterator[str]:
    incidents = () if isinstance(week.incidents, str) else week.incidents.incidents
    if hosts := [own.host for own in incidents if own.is_open and own.vms_not_back]:
        yield f"First bring back the VMs of {listed(hosts, 5)}. The dashboard's overview has the steps."
    elif week.status.total and week.status.total.vms[Status.DOWN]:
        yield "First evacuate the hosts that are down. The dashboard's overview has the steps."


def _advice(page: _Page, latest: LatestAdvice, advice: Advice) -> None:
    if not latest.current and latest.as_of:
        page.say(f"This advice is from {_moment(latest.as_of)} UTC. The cloud may have changed since.")
    page.say(advice.summary, "" if advice.complete else advice_words.INCOMPLETE)
    steps, more = page.first(advice.groups, MOST_STEPS, "step")
    page.items((_step(group, advice) for group in steps), numbered=True)
    goal = "" if advice.goal is Goal.RECOVERY else f" --goal {advice.goal}"
    page.say(more, f"`sparehost advise{goal}` prints the commands." if steps else "")
    if advice.shopping:
        page.heading(3, "Shopping list")
        page.items(map(advice_words.purchase, advice.shopping))
    if advice.unfixed:
        page.heading(3, "What this does not fix")
        unfixed, more = page.first(advice.unfixed, MOST_STEPS, "problem")
        page.items(
            f"Pool {own.pool}: {own.reason}"
            if own.pool
            else f"{counted(own.vms, 'VM')} on {listed(own.hosts)}: {own.reason}"
            for own in unfixed
        )
        page.say(more)


def _step(group: Group, advice: Advice) -> str:
    after = advice_words.standing(group.after, advice.vms, advice.goal)
    losses = (f"What you give up: {own.gives_up}" for own in group.actions if isinstance(own, Set) and own.gives_up)
    return " ".join((group.summary, f"Cost: {advice_words.cost(group.cost)}.", f"Afterwards, {after}.", *losses))


def _moment(seconds: float) -> str:
    return timestamp(seconds)[:16].replace("T", " ")
