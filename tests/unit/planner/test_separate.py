from itertools import combinations, pairwise

import networkx

from tests.benchmarks.tangles import linked
from tests.support import oracle
from tests.support.fleets import host, numbered, reserved, simple, vm
from tests.support.planning import partitions, plan, reservations


def test_a_host_with_one_peer_gets_it_from_a_larger_group():
    document = linked("abcdz", [*combinations("abcd", 2), ("c", "z")])
    assert partitions(plan(document)) == [["a", "b", "d"], ["c", "z"]]


def test_pairs_shift_along_a_long_chain():
    path = "fabcde"
    assert partitions(plan(linked(path, list(pairwise(path))))) == [
        ["a", "f"],
        ["b", "c"],
        ["d", "e"],
    ]


def test_too_many_cliques_give_a_sound_greedy_plan():
    names = numbered(40)
    apart = set(zip(names[::2], names[1::2], strict=True))
    document = linked(names, [pair for pair in combinations(names, 2) if pair not in apart])
    report = plan(document)
    oracle.check_plan(document, report)
    assert list(map(len, partitions(report))) == [20, 20]
    assert not report["warnings"]


def test_a_greedy_plan_that_may_not_be_the_best_gives_a_warning():
    names = numbered(41)
    apart = {*pairwise(names), (names[0], names[-1])}
    document = linked(names, [pair for pair in combinations(names, 2) if pair not in apart])
    report = plan(document)
    oracle.check_plan(document, report)
    assert "too many ways" in report["warnings"][0]


def test_hosts_whose_memory_is_spread_out_form_the_fewest_partitions_without_a_search(monkeypatch):
    monkeypatch.setattr(networkx, "find_cliques", None)
    names = numbered(400)
    hosts = [host(name, memory=f"{262_144 - 5 * (7 * number % 400)}Mi") for number, name in enumerate(names)]
    report = plan({"hosts": hosts, "vms": [vm(name) for name in names]})
    assert (len(partitions(report)), report["warnings"]) == (2, [])


def test_kept_groups_that_fit_each_other_merge():
    report = plan(simple("abcd", "xy", reservations=[reserved("x", "ab"), reserved("y", "cd")]))
    assert partitions(report) == [list("abcdxy")]
    assert sum(spare["surplus"] for spare in report["spares"]) == 1


def test_a_ready_spare_keeps_its_sources_although_a_fresh_plan_would_split_them():
    document = linked("abc", [("a", "b"), ("b", "c")])
    document["hosts"].append(host("e", traits=["FOR_b", "FOR_c"]))
    report = plan(document | {"reservations": [reserved("e", "bc")]})
    assert reservations(report)["e"] == ["b", "c"]
    assert [report["hosts"][name]["status"] for name in "bc"] == ["protected", "protected"]
