"""In a large fleet, a failure is shown before the drains and the other hosts' recovery are worked out again."""

import random

import pytest

from sparehost.api.app import create_app
from sparehost.api.routes import PREFIX
from sparehost.control import term
from sparehost.fit.recovery import Room
from sparehost.verdict.judge import INTERIM
from tests.support.fleets import host, numbered, simple, vm, with_state, with_vms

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
        seen, judge = [], term.judge

        def watched(links, plan, stored, context, planned_at, earlier=None):
            if earlier is None:
                seen.append((rig.report, rig.controller.trusted(), rig.metrics()))
            judgement = judge(links, plan, stored, context, planned_at, earlier)
            reports.append(judgement.report)
            return judgement

        with monkeypatch.context() as patch:
            patch.setattr(term, "LARGE_FLEET", large)
            patch.setattr(term, "judge", watched)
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
    rng, judge = random.Random(seed), term.judge
    rig = planned(document := mixed_fleet(rng))
    before, failed = rig.controller.latest(), rng.sample([*sorted(rig.phases)[:1], *NAMES[:2]], 2)
    monkeypatch.setattr(term, "judge", lambda *arguments: judge(*arguments[:5], before))
    rig.change(with_state(document, "down", *failed))
    assert INTERIM in rig.report["warnings"]
    http = create_app(rig.controller, lambda: True).test_client()
    paths = ["drains", "spares", *(f"hosts/{name}" for name in NAMES), *(f"vms/{vm['id']}" for vm in document["vms"])]
    paths += [f"partitions/{partition['id']}" for partition in rig.report["partitions"]]
    assert {http.get(f"{PREFIX}/{path}").status_code for path in paths} == {200}
