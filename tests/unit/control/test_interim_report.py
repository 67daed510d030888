"""In a large fleet, a failure is shown before the drains and the other hosts' recovery are worked out again."""

import itertools
import random
import time
from types import SimpleNamespace

import pytest

from sparehost.api.app import create_app
from sparehost.api.routes import PREFIX
from sparehost.control import lookout, reporter, term, threads
from sparehost.control.jobs import Worker
from sparehost.errors import InputError
from sparehost.fit.drains import Schedule
from sparehost.fit.recovery import Room
from sparehost.verdict.judge import INTERIM
from tests.support.fleets import as_fleet, host, numbered, simple, vm, with_state, with_vms
from tests.support.waiting import until

FULL = {"hosts": [host(name, "20Gi") for name in "abc"], "vms": [vm(name) for name in "abc"]}
NAMES = numbered(12)


def mixed_fleet(rng):
    return {
        "hosts": [host(name, rng.choice(("32Gi", "48Gi")), zone=rng.choice(("az1", "az2"))) for name in NAMES],
        "vms": [vm(name, f"-{number}") for name in NAMES for number in range(rng.randrange(4))],
    }


@pytest.fixture
def shown_meanwhile(monkeypatch):
    """Changes the fleet. Gives the report, and the one to act on, as they are when the whole report is begun."""

    def change(rig, document, large=0):
        seen, judge = [], reporter.judge

        def watched(links, plan, stored, context, planned_at, earlier, checkpoint):
            if earlier is None:
                seen.append((rig.report, rig.controller.trusted(), rig.metrics()))
            judgement = judge(links, plan, stored, context, planned_at, earlier, checkpoint)
            reports.append(judgement.report)
            return judgement

        with monkeypatch.context() as patch:
            patch.setattr(reporter, "LARGE_FLEET", large)
            patch.setattr(reporter, "judge", watched)
            change.reports = reports = []
            rig.change(document)
        assert "stalled" not in rig.symptoms and INTERIM not in rig.report["warnings"]
        return seen[0]

    return change


def test_a_dead_host_and_the_lost_protection_show_first_and_nothing_acts_on_them(planned, shown_meanwhile):
    rig = planned(well := simple("abc", "e"))
    report, trusted, metrics = shown_meanwhile(rig, with_state(well, "down", "a"))
    assert (report["hosts"]["a"]["status"], report["hosts"]["a"]["landing"]) == ("down", "e")
    assert report["total"]["protectedVMs"] == report["hosts"]["a"]["protectedVMs"]
    assert metrics.total("sparehost_hosts", status="down") == 1
    assert INTERIM in report["warnings"] and trusted is None
    assert rig.controller.trusted() is not None


def test_a_small_fleet_gets_only_whole_reports(planned, shown_meanwhile):
    rig = planned(well := simple("abc", "e"))
    before = rig.report
    assert shown_meanwhile(rig, with_state(well, "down", "a"), large=4)[0] == before


@pytest.mark.parametrize(
    "document",
    [with_vms(simple("abc", "e"), vm("a", "-new")), with_state(simple("abcd", "e"), "down", "a")],
    ids=["no failure", "other hosts"],
)
def test_there_is_no_interim_report_without_a_failure_among_the_same_hosts(planned, shown_meanwhile, document):
    assert INTERIM not in shown_meanwhile(planned(simple("abc", "e")), document)[0]["warnings"]


def test_only_the_dead_host_and_those_that_changed_are_assessed_first(planned, shown_meanwhile, monkeypatch):
    rig, assess, assessed = planned(FULL), Room.assess, set()

    def watched(room, position, *args, **options):
        if "down" not in {verdict["status"] for verdict in rig.report["hosts"].values()}:
            assessed.add("abc"[position])
        return assess(room, position, *args, **options)

    monkeypatch.setattr(Room, "assess", watched)
    report = shown_meanwhile(rig, with_state(with_vms(FULL, vm("b", "-new")), "down", "a"))[0]
    assert assessed == {"a", "b"}
    assert (report["hosts"]["c"]["recovery"], rig.report["hosts"]["c"]["recovery"]) == ("room", "short")


