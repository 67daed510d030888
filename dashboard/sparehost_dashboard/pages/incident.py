"""One incident: how it stands, what was promised, and what became of each VM."""

from collections import Counter
from collections.abc import Iterator

from dash import html
from dash.development.base_component import Component

from sparehost.client import path_segment
from sparehost.errors import InputError
from sparehost.report import incident_words as words
from sparehost.report.incidents import NOT_BACK, OUTCOMES, PROSPECTS, AffectedVM, Incident, IncidentList, Outcome
from sparehost.report.report import Recovery, Status
from sparehost.text import counted, shortened, timestamp
from sparehost_dashboard import history
from sparehost_dashboard import widgets as ui
from sparehost_dashboard.affected_vms import chosen_vms
from sparehost_dashboard.feed import Reading
from sparehost_dashboard.names import titled, vm_link
from sparehost_dashboard.tones import Tone
from sparehost_dashboard.urls import View, url
from sparehost_dashboard.widgets import Column, Page, Row
from sparehost_dashboard.words import as_known

_VMS_ON_A_PAGE, _PROJECTS_ON_A_PAGE = 25, 10
_TONES: dict[Outcome, Tone] = {
    Outcome.FAILED: Recovery.SHORT,
    Outcome.WAITING: Status.DOWN,
    Outcome.REBUILDING: Status.PENDING,
    Outcome.NOT_STARTED: Recovery.SHORT,
    Outcome.UNKNOWN: Recovery.UNKNOWN,
    Outcome.RUNNING: Status.PROTECTED,
    Outcome.OFF_AS_BEFORE: Status.IDLE,
    Outcome.DELETED: Status.IDLE,
}


def page(reading: Reading, view: View) -> Page:
    wanted = view["id"].strip()
    incident = reading.recent(f"incidents/{path_segment(wanted)}", Incident) if wanted else None
    if incident is None:
        if reading.error is not None or reading.recent("incidents", IncidentList, limit=1) is None:
            return Page("Incident", [ui.heading("Incident"), history.unreadable(reading, "incidents")])
        everything = ui.button("Show all incidents", url("incidents"))
        return ui.not_found("incident", wanted, None, "The exporter forgets the oldest ones.", everything)
    csv = url("incidents.csv", id=incident.id, project=view["project"])
    links = [
        ui.button("The steps for this host" if incident.is_open else "The host now", url("host", name=incident.host)),
        ui.button("Export the VMs as CSV", csv, download=f"incident-{incident.id}.csv"),
    ]
    sections = [
        ui.heading(incident.host, above=f"Incident {incident.id}", aside=html.Div(links, className="controls")),
        _answer(reading, incident),
        _timeline(incident),
        _promise(incident),
        _vms(incident, view),
        _projects(incident, view),
    ]
    return Page(f"Incident {incident.id}: {incident.host}", sections)


def tone_of(incident: Incident) -> Tone:
    """That of the worst outcome, but never green while the incident is open."""
    if incident.is_open:
        return Status.DOWN if incident.vms_not_back else Status.PENDING
    return next((_TONES[outcome] for outcome in Outcome if incident.outcomes.get(outcome)), Status.IDLE)


def _answer(reading: Reading, incident: Incident) -> Component:
    title = html.H2(as_known(words.standing(incident), reading.stale and incident.is_open))
    vms = f"{'Its VMs' if incident.is_open else 'Its VMs when it closed'}: {words.outcomes(incident.outcomes)}."
    length = f"{'Open so far' if incident.is_open else 'Length'}: {words.length(incident, reading.now)}."
    return ui.verdict_box(tone_of(incident), title, f"{vms} {length}")


def _timeline(incident: Incident) -> Component:
    moments = sorted(((at, text) for at, text in _moments(incident) if at is not None), key=lambda entry: entry[0])
    entries = [html.Li([history.exactly(at), html.P(text)]) for at, text in moments]
    period = {
        "since": timestamp(incident.opened_at),
        "until": incident.closed_at and timestamp(incident.closed_at + 60),
    }
    events = html.A("Events of that time", href=url("events", zone=incident.zone, **period))
    late = "Some of this happened while no exporter was looking, so earlier than these times say."
    return ui.card(
        "What happened (UTC)",
        html.Ol(entries, className="events timeline"),
        ui.note(late) if incident.seen_late or any(vm.seen_late for vm in incident.vms) else None,
        ui.note("The host is no longer in the inventory.") if incident.host_gone else None,
        aside=events,
        kind="half",
    )


