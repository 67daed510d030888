"""The checklist of a host that is down, and the list that takes its place when many are."""

import contextlib
from collections.abc import Sequence

from dash import html
from dash.development.base_component import Component

from sparehost.errors import ExporterError
from sparehost.report.details import VMDetail
from sparehost.report.report import Status
from sparehost.text import counted
from sparehost_dashboard import widgets as ui
from sparehost_dashboard.commands import Commands
from sparehost_dashboard.feed import Reading, Snapshot
from sparehost_dashboard.next_steps import (
    Progress,
    Step,
    is_plain,
    masakari_doubt,
    steps_for,
    steps_for_many,
    vm_outcomes,
)
from sparehost_dashboard.outages import Outage, has_vms_down, outage_of
from sparehost_dashboard.urls import View, url
from sparehost_dashboard.widgets import Column, Content, Row
from sparehost_dashboard.words import agreeing, left_out

_MOST_CHECKLISTS, _HOSTS_ON_A_PAGE = 2, 10
_RUNBOOK = url("docs/runbooks/SparehostVMsOnDownHost.md")
_WAY_BACK = url("docs/guides/back-to-normal.md")
_DEMO = "These commands are for a real cloud. In the demo, a simulated operator acts, unless the host is excluded."


def host_card(reading: Reading, snapshot: Snapshot, name: str) -> Component | None:
    """None unless the host is down, or has failed and is not yet back to normal."""
    outage = outage_of(reading, snapshot, name)
    return outage and _checklist(reading, snapshot, outage)


def urgent_cards(reading: Reading, snapshot: Snapshot, view: View, outages: Sequence[Outage]) -> Component | None:
    """An alert's link names a zone, whose hosts come first."""
    ordered = sorted(outages, key=lambda outage: outage.verdict.zone != view["zone"])
    cards: list[Component | None]
    if len(ordered) <= _MOST_CHECKLISTS:
        cards = [_checklist(reading, snapshot, outage) for outage in ordered]
    else:
        title = f"{len(ordered):,} hosts need you now"
        cards = [_list(title, reading, snapshot, view, ordered, "down"), _for_many(reading, snapshot, ordered)]
    return html.Div(cards, className="stack") if cards else None


def repair_card(reading: Reading, snapshot: Snapshot, view: View, outages: Sequence[Outage]) -> Component | None:
    """For the hosts on which no VM waits."""
    if len(outages) > 1:
        return _list(f"{len(outages):,} hosts are not back to normal", reading, snapshot, view, outages, "repair")
    return _checklist(reading, snapshot, outages[0]) if outages else None


def what_happened(outage: Outage, snapshot: Snapshot, now: float) -> list[Content]:
    verdict = outage.verdict
    if has_vms_down(verdict):
        return [_prospect(outage)]
    if outage.incident:
        return [f"It failed with {counted(outage.incident.total_vms, 'VM')}: {vm_outcomes(outage)}."]
    if outage.breakage:
        successor = snapshot.setbacks.replacements.get(outage.breakage.id)
        then = [" ", ui.host_link(successor), " has replaced it."] if successor else []
        return ["It was a spare until ", ui.ago(now, outage.breakage.time), ", and has no VMs.", *then]
    return ["It is a spare, and has no VMs." if verdict.status is Status.SPARE else "No VM is on it."]


def _prospect(outage: Outage) -> str:
    v = outage.verdict
    if not v.vms:
        return f"It has only {left_out(v.ignored_vms)}."
    if not v.recovery:
        why = "It is excluded, so it" if v.status is Status.EXCLUDED else "It"
        return f"{why} is not known whether its {counted(v.vms, 'VM')} would come back."
    lost = f" {len(v.unplaced_vms):,} would stay down." if v.unplaced_vms else ""
    return f"{v.recoverable_vms:,} of {counted(v.vms, 'VM')} can come back.{lost}"


def _checklist(reading: Reading, snapshot: Snapshot, outage: Outage) -> Component:
    verdict, incident = outage.verdict, outage.incident
    steps = steps_for(outage, snapshot, _commands(reading), _vms_of(reading, outage))
    state = " is down" if verdict.is_down else " is up again"
    tags = [ui.tag("excluded")] if verdict.status is Status.EXCLUDED else []
    summary = what_happened(outage, snapshot, reading.now)
    if incident and has_vms_down(verdict) and incident.vms_on_host < incident.total_vms:
        summary.append(f" So far: {vm_outcomes(outage)}.")
    if since := _since(outage):
        summary += [" It was first seen down ", ui.ago(reading.now, since), "."]
    links = [
        ui.last_known(reading.stale),
        incident and html.A("Incident", href=url("incident", id=incident.id)),
        html.A("Runbook", href=_RUNBOOK) if outage.is_urgent else None,
        html.A("Back to normal", href=_WAY_BACK),
    ]
    return ui.card(
        [ui.host_link(outage.host), state, *tags],
        html.P(summary, className="summary"),
        _steps(steps, reading.stale),
        ui.note(_DEMO) if reading.status and reading.status.demo and verdict.vms else None,
        aside=html.Span(ui.joined(filter(None, links), " · ")),
        kind="checklist urgent" if outage.is_urgent else "checklist problem down",
    )


