"""`hostRules` and `vmRules`, through `plan` and `explain`."""

import pytest

from tests.support.commands import command, plan
from tests.support.fleets import host, numbered, reserved, simple, vm, with_state, with_vms


def spares(report):
    return [reservation["targetHost"] for reservation in report["reservations"]]


@pytest.mark.parametrize(
    ("rules", "count"),
    [
        ([{"names": ["h03"], "minimum": 3}], 3),
        ([{"names": "h0[12]", "ratio": 0.4}], 4),
        ([{"names": "h03", "minimum": 0, "ratio": 0}], 1),
        ([{"zone": "az1", "minimum": 0, "ratio": 0}], 0),
        ([{"minimum": 3}, {"names": "h*", "minimum": 2}], 2),
        ([{"names": "h03", "zone": "az2", "minimum": 3}], 1),
    ],
)
def test_a_partition_takes_the_highest_count_of_its_members(given, rules, count):
    report = plan(*given(simple(numbered(10)), hostRules=rules))
    assert len(spares(report)) == report["partitions"][0]["wantedSpares"] == count


def test_a_rule_asks_for_spares_where_the_settings_ask_for_none(given):
    report = plan(*given(simple("a", "b"), ratio=0, minimum=0, hostRules=[{"names": "a", "minimum": 1}]))
    assert (spares(report), report["wantsSpares"]) == (["b"], True)


@pytest.mark.parametrize("cover", ["mutual", "one-way"])
def test_a_host_is_never_a_spare_if_a_rule_says_so(given, cover):
    document = with_state(simple("abx", "e"), "down", "x")
    assert "e" not in spares(plan(*given(document, cover=cover, hostRules=[{"names": "e", "spare": "never"}])))


def test_a_spare_that_a_rule_forbids_stays_until_another_is_ready(given):
    rules, stored = [{"names": "e", "spare": "never"}], [reserved("e", "ab")]
    assert spares(plan(*given(simple("ab", "e", reservations=stored), hostRules=rules))) == ["a", "e"]
    assert spares(plan(*given(simple("b", "ae", reservations=[*stored, reserved("a", "b")]), hostRules=rules))) == ["a"]


def test_a_preferred_host_is_picked_although_another_is_cheaper_to_drain(given):
    document = with_vms(simple("abc"), vm("c", "-2"))
    assert spares(plan(*given(document, hostRules=[{"names": "c", "spare": "prefer"}]))) == ["c"]


def test_a_later_rule_takes_an_exclusion_back(given):
    document = {"hosts": [host(n, labels={"ha": "no"}) for n in "ab"], "vms": [vm("a"), vm("b")]}
    rules = [{"labels": {"ha": False}, "excluded": True}, {"names": "b", "excluded": False}]
    hosts = plan(*given(document, hostRules=rules))["hosts"]
    assert (hosts["a"]["status"], hosts["b"]["status"]) == ("excluded", "unprotected")


IGNORE_CI = [{"project": "ci", "protect": False}]


def test_a_vm_that_is_not_to_be_protected_vetoes_no_link_and_is_counted_apart(given):
    odd = vm("a", "-odd", needs=["CUSTOM_X"], project="ci"), vm("a", "-paused", project="ci", state="paused")
    arguments = given(with_vms(simple("a", "b"), *odd), vmRules=IGNORE_CI)
    verdict = plan(*arguments, "--check", "--check-recovery")["hosts"]["a"]
    assert [verdict[key] for key in ("status", "vms", "protectedVMs", "ignoredVMs")] == ["protected", 1, 1, 2]
    assert "vmRules[0] {project: ci, protect: false}, on 2 VMs" in command("explain", "a", *arguments).out


def test_it_still_counts_in_the_sums_and_keeps_a_spare_from_being_empty(given):
    large = vm("b", "-large", project="ci", memory_mb=1020 * 1024)
    hosts = plan(*given(with_vms(simple("a", "b"), large), vmRules=IGNORE_CI))["hosts"]
    assert (hosts["a"]["recovery"], hosts["a"]["protectedVMs"]) == ("short", 0)


