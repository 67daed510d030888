"""The hosts at risk: grouped by cause, as one list, or as CSV."""

import csv
import io
from collections import Counter
from collections.abc import Sequence

from dash import html
from dash.development.base_component import Component

from sparehost.report.reasons import STEPS
from sparehost.report.report import AT_RISK, Recovery, Status
from sparehost.text import counted, listed, timestamp
from sparehost_dashboard import remedies, risks, tones
from sparehost_dashboard import widgets as ui
from sparehost_dashboard.feed import Reading, Snapshot
from sparehost_dashboard.names import VMNames
from sparehost_dashboard.spreadsheet import inert
from sparehost_dashboard.urls import View, url
from sparehost_dashboard.widgets import Column, Page, Row
from sparehost_dashboard.words import agreeing, as_known, first_sentences, memory, vms_at_risk

_HOSTS_ON_A_PAGE, _GROUPS_ON_A_PAGE, _HOSTS_IN_A_GROUP = 25, 10, 3
COMING_BACK = "Would come back, but are not protected"
_DOWN = "Open the host, or the overview. They have the steps, with the commands filled in."
_NARROWING = ("reason", "step", "problem", "partition", "q")
_LARGEST_FIRST = ("vms", "memory", "since")
_CSV_COLUMNS = (
    "host zone status vms vms_at_risk memory_at_risk_bytes step reason cause evidence blocking_vms landing since stale "
    "recovery unplaced_vms recovery_evidence caveat_vms ignored_vms down blocking_vm_names unplaced_vm_names"
)


def page(reading: Reading, snapshot: Snapshot, view: View) -> Page:
    entries, wanted = risks.in_order(risks.select(snapshot, view), view), snapshot.wants_spares
    harmless = (view["status"] and view["status"] not in AT_RISK) or view["recovery"] == Recovery.SPARE
    as_list = (view.choice("view", ("causes", "list")) or ("list" if harmless or not wanted else "causes")) == "list"
    if view["status"]:
        title = f"{view['status'].title()} hosts"
    else:
        title = "Unprotected hosts" if wanted and not harmless else "Hosts by recovery"
    export = ui.button("Export CSV", url("unprotected.csv", **view.query), download="unprotected.csv")
    body: list[Component | None]
    if not entries:
        body = [_nothing(reading, view)]
    elif as_list:
        shown, pager = ui.paged(view, entries, _HOSTS_ON_A_PAGE, "hosts")
        body = [html.Section([_host_table(shown, view, reading.now, wanted), pager], className="card")]
    else:
        groups = risks.by_cause(entries, wanted)
        grave, pager = ui.paged(view, [group for group in groups if not group.is_calm], _GROUPS_ON_A_PAGE, "problems")
        cards = [_group(group, view, reading.now, snapshot) for group in grave]
        calm = _calm([group for group in groups if group.is_calm], view, wanted)
        body = [html.Div([*cards, pager], className="stack") if cards else None, calm]
    lead = as_known(_lead(entries, wanted), reading.stale)
    sections = [
        ui.heading(title, lead, aside=html.Div([_switch(view, as_list), export], className="controls")),
        _filters(snapshot, view),
        ui.name_filter(view, "Filter by host name"),
        *body,
    ]
    return Page(title, sections)


def _lead(entries: Sequence[risks.Entry], wants_spares: bool) -> str:
    at_risk = sum(entry.vms_at_risk for entry in entries)
    lost, unchecked = sum(len(e.verdict.unplaced_vms) for e in entries), sum(e.unchecked_vms for e in entries)
    # An older exporter judges no recovery.
    rest = sum(entry.vms_at_risk for entry in entries if entry.verdict.recovery) - lost - unchecked
    fates = {"would stay down": lost, "may not come back": unchecked, "would come back": rest}
    said = listed([f"{count:,} {fate}" for fate, count in fates.items() if count > 0])
    all_down = entries and all(entry.verdict.is_down for entry in entries)
    hosts = counted(len(entries), "host") + (agreeing(len(entries), " is down", " are down") if all_down else "")
    if not at_risk:
        return f"{hosts}."
    vms = vms_at_risk(at_risk) if wants_spares else counted(at_risk, "VM")
    return f"{hosts}, with {vms}{': ' if said else ''}{said}."


