"""The routes that tell what has happened."""

from itertools import islice

from msgspec.structs import replace
from werkzeug.exceptions import BadRequest, NotFound, ServiceUnavailable

from sparehost.api.call import Call, Route, no_report
from sparehost.errors import InputError
from sparehost.model.reservation import Phase
from sparehost.reading.fields import parse_flag
from sparehost.reading.moments import parse_period
from sparehost.report.activity import Event, EventKind, Pass, Setbacks
from sparehost.report.incidents import Incident, IncidentList
from sparehost.report.replacements import replacements
from sparehost.text import shortened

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
    shown, successors = tuple(islice(breakages, MOST_BREAKAGES)), replacements(call.view.events)
    replaced = {event.id: successors[event.id] for event in shown if event.id in successors}
    return Setbacks(flapping=call.judgement.report.flapping, breakages=shown, replacements=replaced)


def _incidents(call: Call) -> IncidentList:
    (since, until), is_open, vm = _period(call), _flag(call, "open"), call.arguments.get("vm")
    records = _records(call)
    found = [
        incident
        for incident in records.incidents
        if incident.opened_at < until
        and (incident.closed_at is None or incident.closed_at >= since)
        and is_open in (None, incident.is_open)
        and call.selects(host=incident.host, zone=incident.zone)
        and (vm is None or any(own.id == vm for own in incident.vms))
    ]
    shown = found[: call.number("limit", 1000)]
    if not _flag(call, "vms"):
        shown = [replace(incident, vms=()) for incident in shown]
    return replace(records, incidents=tuple(shown), matching=len(found))


def _incident(call: Call) -> Incident:
    wanted = call.required("id")
    for incident in _records(call).incidents:
        if str(incident.id) == wanted:
            return incident
    raise NotFound(f"there is no incident {shortened(wanted)!r}; old ones are forgotten")


def _records(call: Call) -> IncidentList:
    """An exporter that has not looked yet must not say that nothing has happened."""
    if call.view.incidents.recorded_since is None:
        raise ServiceUnavailable(no_report(call.controller, call.view))
    return call.view.incidents


def _period(call: Call) -> tuple[float, float]:
    now = call.controller.status(call.view).now
    try:
        return parse_period(call.arguments.get("since"), call.arguments.get("until"), now)
    except InputError as error:
        raise BadRequest(str(error)) from error


def _flag(call: Call, argument: str) -> bool | None:
    try:
        return parse_flag(call.arguments[argument]) if argument in call.arguments else None
    except InputError as error:
        raise BadRequest(f"{argument}: {error}") from error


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
    Route(
        "/incidents",
        "Hosts that went down with VMs: the open incidents, and then the newest",
        IncidentList,
        _incidents,
        {
            "zone": "Only this zone.",
            "host": "Only this host.",
            "vm": "Only those that hit the VM with this id.",
            "open": "`true` for the open ones only, `false` for the closed ones.",
            "since": f"Only those that were open then or later: {_MOMENT}.",
            "until": "Only those that opened before then.",
            "vms": "`true` lists each incident's VMs.",
            "limit": "At most this many (1000).",
        },
    ),
    Route("/incidents/{id}", "One incident, with its VMs", Incident, _incident),
)
