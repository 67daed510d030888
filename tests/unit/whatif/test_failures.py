from contextlib import closing
from fractions import Fraction

import pytest
from msgspec.structs import replace

from sparehost.errors import InputError
from sparehost.fit.builtin import answer_by_rules
from sparehost.model.plan import History
from sparehost.model.policy import DomainRule, Policy, PoolRule
from sparehost.verdict.hosts import JudgeContext
from sparehost.verdict.judge import evaluate
from sparehost.whatif.failures import NOT_ASKED, ROUTING, Simulator
from sparehost.whatif.harm import Trials
from sparehost.whatif.sizing import size_up
from sparehost.whatif.worst import worst_cases
from tests.support.fleets import as_fleet, host, numbered, reserved, simple, vm, with_state, with_vms
from tests.support.planning import judged
from tests.support.rig import Rig
from tests.unit.whatif.test_properties import as_stored


def racked(document, **racks):
    rack_of = {name: rack for rack, names in racks.items() for name in names}
    return document | {"hosts": [entry | {"labels": {"rack": rack_of[entry["name"]]}} for entry in document["hosts"]]}


def simulator(document, **policy):
    return Simulator(judged(document, failure_domain_label="rack", **policy))


def reasons(result):
    return {name: (own.reason, own.evidence) for name, own in result.stranded.items()}


def test_a_spare_takes_the_host_with_most_vms_and_no_second():
    result = simulator(with_vms(simple("abc", "e"), vm("b", "2"))).fail("ab")
    assert (result.landings, result.stranded["a"].vms, result.uncovered) == ({"b": "e"}, ("vm-a",), ("c",))
    assert reasons(result) == {"a": ("spare-in-use", "A spare takes one host: e takes b.")}
    assert (result.placements, result.unplaced) == ({"vm-a": "c"}, {})
    assert result.summary == (
        "With 2 hosts failed, no VM would stay down. VMs that would come back: 2 on spares and 1 in free room."
    )


def test_a_spare_goes_to_the_host_whose_vms_free_room_would_not_take():
    document = {
        "hosts": [host(name, "32Gi") for name in "abce"],
        "vms": [vm("a"), vm("a", "2"), vm("b", memory_mb=30 * 1024), vm("c")],
    }
    result = simulator(document).fail("ab")
    assert (result.landings, result.placements, result.unplaced) == ({"b": "e"}, {"vm-a": "c", "vm-a2": "c"}, {})


def test_the_hosts_of_a_rack_compete_for_room_that_is_plenty_for_each():
    names = numbered(12)
    document = {"hosts": [host(name, "32Gi") for name in names], "vms": [vm(name, n) for name in names for n in "123"]}
    worst = worst_cases(simulator(racked(document, r1=names[:4], r2=names[4:]), ratio="0", minimum=0))
    assert [(r.name, r.unplaced_vms) for r in worst.domains] == [("r2", 20), ("r1", 4)]
    assert (worst.hosts[0].unplaced_vms, len(worst.domain.unplaced)) == (0, 20)


def test_the_worst_host_is_the_one_that_loses_vms_and_not_the_one_with_most():
    document = with_vms(simple("abc"), vm("a", "2"), vm("a", "3"), vm("b", "2", state="paused"))
    worst = worst_cases(simulator(document, ratio="0", minimum=0))
    assert [(r.name, r.unplaced_vms, r.stranded_vms) for r in worst.hosts] == [("b", 1, 2), ("a", 0, 3), ("c", 0, 1)]


@pytest.mark.parametrize(("state", "placements"), [("up", {}), ("down", {"vm-a": "b"})])
def test_an_evacuation_goes_on_but_a_migration_ends_with_its_source(state, placements):
    fleet = as_fleet(with_state({"hosts": [host(name, "12Gi") for name in "ab"], "vms": [vm("a")]}, state, "a"))
    fleet = replace(fleet, vms=fleet.vms | {"b": (replace(fleet.vms["a"][0], host="b", shadow=True),)})
    judgement = evaluate(fleet, answer_by_rules(fleet), (), Policy(), History(), JudgeContext(observing=True))
    result = Simulator(judgement).fail("a")
    assert (result.placements, tuple(result.unplaced)) == (placements, judgement.report.hosts["a"].unplaced_vms)


