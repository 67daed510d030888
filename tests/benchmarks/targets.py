"""The planner's and the exporter's figures, as one table."""

from itertools import chain

from tests.benchmarks import blocked, explosions, health, placement, plan, recovery, scrape, steadiness
from tests.benchmarks.figures import print_table

if __name__ == "__main__":
    print_table(
        chain.from_iterable(
            part.figures() for part in (plan, recovery, placement, steadiness, scrape, health, blocked, explosions)
        )
    )
