"""The best that any planner could do with a small fleet, by searching every way to split it."""

from functools import cache
from itertools import combinations
from typing import NamedTuple

from tests.support import oracle


class Score(NamedTuple):
    placed: int
    """Hosts with VMs that are in a partition."""
    spares: int

    @property
    def rank(self):
        return self.placed, -self.spares


def score(document, report):
    loaded = {vm["host"] for vm in document["vms"]}
    return Score(sum(len(loaded.intersection(p["hosts"])) for p in report["partitions"]), len(report["reservations"]))


def interchangeable(document):
    """Each pair that may share a partition, both ways round."""
    names = [host["name"] for host in document["hosts"]]
    return {
        pair
        for a, b in combinations(names, 2)
        if oracle.fits(document, a, b) and oracle.fits(document, b, a) and oracle.same_size(document, a, b)
        for pair in ((a, b), (b, a))
    }


def optimum(document):
    """The most hosts that can be placed, with the fewest spares that this takes."""
    assert len(document["hosts"]) < 20, "a larger partition has more than one spare"
    pairs, loaded = interchangeable(document), {vm["host"] for vm in document["vms"]}

    def groups(members, candidates):
        """Every clique that adds candidates to these members."""
        for number, name in enumerate(candidates):
            yield (grown := members | {name})
            yield from groups(grown, [other for other in candidates[number + 1 :] if (name, other) in pairs])

    @cache
    def best(left):
        if not (head := min(left & loaded, default=None)):
            return Score(0, 0)
        options = [best(left - {head})]
        for group in groups({head}, [name for name in sorted(left) if (head, name) in pairs]):
            rest = best(left - group)
            options.append(Score(rest.placed + len(group & loaded), rest.spares + 1))
        return max(options, key=lambda option: option.rank)

    return best(frozenset(host["name"] for host in document["hosts"]))
