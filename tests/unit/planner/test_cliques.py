import random
from contextlib import nullcontext
from itertools import combinations

from sparehost.planner.cliques import Cliques


def test_sets_with_far_too_many_cliques_leave_the_budget_to_the_others():
    rng, size, islands = random.Random(0), 120, 12
    mutual = [1 << host for host in range(size * islands)]
    for start in range(0, len(mutual), size):
        for one, other in combinations(range(start, start + size), 2):
            if rng.random() < 0.75:
                mutual[one] |= 1 << other
                mutual[other] |= 1 << one
    path = len(mutual)
    mutual += [hosts << path for hosts in (0b011, 0b111, 0b110)]
    cliques = Cliques(mutual, lambda _: nullcontext())
    cliques.among((1 << path) - 1)
    assert cliques.approximate and cliques.among(0b111 << path) == [0b011 << path, 0b110 << path]
