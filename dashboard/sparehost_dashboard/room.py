"""The drawings of recovery: what becomes of all VMs, and each zone's free room beside its worst failure."""

from itertools import starmap

from dash import html
from dash.development.base_component import Component

from sparehost.model.units import format_amount
from sparehost.report.report import AfterDrains, Coverage, Headroom, Recovery, Status
from sparehost.text import counted
from sparehost_dashboard import tones
from sparehost_dashboard import widgets as ui
from sparehost_dashboard.feed import Snapshot
from sparehost_dashboard.tones import Tone
from sparehost_dashboard.urls import View, url
from sparehost_dashboard.widgets import Column, Content, Row

_ZONES_ON_A_PAGE = 8
_RESOURCES = {"memory": "Memory", "cpu": "CPUs"}


def fate_card(snapshot: Snapshot, stale: bool) -> Component | None:
    total, later = snapshot.total, snapshot.after_drains
    if not (total.recoveries and total.judged_vms):
        return None
    titles: dict[Tone, str] = {Recovery.SHORT: "Stay down", Recovery.UNKNOWN: "Not known"}
    titles[Recovery.ROOM] = "Come back, not protected" if snapshot.wants_spares else "Come back"
    if snapshot.wants_spares or total.protected_vms:
        titles[Status.PROTECTED] = "Protected"

    def counts_of(own: Coverage | AfterDrains) -> dict[Tone, int]:
        protected = min(own.protected_vms, own.recoverable_vms)
        unchecked = total.judged_vms - own.recoverable_vms - own.unplaced_vms
        counts = own.unplaced_vms, unchecked, own.recoverable_vms - protected, protected
        return dict(zip(titles, counts, strict=False))

    def column(tone: Tone) -> Column:
        occurs = any(counts[tone] for _, counts in moments)
        return Column(titles[tone], "number", html.Span(titles[tone], className=f"mark {tone}" if occurs else ""))

    def row(when: Content, counts: dict[Tone, int]) -> Row:
        parts = [html.Span(className=tone, style={"flexGrow": count}) for tone, count in counts.items() if count]
        return Row([when, html.Div(parts, className="shares"), *(f"{count:,}" for count in counts.values())])

    moments: list[tuple[Content, dict[Tone, int]]] = [(html.B("Now"), counts_of(total))]
    if later and later.drains:
        cost = f"{counted(later.drains, 'drain')}, {counted(later.migrations, 'migration')}"
        moments.append(([html.P(html.B("After the drains")), ui.soft(cost)], counts_of(later)))
    columns = [Column("When", "tight"), Column(counted(total.judged_vms, "VM"), "drawing"), *map(column, titles)]
    return ui.card(
        "What becomes of a VM if its host fails",
        ui.table(columns, starmap(row, moments), "fates"),
        aside=ui.last_known(stale),
    )


def room_card(snapshot: Snapshot, view: View, stale: bool) -> Component | None:
    zones = [
        (zone, own, own.room) for zone, own in snapshot.zones.items() if own.room and own.room.host in snapshot.hosts
    ]
    if not zones:
        return None
    zones.sort(key=lambda item: (-item[1].unplaced_vms, -item[1].unchecked_vms, item[0]))
    shown, pager = ui.paged(view, zones, _ZONES_ON_A_PAGE, "zones", "zones")
    columns = [
        Column("Zone"),
        Column("Hardest host to place"),
        *(Column(title, "drawing") for title in _RESOURCES.values()),
        Column("Would its VMs come back?", "prose"),
    ]
    return ui.card(
        "Room for the worst failure",
        ui.table(columns, (_zone_row(snapshot, *item) for item in shown), "headroom"),
        ui.note("Free counts only the hosts that have room for at least one of that host's VMs."),
        pager,
        aside=ui.last_known(stale),
    )


def _zone_row(snapshot: Snapshot, zone: str, own: Coverage, room: Headroom) -> Row:
    verdict = snapshot.hosts[room.host]
    worst = next((recovery for recovery in Recovery if own.recoveries.get(recovery)), Recovery.UNKNOWN)
    lacking = {r: room.needs[r] - room.free[r] for r in _RESOURCES if room.needs[r] > room.free[r]}
    if verdict.recovery is Recovery.SHORT:
        answer = f"{len(verdict.unplaced_vms):,} of {verdict.vms:,} would stay down."
        amounts = " and ".join(format_amount(resource, amount) for resource, amount in lacking.items())
        why = f"The hosts that could take them lack {amounts}."
        if not lacking:
            why = "The sums fit, but not every VM has a host to go to."
        elif not any(room.free.values()):
            why = "No host can take any of them."
    elif verdict.recovery is Recovery.UNKNOWN:
        answer, why = "That is not known.", "Some of its VMs cannot be checked."
    elif worst is Recovery.SHORT:
        answer, why = "Yes, but not those of every host.", "Some VMs cannot be evacuated, whatever room there is."
    elif worst is Recovery.UNKNOWN:
        answer, why = "Yes, but that is not known of every host.", ""
    else:
        answer, why = "Yes, on a spare." if verdict.recovery is Recovery.SPARE else "Yes, in free room.", ""
    hosts = own.recoveries.get(worst, 0)
    others = worst is not Recovery.SPARE and (hosts > 1 or worst is not verdict.recovery)
    link = html.A(tones.hosts_with(worst, hosts), href=url("unprotected", zone=zone, recovery=worst))
    name = html.A(zone or "No zone", href=url("graph", zone=zone), className="name")
    host = [ui.host_link(room.host), ui.tag("down now") if verdict.is_down else None]
    words = [
        html.P(html.B(answer, className=f"mark {tones.of_recovery(worst)}")),
        ui.soft(why),
        link if others else None,
    ]
    tone = tones.of_recovery(verdict.recovery or Recovery.UNKNOWN)
    return Row([name, host, *(_bars(room, resource, tone) for resource in _RESOURCES), words])


def _bars(room: Headroom, resource: str, tone: Tone) -> Component:
    amounts = {"needs": room.needs[resource], "free": room.free[resource]}
    longest = max(*amounts.values(), 1)
    lines = (
        (
            html.Span(label, className="soft"),
            html.Span(className=f"length {label}", style={"width": f"{amount / longest:.1%}"}),
            html.Span(format_amount(resource, amount)),
        )
        for label, amount in amounts.items()
    )
    return html.Div([part for line in lines for part in line], className=f"bars {tone}")