@pytest.mark.parametrize("seed", range(25))
def test_who_is_down_or_protected_is_final_in_the_interim_report(planned, shown_meanwhile, seed):
    rng = random.Random(seed)
    rig = planned(document := mixed_fleet(rng))
    for name in rng.sample(NAMES, 3):
        shown_meanwhile(rig, document := with_state(document, rng.choice(("down", "disabled")), name))
        interim, whole = shown_meanwhile.reports[:2]
        assert INTERIM in interim.warnings
        for own, final in zip(interim.hosts.values(), whole.hosts.values(), strict=True):
            assert own.protected_vms == final.protected_vms
            if {own.status, final.status} & {"down", "protected", "partial"}:
                assert (own.status, own.landing, own.unplaced_vms) == (final.status, final.landing, final.unplaced_vms)


@pytest.mark.parametrize("seed", range(5))
def test_the_api_answers_from_an_interim_report(planned, monkeypatch, seed):
    rng, judge = random.Random(seed), reporter.judge
    rig = planned(document := mixed_fleet(rng))
    before, failed = rig.controller.latest(), rng.sample([*sorted(rig.phases)[:1], *NAMES[:2]], 2)
    monkeypatch.setattr(reporter, "judge", lambda *arguments: judge(*arguments[:5], before))
    rig.change(with_state(document, "down", *failed))
    assert INTERIM in rig.report["warnings"]
    http = create_app(rig.controller, lambda: True).test_client()
    paths = ["drains", "spares", *(f"hosts/{name}" for name in NAMES), *(f"vms/{vm['id']}" for vm in document["vms"])]
    paths += [f"partitions/{partition['id']}" for partition in rig.report["partitions"]]
    assert {http.get(f"{PREFIX}/{path}").status_code for path in paths} == {200}


@pytest.fixture
def during_whole_reports(monkeypatch):
    """The inventory gets the next of the fleets whenever a whole report is begun. Gives a list of what happens."""

    def watch(rig, fleets):
        judge, fleets, story = reporter.judge, iter(fleets), []

        def watched(links, plan, stored, context, planned_at, earlier, checkpoint):
            if earlier is None:
                rig.inventory.fleet = next(fleets, rig.inventory.fleet)
            story.append("dropped")
            judgement = judge(links, plan, stored, context, planned_at, earlier, checkpoint)
            story[-1] = ("interim" if earlier else "whole", "".join(links.index.names_of(links.down)))
            return judgement

        monkeypatch.setattr(reporter, "LARGE_FLEET", 0)
        monkeypatch.setattr(reporter, "judge", watched)
        # A second passes between any two looks.
        monkeypatch.setattr(lookout, "time", SimpleNamespace(monotonic=itertools.count().__next__))
        return story

    return watch


def test_a_whole_report_is_dropped_for_the_next_failure_and_each_death_is_recorded(planned, during_whole_reports):
    rig = planned(well := simple("abcd", "e"))
    story = during_whole_reports(rig, [as_fleet(with_state(well, "down", "a", "b"))])
    rig.change(with_state(well, "down", "a"))
    assert story[:2] == [("interim", "a"), "dropped"]
    rig.poll()
    assert [step for step in story if step != "dropped"][:3] == [("interim", "a"), ("interim", "ab"), ("whole", "ab")]
    assert [name for name, change in rig.events if change.endswith("→ down")] == ["a", "b"]
    assert rig.controller.trusted() is not None


def test_nothing_acts_on_the_report_before_a_dropped_one(planned, during_whole_reports):
    rig = planned(well := simple("abcd", "e"))
    story = during_whole_reports(rig, [as_fleet(with_state(well, "down", "b"))])
    rig.slow = set(Worker)
    rig.change(with_vms(well, vm("a", "-new")))
    assert story == ["dropped"] and rig.controller.trusted() is None and "stalled" not in rig.symptoms


def test_a_whole_report_is_not_dropped_for_a_new_vm_or_a_host_that_is_back(planned, during_whole_reports):
    rig = planned(with_state(well := simple("abcd", "e"), "down", "a"))
    story = during_whole_reports(rig, [as_fleet(with_vms(well, vm("b", "-new")))])
    rig.change(with_vms(with_state(well, "down", "a"), vm("c", "-new")))
    assert story[0] == ("whole", "a")


def test_a_whole_report_is_finished_although_the_inventory_cannot_be_read(planned, during_whole_reports, monkeypatch):
    rig = planned(well := simple("abcd", "e"))
    story, readings = during_whole_reports(rig, []), [as_fleet(with_vms(well, vm("a", "-new")))]

    def snapshot(afresh=False):
        if not readings:
            raise InputError("gone")
        return readings.pop()

    monkeypatch.setattr(rig.inventory, "snapshot", snapshot)
    rig.poll()
    assert story[0] == ("whole", "") and "stalled" not in rig.symptoms


