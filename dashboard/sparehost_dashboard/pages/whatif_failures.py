"""The answers of the what-if page about hosts that fail: the chosen ones, or the worst cases."""

from collections import Counter
from collections.abc import Sequence

from dash import html
from dash.development.base_component import Component

from sparehost.model.names import named
from sparehost.report.reasons import REASONS, Reason
from sparehost.report.report import Recovery, Status
from sparehost.report.whatif import EXCLUDED, PoolLoss, Risk, Simulation, WorstCases
from sparehost.text import counted, listed
from sparehost_dashboard import widgets as ui
from sparehost_dashboard.background_queries import Answer
from sparehost_dashboard.feed import Reading, Snapshot
from sparehost_dashboard.names import group_link, vm_link
from sparehost_dashboard.pages.spares import sharer_links
from sparehost_dashboard.remedies import ABOUT_VMS
from sparehost_dashboard.tones import Tone
from sparehost_dashboard.urls import View, url
from sparehost_dashboard.widgets import Column, Content, Row
from sparehost_dashboard.words import as_known

_HOSTS_ON_A_PAGE, _VMS_ON_A_PAGE, _POOLS_ON_A_PAGE, _MOST_NAMED = 20, 15, 10, 8
# The usual titles of two reasons would read as if the simulated failure had happened.
_TITLES: dict[str, str] = {
    **{reason: entry.title for reason, entry in REASONS.items()},
    Reason.SPARE_IN_USE: "No spare would be left for it",
    Reason.SPARE_BROKEN: "Its spares would be out of service",
    EXCLUDED: "It is excluded",
}
_MOST_RISKS = 5
_RISK_LEGEND = "The numbers are in addition to what is already down."
_STRANDED = "Stranded means that there is no spare to evacuate to. Such a VM may still come back in free room."


def outcome(reading: Reading, snapshot: Snapshot, simulation: Simulation, view: View) -> list[Component | None]:
    return [
        _verdict(reading, simulation),
        _hosts(snapshot, simulation, view),
        _vms(snapshot, simulation, view),
        _pools(simulation, view, snapshot.wants_spares),
        _afterwards(simulation),
    ]


def _tone(reading: Reading, simulation: Simulation, *, current: bool = True) -> Tone:
    """Green only if every VM reaches a spare, nothing else is harmed, and sparehost is current and healthy."""
    if simulation.unplaced:
        return Recovery.SHORT
    if simulation.unchecked or any(vm not in simulation.placements for vm in _without_spare(simulation)):
        return Recovery.UNKNOWN
    if simulation.uncovered or any(loss.exceeded for loss in simulation.pools.values()):
        return Status.PARTIAL
    if not current or reading.stale or reading.symptoms:
        return Status.IDLE
    return Recovery.ROOM if simulation.placements or simulation.stranded else Status.PROTECTED


def _without_spare(simulation: Simulation) -> dict[str, str]:
    """The host of each VM that reaches no spare, or may not."""
    stranded = {vm: host for host, stranding in simulation.stranded.items() for vm in stranding.vms}
    return stranded | {vm: host for host, vms in simulation.left_behind.items() for vm in vms}


def _side_effects(simulation: Simulation) -> list[str]:
    effects = []
    if simulation.uncovered:
        effects.append(f"{counted(len(simulation.uncovered), 'other host')} would be left without a ready spare.")
    if exceeded := sum(loss.exceeded for loss in simulation.pools.values()):
        effects.append(f"{counted(exceeded, 'pool')} would lose too many members.")
    return effects


def _verdict(reading: Reading, simulation: Simulation) -> Component:
    unheld = ["Nothing holds the free room."] if simulation.placements else []
    details = " ".join([*_side_effects(simulation), *unheld, "This is a simulation."])
    return ui.verdict_box(_tone(reading, simulation), html.H2(as_known(simulation.summary, reading.stale)), details)


