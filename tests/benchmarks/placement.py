"""How many hosts get a partition on small tangled fleets, and for how many spares."""

from tests.benchmarks import baseline
from tests.benchmarks.exact import optimum, score
from tests.benchmarks.figures import Figure, print_table
from tests.benchmarks.tangles import small_tangle
from tests.support import oracle
from tests.support.planning import plan

LEAST_PLACED, MOST_EXTRA_SPARES = 0.99, 0.05


def figures(fleet_count=1_500):
    ours, literal, best = [], [], []
    for document in map(small_tangle, range(fleet_count)):
        oracle.check_plan(document, report := plan(document))
        ours.append(score(document, report))
        literal.append(score(document, baseline.plan(document)))
        best.append(optimum(document))
    placed, placed_literally, placed_at_best = (sum(s.placed for s in scores) for scores in (ours, literal, best))
    spares, fewest_spares = (sum(s.spares for s in scores) for scores in (ours, best))
    worse = sum(own.placed < other.placed for own, other in zip(ours, literal, strict=True))
    yield Figure(
        f"Hosts placed on {fleet_count:,} small tangled fleets",
        f"{placed:,}: **{placed / placed_at_best:.1%}**",
        f"the exact solver: {placed_at_best:,}",
        f"at least {LEAST_PLACED:.0%}",
        placed >= LEAST_PLACED * placed_at_best,
    )
    yield Figure(
        "Of those fleets, the ones with fewer placed than by the baseline",
        f"**{worse}**",
        f"the baseline places {placed_literally:,}: {placed_literally / placed_at_best:.1%}",
        "none",
        not worse,
    )
    yield Figure(
        "Spares on those fleets",
        f"{spares:,}: **{spares / fewest_spares - 1:.1%}** more",
        f"the exact solver: {fewest_spares:,}",
        f"at most {MOST_EXTRA_SPARES:.0%} more",
        spares <= (1 + MOST_EXTRA_SPARES) * fewest_spares,
    )


if __name__ == "__main__":
    print_table(figures())