@pytest.mark.parametrize("state", ["up", "down"])
def test_a_host_with_only_such_vms_fails_no_check(given, state):
    document = {"hosts": [host("a", state=state), *(host(n, "8Gi") for n in "bcd")], "vms": [vm("a", project="ci")]}
    report = plan(*given(document, vmRules=IGNORE_CI), "--check", "--check-recovery")
    assert (report["total"]["ignoredVMs"], sum(report["total"]["vms"].values())) == (1, 0)


def test_a_drain_migrates_it_too_and_needs_room_for_it(given):
    rules = {"vmRules": IGNORE_CI, "hostRules": [{"names": "b", "spare": "never"}]}
    [drain] = plan(*given(with_vms(simple("ab"), vm("a", "-ci", project="ci")), **rules))["drains"]
    assert sorted(migration["vm"] for migration in drain["migrations"]) == ["vm-a", "vm-a-ci"]
    large = [vm(name, "-ci", project="ci", memory_mb=600 * 1024) for name in "ab"]
    assert [drain["fits"] for drain in plan(*given(with_vms(simple("ab"), *large), **rules))["drains"]] == [False]


@pytest.mark.parametrize("spelling", ["True", "yes", "1", "T"])
def test_metadata_can_say_which_vms_to_protect(given, spelling):
    document = with_vms(simple("a", "b"), vm("a", "-ha", metadata={"HA_Enabled": spelling}))
    rules = [{"protect": False}, {"metadata": {"HA_Enabled": True}, "protect": True}]
    total = plan(*given(document, vmRules=rules))["total"]
    assert (total["protectedVMs"], total["ignoredVMs"]) == (1, 1)


def test_the_vm_with_the_higher_priority_gets_the_scarce_room(given):
    vms = [vm("a", "-large", memory_mb=16384), vm("a", "-gold", name="db-1"), vm("b")]
    document = {"hosts": [host("a"), host("b", "24Gi")], "vms": vms}
    assert plan(*given(document))["hosts"]["a"]["unplacedVMs"] == ["vm-a-gold"]
    ranked = given(document, vmRules=[{"names": "db-*", "priority": 10}])
    assert plan(*ranked)["hosts"]["a"]["unplacedVMs"] == ["vm-a-large"]


def test_a_rule_that_matches_nothing_is_a_warning(given):
    rules = {"hostRules": [{"names": ["a", "nod7"], "minimum": 1}], "vmRules": IGNORE_CI}
    assert plan(*given(simple("a", "b"), **rules))["warnings"] == [
        "The rule hostRules[0] {names: [a, nod7], minimum: 1} names nod7, but there is no such host.",
        "The rule vmRules[0] {project: ci, protect: false} matches no VM.",
    ]


def test_one_misspelled_zone_among_several_is_a_warning(given):
    [warning] = plan(*given(simple("a", "b"), hostRules=[{"zone": ["az1", "za2"], "minimum": 1}]))["warnings"]
    assert warning.endswith("names za2, but there is no such zone.")


@pytest.mark.parametrize(
    ("key", "rule", "cause"),
    [
        ("hostRules", {"names": "a", "excluded": True, "spare": "prefer"}, "contradicts itself"),
        ("hostRules", {"excluded": True, "minimum": 2}, "contradicts itself"),
        ("vmRules", {"protect": False, "priority": 5}, "contradicts itself"),
        ("hostRules", {"names": "a"}, "sets nothing"),
        ("hostRules", {"names": [], "excluded": True}, "names: has an empty value"),
        ("vmRules", {"project": None, "protect": False}, "project: has an empty value"),
        ("vmRules", {"metadata": {"tier": ""}, "protect": False}, "metadata: has an empty value"),
        ("hostRules", {"name": "a", "spare": "never"}, "did you mean 'names'?"),
        ("vmRules", {"priority": "high"}, "must be a whole number"),
    ],
)
def test_a_bad_rule_is_an_error_that_names_it(given, key, rule, cause):
    error = command("plan", *given(simple("a", "b"), **{key: [rule]})).error()
    assert f"{key}[0]" in error and cause in error


def test_rules_that_exclude_every_host_are_a_warning(given):
    assert "exclude every host" in plan(*given(simple("a", "b"), hostRules=[{"excluded": True}]))["warnings"][0]
