"""The step at which hosts stop, and a remedy for each symptom. This page must also work without a plan."""

from collections import Counter

from dash import html
from dash.development.base_component import Component

from sparehost.report.reasons import REASONS, Advice, Reason
from sparehost.report.report import Recovery, Status
from sparehost.report.symptoms import NO_EXPORTER, SYMPTOMS, Symptom
from sparehost.text import counted, shortened
from sparehost_dashboard import risks
from sparehost_dashboard import widgets as ui
from sparehost_dashboard.feed import Reading, Snapshot
from sparehost_dashboard.remedies import ABOUT_VMS, NO_SPARES_WANTED
from sparehost_dashboard.urls import View, url
from sparehost_dashboard.widgets import Column, Content, Page, Row
from sparehost_dashboard.words import sentence

EXPORTER_ROW = "no-exporter"
_COLUMNS = (
    Column("Symptom", "prose"),
    Column("Now", "tight"),
    *(Column(title, "prose") for title in ("Cause", "Check", "Remedy")),
)


def page(reading: Reading, view: View) -> Page:
    snapshot = reading.snapshot
    unknown = [
        f"There is no {name} {shortened(view[name], 80)!r}. See the full list below."
        for name, known in (("reason", REASONS), ("symptom", (EXPORTER_ROW, *SYMPTOMS)))
        if view[name] and view[name] not in known
    ]
    wants_spares = snapshot is None or snapshot.wants_spares
    lead = "A host is protected once it passes five steps. See where each host stops, and why."
    reasons = [reason for reason in REASONS if wants_spares or reason in (*ABOUT_VMS, view["reason"])]
    sections = [
        ui.heading("Troubleshooting", " ".join(unknown) or (lead if wants_spares else NO_SPARES_WANTED)),
        _funnel(snapshot) if snapshot and wants_spares else None,
        ui.card(
            "When a host is not protected" if wants_spares else "When a VM would stay down although there is room",
            _reasons(snapshot, reasons, view),
        ),
        ui.card("When sparehost itself has a problem", _symptoms(reading, view)),
    ]
    return Page("Troubleshooting", sections)


def _funnel(snapshot: Snapshot) -> Component:
    """Drawn without Plotly, because alerts link to this page and Plotly takes a second to load."""
    judged = [risks.Entry(name, v) for name, v in snapshot.hosts.items() if v.status is not Status.EXCLUDED]
    stops: dict[str | None, list[risks.Entry]] = {}
    for entry in judged:
        stops.setdefault(risks.stop_of(entry.verdict), []).append(entry)

    def vms(entries: list[risks.Entry]) -> str:
        return f"{sum(entry.vms_at_risk for entry in entries):,}"

    def bar(count: int) -> Component:
        return html.Span(f"{count:,}", className="stage", style={"width": f"{count / (len(judged) or 1):.1%}"})

    left, rows = len(judged), [Row(["All hosts that are not excluded", bar(len(judged)), None, None])]
    for stop, title in risks.STOPS.items():
        stopped = stops.get(stop, [])
        left -= len(stopped)
        rows.append(Row([title, bar(left), _hosts(len(stopped), step=stop), vms(stopped)]))
    rows.append(Row(["In all", None, counted(len(judged) - left, "host"), vms(judged)], "total"))
    columns = [Column("Step"), Column("Hosts left"), Column("Stop here", "number"), Column("VMs at risk", "number")]
    return ui.card(
        "The five steps",
        ui.table(columns, rows, "steps"),
        ui.note("A VM is at risk if no ready spare would take it. A host without VMs can also stop at a step."),
    )


def _reasons(snapshot: Snapshot | None, reasons: list[Reason], view: View) -> Component:
    def now(reason: Reason) -> Content:
        if snapshot is None:
            return "unknown"
        if reason is Reason.VM_NOT_EVACUABLE and not snapshot.wants_spares:
            # Only a host with a spare gets this reason, so a count would say "none" whatever is true.
            return html.A("see the hosts", href=url("unprotected", recovery=Recovery.SHORT))
        return _hosts(counts[reason], reason=reason)

    counts = Counter(verdict.reason for verdict in snapshot.hosts.values()) if snapshot else Counter()
    rows = [_row(view, "reason", reason, REASONS[reason], now(reason)) for reason in reasons]
    return ui.table(_COLUMNS, rows, "advice")


def _symptoms(reading: Reading, view: View) -> Component:
    def state(symptom: Symptom) -> Content:
        return "unknown" if reading.error is not None else _yes_or_no(symptom in reading.symptoms)

    error = reading.error and sentence(reading.error)
    messages = {} if reading.error else reading.symptoms
    wants_spares = reading.status is None or reading.status.wants_spares
    shown = [
        s for s in SYMPTOMS if wants_spares or s is not Symptom.SPARES_NOT_HELD or s in (*messages, view["symptom"])
    ]
    rows = [
        _row(view, "symptom", EXPORTER_ROW, NO_EXPORTER, _yes_or_no(reading.error is not None), error),
        *(_row(view, "symptom", s, SYMPTOMS[s], state(s), messages.get(s)) for s in shown),
    ]
    return ui.table(_COLUMNS, rows, "advice")


def _yes_or_no(is_so: bool) -> Component:
    return ui.pill("yes", Status.UNPROTECTED) if is_so else html.Span("no", className="soft")


def _row(view: View, parameter: str, name: str, entry: Advice, now: Content, live: str | None = None) -> Row:
    title = html.A(entry.title, href=url("troubleshooting", **{parameter: name}), className="title")
    code = ui.soft(f"Step {entry.step} · {name}" if entry.step else str(name))
    cause = [entry.cause, html.P(shortened(live, 400), className="alarm")] if live else entry.cause
    cells = [[title, code], now, cause, ui.advice(entry.check), ui.advice(entry.remedy)]
    return Row(cells, "highlight" if view[parameter] == name else "")


def _hosts(count: int, **query: object) -> Component:
    if not count:
        return html.Span("none", className="soft")
    return html.A(counted(count, "host"), href=url("unprotected", **query), className="count")