def _for_many(reading: Reading, snapshot: Snapshot, outages: Sequence[Outage]) -> Component | None:
    commands, plain = _commands(reading), list(filter(is_plain, outages))
    if not plain:
        return None
    steps = [*filter(None, [masakari_doubt(plain, snapshot, commands)]), *steps_for_many(plain, commands)]
    others = [outage.host for outage in outages if not is_plain(outage)]
    apart = f" {agreeing(len(others), 'needs', 'need')} other steps, and {agreeing(len(others), 'is', 'are')} left out."
    return ui.card(
        f"The steps for {'all ' if not others else ''}{counted(len(plain), 'host')} at once",
        html.P([*ui.host_links(others), apart], className="summary") if others else None,
        _steps(steps, reading.stale),
        ui.note("A host's own page has its caveats, the VMs that would stay down, and the way back to normal."),
        kind="checklist urgent",
    )


def _list(
    title: str, reading: Reading, snapshot: Snapshot, view: View, outages: Sequence[Outage], parameter: str
) -> Component:
    def row(outage: Outage) -> Row:
        verdict, incident = outage.verdict, outage.incident
        steps = steps_for(outage, snapshot, _commands(reading))
        due = next((step for step in steps if step.is_next), None)
        return Row(
            [
                [ui.host_link(outage.host), html.P(ui.badge(verdict)) if not outage.is_urgent else None],
                what_happened(outage, snapshot, reading.now),
                ui.host_link(verdict.landing) if verdict.landing else "none" if has_vms_down(verdict) else None,
                due and html.A(due.title, href=url("host", name=outage.host)),
                incident and html.A(ui.ago(reading.now, incident.opened_at), href=url("incident", id=incident.id)),
            ]
        )

    shown, pager = ui.paged(view, outages, _HOSTS_ON_A_PAGE, "hosts", parameter)
    is_urgent = outages[0].is_urgent
    columns = [Column("Host"), Column("VMs", "prose"), Column("Spare"), Column("Next step", "prose")]
    guide = html.A("Runbook", href=_RUNBOOK) if is_urgent else html.A("Back to normal", href=_WAY_BACK)
    return ui.card(
        title,
        ui.table([*columns, Column("Incident", "tight")], map(row, shown)),
        pager,
        aside=html.Span(ui.joined(filter(None, [ui.last_known(reading.stale), guide]), " · ")),
        kind="urgent" if is_urgent else "problem down",
    )


def _steps(steps: Sequence[Step], stale: bool) -> Component:
    return html.Ol([_step(step, stale) for step in steps], className="way")


def _step(step: Step, stale: bool) -> Component:
    """Old data ticks nothing: a host that was forced down may have been started since."""
    is_done = step.progress is Progress.DONE
    labels = {Progress.DONE: "done when last seen" if stale else "done", Progress.UNSEEN: "sparehost cannot see this"}
    label = labels.get(step.progress) if step.is_due or is_done else None
    body: list[Content] = [html.H3([step.title, label and html.Span(label, className="outcome")])]
    if step.is_due and (stale or not is_done):
        notes = [html.P(note, className="soft") for note in step.notes]
        body += [*map(html.P, step.lines), step.command and ui.command_block(step.command), *notes]
    look = "ticked" if is_done and not stale else "next" if step.is_next else "" if step.is_due else "skipped"
    return html.Li(body, className=look)


def _commands(reading: Reading) -> Commands:
    """The demo's own settings would be of no use on a real cloud."""
    status = reading.status
    return Commands.of(status.command_line if status and not status.demo else None)


def _vms_of(reading: Reading, outage: Outage) -> Sequence[VMDetail]:
    verdict = outage.verdict
    if has_vms_down(verdict) and (verdict.unplaced_vms or verdict.ignored_vms or not verdict.recovery):
        with contextlib.suppress(ExporterError):
            return reading.host(outage.host).vms
    return ()


def _since(outage: Outage) -> float | None:
    if outage.incident:
        return outage.incident.down_since
    return outage.verdict.since if outage.verdict.status is Status.DOWN else None
