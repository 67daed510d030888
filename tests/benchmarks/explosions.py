"""Fleets of 200 hosts that are built to explode the number of cliques."""

import tempfile
from pathlib import Path

from tests.benchmarks.costs import Bench
from tests.benchmarks.figures import Figure, print_table
from tests.benchmarks.tangles import EXPLOSIVE, SETUPS, explosive_fleet
from tests.support import oracle
from tests.support.planning import applied

MOST_SECONDS = 5


def check_soundness(document, report):
    assert report["partitions"] and not report["frozen"]
    oracle.check_plan(document, report)
    oracle.check_verdicts(document, report, applied(document, report)["reservations"])


def figures():
    costs, too_slow = [], 0
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder))
        for family in EXPLOSIVE:
            for name, setup in SETUPS.items():
                bench.load(document := explosive_fleet(family, name))
                if not costs:
                    bench.run(bench.plan)  # Leaves the bytecode.
                costs.append(bench.run(bench.plan))
                check_soundness(document, bench.result)
                if not setup.empty:
                    # The kernel's count of CPU time is coarse, so it gets a second more.
                    literal = bench.run(bench.baseline, MOST_SECONDS + 1)
                    too_slow += literal is None or literal.cpu > MOST_SECONDS
    wall, cpu = max(cost.wall for cost in costs), max(cost.cpu for cost in costs)
    yield Figure(
        f"{len(costs)} fleets of 200 hosts, built to explode the number of cliques",
        f"all sound; at worst **{wall:.2f} s**, and {cpu:.2f} s of CPU",
        f"the baseline: not done after {MOST_SECONDS} s in {too_slow} of {len(EXPLOSIVE)} families",
        f"sound, in under {MOST_SECONDS} s",
        wall < MOST_SECONDS,
    )


if __name__ == "__main__":
    print_table(figures())
