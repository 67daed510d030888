"""Incidents and events, filtered by time and by place."""

from contextlib import closing

import pytest

from sparehost.api.app import create_app
from sparehost.text import timestamp
from tests.support.bad_week import DAY, DB, EVACUATED, INCOMPLETE, STILL_DOWN, WEB, live_through_the_week


@pytest.fixture
def rig(tmp_path):
    with closing((rig := live_through_the_week(tmp_path)).store):
        yield rig


@pytest.fixture
def get(rig):
    return lambda path, **query: (
        create_app(rig.controller, lambda: True).test_client().get(f"/api/v1/{path}", query_string=query)
    )


def test_incidents_are_filtered(get, rig):
    def found(**query):
        return [own["id"] for own in get("incidents", **query).json["incidents"]]

    first = rig.incidents[-1]
    assert (found(), found(open="true"), found(open="false")) == ([3, 2, 1], [3], [2, 1])
    assert (found(host=INCOMPLETE), found(vm=WEB), found(zone="az2")) == ([2], [1], [])
    assert (found(since="3d"), found(until="3d"), found(since="1s")) == ([3, 2], [1], [3])
    assert found(since=timestamp(first.opened_at + 1), until=timestamp(first.opened_at + 2)) == [1]
    assert (found(limit=1), get("incidents", limit=1).json["matching"]) == ([3], 3)


def test_vms_are_listed_for_one_incident_or_when_asked_for(get):
    one = get("incidents/1").json
    assert [vm["id"] for vm in one["vms"]] == [WEB, DB]
    assert get("incidents", vms="true").json["incidents"][-1] == one
    assert get("incidents").json["incidents"][-1] == one | {"vms": []}


def test_events_are_filtered_by_time(get, rig):
    def deaths(**query):
        return [event["host"] for event in get("events", **query).json if event["state"] == "down"]

    assert (deaths(), deaths(since="3d")) == ([STILL_DOWN, INCOMPLETE, EVACUATED], [STILL_DOWN, INCOMPLETE])
    assert deaths(since=int(rig.now - 3 * DAY), until=timestamp(rig.now - DAY)) == [INCOMPLETE]


def test_a_time_that_cannot_be_read_is_an_error_and_no_empty_list(get):
    for path in ("incidents", "events"):
        for query, message in (
            ({"since": "last week"}, "since: 'last week' is neither"),
            ({"until": "7"}, "until: '7' is neither"),
            ({"since": "1d", "until": "2d"}, "until: must not be before"),
        ):
            reply = get(path, **query)
            assert reply.status_code == 400 and message in reply.json["error"]
    assert get("incidents/4").status_code == 404


def test_an_exporter_that_has_not_looked_yet_does_not_say_that_nothing_happened(get, rig):
    rig.restart()
    assert get("incidents").status_code == 503
