"""The fewest new hosts and migrations that reach a goal in one zone, from the integer solver HiGHS.

It chooses how many VMs of each sort each host runs in the end. It does not ask in which order they could move, or
whether a step hurts a host. So no advice can be cheaper, and the best possible advice may cost more.
"""

import math
import site
import sys
from collections import Counter
from pathlib import Path

import pytest

from tests.support import oracle, room_oracle

site.addsitedir(str(Path(sys.prefix, "solver")))
highspy = pytest.importorskip("highspy", reason="needs the solver that `make bench` installs")

MOST_SECONDS = 60
COPIES = 2
"""Of each model, that it may buy."""


class Problem:
    """Hosts differ only in size and traits, and VMs in flavor and server group. All hosts are up."""

    def __init__(self, document, goal):
        models = {(h["capacity"]["cpu"], *h["traits"]): h for h in sorted(document["hosts"], key=oracle.memory_mb)}
        new = [h | {"name": f"new {copy} {h['name']}"} for h in models.values() for copy in range(COPIES)]
        self._document = document | {"hosts": [*document["hosts"], *new]}
        self._hosts = {h["name"]: h for h in self._document["hosts"]}
        self._examples = {_sort(vm): vm for vm in document["vms"]}
        self._totals = Counter(map(_sort, document["vms"]))
        self._solver = solver = highspy.Highs()
        solver.silent()
        solver.setOptionValue("time_limit", MOST_SECONDS)
        solver.setOptionValue("threads", 1)

        bought = {h["name"]: solver.addBinary() for h in new}
        self._exists = dict.fromkeys(self._hosts, 1) | bought
        self._runs = self._placement(self._hosts)
        for sort, total in self._totals.items():
            solver.addConstr(self._sum(self._runs, sort) == total)
        self._within_capacity(self._runs)
        (self._each_host_recovers if goal == "recovery" else self._each_host_has_a_spare)()

        today = Counter((_sort(vm), vm["host"]) for vm in document["vms"])
        leaving = {place: solver.addIntegral(0, count) for place, count in today.items()}
        for place, count in today.items():
            solver.addConstr(self._runs[place] + leaving[place] >= count)
        self._purchases, self._migrations = solver.qsum(bought.values()), solver.qsum(leaving.values())

    def fewest_hosts(self):
        return self._least(self._purchases)

    def fewest_migrations(self, hosts):
        """With at most this many new hosts."""
        self._solver.addConstr(self._purchases <= hosts)
        return self._least(self._migrations)

    def _least(self, cost):
        """A lower bound, and whether it is the optimum. It may not be once the time is up."""
        self._solver.minimize(cost)
        status = self._solver.getModelStatus()
        assert status in (highspy.HighsModelStatus.kOptimal, highspy.HighsModelStatus.kTimeLimit), status
        bound = max(0, self._solver.getInfo().mip_dual_bound)
        return math.ceil(bound - 1e-6), status == highspy.HighsModelStatus.kOptimal

    def _placement(self, names):
        return {
            (sort, name): self._solver.addIntegral(0, self._totals[sort])
            for sort, vm in self._examples.items()
            for name in names
            if oracle.accepts(self._document, self._hosts[name], vm, self._hosts[name]["zone"])
        }

    def _sum(self, placement, sort):
        return self._solver.qsum([count for (own, _), count in placement.items() if own == sort])

    def _within_capacity(self, *placements):
        for name in {name: None for _, name in placements[-1]}:
            host = self._hosts[name]
            there = [(self._examples[s], count) for each in placements for (s, h), count in each.items() if h == name]
            needs = [(room_oracle.needs(self._document, vm), count) for vm, count in there]
            # VMs take whole GiB, and small numbers keep the solver exact.
            for resource, unit, room in (("cpu", 1, host["capacity"]["cpu"]), ("memory", 1024, oracle.memory_mb(host))):
                load = self._solver.qsum([own[resource] // unit * count for own, count in needs])
                self._solver.addConstr(load <= room // unit * self._exists[name])
            for group in dict.fromkeys(vm["serverGroup"] for vm, _ in there if "serverGroup" in vm):
                self._solver.addConstr(self._solver.qsum([n for vm, n in there if vm.get("serverGroup") == group]) <= 1)

    def _each_host_recovers(self):
        for failed in self._hosts:
            evacuated = self._placement([name for name in self._hosts if name != failed])
            for sort in self._totals:
                self._solver.addConstr(self._sum(evacuated, sort) == self._runs.get((sort, failed), 0))
            self._within_capacity(self._runs, evacuated)

    def _each_host_has_a_spare(self):
        """As with one-way cover: an empty host with its traits that is no smaller."""
        solver = self._solver
        empty = {name: solver.addBinary() for name in self._hosts}
        for (sort, name), count in self._runs.items():
            solver.addConstr(count + self._totals[sort] * empty[name] <= self._totals[sort])
        for name, host in self._hosts.items():
            solver.addConstr(empty[name] <= self._exists[name])
            spares = [empty[other] for other, spare in self._hosts.items() if _is_no_smaller(spare, host)]
            solver.addConstr(solver.qsum(spares) >= self._exists[name])


def _sort(vm):
    return vm["flavor"], vm.get("serverGroup")


def _is_no_smaller(spare, host):
    has_the_memory = oracle.memory_mb(host) - oracle.memory_mb(spare) < 1024
    return spare["traits"] == host["traits"] and spare["capacity"]["cpu"] >= host["capacity"]["cpu"] and has_the_memory
