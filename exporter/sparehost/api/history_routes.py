"""The routes that tell what has happened."""

from itertools import islice

from sparehost.api.call import Call, Route
from sparehost.model.reservation import Phase
from sparehost.report.activity import Event, EventKind, Pass, Setbacks

MOST_BREAKAGES = 50


def _events(call: Call) -> list[Event]:
    call.check("kind", EventKind)
    after = call.number("after", 0)
    events = (
        e for e in reversed(call.view.events) if e.id > after and call.selects(host=e.host, zone=e.zone, kind=e.kind)
    )
    return list(islice(events, call.number("limit", 100)))


def _setbacks(call: Call) -> Setbacks:
    breakages = (event for event in reversed(call.view.events) if event.phase is Phase.BROKEN)
    return Setbacks(flapping=call.judgement.report.flapping, breakages=tuple(islice(breakages, MOST_BREAKAGES)))


ROUTES = (
    Route("/setbacks", "The flapping hosts, and the spares that broke most recently", Setbacks, _setbacks),
    Route("/passes", "Recent passes, newest first", list[Pass], lambda call: call.view.passes[::-1]),
    Route(
        "/events",
        "Changes and their causes, newest first",
        list[Event],
        _events,
        {
            "zone": "Only this zone.",
            "host": "Only this host.",
            "kind": "Only `status`, `reservation`, `zone` or `move`.",
            "after": "Only events with a higher id.",
            "limit": "At most this many (100).",
        },
    ),
)
