"""Bad news waits for no write and no plan, and nothing outlives the term that it belongs to."""

import itertools
import threading
import time
from contextlib import closing

import pytest

from sparehost.control import controller, passes, term
from sparehost.control.jobs import Worker
from sparehost.control.threads import Loops
from tests.support.fleets import as_fleet, numbered, simple, vm, with_state, with_vms, without_vms
from tests.support.rig import CortexLike, Rig
from tests.support.waiting import PATIENCE, until

WELL = simple("abc", "e")
FAILED = with_state(WELL, "down", "a", "e")


def statuses(rig):
    return {name: verdict["status"] for name, verdict in rig.report["hosts"].items()}


def is_stale(rig):
    return rig.controller.status(rig.controller.view).stale


@pytest.mark.parametrize("blocked", ["update", "save", "listing"])
def test_with_real_threads_a_dead_host_is_shown_while_the_store_blocks(planned, monkeypatch, blocked):
    rig, entered, freed = planned(WELL), threading.Event(), threading.Event()
    real = getattr(rig.store, blocked)
    monkeypatch.setattr(rig.store, blocked, lambda *args: (entered.set(), freed.wait(2 * PATIENCE), real(*args))[-1])
    loops = Loops(rig.controller)
    loops.start()
    try:
        rig.inventory.fleet = as_fleet(with_state(WELL, "down", "e"))
        until(entered.is_set)
        rig.inventory.fleet = as_fleet(FAILED)
        until(lambda: ("a", "pending → down") in rig.events or ("a", "protected → down") in rig.events)
        assert statuses(rig)["a"] == "down" and "protected" not in statuses(rig).values()
        assert rig.metrics().total("sparehost_hosts", status="down") == 1
        freed.set()
        until(lambda: rig.phases == {"b": "designated"})
    finally:
        freed.set()
        loops.stop()


def test_a_slow_cycle_is_not_followed_by_a_long_rest(planned, monkeypatch):
    rig, cpu_seconds = planned(WELL, interval=3600), itertools.count(step=1000)
    monkeypatch.setattr(time, "thread_time", cpu_seconds.__next__)
    loops = Loops(rig.controller)
    loops.start()
    try:
        for dead in ("a", "ab"):
            rig.inventory.fleet = as_fleet(with_state(WELL, "down", *dead))
            until(lambda dead=dead: statuses(rig)[dead[-1]] == "down")
    finally:
        loops.stop()


@pytest.mark.parametrize("worker", Worker)
def test_one_poll_shows_a_dead_host_whichever_worker_is_stuck(planned, worker):
    rig = planned(WELL)
    rig.slow = {worker}
    rig.run_pass()
    assert not rig.controller.queues[worker].empty()
    rig.change(FAILED)
    assert (statuses(rig)["a"], statuses(rig)["c"]) == ("down", "pending")
    rig.slow = set()
    rig.poll()
    assert rig.phases == {"b": "designated"}


def test_the_store_follows_the_hosts_while_the_planner_is_stuck(planned):
    rig = planned(WELL)
    rig.slow = {Worker.PLANNER}
    rig.change(with_state(WELL, "disabled", "c"))
    rig.change(with_vms(rig.document, vm("e")))
    assert rig.phases == {"e": "designated"}


def test_a_view_becomes_stale_when_the_store_or_the_controller_has_stopped(planned, monkeypatch):
    rig = planned(WELL)
    rig.slow = {Worker.STORE}
    observed_at = rig.controller.view.observed_at
    rig.poll()
    assert rig.controller.view.observed_at <= observed_at + 1 and not is_stale(rig)
    monkeypatch.setattr(time, "monotonic", lambda real=time.monotonic: real() + controller.OLDEST_OBSERVATION)
    assert is_stale(rig) and rig.controller.trusted() is None
    rig.poll()
    assert rig.symptoms == {"stalled"}
    rig.slow = set()
    rig.poll()
    assert rig.symptoms == set()


def test_a_first_plan_that_cannot_be_written_is_shown_all_the_same(tmp_path, monkeypatch):
    rig = Rig(tmp_path, WELL)
    with closing(rig.store):
        rig.slow = {Worker.PLANNER}
        rig.run_pass()
        rig.slow = {Worker.STORE}
        rig.poll()
        assert rig.controller.view.judgement is None
        monkeypatch.setattr(term, "PLAN_SECONDS", 0)
        rig.poll()
        assert rig.verdict("a") == ("pending", "not-written")


def test_a_verdict_that_lasts_only_until_the_write_leaves_no_event(planned):
    rig = planned(simple("abc"))
    before = len(rig.events)
    rig.change(without_vms(rig.document, "a"))
    assert [change for host, change in rig.events[before:] if host == "b"] == ["pending → protected"]


def test_a_drain_that_fails_while_a_plan_is_being_made_still_cools_its_host(planned):
    rig = planned(simple("abcd"))
    rig.slow = {Worker.PLANNER}
    rig.change(with_state(rig.document, "disabled", "d"))
    rig.drain_news(failed={"a": "It will not move."})
    rig.slow = set()
    rig.drain_news()
    rig.run_pass()
    assert rig.phases == {"b": "designated"}


def test_a_host_that_dies_with_no_landing_during_a_pass_gets_a_pass_of_its_own(planned):
    rig = planned(WELL, scheduler=CortexLike())
    rig.during_next_pass(lambda: (rig.change(FAILED), rig.advance(1)))
    rig.run_pass()
    assert rig.controller.wants_pass() and rig.controller.seconds_to_pass() <= 1
    rig.run_pass()
    assert not rig.controller.wants_pass()