def _hosts(snapshot: Snapshot, simulation: Simulation, view: View) -> Component | None:
    def worst_first(host: str) -> tuple[int, int, bool, int, str]:
        return -lost[host], -unchecked[host], host not in simulation.stranded, -simulation.vms[host], host

    def row(host: str) -> Row:
        name = [ui.host_link(host), ui.tag("down now") if host in down else None]
        if spare := simulation.landings.get(host):
            landing = ui.host_link(spare)
        elif lost[host]:
            landing = ui.pill("some to free room" if placed[host] else "nowhere", Recovery.SHORT)
        elif unchecked[host] or not placed[host]:
            landing = ui.pill("not known", Recovery.UNKNOWN)
        else:
            landing = ui.pill("free room", Recovery.ROOM)
        figures = [f"{simulation.vms[host]:,}", _loss(lost[host]), f"{unchecked[host]:,}"]
        return Row([name, *figures, landing, _why(snapshot, simulation, host)])

    down, homes = set(simulation.already_down), _without_spare(simulation)
    lost, unchecked, placed = (
        Counter(map(homes.get, vms)) for vms in (simulation.unplaced, simulation.unchecked, simulation.placements)
    )
    hosts = sorted([*simulation.stranded, *simulation.landings], key=worst_first)
    if not hosts:
        return None
    shown, pager = ui.paged(view, hosts, _HOSTS_ON_A_PAGE, "hosts")
    numbers = [Column(title, "number") for title in ("VMs", "Stay down", "Not known")]
    columns = [Column("Host"), *numbers, Column("Evacuate to", "tight"), Column("Note", "prose")]
    return ui.card("Where the VMs go", ui.table(columns, map(row, shown), "landings"), pager)


def _why(snapshot: Snapshot, simulation: Simulation, host: str) -> Content:
    if stranding := simulation.stranded.get(host):
        if not (snapshot.wants_spares or stranding.reason in (*ABOUT_VMS, EXCLUDED)):
            return None
        title = _TITLES.get(stranding.reason, stranding.reason)
        return [html.P(html.B(title)), ui.soft(stranding.evidence)]
    notes = []
    if stuck := simulation.left_behind.get(host):
        vms = listed([f"{named(vm, simulation.names.get(vm))} ({obstacle})" for vm, obstacle in stuck.items()])
        notes += [html.P(html.B(f"{counted(len(stuck), 'VM')} left behind", className="alarm")), ui.soft(vms)]
    if sharers := simulation.shared.get(simulation.landings[host]):
        notes.append(html.P(["This spare is shared by ", *sharer_links(sharers, snapshot), "."]))
    return notes or None


def _vms(snapshot: Snapshot, simulation: Simulation, view: View) -> Component | None:
    def row(vm: str) -> Row:
        fate = ui.vm_fate(simulation.placements.get(vm), simulation.unplaced.get(vm), simulation.unchecked.get(vm))
        return Row(
            [
                vm_link(vm, simulation.names.get(vm)),
                ui.host_link(homes[vm], vm=vm) if vm in homes else None,
                html.P(fate),
            ]
        )

    homes, vms = _without_spare(simulation), [*(simulation.unplaced | simulation.unchecked | simulation.placements)]
    if not vms:
        return None
    shown, pager = ui.paged(view, vms, _VMS_ON_A_PAGE, "VMs", "vms")
    columns = [Column("VM"), Column("On"), Column("Would go to", "prose")]
    title = "The VMs that reach no spare" if snapshot.wants_spares else "Each VM"
    return ui.card(title, ui.table(columns, map(row, shown), "placements"), pager)


