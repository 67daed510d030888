"""The host and the domain whose failure would hurt most."""

from collections.abc import Sequence

from dash import html
from dash.development.base_component import Component

from sparehost.report.whatif import Risk, Simulation, WorstCases
from sparehost_dashboard.costly import Answer
from sparehost_dashboard.feed import Reading
from sparehost_dashboard.tables import Column, Row, table
from sparehost_dashboard.urls import url
from sparehost_dashboard.whatif.outcome import tone
from sparehost_dashboard.widgets import Content, advice, card, note
from sparehost_dashboard.words import as_known

_MOST_RISKS = 5
_FIGURES = ("VMs", "Stranded VMs", "Stranded hosts", "VMs left behind", "Pools over limit")
_KEY = "What each failure adds to the harm done already. A VM left behind would not arrive even with a spare."


def sections(reading: Reading, answer: Answer[WorstCases]) -> list[Component | None]:
    worst, current = answer.value, answer.age is None
    host = card("The worst host", note("No host is left that could fail."))
    domain = card("The worst domain", note(advice("No host is in a failure domain. See --failure-domain-label.")))
    return [
        _case(reading, "host", "fail", worst.host, worst.hosts, current) if worst.host else host,
        _case(reading, "domain", "domain", worst.domain, worst.domains, current) if worst.domain else domain,
    ]


def _case(
    reading: Reading, noun: str, parameter: str, simulation: Simulation, ranking: Sequence[Risk], current: bool
) -> Component:
    def link(text: str, risk: Risk, kind: str = "") -> Component:
        return html.A(text, href=url("what-if", **{parameter: risk.name}), className=kind)

    def row(risk: Risk) -> Row:
        harms = (risk.stranded_vms, risk.stranded_hosts, risk.stuck_vms, risk.exceeded_pools)
        return Row([link(risk.name, risk, "name"), f"{risk.vms:,}", *map(_harm, harms)])

    columns = [Column(noun.title()), *(Column(title, "number") for title in _FIGURES)]
    return card(
        f"The worst {noun} to lose is {ranking[0].name}",
        html.P(as_known(simulation.summary, reading.stale), className="remedy"),
        table(columns, map(row, ranking[:_MOST_RISKS]), f"worst-{noun}s"),
        note(_KEY),
        aside=link("See who lands where", ranking[0]),
        kind=f"problem {tone(reading, simulation, current=current)}",
    )


def _harm(count: int) -> Content:
    return html.B(f"{count:,}", className="alarm") if count else "0"
