"""Why a host has no spare in the plan: the first of steps 1 to 4 that removed its last candidate."""

from collections.abc import Sequence
from functools import reduce
from operator import and_

from sparehost.fit.links import Links
from sparehost.model.fleet import VM, HostState
from sparehost.model.hostset import HostSet, first, has
from sparehost.model.names import named_vms
from sparehost.model.plan import Partition, Plan
from sparehost.model.treatment import SpareUse
from sparehost.model.units import format_amount
from sparehost.model.vms import not_migratable
from sparehost.report.reasons import Reason
from sparehost.text import counted
from sparehost.verdict.pairs import (
    Finding,
    differences,
    flavors_of,
    gap,
    nearest,
    shortfalls,
    unfit_as_spare,
    vm_names,
    why_refused,
    with_numa_needs,
)

_MOST_MEMBERS_NAMED = 5


class Dropouts:
    def __init__(self, links: Links, plan: Plan) -> None:
        self._links = links
        self._plan = plan
        self.partition_of = {host: partition for partition in plan.partitions for host in partition.hosts}
        self._partitioned = links.index.set_of(self.partition_of)
        self._reserved = links.index.set_of(r.target for r in plan.reservations)
        self._passed_over: dict[str, Finding] = {}

    def of_occupied(self, host: int) -> Finding | None:
        """None if all four steps would pass, so that the plan is merely out of date."""
        partition = self.partition_of.get(self._links.hosts[host].name)
        if finding := self.missing_data(host) or self._no_link(host):
            return finding
        if partition is not None and has(self._links.up, host):
            return None if partition.targets else self.no_spare(partition)
        return self._no_peer(host)

    def of_empty(self, host: int) -> Finding:
        links, own = self._links, self._links.hosts[host]
        if finding := self.missing_data(host):
            return finding
        if own.state is not HostState.UP:
            return Finding(Reason.NOT_RECRUITED, f"It is {own.state}, so no VM may move onto it.", own.state.value)
        if has(links.boundaries.leased, host):
            return Finding(Reason.NOT_RECRUITED, "It is kept for Blazar's leases, so it cannot be a spare.", "leased")
        working = links.loaded & links.zones[own.zone]
        if not working:
            return Finding(
                Reason.NOT_RECRUITED,
                f"No host in zone {own.zone} is up and runs VMs, so there is no partition to join.",
            )
        peer = nearest(links, host, working & ~links.into[host] & links.sizes.same_as(host) or working, inbound=True)
        other = links.hosts[peer]
        obstacles, refused = gap(links, peer, host)
        if not has(links.sizes.same_as(host), peer):
            evidence = f"No host with VMs has its size. The most similar one differs: {differences(own, other)[0]}."
            return Finding(Reason.NOT_RECRUITED, evidence, "its size", peer=other.name)
        if not obstacles:
            evidence = f"It could take the VMs of {other.name}, but the last pass put it in no partition."
            return Finding(Reason.NOT_RECRUITED, evidence, peer=other.name)
        evidence = f"{other.name} cannot fail over to it: {'; '.join(obstacles)}."
        return Finding(Reason.NOT_RECRUITED, evidence, flavors_of(refused) if refused else None, refused, other.name)

    def missing_data(self, host: int) -> Finding | None:
        links = self._links
        if not has(links.doubtful, host):
            return None
        unanswered = links.workloads[host].unanswered
        if not links.hosts[host].has_capacity:
            return Finding(Reason.HOST_DATA_MISSING, "It reports no CPU or memory capacity.", "no capacity")
        if unknown := [vm for vm in unanswered if vm.kind is None]:
            evidence = f"It runs {vm_names(unknown)}, whose details are unknown."
            return Finding(Reason.HOST_DATA_MISSING, evidence, "unknown VMs", unanswered)
        message = next(links.answers.rejected.get(vm.kind, "") for vm in unanswered if vm.kind)
        evidence = f"The scheduler rejected the request for {vm_names(unanswered)}: {message}"
        return Finding(Reason.VM_REJECTED, evidence, flavors_of(unanswered), unanswered)

    def no_spare(self, partition: Partition) -> Finding:
        if partition.id not in self._passed_over:
            if partition.zone in self._plan.freezes:
                finding = frozen(partition.zone, self._plan.freezes[partition.zone].detail)
            else:
                finding = Finding(Reason.NO_ELIGIBLE_SPARE, self._why_no_spare(partition), f"partition {partition.id}")
            self._passed_over[partition.id] = finding
        return self._passed_over[partition.id]

    def _why_no_spare(self, partition: Partition) -> str:
        if not partition.wanted:
            return f"The ratio and the minimum ask for no spare among {counted(len(partition.hosts), 'host')}."
        fleet, reasons = self._links.fleet, []
        domains = self._links.domains(self._plan.policy)
        for name in partition.hosts[:_MOST_MEMBERS_NAMED]:
            if pinned := not_migratable(fleet.vms.get(name, ()), fleet.groups):
                vm_id, obstacle = next(iter(pinned.items()))
                (vm,) = named_vms([vm_id], fleet.vms[name])
                reasons.append(f"{name} runs VM {vm}, which cannot be migrated ({obstacle})")
            elif name in fleet.hosts and has(domains.unavailable, position := self._links.index.position[name]):
                reasons.append(f"{name} is in the unavailable domain {domains.of[position]}")
            elif name in fleet.hosts and fleet.hosts[name].treatment.spare is SpareUse.NEVER:
                reasons.append(f"{name} has the rule `spare: never`")
            elif name in self._plan.cooling:
                reasons.append(f"{name} recently failed to drain, or has taken the VMs of a down host")
            else:
                reasons.append(f"{name} was in use or could not be emptied at the last pass")
        if len(partition.hosts) > len(reasons):
            reasons.append(f"the other {len(partition.hosts) - len(reasons)} cannot be emptied or are unavailable too")
        return f"{'; '.join(reasons)}."

    def _no_link(self, host: int) -> Finding | None:
        links, own = self._links, self._links.hosts[host]
        others = links.targets & links.zones[own.zone] & ~(1 << host)
        if links.onto[host] & others:
            return None
        if accepting := links.workloads[host].accepted & others:
            return self._no_spare_among(host, accepting)

        near = others & links.within_reach(own)
        vms = [(vm, vm.kind) for vm in links.deciding_vms(host) if vm.kind]
        if others and not near and all(links.answers.accepted[kind] & others for _, kind in vms):
            target = nearest(links, host, others & links.cell_of(own) or others)
            name, crossed = links.hosts[target].name, links.boundaries.objections(host, target)
            evidence = f"Its VMs may go to no other host. The most similar one is {name}, which {crossed[0]}."
            return Finding(Reason.VM_HAS_NO_TARGET, evidence, "no host within reach", [vm for vm, _ in vms], name)
        others = near or others
        candidates = [(vm, links.answers.accepted[kind] & others) for vm, kind in vms]
        peer = links.hosts[nearest(links, host, others)] if others else None
        if homeless := [vm for vm, hosts in candidates if not hosts]:
            if peer is None:
                evidence = f"No other host in zone {own.zone} is up to take {vm_names(homeless)}."
                return Finding(Reason.VM_HAS_NO_TARGET, evidence, f"zone {own.zone}", homeless)
            evidence = (
                f"No other host accepts {vm_names(homeless)}. "
                f"The most similar host is {peer.name} ({why_refused(homeless, peer, links)})."
            )
            return Finding(Reason.VM_HAS_NO_TARGET, evidence, flavors_of(homeless), homeless, peer.name)
        clash = _minimal_clash(candidates)
        evidence = f"No single host accepts {vm_names(clash)} ({flavors_of(clash)}), although some host accepts each."
        return Finding(Reason.NO_COMMON_TARGET, evidence, flavors_of(clash), clash, peer.name if peer else None)

    def _no_spare_among(self, host: int, accepting: HostSet) -> Finding:
        links, own = self._links, self._links.hosts[host]
        usable = accepting & ~links.boundaries.leased or accepting
        target = nearest(links, host, usable & links.sizes.with_room_for(links.workloads[host].needs) or usable)
        name = links.hosts[target].name
        if lacking := shortfalls(links, host, target):
            evidence = f"The hosts that accept its VMs are too small: {'; '.join(lacking)}."
            size = f"hosts of {format_amount('memory', own.capacity['memory'])} and {own.capacity['cpu']} CPUs"
            return Finding(Reason.TARGETS_TOO_SMALL, evidence, size, peer=name)
        evidence = f"No host that accepts its VMs can be its spare: {'; '.join(unfit_as_spare(links, host, target))}."
        if has(links.boundaries.leased, target):
            return Finding(Reason.NO_COMMON_TARGET, evidence, "leased hosts", links.deciding_vms(host), name)
        return Finding(Reason.NO_COMMON_TARGET, evidence, "its NUMA layout", with_numa_needs(links, host), name)

    def _no_peer(self, host: int) -> Finding | None:
        links, own = self._links, self._links.hosts[host]
        reachable = links.onto[host] & ~(1 << host)
        if own.state is not HostState.UP:
            name = links.hosts[nearest(links, host, reachable)].name
            evidence = (
                f"Its VMs could move to {counted(reachable.bit_count(), 'host')}, such as {name}, "
                f"but none of them is its spare. It joins no partition while it is {own.state}."
            )
            return Finding(Reason.ONE_WAY_LINKS, evidence, f"the host is {own.state}", peer=name)
        if peers := reachable & (links.mutual[host] | links.empty & links.sizes.same_as(host)):
            if not peers & self._partitioned:
                return self._lost_to_a_down_host(peers)
            name = links.hosts[first(peers & self._partitioned)].name
            keeper = self.partition_of[name]
            evidence = f"It is interchangeable with {name}, but that host is already in partition {keeper.id}."
            return Finding(Reason.LOST_OVERLAP, evidence, f"partition {keeper.id}", peer=name)
        peer = nearest(links, host, reachable, inbound=True)
        other = links.hosts[peer]
        obstacles, refused = gap(links, peer, host)
        if has(links.doubtful, peer):
            obstacles.append(f"some VMs of {other.name} could not be checked")
        evidence = f"It could fail over to {other.name}, but not the other way round: {'; '.join(obstacles)}."
        if not obstacles:
            evidence = f"It could fail over to {other.name}, but that host is larger: {differences(own, other)[0]}."
        cause = flavors_of(refused) if refused else "smaller than its peers"
        return Finding(Reason.ONE_WAY_LINKS, evidence, cause, refused, other.name)

    def _lost_to_a_down_host(self, peers: HostSet) -> Finding | None:
        if not peers & self._reserved:
            return None
        name = self._links.index.names[first(peers & self._reserved)]
        evidence = f"It is interchangeable with {name}, which is reserved for another host."
        return Finding(Reason.LOST_OVERLAP, evidence, f"spare {name}", peer=name)


def frozen(zone: str, detail: str) -> Finding:
    return Finding(Reason.ZONE_FROZEN, f"Zone {zone} is frozen: {detail}.", f"zone {zone}")


def _minimal_clash(candidates: Sequence[tuple[VM, HostSet]]) -> list[VM]:
    """VMs with no host in common, of which none can be left out."""
    needed = {hosts: vm for vm, hosts in reversed(candidates)}
    for hosts in list(needed):
        if not reduce(and_, (other for other in needed if other != hosts), -1):
            del needed[hosts]
    return sorted(needed.values(), key=lambda vm: vm.id)