def test_a_spare_that_fails_with_its_rack_takes_none():
    result = simulator(racked(simple("ab", "e"), r1="ae", r2="b")).fail(domains=["r1"])
    assert reasons(result) == {"a": ("spare-broken", "Its spare e fails too.")}
    assert (result.failed, result.lost_spares, result.uncovered) == (("a", "e"), ("e",), ("b",))


def test_a_down_host_moves_over_so_that_both_land():
    document = with_state(simple("ab", "ef", reservations=[reserved("e", "ab"), reserved("f", "a")]), "down", "b")
    assert Simulator(as_stored(document)).fail("a").landings == {"a": "f", "b": "e"}


def test_an_assignment_that_cortex_might_not_follow_says_so():
    judgement = as_stored(simple("abc", "ef", reservations=[reserved("e", "abc"), reserved("f", "ac")]))
    asked = Simulator(judgement._replace(context=JudgeContext(enforced_by_cortex=True)))
    assert ROUTING in asked.fail("ab").caveats and ROUTING not in asked.fail("ac").caveats


def test_a_claim_stands_against_a_busier_host_until_its_spare_fails():
    stored = [reserved("e", "ab", "in-use", sourceHost="a"), reserved("f", "a")]
    document = with_state(with_vms(simple("ab", "ef", reservations=stored), vm("b", "2")), "down", "a")
    asked = Simulator(as_stored(document))
    assert (asked.fail("b").landings, list(asked.fail("b").stranded)) == ({"a": "e"}, ["b"])
    assert asked.fail("e").landings == {"a": "f"}


def test_a_spare_that_still_runs_vms_takes_nobody_and_has_nowhere_to_go():
    result = simulator(simple("ab")).fail("ab")
    assert not result.landings and {own.reason for own in result.stranded.values()} == {"spare-not-empty"}


def test_vms_that_nova_would_refuse_are_left_behind_on_a_host_that_lands():
    groups = [{"id": "web", "policy": "anti-affinity"}]
    extra = vm("a", "1", serverGroup="web"), vm("a", "2", serverGroup="web"), vm("a", "3", state="paused")
    result = simulator(with_vms(simple("abc", "e", serverGroups=groups), *extra, vm("b", "1", serverGroup="web"))).fail(
        "a"
    )
    assert result.left_behind == {"a": {"vm-a2": "over the limit of 1 per host in group web", "vm-a3": "paused"}}
    assert (list(result.unplaced), result.placements) == (["vm-a3"], {"vm-a2": "c"})
    web = result.pools["web"]
    assert (web.members, web.lost, web.unrecovered, web.limit, web.exceeded) == (3, 2, 1, 1, True)


def test_nothing_is_promised_for_the_vms_of_a_host_without_capacity():
    document = simple("b", "e", reservations=[reserved("e", "ab")])
    document = with_vms(document | {"hosts": [*document["hosts"], {"name": "a", "zone": "az1"}]}, vm("a"))
    assert list(Simulator(as_stored(document)).fail("a").left_behind["a"]) == ["vm-a"]


def test_members_that_are_down_already_count_against_a_pools_k():
    document = simple("", "abcef", serverGroups=[{"id": "web", "policy": "anti-affinity"}])
    document = with_vms(document, *(vm(name, serverGroup="web") for name in "abc"))
    rules = (PoolRule("web", k=1),)
    assert not simulator(document, pool_rules=rules).fail("a").pools["web"].exceeded
    web = simulator(with_state(document, "down", "b"), pool_rules=rules).fail("a").pools["web"]
    assert (web.lost, web.already_down, web.exceeded) == (1, 1, True)
    assert simulator(document).fail("ab").pools["web"].limit is None


def test_a_host_that_a_freeze_keeps_from_being_protected_gets_no_landing(tmp_path):
    others = [host(name, "2Ti") for name in "uvwxyz"]
    document = simple("abe")
    document = with_vms(document | {"hosts": [*document["hosts"], *others]}, *map(vm, "uvwxyz"))
    rig = Rig(tmp_path, document)
    with closing(rig.store):
        rig.run_pass()
        frozen = with_state(document, "down", *"uvwxyz")
        rig.change(frozen)
        rig.run_pass()
        rig.change(frozen | {"vms": frozen["vms"][1:]})
        assert rig.verdict("b") == ("pending", "zone-frozen")
        assert Simulator(rig.controller.view.judgement).fail("b").stranded["b"].reason == "zone-frozen"


