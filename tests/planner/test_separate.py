import random
from itertools import combinations, pairwise

from tests.support import oracle
from tests.support.fleets import host, numbered, reserved, simple, vm
from tests.support.planning import partitions, plan, reservations


def linked(names, edges):
    """A fleet in which exactly these pairs are interchangeable."""
    peers = {name: {name} | {b if a == name else a for a, b in edges if name in (a, b)} for name in names}
    return {
        "hosts": [host(name, traits=[f"FOR_{peer}" for peer in peers[name]]) for name in names],
        "vms": [vm(name, needs=[f"FOR_{name}"]) for name in names],
    }


def most_that_can_be_placed(names, edges):
    """By brute force. Every clique splits into pairs and triangles."""
    if not names:
        return 0
    head, *rest = names
    options = [most_that_can_be_placed(rest, edges)]
    for size in (1, 2):
        for others in combinations(rest, size):
            if all(pair in edges for pair in combinations((head, *others), 2)):
                options.append(size + 1 + most_that_can_be_placed([n for n in rest if n not in others], edges))
    return max(options)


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


def test_on_tangled_fleets_nearly_as_many_hosts_are_placed_as_can_be():
    placed = possible = 0
    for seed in range(150):
        rng, names = random.Random(seed), numbered(9)
        edges = {pair for pair in combinations(names, 2) if rng.random() < 0.3}
        placed += sum(map(len, partitions(plan(linked(names, edges)))))
        possible += most_that_can_be_placed(names, edges)
    assert 0.99 * possible <= placed <= possible


def test_too_many_cliques_give_a_sound_greedy_plan_and_a_warning():
    names = numbered(40)
    apart = set(zip(names[::2], names[1::2], strict=True))
    document = linked(names, [pair for pair in combinations(names, 2) if pair not in apart])
    report = plan(document)
    oracle.check_plan(document, report)
    assert list(map(len, partitions(report))) == [20, 20]
    assert "greedy" in report["warnings"][0]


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
