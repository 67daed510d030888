"""What would happen if hosts failed, and what another ratio would cost. It only asks."""

from collections.abc import Callable

from dash import html
from dash.development.base_component import Component

from sparehost.errors import ExporterError
from sparehost.report.whatif import Simulation, Sizing, WorstCases
from sparehost_dashboard.feed import Reading, Snapshot
from sparehost_dashboard.urls import View, url
from sparehost_dashboard.whatif import outcome, sizing, worst
from sparehost_dashboard.whatif.choice import Choice, picker
from sparehost_dashboard.widgets import Page, heading, message, switch
from sparehost_dashboard.words import sentence

_REFUSALS = (400, 404)


def page(reading: Reading, snapshot: Snapshot, view: View) -> Page:
    proposal = {name: view[name] for name in ("ratio", "minimum") if view[name]}
    about_ratio = view.choice("view", ("failures", "ratio")) == "ratio" or bool(proposal)
    questions = [
        ("Hosts fail", url("what-if"), not about_ratio),
        ("Another ratio", url("what-if", view="ratio"), about_ratio),
    ]
    title = heading(
        "What if",
        "Answered by the spares that are stored now. Nothing here changes anything.",
        aside=switch("Question", questions),
    )
    if about_ratio:
        cost = _answer(
            lambda: sizing.sections(reading, reading.ask("whatif/sizing", Sizing, **proposal), snapshot, view)
        )
        return Page("What if: another ratio", [title, sizing.question(view), *cost])
    choice = Choice.of(view, snapshot)

    def failures() -> list[Component | None]:
        if not (choice.hosts or choice.domains):
            return worst.sections(reading, reading.ask("whatif/worst", WorstCases))
        simulation = reading.ask("whatif", Simulation, fail=choice.hosts, domain=choice.domains)
        return outcome.sections(reading, simulation, view)

    return Page("What if", [title, *picker(choice, snapshot), *_answer(failures)])


def _answer(sections: Callable[[], list[Component | None]]) -> list[Component | None]:
    """The question stays on the page whatever goes wrong, so that it can be put right."""
    try:
        return sections()
    except ExporterError as error:
        if error.status in _REFUSALS:
            return [message("That cannot be simulated.", html.Span(sentence(str(error)), className="alarm"))]
        return [message("The exporter has not answered yet.", sentence(str(error)), "This page keeps asking.")]
