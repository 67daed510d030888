"""Each change is made twice: to the fleet, and to the plain document that the oracle reads."""

import random
from collections import Counter

import pytest
from msgspec.structs import replace

from sparehost.errors import InputError
from sparehost.fit.builtin import answer_by_rules
from sparehost.fit.links import Links
from sparehost.model.fleet import AddHost, FailHost, MigrateVM, ResumeVM
from sparehost.model.plan import History
from sparehost.model.policy import Policy
from sparehost.verdict.hosts import JudgeContext
from sparehost.verdict.judge import evaluate
from tests.support import oracle
from tests.support.fleets import as_fleet, simple, vm, with_state, with_vms
from tests.support.planning import applied, as_json, plan, statuses
from tests.support.random_fleets import random_fleet
from tests.support.rig import CortexLike


def fail_a_host(rng, document):
    name = rng.choice(document["hosts"])["name"]
    return FailHost(name), with_state(document, "down", name)


def migrate_a_vm(rng, document):
    moved = rng.choice(document["vms"])
    zone = oracle.host_named(document, moved["host"])["zone"]
    to = rng.choice(
        [entry["name"] for entry in document["hosts"] if entry["zone"] == zone and not entry["excluded"]]
        or [moved["host"]]
    )
    vms = [entry | {"host": to} if entry is moved else entry for entry in document["vms"]]
    return MigrateVM(moved["id"], moved["host"], to), document | {"vms": vms}


def add_a_host(rng, document):
    like = rng.choice(document["hosts"])
    new = like | {"name": f"{rng.choice(document['hosts'])['name']}-new", "state": "up", "excluded": False}
    return AddHost(new["name"], like["name"]), document | {"hosts": [*document["hosts"], new]}


@pytest.mark.parametrize("make_change", [fail_a_host, migrate_a_vm, add_a_host])
def test_a_changed_fleet_evaluates_like_the_changed_document(make_change):
    seen = Counter()
    for rng in map(random.Random, range(120)):
        if not (document := random_fleet(rng))["vms"]:
            continue
        document = applied(document, before := plan(document))
        fleet = as_fleet(document)
        links = Links(fleet, answer_by_rules(fleet))
        change, expected = make_change(rng, document)

        changed = fleet.apply(change)
        assert changed == as_fleet(expected) and list(changed.hosts) == sorted(changed.hosts)
        assert fleet == as_fleet(document)

        after = evaluate(changed, links.answers, fleet.reservations, Policy(), History(), JudgeContext(), links)
        report = as_json(after.report)
        oracle.check_plan(expected, report)
        oracle.check_verdicts(expected, report, applied(expected, report)["reservations"])
        assert statuses(report) == statuses(plan(expected))
        seen[statuses(before).items() <= statuses(report).items()] += 1
    assert seen[False] > 10


def test_changes_apply_in_their_order():
    fleet = as_fleet(simple("a")).apply(AddHost("b", like="a"), MigrateVM("vm-a", "a", "b"), FailHost("b"))
    assert fleet.vms["a"] == () and [(vm.id, vm.host) for vm in fleet.vms["b"]] == [("vm-a", "b")]
    assert [host.state for host in fleet.hosts.values()] == ["up", "down"]


def test_a_migrated_vm_replaces_its_shadow():
    fleet = as_fleet(simple("a", "b", occupants=[{"id": "vm-a", "host": "b", "shadow": True}]))
    assert fleet.apply(MigrateVM("vm-a", "a", "b")).vms == {"a": (), "b": (replace(fleet.vms["a"][0], host="b"),)}


def test_an_added_host_does_not_inherit_what_cortex_said_of_another():
    fleet = as_fleet(simple("b"))
    answers, changed = CortexLike().ask(fleet), fleet.apply(AddHost("a", like="b"))
    report = evaluate(changed, answers, (), Policy(), History(), JudgeContext()).report
    assert report.hosts["b"].status == "unprotected"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (FailHost("x"), "no host named 'x'"),
        (MigrateVM("vm-a", "a", "x"), "no host named 'x'"),
        (MigrateVM("vm-a", "b", "a"), "b runs no VM 'vm-a'"),
        (AddHost("c", like="x"), "no host named 'x'"),
        (AddHost("b", like="a"), "a host named 'b' already"),
    ],
)
def test_a_change_that_names_the_wrong_host_or_vm_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        as_fleet(simple("ab")).apply(change)


def test_a_vm_whose_resize_is_confirmed_runs_again_and_frees_its_old_host():
    fleet = as_fleet(with_vms(simple("c", "ab", occupants=[{"id": "vm-a", "host": "b"}]), vm("a", state="resized")))
    after = fleet.apply(ResumeVM("vm-a", "a"))
    assert (after.vms["a"][0].state, after.vms["b"]) == ("active", ()) and after.vms["c"] is fleet.vms["c"]
    with pytest.raises(InputError, match="b runs no VM"):
        fleet.apply(ResumeVM("vm-a", "b"))
