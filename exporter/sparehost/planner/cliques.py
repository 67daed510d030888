"""Step 2: the maximal groups of hosts that are all linked both ways.

A few hundred hosts can have millions of such cliques, and one large clique takes long to find. So the search has a
budget of both. Past it, a greedy cover takes the place of the list.
"""

from collections.abc import Sequence
from functools import cache

from sparehost.model.hostset import HostSet, first, fold, members, set_of, union
from sparehost.model.plan import Step, StepTimer

CLIQUE_BUDGET = 2_000
"""For one connected set of hosts. Real fleets need a few dozen."""
WORK_BUDGET = 5_000_000
"""The links that the search may look at, in one connected set."""
PLAN_BUDGET = 10 * WORK_BUDGET
"""After that every search of a plan is greedy."""


class Cliques:
    def __init__(self, mutual: Sequence[HostSet], timed: StepTimer) -> None:
        self._mutual = mutual
        self._timed = timed
        self._found: dict[HostSet, list[HostSet]] = {}
        self._within = cache(self._connected)
        self._budget = PLAN_BUDGET
        self.approximate = False

    def among(self, hosts: HostSet) -> list[HostSet]:
        """The maximal cliques among these hosts: smallest first, then by sorted host names."""
        if hosts not in self._found:
            with self._timed(Step.GROUP):
                cliques = [clique for part in self._components(hosts) for clique in self._within(part)]
            self._found[hosts] = sorted(cliques, key=lambda clique: (clique.bit_count(), members(clique)))
        return self._found[hosts]

    def largest(self, hosts: HostSet) -> HostSet:
        return max(self.among(hosts), key=int.bit_count, default=0)

    def _components(self, hosts: HostSet) -> list[HostSet]:
        components = []
        while hosts:
            component, frontier = 0, hosts & -hosts
            while frontier:
                component |= frontier
                frontier = union(self._mutual[i] for i in members(frontier)) & hosts & ~component
            components.append(component)
            hosts &= ~component
        return components

    def _connected(self, hosts: HostSet) -> list[HostSet]:
        # Hosts with the same neighbours are in the same cliques, so one stands for them all.
        twins = {first(t): t for t in fold((self._mutual[i] & hosts, i) for i in members(hosts)).values()}
        if len(twins) == 1:
            return [hosts]
        nodes = set_of(twins)
        neighbours = {node: self._mutual[node] & nodes & ~(1 << node) for node in twins}
        cliques = self._enumerate(neighbours)
        if cliques is None:
            cliques = _greedy_cover(neighbours)
            # If no two of their seeds are linked, no cover has fewer cliques.
            seeds = set_of(clique[0] for clique in cliques)
            self.approximate |= any(neighbours[clique[0]] & seeds for clique in cliques)
        return [union(twins[node] for node in clique) for clique in cliques]

    def _enumerate(self, neighbours: dict[int, HostSet]) -> list[list[int]] | None:
        degrees = [others.bit_count() for others in neighbours.values()]
        # To add one node to a clique, the search looks at the links among those that could still join.
        step, allowed = min(sum(degrees), max(degrees) ** 2) // 2, min(self._budget, WORK_BUDGET)
        if step * len(neighbours) > allowed or step * sum(map(int.bit_count, _some_cliques(neighbours))) > allowed:
            return None
        import networkx  # Slow to import, and a fleet without overlaps never gets here.

        earlier = {node: members(others & (1 << node) - 1) for node, others in neighbours.items()}
        graph: networkx.Graph[int] = networkx.Graph(earlier)
        cliques, limit = [], self._budget - allowed
        for clique in networkx.find_cliques(graph):
            cliques.append(clique)
            self._budget -= step * len(clique)
            if self._budget < limit or len(cliques) > CLIQUE_BUDGET:
                return None
        return cliques


def _some_cliques(neighbours: dict[int, HostSet]) -> set[HostSet]:
    """A maximal one around each node. They mostly show at once that the whole list would be too long."""
    cliques = set()
    for node, others in neighbours.items():
        clique = 1 << node
        while others:
            # The nearest one below it, so that the cliques differ.
            clique |= 1 << (joining := (others & (1 << node) - 1 or others).bit_length() - 1)
            others &= neighbours[joining]
        cliques.add(clique)
    return cliques


def _greedy_cover(neighbours: dict[int, HostSet]) -> list[list[int]]:
    """Disjoint cliques. The least connected nodes choose first, and each joins the first clique that it fits."""
    cliques: list[list[int]] = []
    admitted: list[HostSet] = []
    for node in sorted(neighbours, key=lambda node: neighbours[node].bit_count()):
        bit = 1 << node
        number = next((number for number, nodes in enumerate(admitted) if nodes & bit), len(cliques))
        if number == len(cliques):
            cliques.append([])
            admitted.append(-1)
        cliques[number].append(node)
        admitted[number] &= neighbours[node]
    return cliques
