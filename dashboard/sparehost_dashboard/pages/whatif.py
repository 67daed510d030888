"""What would happen if hosts failed, and what another ratio would cost. It only asks."""

from collections.abc import Callable

from dash import html
from dash.development.base_component import Component

from sparehost.errors import ExporterError
from sparehost.model.units import format_duration
from sparehost.report.whatif import Simulation, Sizing, WorstCases
from sparehost_dashboard.costly import Answer
from sparehost_dashboard.feed import Reading, Snapshot
from sparehost_dashboard.urls import View, url
from sparehost_dashboard.whatif import outcome, sizing, worst
from sparehost_dashboard.whatif.choice import Choice, picker
from sparehost_dashboard.widgets import Page, heading, message, note, switch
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
    choice = Choice.of(view, snapshot)

    def answer() -> list[Component | None]:
        if about_ratio:
            cost = reading.ask_at_leisure("whatif/sizing", Sizing, **proposal)
            return [_progress(cost), *(sizing.sections(reading, cost.value, snapshot, view) if cost else ())]
        if choice.hosts or choice.domains:
            simulation = reading.ask("whatif", Simulation, fail=choice.hosts, domain=choice.domains)
            return outcome.sections(reading, simulation, view)
        cases = reading.ask_at_leisure("whatif/worst", WorstCases)
        return [_progress(cases), *(worst.sections(reading, cases) if cases else ())]

    question = [sizing.question(view)] if about_ratio else picker(choice, snapshot)
    return Page("What if", [title, *question, *_or_why_not(answer)])


def _progress(answer: Answer[Sizing] | Answer[WorstCases] | None) -> Component | None:
    if answer is None:
        return message("The exporter is working it out.", "In a large fleet that takes some seconds.")
    if answer.age is None:
        return None
    return note(f"Worked out {format_duration(max(1, answer.age))} ago. The report has changed since.")


def _or_why_not(sections: Callable[[], list[Component | None]]) -> list[Component | None]:
    """The question stays on the page whatever goes wrong, so that it can be put right."""
    try:
        return sections()
    except ExporterError as error:
        if error.status in _REFUSALS:
            return [message("That cannot be simulated.", html.Span(sentence(str(error)), className="alarm"))]
        return [message("The exporter has not answered yet.", sentence(str(error)), "This page keeps asking.")]