def test_an_excluded_host_is_stranded_but_is_not_the_worst():
    document = simple("ab", "e")
    asked = simulator(with_vms(document | {"hosts": [*document["hosts"], host("x", excluded=True)]}, vm("x")))
    assert asked.fail("x").stranded["x"].reason == "excluded"
    assert (asked.fail("x").unchecked, asked.fail("x").unplaced) == ({"vm-x": NOT_ASKED}, {})
    assert asked.fail("x").summary == "With 1 host failed, 1 of 1 VM could not be checked, and may stay down."
    assert [risk.name for risk in worst_cases(asked).hosts] == ["a", "b", "e"]


def test_the_worst_host_may_be_the_spare_that_a_down_host_needs():
    stored = [reserved("e", "a"), reserved("f", "bc")]
    worst = worst_cases(Simulator(as_stored(with_state(simple("abc", "ef", reservations=stored), "down", "a"))))
    assert (worst.host.failed, list(worst.host.stranded), worst.domain) == (("e",), ["a"], None)


@pytest.mark.parametrize(
    ("hosts", "domains", "message"),
    [
        (["node9"], [], "no host named 'node9'; did you mean 'node1'?"),
        ([], ["rack-9"], "no failure domain named 'rack-9'; did you mean 'rack-1'?"),
        ([], [""], "no failure domain named ''; there are hall and rack-1"),
        ([], ["hall"], "'hall' is defined, but no host is in it"),
    ],
)
def test_an_unknown_name_is_an_error(hosts, domains, message):
    asked = simulator(racked(simple(["node1"]), **{"rack-1": ["node1"]}), domain_rules=(DomainRule("hall"),))
    with pytest.raises(InputError) as error:
        asked.fail(hosts, domains)
    assert message in str(error.value)


def test_a_lower_ratio_costs_what_the_exporter_keeps_after_the_change(tmp_path):
    rig = Rig(tmp_path, simple(numbered(7), "efg"), ratio=Fraction(3, 10))
    with closing(rig.store):
        rig.run_pass()
        today = rig.controller.view.judgement
        sizing = size_up(today, today.cover.stored, Fraction(1, 10), None)
        assert (sizing.today.spares, sizing.today.tolerates, sizing.today.share) == (3, 3, 0.3)
        rig.restart(ratio=Fraction(1, 10))
        rig.run_pass()
        assert sizing.proposed.spares == sizing.proposed.tolerates == len(rig.sources) == 1


def test_a_sizing_tells_now_from_after_the_drains():
    sizing = size_up(judged(simple(numbered(10)), minimum=2), (), None, 3)
    assert "0 failures at once now, and 3 after the drains (with today's settings: 0 now, and 2 after" in sizing.summary
    sizing = size_up(judged(simple(numbered(10))), (), Fraction(0), 0)
    assert (sizing.today_after_drains.protected_vms, sizing.proposed_after_drains.protected_vms) == (10, 0)
    assert sizing.summary.endswith("After the drains, 0 of 10 VMs are protected (with today's settings: 10).")


def test_a_cost_counts_the_drains_that_wait_their_turn_and_those_without_room():
    sizing = size_up(judged(simple(numbered(10)), max_concurrent=1), (), None, 3)
    assert (sizing.proposed.drains, sizing.proposed.tolerates, sizing.proposed.tolerates_after_drains) == (3, 0, 3)
    full = {"hosts": [host(name, "12Gi") for name in "abce"], "vms": [vm(name) for name in "abc"]}
    cost = size_up(judged(full), (), None, 2).proposed
    assert (cost.spares, cost.blocked_drains, cost.tolerates_after_drains) == (2, 1, 1)


def test_two_failed_hosts_do_not_both_count_on_the_only_gap():
    hosts = [host(name, "128Gi" if name == "c" else "64Gi") for name in "abcde"]
    today = judged({"hosts": hosts, "vms": [vm(name, memory_mb=60 << 10) for name in "abcde"]}, observing=True)
    assert Trials(Simulator(today)).added_harm(0b11).unplaced_vms == 1