def _moments(incident: Incident) -> Iterator[tuple[float | None, str]]:
    found = "The exporter found the host down. It had failed earlier."
    yield incident.opened_at, found if incident.found_down else "The host went down."
    if incident.failures > 1:
        yield incident.down_since, f"It had come back, and failed again: {incident.failures:,} times in all."
    yield incident.forced_down_at, "It was forced down in Nova."
    yield incident.evacuation_began_at, "The evacuation began."
    if incident.recovered_at is not None:
        first = min((vm.running_at for vm in incident.vms if vm.running_at and vm.was_running), default=None)
        yield first if first != incident.recovered_at else None, "The first VM ran again."
    yield incident.host_back_at, "The host was up again."
    yield (
        incident.recovered_at,
        "A VM ran again, but not all did." if incident.vms_not_back else "The last VM ran again.",
    )
    yield incident.enabled_at if incident.enabled_at != incident.host_back_at else None, "It was enabled again."
    yield incident.closed_at, "The incident closed."


def _promise(incident: Incident) -> Component:
    broken = len(words.broken_promises(incident))
    alarm = f"{counted(broken, 'VM')} did not come back as promised."
    return ui.card(
        "What was promised",
        html.P(words.promise(incident)),
        ui.note(incident.promise.evidence) if incident.promise and incident.promise.evidence else None,
        ui.note(html.B(alarm, className="alarm")) if broken else None,
        kind="half",
    )


def _vms(incident: Incident, view: View) -> Component:
    def row(vm: AffectedVM) -> Row:
        outcome = ui.pill(OUTCOMES[vm.outcome], _TONES[vm.outcome])
        until = f"Until {timestamp(vm.running_at)}" if vm.running_at else None
        down = html.Span(words.time_down(incident, vm), title=until)
        who = vm_link(vm.id, vm.name), html.Span(titled(vm.project, vm.project_name))
        return Row([*who, PROSPECTS[vm.promised], outcome, ui.host_link(vm.host), down if vm.running_at else None])

    vms = chosen_vms(incident, view)
    if view["project"] and not vms:
        raise InputError(f"This incident lists no VM of the project {shortened(view['project'], 80)!r}.")
    columns = [
        Column("VM"),
        Column("Project"),
        Column("Promised", "tight"),
        Column("Outcome", "tight"),
        Column("Last seen on"),
        Column("Down for", "number"),
    ]
    shown, pager = ui.paged(view, vms, _VMS_ON_A_PAGE, "VMs")
    missing = words.unlisted(incident)
    return ui.card(
        "VMs",
        ui.narrowing(view, ["project"]),
        ui.table(columns, map(row, shown), "history affected") if vms else None,
        pager,
        ui.note(missing) if missing else None,
    )


def _projects(incident: Incident, view: View) -> Component | None:
    """Whom to tell."""
    hit = Counter((vm.project, vm.project_name) for vm in incident.vms if vm.project)
    not_back = Counter(vm.project for vm in incident.vms if vm.outcome in NOT_BACK)

    def row(project: str, name: str) -> Row:
        vms = html.A(counted(hit[project, name], "VM"), href=view.changed(project=project))
        return Row([titled(project, name), vms, f"{not_back[project]:,}"])

    if not hit:
        return None
    ordered = sorted(hit, key=lambda key: (-not_back[key[0]], -hit[key], key))
    shown, pager = ui.paged(view, ordered, _PROJECTS_ON_A_PAGE, "projects", "projects")
    columns = [Column("Project"), Column("Went down", "number"), Column("Not back", "number")]
    return ui.card("Projects", ui.table(columns, (row(*key) for key in shown), "history"), pager)
