"""The routes that tell what has happened."""

import math
from itertools import islice

from msgspec.structs import replace
from werkzeug.exceptions import BadRequest

from sparehost.api.call import Call, Route
from sparehost.errors import InputError
from sparehost.model.reservation import Phase
from sparehost.reading.moments import parse_moment
from sparehost.report.activity import Event, EventKind, Pass, Setbacks

MOST_BREAKAGES = 50

_MOMENT = "a time such as `2026-03-01T08:00:00Z`, seconds since 1970, or an age such as `7d`"


def _events(call: Call) -> list[Event]:
    call.check("kind", EventKind)
    after, (since, until) = call.number("after", 0), _period(call)
    host, partition = call.arguments.get("host"), call.arguments.get("partition")
    events = (
        event if host is None else replace(event, host=host)
        for event in reversed(call.view.events)
        if event.id > after
        and since <= event.time < until
        and call.selects(zone=event.zone, kind=event.kind)
        and (host is None or host == event.host or host in event.hosts)
        and (partition is None or event.is_about_partition(partition))
    )
    return list(islice(events, call.number("limit", 100)))


def _setbacks(call: Call) -> Setbacks:
    breakages = (event for event in reversed(call.view.events) if event.phase is Phase.BROKEN)
    return Setbacks(flapping=call.judgement.report.flapping, breakages=tuple(islice(breakages, MOST_BREAKAGES)))


def _period(call: Call) -> tuple[float, float]:
    def moment(argument: str, default: float) -> float:
        if argument not in call.arguments:
            return default
        try:
            return parse_moment(call.arguments[argument], call.controller.status(call.view).now)
        except InputError as error:
            raise BadRequest(f"{argument}: {error}") from error

    since, until = moment("since", -math.inf), moment("until", math.inf)
    if until < since:
        raise BadRequest("until: must not be before `since`")
    return since, until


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
            "host": "Only this host. An event that it shares with others then has it as its `host`.",
            "partition": "Only this partition, which may have dissolved.",
            "kind": "Only `status`, `reservation`, `zone` or `move`.",
            "after": "Only events with a higher id.",
            "since": f"Only from then on: {_MOMENT}.",
            "until": "Only before then.",
            "limit": "At most this many (100).",
        },
    ),
)
