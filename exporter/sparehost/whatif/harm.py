"""Counts what a failure would cost, for many failures in a row.

`Simulator.fail` starts from a copy of the whole fleet, which is too slow for that. Here one packer serves every trial,
and a trial looks only at the zones of its hosts. It takes the same steps in the same order, and a test ties the two.
"""

import copy
from itertools import takewhile
from typing import NamedTuple

from sparehost.fit.links import Links
from sparehost.fit.packer import Packer
from sparehost.fit.recovery import Roles, Room, in_turn, need_for_a_spare
from sparehost.model.hostset import HostSet, has, members, set_of, union
from sparehost.model.policy import Policy
from sparehost.planner.matching import match_down_hosts, set_aside
from sparehost.whatif.failures import Simulator


class Harm(NamedTuple):
    unplaced_vms: int
    stranded_vms: int
    stranded_hosts: int


class Trials:
    """Belongs to one thread."""

    def __init__(self, simulator: Simulator) -> None:
        judgement = simulator.judgement
        self._simulator = simulator
        self._links = judgement.links
        self._packer = Packer(self._links, Policy())
        self._roles = judgement.recoveries().roles
        self._aside = set_aside(self._links, judgement.cover.stored)
        self._today: dict[HostSet, Harm] = {}

    def added_harm(self, failed: HostSet) -> Harm:
        zones = union(hosts for hosts in self._links.zones.values() if hosts & failed)
        if zones not in self._today:
            self._today[zones] = self._harm(0, zones)
        return Harm(
            *(after - today for after, today in zip(self._harm(failed, zones), self._today[zones], strict=True))
        )

    def _harm(self, failed: HostSet, zones: HostSet) -> Harm:
        links = self._after(failed, zones)
        landings, needy = self._landings(links, failed), self._simulator.needy(failed) & zones
        stranded = [self._simulator.vm_counts[host] for host in members(needy) if host not in landings]
        return Harm(self._unplaced(links, failed, landings), sum(stranded), len(stranded))

    def _after(self, failed: HostSet, zones: HostSet) -> Links:
        """Right only in what a `Room` and the matching read."""
        links, after = self._links, copy.copy(self._links)
        after.down = (links.down | failed & links.occupied) & zones
        after.measured = links.measured & ~failed
        after.bound_for = self._simulator.bound_for(failed)
        return after

    def _landings(self, links: Links, failed: HostSet) -> dict[int, int]:
        simulator = self._simulator
        # A claim holds unless its spare fails too.
        claims = {host: spare for host, spare in simulator.claims.items() if not has(failed, spare)}
        takers = [host for host in members(links.down) if host not in claims and simulator.ready_spares.get(host, 0)]
        if len(takers) > 1:
            room = self._room(links, Roles(taken=links.empty))
            takers.sort(key=lambda host: need_for_a_spare(links, host, room.assess(host)), reverse=True)
        wanted = union(simulator.ready_spares[host] for host in takers) & ~failed
        ready = {spare: simulator.sources[spare] for spare in members(wanted)}
        return claims | match_down_hosts(
            links, ready, set_of(takers), listed_only=True, aside=self._aside, order=takers
        )

    def _unplaced(self, links: Links, failed: HostSet, landings: dict[int, int]) -> int:
        active, landed = set_of(self._simulator.sources), set_of(landings.values())
        roles = self._roles._replace(
            ready=active & ~landed & ~failed,
            draining=self._roles.draining & ~failed,
            taken=self._roles.taken & ~active | landed,
        )
        # A host that lands with all its VMs takes no room from the others.
        hosts = [h for h in in_turn(links, links.down) if h not in landings or links.workloads[h].not_evacuable]
        room, vms = self._room(links, roles), sum(self._simulator.vm_counts[host] for host in hosts)
        alone = (room.assess(host, landings.get(host)) for host in hosts)
        # Where room is plentiful, no host takes what another needs, and no VM has to be placed to know that.
        if len(plentiful := list(takewhile(lambda found: not found.contested and found.margin >= vms, alone))) == len(
            hosts
        ):
            return sum(found.lost for found in plentiful)
        mark, unplaced = self._packer.mark(), 0
        for host in hosts:
            found = self._room(links, roles).assess(host, landings.get(host), whole=host != hosts[-1])
            unplaced += found.lost
            for vm, target in found.moves:
                if links.bound_for.get(vm.id) != target:
                    self._packer.place(vm, target)
        self._packer.undo(mark)
        return unplaced

    def _room(self, links: Links, roles: Roles) -> Room:
        return Room(links, roles, Policy(), self._packer)
