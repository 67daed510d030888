import contextlib
import io
from fractions import Fraction

from sparehost.cli.plan_table import print_pools
from sparehost.cli.terminal import Terminal
from sparehost.metrics.families import render
from sparehost.metrics.pools import MOST_POOLS, pool_families
from sparehost.model.policy import PoolRule
from tests.support.fleets import host, vm
from tests.support.planning import judged
from tests.support.processes import Metrics

RACKS = {"a": "r1", "b": "r1", "c": "r2", "d": "r3", "x": None}
THIRD = Fraction(1, 3)


def report(homes, *rules, groups=("web",), **group):
    """Each group has one member on each item of `homes`."""
    document = {
        "hosts": [host(name, labels={"rack": rack} if rack else {}) for name, rack in RACKS.items()],
        "vms": [vm(name, f"{g}-{n}", memory_mb=1, serverGroup=g) for g in groups for n, name in enumerate(homes)],
        "serverGroups": [{"id": name, "policy": "soft-anti-affinity", **group} for name in groups],
    }
    return judged(document, failure_domain_label="rack", pool_rules=rules).report


def web(homes, *rules, **group):
    return report(homes, *rules, **group).pools["web"]


def test_without_a_rule_only_the_limit_for_a_host_counts():
    pool = web("abc", policy="anti-affinity")
    assert (pool.max_in_one_domain, pool.fullest_domain, pool.domain_limit, pool.violated) == (2, "r1", None, False)
    pool = web("cccab", policy="anti-affinity", maxServerPerHost=2)
    assert pool.violated and pool.explanation == "Host c runs 3 of its 5 members; max_server_per_host allows 2."
    assert not web("aaaa").violated


def test_k_holds_for_a_domain_as_for_a_host():
    pool = web("abcd", PoolRule("web", k=1))
    assert pool.violated and pool.explanation == "Domain r1 holds 2 of its 4 members; k allows 1."
    assert not web("abcd", PoolRule("web", k=2)).violated


def test_a_share_follows_the_size_of_the_pool():
    rule = PoolRule("web", max_share=THIRD)
    assert [web(homes, rule).violated for homes in ("ac", "acd", "abcdd", "abccdd")] == [True, False, True, False]
    assert web("ac", rule).explanation.endswith("It needs 3 members before it can lose one.")


def test_the_strictest_limit_applies_and_a_pools_own_rule_replaces_the_default():
    pool = web("abccdd", PoolRule("web", k=3, max_share=THIRD), PoolRule("*", k=1), policy="anti-affinity")
    assert (pool.host_limit, pool.domain_limit) == (1, 2)
    assert web("ab", PoolRule("*", k=1)).violated


def test_hosts_without_a_domain_are_not_one_domain_and_the_pool_says_so():
    pool = web("xa", PoolRule("web", k=1))
    assert (pool.violated, pool.max_in_one_domain) == (False, 1)
    assert pool.explanation.endswith("No failure domain is known for 1 member.")


def test_violations_and_rules_that_name_no_group_show_in_the_table_and_the_metrics():
    found = report("ab", PoolRule("web", k=1), PoolRule("webb", k=1), PoolRule("db", k=2), groups=("web", "db", "ci"))
    with contextlib.redirect_stdout(shown := io.StringIO()):
        print_pools(Terminal(show_all=False), found.pools)
    assert "Domain r1 holds 2" in shown.getvalue() and "db" not in shown.getvalue()
    assert "The pool rule 'webb' names no server group; did you mean 'web'?" in shown.getvalue()
    metrics = Metrics(render(pool_families(found)).decode())
    assert [sample.labels for sample in metrics.series("sparehost_pool_violated")] == [{"pool": "web"}]
    assert [metrics.total(f"sparehost_{name}") for name in ("pools", "unmatched_pool_rules")] == [3, 1]
    assert metrics.total("sparehost_pool_largest_loss", pool="web", scope="domain") == 2
    assert metrics.total("sparehost_pool_bearable_loss", pool="db", scope="domain") == 2
    assert not metrics.series("sparehost_pool_members", pool="ci")


def test_the_series_are_bounded_and_a_violation_is_kept_first():
    groups = [*(f"g{number}" for number in range(MOST_POOLS + 9)), "web"]
    found = report("ab", PoolRule("*", k=2), PoolRule("web", k=1), groups=groups)
    metrics = Metrics(render(pool_families(found)).decode())
    assert len(metrics.series("sparehost_pool_members")) == MOST_POOLS
    assert (metrics.total("sparehost_pool_violated", pool="web"), metrics.total("sparehost_pools_left_out")) == (1, 10)
