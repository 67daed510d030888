"""How large hosts are, and what VMs take of them."""

from bisect import bisect_left
from collections.abc import Sequence
from functools import cached_property, lru_cache

from sparehost.model.fleet import Flavor, Host, Resources
from sparehost.model.hostset import HostSet, fold
from sparehost.model.units import GIB, MIB

MEMORY_SLACK = GIB - 1
"""Hosts of one model report memory a few MiB apart, so less than 1 GiB apart counts as equal."""

VM_COUNT = "VMS"
"""Stands for Nova's limit on the VMs of one host, as a resource of which each takes one."""


@lru_cache(maxsize=4096)
def other_resources(flavor: Flavor) -> Resources:
    """What a flavor asks for beyond CPU and memory, as in `resources:VGPU=1`."""
    if flavor.request:
        return {resource: amount for resource, amount in flavor.request if resource != "MEMORY_MB"}
    amounts: dict[str, int] = {}
    for key, value in flavor.extra_specs:
        scope, _, resource = key.partition(":")
        is_amount = value.isascii() and value.isdigit() and len(value) < 19 and int(value) > 0
        if scope.startswith("resources") and resource not in ("", "VCPU", "MEMORY_MB") and is_amount:
            amounts[resource] = amounts.get(resource, 0) + int(value)
    return amounts


def flavor_size(flavor: Flavor) -> Resources:
    if flavor.request:
        taken = dict(flavor.request)
        return {"cpu": taken.get("VCPU", 0) + taken.get("PCPU", 0), "memory": taken.get("MEMORY_MB", 0) * MIB}
    return {"cpu": flavor.vcpus, "memory": flavor.memory_mb * MIB}


class Sizes:
    """Finds the hosts of a given size without looking at each."""

    def __init__(self, hosts: Sequence[Host]) -> None:
        self._hosts = hosts
        self._ladders: dict[str, tuple[list[int], list[HostSet]]] = {}

    def at_least(self, resource: str, amount: int) -> HostSet:
        if resource not in self._ladders:
            self._ladders[resource] = self._ladder(resource)
        amounts, hosts = self._ladders[resource]
        return hosts[bisect_left(amounts, amount)]

    @cached_property
    def _with_capacity(self) -> HostSet:
        return self.at_least("cpu", 1) & self.at_least("memory", 1)

    def with_room_for(self, needs: Resources) -> HostSet:
        hosts = self._with_capacity
        for resource, amount in needs.items():
            hosts &= self.at_least(resource, amount)
        return hosts

    def same_as(self, position: int) -> HostSet:
        return self._equals[position]

    @cached_property
    def _equals(self) -> list[HostSet]:
        sizes = [(host.capacity.get("cpu", 0), host.capacity.get("memory", 0)) for host in self._hosts]
        equals = {
            (cpu, memory): self._between("cpu", cpu, cpu)
            & self._between("memory", memory - MEMORY_SLACK, memory + MEMORY_SLACK)
            for cpu, memory in set(sizes)
        }
        return [equals[size] for size in sizes]

    def _between(self, resource: str, least: int, most: int) -> HostSet:
        return self.at_least(resource, least) & ~self.at_least(resource, most + 1)

    def _ladder(self, resource: str) -> tuple[list[int], list[HostSet]]:
        exactly = fold((host.capacity.get(resource, 0), i) for i, host in enumerate(self._hosts))
        amounts = sorted(exactly)
        hosts = [0]
        for amount in reversed(amounts):
            hosts.append(hosts[-1] | exactly[amount])
        return amounts, hosts[::-1]
