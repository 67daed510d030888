"""The pages of incidents and events, and the CSV of affected VMs."""

import csv
import io
from contextlib import closing

import pytest
from werkzeug.test import Client

from sparehost.control import incident_log
from sparehost.errors import ExporterError
from sparehost_dashboard.app import create_app
from sparehost_dashboard.feed import Feed
from tests.support import bad_week as week
from tests.support.fleets import with_state, with_vm
from tests.support.pages import classes, plainly
from tests.unit.dashboard.site import DirectClient


@pytest.fixture
def rig(tmp_path):
    with closing((rig := week.live_through_the_week(tmp_path)).store):
        yield rig


def read(rig):
    return Feed(DirectClient(rig.controller)).read()


def download(rig, **query):
    client = DirectClient(rig.controller)
    return Client(create_app(client, client)).get("/incidents.csv", query_string=query)


def rows(rig, **query):
    return list(csv.DictReader(io.StringIO(download(rig, **query).text)))


def test_the_list_has_the_open_incident_first_and_can_be_narrowed(rig):
    reading = read(rig)
    page = plainly(reading, "incidents")
    assert "3 incidents with 6 VMs, 1 still open." in page
    assert page.index("1 of 2 VMs is not back.") < page.index("not seen running") < page.index("were evacuated")
    assert "2 incidents with 4 VMs" in plainly(reading, "incidents?since=3d")
    assert "1 incident with 2 VMs, none still open." in plainly(reading, f"incidents?vm={week.WEB}")
    assert "No incident matches these filters." in plainly(reading, "incidents?zone=az9")


def test_an_incident_tells_what_was_promised_and_what_became_of_each_vm(rig):
    page = plainly(read(rig), "incident?id=1")
    assert "status was protected: 2 VMs would come back on a ready spare." in page
    assert f"web-1 ({week.WEB}) shop ({week.SHOP}) would come back running again {week.OTHER} 4m" in page
    assert "08:00:00 The host went down. 2027-01-16 08:03:20 The evacuation began." in page
    assert "did not come back" not in page


def test_only_an_incident_whose_vms_all_came_back_is_green(rig):
    reading = read(rig)
    tones = [next(c for c in classes(reading, f"incident?id={n}") if c.startswith("verdict")) for n in (1, 2, 3)]
    assert tones == ["verdict mark protected", "verdict mark short", "verdict mark down"]
    assert "1 VM did not come back as promised." in plainly(reading, "incident?id=2")


def test_times_that_the_exporter_did_not_see_are_only_bounds(rig):
    rig.restart()
    rig.now += week.DAY
    rig.change(with_state(with_vm(rig.document, week.WAITING, host=week.SPARE), "down", week.BIG))
    rig.advance(60)
    reading = read(rig)
    assert "Length: at most 1d." in plainly(reading, "incident?id=3")
    found = plainly(reading, "incident?id=4")
    assert "Open so far: at least 1m." in found and "It had failed earlier." in found and "No promise" in found
    late = next(row for row in rows(rig, id=3) if row["vm_id"] == week.WAITING)
    assert (late["seconds_down"], late["note"]) == ("", "Time down: at most 1d")


def test_the_history_can_be_read_without_a_plan(rig):
    rig.restart()
    rig.scheduler.broken = True
    rig.run_pass()
    reading = read(rig)
    assert reading.snapshot is None
    assert "Last known: 1 of 2 VMs is not back." in plainly(reading, "incident?id=3")
    assert f"{week.STILL_DOWN} protected → down" in plainly(reading, "events")


def test_what_cannot_be_read_does_not_look_like_a_quiet_week(rig):
    rig.restart()
    for link in ("incidents", "incident?id=1"):
        assert "The incidents cannot be read now." in plainly(read(rig), link)
    assert download(rig).status_code == 503


def test_without_the_exporter_the_last_answer_stays_but_nothing_is_exported(rig):
    client = DirectClient(rig.controller)
    feed = Feed(client)
    plainly(feed.read(), "incident?id=3")

    def refuse(*_):
        raise ExporterError("cannot reach the exporter")

    client.exchange = refuse
    assert "Last known: 1 of 2 VMs is not back." in plainly(feed.read(), "incident?id=3")
    assert "The events cannot be read now." in plainly(feed.read(), "events")
    assert Client(create_app(client, client)).get("/incidents.csv").status_code == 503


def test_a_bad_link_says_what_is_wrong(rig):
    reading = read(rig)
    for link, message in {
        "incident?id=9": "There is no incident '9'.",
        "incident?id=../status": "There is no incident '../status'.",
        "incident": "This link names no incident.",
        "incident?id=1&project=none": "lists no VM of the project 'none'",
        "incidents?since=soon": "since: 'soon' is neither",
        "events?since=1d&until=2d": "until: must not be before",
        "events?kind=stats": "did you mean 'status'?",
    }.items():
        assert message in plainly(reading, link)
    assert (download(rig, id=9).status_code, download(rig, since="soon").status_code) == (404, 400)


def test_events_are_chosen_by_time_kind_and_host(rig):
    reading = read(rig)

    def deaths(query):
        page = plainly(reading, f"events?{query}")
        return [
            host for host in (week.EVACUATED, week.INCOMPLETE, week.STILL_DOWN) if f"{host} protected → down" in page
        ]

    assert deaths("since=3d") == [week.INCOMPLETE, week.STILL_DOWN]
    assert deaths("until=2027-01-17") == deaths(f"host={week.EVACUATED}") == [week.EVACUATED]
    assert deaths("kind=reservation") == deaths("zone=az9") == []


def test_the_csv_has_a_row_for_each_vm_and_follows_the_filters(rig):
    everything = {row["vm_id"]: row for row in rows(rig)}
    assert len(everything) == 6
    assert everything[week.WEB] == {
        "incident": "1",
        "host": week.EVACUATED,
        "zone": "az1",
        "opened_at": "2027-01-16T08:00:00Z",
        "closed_at": "2027-01-16T08:06:00Z",
        "ending": "evacuated",
        "vm_id": week.WEB,
        "vm_name": "web-1",
        "project_id": week.SHOP,
        "project_name": "shop",
        "state_before": "active",
        "promised": "comes-back",
        "outcome": "running",
        "last_host": week.OTHER,
        "running_at": "2027-01-16T08:04:00Z",
        "seconds_down": "240",
        "note": "",
        "stale": "false",
    }
    seconds = sum(int(row["seconds_down"] or 0) for row in everything.values())
    assert seconds == rig.metrics().total("sparehost_vm_recovery_seconds_sum")
    assert {row["incident"] for row in rows(rig, since="3d")} == {"2", "3"}
    assert [row["vm_id"] for row in rows(rig, id=2, project=week.SHOP)] == [week.LATE]


def test_no_name_in_the_csv_is_a_formula(rig):
    by_id = {row["vm_id"]: row for row in rows(rig)}
    assert (by_id[week.LATE]["vm_name"], by_id[week.MOVED]["project_name"]) == (f"'{week.FORMULA}", "'@everyone")


def test_vms_whose_names_were_not_kept_are_not_passed_over_in_silence(rig, monkeypatch):
    monkeypatch.setattr(incident_log, "MOST_CLOSED_VMS", 2)
    rig.change(dict(rig.document))
    missing = "There was no room to keep the names of 2 of its 2 VMs."
    assert missing in plainly(read(rig), "incident?id=1")
    assert [(row["vm_id"], row["note"].startswith(missing)) for row in rows(rig, id=1)] == [("", True)]
