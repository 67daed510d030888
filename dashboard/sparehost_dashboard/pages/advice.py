"""What to do so that every VM is safe."""

from collections.abc import Sequence
from http import HTTPStatus

from dash import html
from dash.development.base_component import Component

from sparehost.client import path_segment
from sparehost.errors import ExporterError
from sparehost.report import advice_words as words
from sparehost.report.advice import Action, Add, Advice, Goal, Group, Migrate, Resume, Set
from sparehost.report.details import HostDetail
from sparehost.report.latest_advice import LatestAdvice, LatestHeadroom
from sparehost.report.report import Status
from sparehost.text import counted
from sparehost_dashboard import widgets as ui
from sparehost_dashboard.feed import Reading, Snapshot
from sparehost_dashboard.names import vm_link
from sparehost_dashboard.urls import View, url
from sparehost_dashboard.widgets import Column, Content, Page, Row

_STEPS_ON_A_PAGE, _MOST_ACTIONS, _MOST_UNFIXED = 10, 8, 20
_GOALS = {Goal.RECOVERY: "Every VM comes back", Goal.PROTECTION: "Every VM has a spare"}


def page(reading: Reading, snapshot: Snapshot, view: View) -> Page:
    goal = Goal(view.choice("goal", list(Goal)) or Goal.RECOVERY)
    goals = ui.switch("Goal", ((text, url("advice", goal=own), own is goal) for own, text in _GOALS.items()))
    heading = ui.heading("Advice", "The cheapest way to make every VM safe. This page changes nothing.", aside=goals)
    if reading.error is not None:
        raise ExporterError(reading.error)
    try:
        latest = reading.client.get("advice", LatestAdvice, goal=goal)
    except ExporterError as error:
        if error.status != HTTPStatus.NOT_FOUND:
            raise
        hint = ui.advice("Upgrade it, or run `sparehost advise`.")
        return Page("Advice", [heading, ui.message("This exporter is too old to give advice", hint)])
    room = _headroom(reading, snapshot, reading.client.get("headroom", LatestHeadroom))
    if (advice := latest.advice) is None:
        waiting = latest.problem or "That can take a minute in a large fleet. This page refreshes itself."
        title = "There is no advice" if latest.problem else "Searching for the cheapest steps"
        return Page("Advice", [heading, ui.message(title, waiting), room])
    shown, pager = ui.paged(view, list(enumerate(advice.groups, 1)), _STEPS_ON_A_PAGE, "steps")
    steps = [_step(number, group, advice, snapshot, pasteable=not reading.stale) for number, group in shown]
    summary = _summary(reading, snapshot, latest, advice)
    return Page("Advice", [heading, summary, _shopping(advice), *steps, pager, _unfixed(advice), room])


def with_latest_remedy(reading: Reading, detail: HostDetail) -> HostDetail:
    """A host's detail is kept as long as its report, but its concrete remedy comes later."""
    newer = reading.recent(f"hosts/{path_segment(detail.name)}", HostDetail) if detail.advice_pending else None
    return newer or detail


def commands_for(reading: Reading, detail: HostDetail) -> Component | None:
    """What follows the remedy on a host's page."""
    link = html.P(html.A("All the advice", href=url("advice", goal=_goal_of(detail))))
    if detail.commands and not reading.stale:
        return html.Div([_commands(detail.commands), link])
    return link if detail.remedy and detail.verdict.vms and detail.verdict.status is not Status.DOWN else None


def _goal_of(detail: HostDetail) -> Goal:
    return Goal.RECOVERY if detail.verdict.unplaced_vms else Goal.PROTECTION


def _summary(reading: Reading, snapshot: Snapshot, latest: LatestAdvice, advice: Advice) -> Component:
    lines: list[Content] = []
    if down := snapshot.total.vms[Status.DOWN]:
        first = html.A("Evacuate them first", href=url(""))
        lines.append([f"Hosts that are down still have {counted(down, 'VM')}. ", first, "."])
    if not advice.complete:
        lines.append(ui.advice(f"{words.INCOMPLETE} `sparehost advise` can search for longer."))
    if advice.goal is Goal.PROTECTION and advice.groups:
        lines.append(ui.advice(words.HOLD_THEM))
    if latest.current and not reading.stale:
        return ui.message(advice.summary, *lines, words.IN_ORDER if advice.groups[1:] else None)
    why = latest.problem or "A new search follows. If the cloud changes too often for that, run `sparehost advise`."
    return ui.card(
        "This advice is out of date, so its commands are hidden",
        html.P(["It was right ", ui.ago(reading.now, latest.as_of), ". ", *ui.advice(why)]),
        ui.soft(f"Last known: {advice.summary}"),
        *map(html.P, lines),
        kind=f"problem {Status.PARTIAL}",
    )


