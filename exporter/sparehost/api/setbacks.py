"""The route for hosts that have let us down as spares."""

from itertools import islice

from sparehost.api.calls import Call, Route
from sparehost.model.reservation import Phase
from sparehost.report.activity import EventKind, Setbacks

MOST_BREAKAGES = 50


def _setbacks(call: Call) -> Setbacks:
    events = (e for e in reversed(call.view.events) if e.kind is EventKind.RESERVATION)
    breakages = (event for event in events if event.change.endswith(f"→ {Phase.BROKEN}"))
    return Setbacks(flapping=call.judgement.report.flapping, breakages=tuple(islice(breakages, MOST_BREAKAGES)))


SETBACKS_ROUTE = Route("/setbacks", "The flapping hosts, and the spares that broke most recently", Setbacks, _setbacks)
