"""The incidents are bounded in number and in bytes, and say what they have lost."""

import gzip
import json
from contextlib import closing

import pytest

from sparehost.backends.sqlite.store import SQLiteStore
from sparehost.control import incident_log
from sparehost.control.incident_log import LARGEST_LOG, MOST_CLOSED, load_incidents, save_incidents
from sparehost.ports.documents import pack
from sparehost.ports.store import DAMAGED_INCIDENTS_KEY, INCIDENTS_KEY
from tests.support.fleets import simple, with_state, with_vm
from tests.support.incident_logs import crowded_log


@pytest.fixture
def store(tmp_path):
    with closing(SQLiteStore(tmp_path)) as opened:
        yield opened


def stored(store, records):
    save_incidents(store, records)
    assert len(store.load(INCIDENTS_KEY)) <= LARGEST_LOG
    return load_incidents(store)


def test_the_oldest_closed_incidents_are_forgotten_but_no_open_one():
    records = crowded_log(closed=MOST_CLOSED + 10, vms=1)
    assert [own.id for own in records.incidents] == [1, *range(MOST_CLOSED + 11, 11, -1)]
    assert records.recorded_since == 12


def test_closed_incidents_keep_only_so_many_vms_in_memory(monkeypatch):
    monkeypatch.setattr(incident_log, "MOST_CLOSED_VMS", 25)
    records = crowded_log(closed=4, vms=10)
    assert [(own.id, len(own.vms), own.total_vms) for own in records.incidents] == [
        (1, 10, 10),
        (5, 10, 10),
        (4, 10, 10),
        (3, 0, 10),
        (2, 0, 10),
    ]


def test_what_fits_is_stored_whole(store):
    records = crowded_log(closed=100, vms=40)
    assert stored(store, records) == records


def test_the_oldest_lists_of_vms_make_room_and_their_counts_stay(store):
    records = stored(store, crowded_log(closed=200, vms=50, name_bytes=64))
    listed = [len(own.vms) for own in records.incidents]
    assert listed == sorted(listed, reverse=True) and set(listed) == {50, 0}
    assert ([own.total_vms for own in records.incidents], records.recorded_since) == ([50] * 201, 0.5)


def test_whole_incidents_go_last_and_the_records_say_from_when_they_are_complete(store):
    records = stored(store, crowded_log(closed=MOST_CLOSED, vms=1, name_bytes=500))
    oldest = records.incidents[-1]
    assert records.incidents[0].is_open and 100 < len(records.incidents) < MOST_CLOSED
    assert (records.recorded_since, records.last_id) == (oldest.id, MOST_CLOSED + 1)


def test_an_open_incident_finds_the_vms_again_that_had_no_room_in_the_store(planned, monkeypatch):
    monkeypatch.setattr(incident_log, "MOST_STORED_VMS", 0)
    rig = planned(simple("ab", "ef"))
    rig.change(with_state(rig.document, "down", "a"))
    assert load_incidents(rig.store).incidents[0].vms == ()
    rig.restart()
    rig.run_pass()
    rig.change(with_vm(rig.document, "vm-a", host="e"))
    assert [(own.id, own.ending, own.outcomes) for own in rig.incidents] == [(1, "evacuated", {"running": 1})]


def test_a_damaged_incident_costs_no_other(store):
    document = json.loads(gzip.decompress(pack(crowded_log(closed=2, vms=1))))
    document["incidents"][1]["openedAt"] = "noon"
    store.save(INCIDENTS_KEY, damaged := pack(document))
    records = load_incidents(store)
    assert ([own.id for own in records.incidents], records.last_id, records.recorded_since) == ([1, 2], 3, None)
    assert store.load(DAMAGED_INCIDENTS_KEY) == damaged


def test_an_unreadable_log_is_set_aside_and_the_exporter_works_on(planned):
    rig = planned(simple("ab", "ef"))
    rig.store.save(INCIDENTS_KEY, b"\x1f\x8b cut off")
    rig.restart()
    rig.run_pass()
    rig.change(with_state(rig.document, "down", "a"))
    assert ([own.host for own in rig.incidents], rig.verdict("b")[0]) == (["a"], "protected")
    assert rig.store.load(DAMAGED_INCIDENTS_KEY) == b"\x1f\x8b cut off"
