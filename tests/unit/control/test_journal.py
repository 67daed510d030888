import random
from contextlib import closing

from sparehost.backends.sqlite.store import SQLiteStore
from sparehost.control.journal import EVENTS_KEY, MOST_EVENTS, Journal, load_events, save_events
from sparehost.control.write_batch import Write
from sparehost.model.reservation import Reservation
from sparehost.ports.documents import pack
from sparehost.ports.store import LARGEST_STATE
from tests.support.fleets import simple, with_state


def test_every_event_has_a_cause(planned):
    rig = planned(simple("ab", "ef"))
    rig.change(with_state(rig.document, "down", "e"))
    rig.run_pass()
    causes = {(host, e.change): e.cause for e in rig.controller.view.events for host in e.hosts or [e.host]}
    assert causes["e", "active → broken"] == "The host is down."
    assert "The spare e is down" in causes["a", "protected → pending"]
    assert all(causes.values())


def test_only_the_newest_events_are_kept(tmp_path):
    with closing(SQLiteStore(tmp_path)) as store:
        journal = Journal()
        for number in range(3 * MOST_EVENTS):
            journal.reservations(number, [Write(Reservation("r", "a"), "created", "A test.")])
        save_events(store, journal.events)
        assert [event.id for event in load_events(store)] == list(range(2 * MOST_EVENTS + 1, 3 * MOST_EVENTS + 1))


def test_events_that_do_not_compress_still_fit_a_config_map(tmp_path):
    rng = random.Random(0)
    with closing(SQLiteStore(tmp_path)) as store:
        journal = Journal()
        for number in range(MOST_EVENTS):
            journal.reservations(number, [Write(Reservation("r", "a"), "created", rng.randbytes(200).hex())])
        save_events(store, journal.events)
        assert len(store.load(EVENTS_KEY)) < LARGEST_STATE / 2
        assert load_events(store)[-1].id == MOST_EVENTS


def test_events_that_were_stored_without_a_phase_get_it(tmp_path):
    changes = [("reservation", "active → broken"), ("reservation", "created as active"), ("status", "spare → idle")]
    stored = [{"time": 0, "kind": kind, "zone": "", "change": change, "cause": ""} for kind, change in changes]
    with closing(SQLiteStore(tmp_path)) as store:
        store.save(EVENTS_KEY, pack(stored))
        assert [event.phase for event in load_events(store)] == ["broken", None, None]
