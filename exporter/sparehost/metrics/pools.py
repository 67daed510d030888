"""The server groups that one failure would hit too hard."""

from collections.abc import Callable, Iterator

from prometheus_client import Metric

from sparehost.metrics.families import gauge, single
from sparehost.report.report import Pool, Report

MOST_POOLS = 500
"""Tenants can create any number of server groups, so only this many get their own series."""


def pool_families(report: Report | None) -> Iterator[Metric]:
    every = report.pools if report else {}
    pools = {name: pool for name, pool in every.items() if pool.known}
    watched = [(name, pool) for name, pool in pools.items() if pool.violated or pool.domain_limit is not None]
    # Violations come first, and among them those of limits that an operator has set.
    shown = sorted(watched, key=lambda item: (not item[1].violated, item[1].domain_limit is None))[:MOST_POOLS]

    yield single("sparehost_pools", "Server groups.", len(pools))
    yield single(
        "sparehost_violated_pools",
        "Server groups that would lose more members in one failure than their limit allows.",
        sum(pool.violated for pool in pools.values()),
    )
    yield single("sparehost_unmatched_pool_rules", "Pool rules that name no server group.", len(every) - len(pools))
    yield single(
        "sparehost_pools_left_out",
        f"Pools that are violated or have a rule, but get no series because only {MOST_POOLS} pools do.",
        len(watched) - len(shown),
    )
    yield gauge(
        "sparehost_pool_violated",
        "1 for each pool with more members on one host, or in one failure domain, than it may lose.",
        ["pool"],
        (([name], 1) for name, pool in shown if pool.violated),
    )
    yield gauge(
        "sparehost_pool_members",
        "Members of each pool that is violated or has a rule.",
        ["pool"],
        (([name], pool.members) for name, pool in shown),
    )

    def by_scope(name: str, text: str, values: Callable[[Pool], tuple[int | None, int | None]]) -> Metric:
        samples = (
            ([pool_name, scope], value)
            for pool_name, pool in shown
            for scope, value in zip(("host", "domain"), values(pool), strict=True)
            if value is not None
        )
        return gauge(name, text, ["pool", "scope"], samples)

    yield by_scope(
        "sparehost_pool_largest_loss",
        "The most members of the pool on one `host`, and in one `domain`.",
        lambda pool: (pool.max_on_one_host, pool.max_in_one_domain),
    )
    yield by_scope(
        "sparehost_pool_bearable_loss",
        "How many members the pool may lose with one `host`, and with one `domain`.",
        lambda pool: (pool.host_limit, pool.domain_limit),
    )