def test_failures_without_end_do_not_keep_a_whole_report_away(planned, during_whole_reports):
    rig = planned(well := simple("abcd", "e"))
    story = during_whole_reports(rig, (as_fleet(with_state(well, "down", name)) for name in itertools.cycle("ba")))
    rig.slow = set(Worker)
    rig.change(with_state(well, "down", "a"))
    for _ in range(reporter.MOST_DELAYS):
        rig.poll()
    assert story.count("dropped") == reporter.MOST_DELAYS // 2 and story[-1][0] == "whole"


def test_nor_does_a_failure_at_every_poll(planned, during_whole_reports):
    rig = planned(well := simple("abcd", "e"))
    story, rig.slow = during_whole_reports(rig, []), set(Worker)
    for name in itertools.islice(itertools.cycle("ab"), reporter.MOST_DELAYS + 1):
        rig.change(with_state(well, "down", name))
    assert [kind for kind, _ in story] == ["interim"] * reporter.MOST_DELAYS + ["whole"]


def test_no_report_is_dropped_that_an_interim_one_could_not_replace(planned, during_whole_reports):
    rig, larger = planned(simple("abc", "e")), simple("abcd", "e")
    story, rig.slow = during_whole_reports(rig, [as_fleet(with_state(larger, "down", "a", "b"))]), set(Worker)
    rig.change(with_state(larger, "down", "a"))
    assert story == [("whole", "a")]


def test_after_a_dropped_report_the_next_is_finished(planned, during_whole_reports):
    rig = planned(well := simple("abcd", "e"))
    fleets = [as_fleet(with_state(well, "down", name)) for name in "ab"]
    story, rig.slow = during_whole_reports(rig, fleets), set(Worker)
    rig.change(with_vms(well, vm("c", "-new")))
    rig.change(with_vms(well, vm("d", "-new")))
    assert story == ["dropped", ("whole", "")]


def test_a_bug_in_the_interim_report_does_not_keep_the_whole_one_away(planned, monkeypatch):
    rig = planned(well := simple("abcd", "e"))
    monkeypatch.setattr(reporter, "LARGE_FLEET", 0)
    monkeypatch.setattr(Schedule, "cut_to", lambda *_: 1 / 0)
    rig.change(with_state(well, "down", "a"))
    assert rig.report["hosts"]["a"]["status"] == "down" and "stalled" in rig.symptoms


def test_an_incident_takes_no_promise_of_free_room_from_an_interim_report(planned, monkeypatch):
    rig = planned(FULL)
    monkeypatch.setattr(reporter, "LARGE_FLEET", 0)
    rig.slow = set(Worker)
    rig.change(with_state(FULL, "down", "a"))
    rig.change(with_state(FULL, "down", "a", "c"))
    promised = {
        own.host: (own.promise.recovery, own.vms[0].promised) for own in rig.controller.view.incidents.incidents
    }
    assert promised == {"a": ("room", "comes-back"), "c": ("unknown", "unknown")}


def test_a_pass_ends_only_with_a_whole_report(planned, monkeypatch):
    rig = planned(well := simple("abcd", "e"))
    monkeypatch.setattr(reporter, "LARGE_FLEET", 0)
    monkeypatch.setattr(term, "PLAN_SECONDS", -1)
    rig.slow, before = {Worker.PLANNER}, len(rig.controller.view.passes)
    rig.run_pass()
    rig.controller.queues[Worker.PLANNER].get()()
    rig.slow = set(Worker)
    rig.change(with_state(well, "down", "a"))
    assert INTERIM in rig.report["warnings"] and len(rig.controller.view.passes) == before
    rig.poll()
    assert INTERIM not in rig.report["warnings"] and len(rig.controller.view.passes) == before + 1


def test_a_failure_ends_the_rest_after_a_slow_cycle(planned, monkeypatch):
    rig = planned(well := simple("abcd", "e"), interval=3600)
    monkeypatch.setattr(time, "thread_time", itertools.count(step=10_000).__next__)
    monkeypatch.setattr(threads, "LONGEST_REST", 3600)
    loops = threads.Loops(rig.controller)
    loops.start()
    try:
        for dead in ("a", "ab", "abc"):
            rig.inventory.fleet = as_fleet(with_state(well, "down", *dead))
            until(lambda dead=dead: rig.report["hosts"][dead[-1]]["status"] == "down")
    finally:
        loops.stop()
