"""A figure is only as good as the cloud, the baseline and the solver behind it."""

import random
from collections import Counter
from itertools import combinations

import networkx
import pytest

from tests.benchmarks import baseline
from tests.benchmarks.clouds import realistic_cloud, with_churn
from tests.benchmarks.exact import Score, interchangeable, optimum
from tests.benchmarks.figures import Figure, print_table
from tests.benchmarks.tangles import EXPLOSIVE, linked, small_tangle
from tests.support import oracle
from tests.support.planning import judged, plan, reservations


def test_the_cloud_is_as_the_docs_describe_it():
    cloud = realistic_cloud(1_000)
    sizes = {(host["capacity"]["cpu"], oracle.memory_mb(host)) for host in cloud["hosts"]}
    owned = sorted(Counter(vm["project"] for vm in cloud["vms"]).values())
    assert len({host["zone"] for host in cloud["hosts"]}) == 3
    assert len({(cpu, round(memory / 1024)) for cpu, memory in sizes}) == 6 < len(sizes)
    assert len(cloud["vms"]) == 20_000
    assert 950 <= len({vm["host"] for vm in cloud["vms"]}) <= 970
    assert 490 <= len(owned) <= 500 and owned[-1] > 100 * owned[len(owned) // 2]
    assert cloud == realistic_cloud(1_000) != realistic_cloud(1_000, seed=2)


def test_churn_changes_its_share_of_the_vms_and_no_link():
    cloud = realistic_cloud(200)
    churned = with_churn(cloud, 0.1)
    assert 380 <= sum(a != b for a, b in zip(cloud["vms"], churned["vms"], strict=True)) <= 400
    assert judged(churned).links.onto == judged(cloud).links.onto


@pytest.mark.parametrize("seed", range(3))
def test_where_no_groups_overlap_the_baseline_makes_the_same_plan(seed):
    cloud = realistic_cloud(300, seed)
    assert reservations(baseline.plan(cloud)) == reservations(plan(cloud))


def test_on_tangled_fleets_the_baseline_finds_the_same_links_and_a_sound_plan():
    for document in map(small_tangle, range(90)):
        oracle.check_plan(document, baseline.plan(document))
        links = judged(document).links
        for host, targets in baseline.discover(document).items():
            ours = links.index.names_of(links.onto[links.index.position[host.name]])
            assert {target.name for target in targets} == set(ours) - {host.name}


def test_in_the_baseline_the_smallest_group_wins():
    document = linked("abcdz", [*combinations("abcd", 2), ("c", "z")])
    assert [p["hosts"] for p in baseline.plan(document)["partitions"]] == [["c", "z"], ["a", "b", "d"]]


def every_split(names):
    if not names:
        yield []
        return
    for groups in every_split(names[1:]):
        yield [names[:1], *groups]
        for number, group in enumerate(groups):
            yield [*groups[:number], [names[0], *group], *groups[number + 1 :]]


def by_brute_force(document):
    pairs, loaded = interchangeable(document), {vm["host"] for vm in document["vms"]}
    scores = []
    for groups in every_split([host["name"] for host in document["hosts"]]):
        if all(pair in pairs for group in groups for pair in combinations(group, 2)):
            counts = [len(loaded.intersection(group)) for group in groups if len(group) > 1]
            scores.append(Score(sum(counts), sum(map(bool, counts))))
    return max(scores, key=lambda score: (score.placed, -score.spares))


def test_the_exact_solver_agrees_with_brute_force():
    small = [document for document in map(small_tangle, range(200)) if len(document["hosts"]) <= 8]
    assert len(small) > 50
    assert list(map(optimum, small)) == list(map(by_brute_force, small))


@pytest.mark.parametrize(("family", "cliques"), [("Moon-Moser", 3**6), ("all but a matching", 2**9)])
def test_the_explosive_families_have_the_cliques_that_theory_gives_them(family, cliques):
    graph = networkx.Graph(pair for pair in combinations(range(18), 2) if EXPLOSIVE[family](*pair, random.Random(0)))
    assert len(list(networkx.find_cliques(graph))) == cliques


def test_a_missed_target_shows_in_the_table_and_fails_the_run(capsys):
    with pytest.raises(SystemExit, match=r"Missed: slow$"):
        print_table([Figure("slow", "2 s", "3 s", "1 s", False), Figure("quick", "1 s", "3 s", "1 s", True)])
    assert "| slow | 2 s | 3 s | 1 s | **no** |\n| quick | 1 s | 3 s | 1 s | yes |" in capsys.readouterr().out