def _switch(view: View, as_list: bool) -> Component:
    by_cause, listing = view.changed(view="causes"), view.changed(view="list")
    return ui.switch("Grouping", [("By cause", by_cause, not as_list), ("As a list", listing, as_list)])


def _filters(snapshot: Snapshot, view: View) -> Component:
    zones = Counter(entry.verdict.zone for entry in risks.select(snapshot, view, ignoring="zone"))
    statuses = Counter(tones.shown_status(e.verdict) for e in risks.select(snapshot, view, ignoring="status"))
    recoveries = Counter(e.verdict.recovery for e in risks.select(snapshot, view, ignoring="recovery"))
    chosen = zones[view["zone"]] if view["zone"] else zones.total()
    if view["status"]:
        statuses[Status(view["status"])] = chosen
    if view["recovery"]:
        recoveries[Recovery(view["recovery"])] = chosen
    rows = [
        ui.recovery_chips(view, recoveries),
        ui.status_chips(view, statuses) if snapshot.wants_spares or view["status"] else None,
        ui.chips(view, "zone", ((zone, zones[zone]) for zone in snapshot.zones)),
        ui.narrowing(view, _NARROWING),
    ]
    return html.Div(rows, className="filters")


def _nothing(reading: Reading, view: View) -> Component:
    if any(view[name] for name in ("zone", "status", "recovery", *_NARROWING)):
        return ui.message("No host matches these filters.", ui.button("Show all hosts at risk", url("unprotected")))
    if reading.stale:
        return ui.message("No host was at risk when the data was last current.", "That may have changed.")
    return ui.message("No host is down, unprotected, pending or partial.")


def _hosts_of(group: risks.Group, view: View) -> Component:
    if len(group.entries) == 1:
        return ui.host_link(group.entries[0].name)
    return html.A(counted(len(group.entries), "host"), href=group.list_url(view.query), className="name")


def _group(group: risks.Group, view: View, now: float, snapshot: Snapshot) -> Component:
    count, verdict, wants_spares = len(group.entries), group.entries[0].verdict, snapshot.wants_spares
    step, reason = verdict.step, risks.relevant_reason(verdict, wants_spares)
    where = step and reason and html.A(f"Step {step}: {STEPS[step]}", href=url("troubleshooting", reason=reason))
    remedy = _DOWN if verdict.is_down else remedies.for_group(verdict, wants_spares)
    if theirs := [entry.name for entry in group.entries if remedies.is_left_to_masakari(snapshot, entry.name)]:
        others = f" For each other host: {remedy}" if len(theirs) < count else ""
        remedy = remedies.RECOVERING.format(listed(theirs)) + others
    more = html.A(f"All {count:,} hosts with this problem", href=group.list_url(view.query))
    return ui.card(
        _lead(group.entries, wants_spares),
        ui.soft(ui.joined(filter(None, [group.title, group.cause, where]), " · ")),
        html.P([html.B("What to do: "), *ui.advice(remedy)], className="remedy") if remedy else None,
        _host_table(group.entries[:_HOSTS_IN_A_GROUP], view, now, wants_spares, grouped=True),
        ui.note(more) if count > _HOSTS_IN_A_GROUP else None,
        kind=f"problem {tones.of_host(verdict)}",
    )