def _step(number: int, group: Group, advice: Advice, snapshot: Snapshot, *, pasteable: bool) -> Component:
    actions = [_action(action, snapshot) for action in group.actions[:_MOST_ACTIONS]]
    if more := len(group.actions) - len(actions):
        actions.append(f"And {more:,} more.")
    after = words.standing(group.after, advice.vms, advice.goal)
    return ui.card(
        f"Step {number}: {group.summary}",
        html.P(f"Cost: {words.cost(group.cost)}. Afterwards, {after}."),
        html.P(["It helps ", *ui.host_links(group.helps, 5), "."]) if group.helps else None,
        html.P(["It mends ", *ui.joined(map(ui.pool_link, group.pools)), "."]) if group.pools else None,
        ui.bullets(actions),
        _commands(group.commands) if pasteable else None,
        kind="step",
    )


def _action(action: Action, snapshot: Snapshot) -> Content:
    def host(name: str) -> Content:
        return ui.host_link(name) if name in snapshot.hosts else f"the new host {name}"

    match action:
        case Set():
            loss = [" ", html.B("What you give up: "), action.gives_up] if action.gives_up else []
            return ["Run sparehost with ", html.Code(f"{action.flag} {action.value}", className="flag"), ".", *loss]
        case Add():
            beside = [", in the cell and network of ", host(action.beside)] if action.beside else []
            place = [f" to zone {action.zone}", *beside]
            return ["Add a host like ", host(action.like), *place, f". It is called {action.name} here."]
        case Resume():
            verb = words.VERBS[action.state].capitalize()
            return [f"{verb} ", vm_link(action.vm, action.vm_name), " on ", host(action.host), "."]
        case Migrate():
            way = [vm_link(action.vm, action.vm_name), " from ", host(action.source), " to ", host(action.to)]
            return ["Migrate ", *way, "." if action.live else f". {words.COLD}"]


def _commands(lines: Sequence[str]) -> Component | None:
    if all(line.startswith("#") for line in lines):
        return None
    about = ui.soft("Click to select them. They need the openstack client and an administrator's login.")
    return html.Details([html.Summary("Commands"), about, html.Pre(html.Code("\n".join(lines)))], className="commands")


def _shopping(advice: Advice) -> Component | None:
    if not advice.shopping:
        return None
    columns = [Column("Buy", "tight"), Column("Like"), Column("Zone"), Column("Hardware", "prose")]
    rows = (Row([counted(p.count, "host"), ui.host_link(p.like), p.zone, words.hardware(p)]) for p in advice.shopping)
    return ui.card(
        "Shopping list",
        ui.table(columns, rows),
        None if all(purchase.verified for purchase in advice.shopping) else ui.note(words.NOT_VERIFIED),
        ui.note(ui.advice("If a model is no longer sold, name those that are: `sparehost advise --model HOST`.")),
    )


def _unfixed(advice: Advice) -> Component | None:
    if not advice.unfixed:
        return None
    columns = [Column("Why", "prose"), Column("VMs", "number"), Column("Where")]
    rows = (
        Row([ui.advice(own.reason), f"{own.vms:,}", ui.pool_link(own.pool) if own.pool else ui.host_links(own.hosts)])
        for own in advice.unfixed[:_MOST_UNFIXED]
    )
    more = len(advice.unfixed) - _MOST_UNFIXED
    rest = ui.note(ui.advice(f"`sparehost advise --all` lists {more:,} more.")) if more > 0 else None
    return ui.card("What this does not fix", ui.table(columns, rows), rest)


def _headroom(reading: Reading, snapshot: Snapshot, latest: LatestHeadroom) -> Component:
    title = "Room that is left today"
    if not latest.headroom:
        waiting = latest.problem or "It is being worked out."
        return ui.card(title, ui.note(waiting if latest.headroom is None else "No VM runs, so no flavor is known."))
    columns = [Column("Zone"), Column("Flavor"), Column("More VMs", "number"), Column("After that", "prose")]
    rows = (Row([room.zone, room.flavor, f"{room.vms:,}", words.limit(room)]) for room in latest.headroom)
    return ui.card(
        title,
        ui.soft([words.HEADROOM, f" {words.ALREADY_SHORT}" if snapshot.total.unplaced_vms else None]),
        ui.table(columns, rows),
        ui.note(ui.advice("For another flavor, run `sparehost advise --flavor NAME`.")),
        aside=None if latest.current else html.Span(["As of ", ui.ago(reading.now, latest.as_of)], className="soft"),
    )