def _pools(simulation: Simulation, view: View, wants_spares: bool) -> Component | None:
    def row(name: str, loss: PoolLoss) -> Row:
        numbers = [f"{number:,}" for number in (loss.members, loss.lost, loss.already_down)]
        numbers += [f"{loss.unrecovered:,}"] if wants_spares else []
        if loss.exceeded:
            state = ui.pill("over its limit", Status.UNPROTECTED)
        else:
            state = (
                ui.pill("no limit", Status.IDLE)
                if loss.limit is None
                else ui.pill("within its limit", Status.PROTECTED)
            )
        return Row([group_link(name, loss.name), *numbers, "none" if loss.limit is None else f"{loss.limit:,}", state])

    hit = [(name, loss) for name, loss in simulation.pools.items() if loss.lost or loss.already_down]
    if not hit:
        return None
    hit.sort(key=lambda item: (not item[1].exceeded, -item[1].unrecovered, -item[1].lost, item[0]))
    shown, pager = ui.paged(view, hit, _POOLS_ON_A_PAGE, "pools", "pools")
    titles = ("Members", "Lost", "Already down", *(["Reach no spare"] if wants_spares else []), "Limit")
    figures = [Column(title, "number") for title in titles]
    rows = (row(*item) for item in shown)
    return ui.card("What each pool loses", ui.table([Column("Pool"), *figures, Column("Loss")], rows, "losses"), pager)


def _afterwards(simulation: Simulation) -> Component | None:
    lines = [
        html.Li([title, *ui.host_links(hosts, _MOST_NAMED)])
        for title, hosts in (
            ("Spares that fail: ", simulation.lost_spares),
            ("Left without a ready spare: ", simulation.uncovered),
        )
        if hosts
    ]
    lines += [html.Li(f"Caveat: {caveat}") for caveat in simulation.caveats[:_MOST_NAMED]]
    return ui.card("Afterwards", html.Ul(lines)) if lines else None


def worst_cases(reading: Reading, snapshot: Snapshot, answer: Answer[WorstCases]) -> list[Component | None]:
    worst, current = answer.value, answer.age is None
    host = ui.card("The worst host", ui.note("There is no running host that could fail."))
    domain = ui.card(
        "The worst domain", ui.note(ui.advice("No host is in a failure domain. See --failure-domain-label."))
    )
    return [
        _case(reading, snapshot, "host", worst.host, worst.hosts, current) if worst.host else host,
        _case(reading, snapshot, "domain", worst.domain, worst.domains, current) if worst.domain else domain,
    ]


def _case(
    reading: Reading, snapshot: Snapshot, noun: str, simulation: Simulation, ranking: Sequence[Risk], current: bool
) -> Component:
    def link(text: str, risk: Risk, kind: str = "") -> Component:
        return html.A(text, href=url("what-if", **{"fail" if noun == "host" else noun: risk.name}), className=kind)

    def row(risk: Risk) -> Row:
        stranded = [f"{risk.stranded_vms:,}", f"{risk.stranded_hosts:,}"] if snapshot.wants_spares else []
        figures = [f"{risk.vms:,}", _loss(risk.unplaced_vms), *stranded, _loss(risk.exceeded_pools)]
        return Row([link(risk.name, risk, "name"), *figures])

    about_spares = ("Stranded VMs", "Stranded hosts") if snapshot.wants_spares else ()
    titles = ("VMs", "VMs that stay down", *about_spares, "Pools over limit")
    columns = [Column(noun.title()), *(Column(title, "number") for title in titles)]
    down = listed([named(vm, simulation.names.get(vm)) for vm in simulation.unplaced])
    return ui.card(
        f"The worst {noun} to lose is {ranking[0].name}",
        html.P(as_known(" ".join([simulation.summary, *_side_effects(simulation)]), reading.stale), className="remedy"),
        ui.soft(f"Would stay down: {down}.") if down else None,
        ui.table(columns, map(row, ranking[:_MOST_RISKS]), f"worst-{noun}s"),
        ui.note(f"{_RISK_LEGEND} {_STRANDED}" if about_spares else _RISK_LEGEND),
        aside=link("See where the VMs go", ranking[0]),
        kind=f"problem {_tone(reading, simulation, current=current)}",
    )


def _loss(count: int) -> Content:
    return html.B(f"{count:,}", className="alarm") if count else "0"