def _calm(groups: Sequence[risks.Group], view: View, wants_spares: bool) -> Component | None:
    """Hosts that wait for the same spare take one line."""

    def row(group: risks.Group) -> Row:
        why = [group.title, group.cause and html.Span(f" · {group.cause}", className="soft")]
        remedy = remedies.for_spare(group.entries[0].verdict)
        again = remedy in said
        said.add(remedy)
        todo = html.Span("As above.", className="soft") if again and remedy else ui.advice(remedy)
        return Row([_hosts_of(group, view), f"{group.vms_at_risk:,}", why, todo][: len(columns)])

    if not groups:
        return None
    said: set[str] = set()
    shown, pager = ui.paged(view, sorted(groups, key=lambda g: g.title), _HOSTS_ON_A_PAGE, "problems", "lesser")
    columns = [Column("Hosts"), Column("VMs", "number"), Column("Why", "prose")]
    columns += [Column("To protect them", "prose")] if wants_spares else []
    return ui.card(
        COMING_BACK if wants_spares else "Would come back",
        ui.soft("Their VMs would restart in the free room of other hosts. Nothing holds that room."),
        ui.table(columns, map(row, shown), "lesser"),
        pager,
        kind=f"problem {Recovery.ROOM}",
    )


def _host_table(
    entries: Sequence[risks.Entry], view: View, now: float, wants_spares: bool, *, grouped: bool = False
) -> Component:
    def column(title: str, key: str, kind: str = "") -> Column:
        if grouped:
            return Column(title, kind)
        sort = view["sort"] or "recovery"
        order = {key: "ascending", f"-{key}": "descending"}.get(sort)
        descend = order == "ascending" if order else key in _LARGEST_FIRST
        return Column(title, kind, html.A(title, href=view.changed(sort=f"-{key}" if descend else key)), order)

    def row(entry: risks.Entry) -> Row:
        v, reason = entry.verdict, risks.relevant_reason(entry.verdict, wants_spares)
        title = risks.title_of(v, wants_spares)
        evidence = (reason and v.evidence) or (f"Its spare is {v.landing}." if v.landing else "")
        why = [
            None if grouped else html.P(html.B(f"Step {v.step}: {title}" if reason else title)),
            ui.soft(first_sentences(v.recovery_evidence or evidence, 240)),
        ]
        lost = v.unplaced_vms and html.P(f"{len(v.unplaced_vms):,} of {counted(v.vms, 'VM')}", className="alarm")
        status = [ui.badge(v)] if wants_spares else []
        risk = [ui.vm_count(v, entry.vms_at_risk if wants_spares else None), memory(v.memory_at_risk)]
        if v.status is Status.EXCLUDED:
            risk = [ui.soft(f"{v.vms:,} not counted"), None]
        recovery = [ui.recovery_badge(v.recovery), lost or None]
        name = [ui.host_link(entry.name), html.P(ui.badge(v)) if v.is_down and not status else None]
        return Row([name, recovery, *status, v.zone, *risk, ui.ago(now, v.since), why])

    columns = [
        column("Host", "host"),
        column("Recovery", "recovery", "tight"),
        *([column("Status", "status")] if wants_spares else []),
        column("Zone", "zone"),
        column("Not protected" if wants_spares else "VMs", "vms", "number"),
        column("Memory", "memory", "number"),
        column("Since", "since", "tight"),
        column("Evidence" if grouped else "Reason and evidence", "step", "prose"),
    ]
    return ui.table(columns, map(row, entries), "hosts")


def as_csv(entries: Sequence[risks.Entry], reading: Reading) -> str:
    """A file has no warning banner, so each row says whether it is stale."""
    names = VMNames.on_hosts(reading, (name for name, v in entries if v.blocking_vms or v.unplaced_vms))
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(_CSV_COLUMNS.split())
    for entry in entries:
        v = entry.verdict
        what = (entry.name, v.zone, v.status, v.vms, entry.vms_at_risk, v.memory_at_risk)
        why = (v.step, v.reason, v.cause, v.evidence, " ".join(v.blocking_vms), v.landing)
        recovery = (v.recovery, " ".join(v.unplaced_vms), v.recovery_evidence, v.caveat_vms, v.ignored_vms)
        when = (v.since and timestamp(v.since), str(reading.stale).lower())
        by_name = ("; ".join(map(names.text, vms)) for vms in (v.blocking_vms, v.unplaced_vms))
        writer.writerow(map(inert, (*what, *why, *when, *recovery, str(v.is_down).lower(), *by_name)))
    return text.getvalue()
