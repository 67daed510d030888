"""What becomes of the hosts that fail."""

from dash import html
from dash.development.base_component import Component

from sparehost.report.reasons import REASONS, Reason
from sparehost.report.report import Status
from sparehost.report.whatif import EXCLUDED, PoolLoss, Simulation
from sparehost.text import counted, listed
from sparehost_dashboard.feed import Reading
from sparehost_dashboard.tables import Column, Row, paged, table
from sparehost_dashboard.urls import View
from sparehost_dashboard.widgets import Content, card, host_link, host_links, pill, pool_link
from sparehost_dashboard.words import as_known

_HOSTS_ON_A_PAGE, _POOLS_ON_A_PAGE, _MOST_NAMED = 20, 10, 8
# The usual titles of two reasons would read as if the simulated failure had happened.
_TITLES: dict[str, str] = {
    **{reason: entry.title for reason, entry in REASONS.items()},
    Reason.SPARE_IN_USE: "No spare would be left for it",
    Reason.SPARE_BROKEN: "Its spares would be out of service",
    EXCLUDED: "It is excluded",
}


def sections(reading: Reading, simulation: Simulation, view: View) -> list[Component | None]:
    return [_verdict(reading, simulation), _hosts(simulation, view), _pools(simulation, view), _afterwards(simulation)]


def tone(reading: Reading, simulation: Simulation, *, current: bool = True) -> Status:
    """Green only if every VM arrives, every pool bears it, the data is fresh and sparehost itself is well."""
    if simulation.stranded:
        return Status.UNPROTECTED
    if simulation.left_behind or any(loss.exceeded for loss in simulation.pools.values()):
        return Status.PARTIAL
    return Status.PROTECTED if current and not (reading.stale or reading.symptoms) else Status.IDLE


def _verdict(reading: Reading, simulation: Simulation) -> Component:
    details = ["This is a simulation."]
    if exceeded := sum(loss.exceeded for loss in simulation.pools.values()):
        details.append(f"It takes too much from {counted(exceeded, 'pool')}.")
    if simulation.uncovered:
        details.append(f"It leaves {counted(len(simulation.uncovered), 'other host')} without a ready spare.")
    text = [html.H2(as_known(simulation.summary, reading.stale)), html.P(" ".join(details))]
    return html.Section(html.Div(text), className=f"verdict mark {tone(reading, simulation)}")


def _hosts(simulation: Simulation, view: View) -> Component | None:
    def badness(host: str) -> tuple[bool, bool, int, str]:
        return host not in simulation.stranded, host not in simulation.left_behind, -simulation.vms[host], host

    def row(host: str) -> Row:
        name = [host_link(host), html.Span("down now", className="tag") if host in down else None]
        spare = simulation.landings.get(host)
        landing = host_link(spare) if spare else pill("stranded", Status.UNPROTECTED)
        return Row([name, f"{simulation.vms[host]:,}", landing, _why(simulation, host)])

    down = set(simulation.already_down)
    hosts = sorted([*simulation.stranded, *simulation.landings], key=badness)
    if not hosts:
        return None
    shown, pager = paged(view, hosts, _HOSTS_ON_A_PAGE, "hosts")
    columns = [Column("Host"), Column("VMs", "number"), Column("Lands on", "tight"), Column("Note", "prose")]
    return card("Who lands where", table(columns, map(row, shown), "landings"), pager)


def _why(simulation: Simulation, host: str) -> Content:
    if stranding := simulation.stranded.get(host):
        title = _TITLES.get(stranding.reason, stranding.reason)
        return [html.P(html.B(title)), html.P(stranding.evidence, className="soft")]
    if stuck := simulation.left_behind.get(host):
        vms = listed([f"{vm} ({obstacle})" for vm, obstacle in stuck.items()])
        return [
            html.P(html.B(f"{counted(len(stuck), 'VM')} left behind", className="alarm")),
            html.P(vms, className="soft"),
        ]
    return None


def _pools(simulation: Simulation, view: View) -> Component | None:
    def row(name: str, loss: PoolLoss) -> Row:
        numbers = [f"{number:,}" for number in (loss.members, loss.lost, loss.already_down, loss.unrecovered)]
        if loss.exceeded:
            state = pill("more than it can bear", Status.UNPROTECTED)
        else:
            state = pill("no limit", Status.IDLE) if loss.limit is None else pill("within its limit", Status.PROTECTED)
        return Row([pool_link(name), *numbers, "none" if loss.limit is None else f"{loss.limit:,}", state])

    hit = [(name, loss) for name, loss in simulation.pools.items() if loss.lost or loss.already_down]
    if not hit:
        return None
    hit.sort(key=lambda item: (not item[1].exceeded, -item[1].unrecovered, -item[1].lost, item[0]))
    shown, pager = paged(view, hit, _POOLS_ON_A_PAGE, "pools", "pools")
    figures = [Column(title, "number") for title in ("Members", "Lost", "Down already", "Reach no spare", "May lose")]
    rows = (row(*item) for item in shown)
    return card("What each pool loses", table([Column("Pool"), *figures, Column("Loss")], rows, "losses"), pager)


def _afterwards(simulation: Simulation) -> Component | None:
    lines = [
        html.Li([title, *host_links(hosts, _MOST_NAMED)])
        for title, hosts in (
            ("Spares that fail: ", simulation.lost_spares),
            ("Left without a ready spare: ", simulation.uncovered),
        )
        if hosts
    ]
    lines += [html.Li(f"Caveat: {caveat}") for caveat in simulation.caveats[:_MOST_NAMED]]
    return card("Afterwards", html.Ul(lines)) if lines else None