def test_a_wish_for_a_pass_lasts_until_one_begins_even_if_that_one_aborts(planned):
    rig = planned(WELL, scheduler=CortexLike())
    rig.change(FAILED)
    assert rig.controller.wants_pass() and rig.controller.wants_pass()
    rig.scheduler.broken = True
    assert rig.run_pass().aborted and not rig.controller.wants_pass()


def test_the_report_of_an_earlier_term_is_never_trusted(planned):
    rig = planned(WELL)
    assert rig.controller.trusted() is not None
    rig.leadership.term = itertools.chain([1], itertools.repeat(2)).__next__
    assert rig.controller.trusted() is None


def test_a_pass_that_aborts_in_a_later_term_is_not_that_terms_problem(planned):
    def change_term():
        rig.leadership.term, rig.scheduler.broken = lambda: 2, True
        rig.poll()

    rig = planned(WELL)
    rig.during_next_pass(change_term)
    assert rig.run_pass() is None and rig.symptoms == {"no-plan"}


def test_a_write_that_waits_for_its_turn_is_dropped_when_the_term_ends(planned):
    rig = planned(WELL)
    rig.slow, rig.inventory.fleet = {Worker.STORE}, as_fleet(FAILED)
    rig.poll()
    rig.controller.queues[Worker.STORE].get()()
    rig.poll()
    rig.store.writes.clear()
    rig.leadership.term, rig.slow = lambda: None, set()
    rig.poll()
    assert (rig.store.writes, rig.symptoms) == ([], {"standby"})


def test_events_that_keep_coming_do_not_keep_the_store_from_being_read(planned):
    rig = planned(WELL)
    rig.slow = {Worker.STORE}
    rig.poll()
    rig.controller.queues[Worker.STORE].get()()
    rig.tamper("e")
    for _ in range(6):
        rig.inbox.note("a", "VM migrated", "A test.")
        rig.poll()
        rig.controller.queues[Worker.STORE].get()()
    assert rig.phases == {"e": "active"}


def test_bad_news_that_was_shown_during_a_slow_write_is_not_taken_back_in_a_freeze(planned):
    rig = planned(simple(names := numbered(30), "e"), ratio=0)
    rig.slow = {Worker.STORE}
    rig.change(with_vms(rig.document, vm("e")))
    assert statuses(rig)["h00"] == "pending"
    rig.change(without_vms(rig.document, "e", *names[2:]))
    assert (statuses(rig)["h00"], rig.symptoms) == ("pending", {"frozen"})
    rig.slow = set()
    rig.run_pass()
    assert statuses(rig)["h00"] == "pending"


def test_nothing_is_changed_in_nova_while_a_deleted_reservation_is_being_put_back(planned):
    rig, seen = planned(WELL), []
    rig.store.before_write = lambda *_: seen.append((statuses(rig)["a"], rig.controller.trusted()))
    rig.tamper("e")
    rig.poll()
    assert seen == [("pending", None)] and rig.controller.trusted() is not None


def test_drift_that_is_undone_at_once_leaves_no_event_about_a_down_host(planned):
    rig = planned(simple("abc", "ef"))
    rig.change(with_state(rig.document, "down", "a"))
    before = len(rig.events)
    for spare in rig.sources:
        rig.tamper(spare)
    rig.poll()
    assert rig.events[before:] and "a" not in dict(rig.events[before:])


def test_a_plan_is_as_old_as_its_inputs_so_that_drains_pause_for_a_host_that_came_back_meanwhile(planned):
    rig = planned(WELL, monitor_polling=False)
    rig.change(with_state(WELL, "down", "c"))
    rig.slow = {Worker.PLANNER}
    rig.run_pass()
    rig.now += 1
    rig.change(WELL)
    rig.slow = set()
    rig.advance(1)
    assert rig.report["hosts"]["c"]["since"] > rig.report["plannedAt"]


def test_news_of_a_failed_drain_breaks_nothing_before_the_term_has_a_plan(planned):
    rig = planned(simple("abc"))
    rig.leadership.term = lambda: 2
    rig.drain_news(failed={"a": "It will not move."})
    assert rig.phases == {"a": "designated"}


@pytest.mark.parametrize("broken", ["reporter.judge", "controller.report_families"])
def test_the_store_follows_the_hosts_even_if_no_report_can_be_made(planned, monkeypatch, broken):
    rig = planned(WELL)
    monkeypatch.setattr(f"sparehost.control.{broken}", lambda *_: 1 / 0)
    rig.change(with_vms(WELL, vm("e")))
    assert rig.phases == {"e": "designated"} and is_stale(rig)


@pytest.mark.parametrize("broken", ["reporter.judge", "term.WriteBatch.run", "term.Draft.plan"])
def test_a_bug_makes_the_report_stale_and_stops_nothing_for_good(planned, monkeypatch, broken):
    rig = planned(WELL)
    with monkeypatch.context() as patch:
        patch.setattr(f"sparehost.control.{broken}", lambda *_: 1 / 0)
        rig.change(FAILED)
        rig.poll()
        assert "stalled" in rig.symptoms and rig.controller.trusted() is None
    rig.advance(60)
    assert (statuses(rig)["a"], rig.phases) == ("down", {"b": "designated"})


def test_a_pass_is_logged_only_once_it_is_served(planned, monkeypatch):
    rig, served = planned(WELL), []
    monkeypatch.setattr(passes.log, "info", lambda *_: served.append(len(rig.controller.view.passes)))
    rig.run_pass()
    assert served == [len(rig.controller.view.passes)]
