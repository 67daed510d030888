"""Where the VMs of a host cannot go, whatever their flavor and their image.

A VM was built for its host's architecture and hypervisor, and its ports belong to its host's network segments. Neither
shows on the VM, and Nova's scheduler does not always know. So these rules compare the two hosts. A host that does not
show a fact counts as different from one that does.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache, cached_property, partial
from typing import NamedTuple

from sparehost.model.fleet import Aggregate, Fleet, Host
from sparehost.model.hostset import HostSet, fold, members, set_of, union
from sparehost.model.nova_config import ASSUMED
from sparehost.model.request import canonical_architecture
from sparehost.text import listed

SEGMENT_PREFIX = "Neutron segment id "
LEASE_KEY_PREFIX = "blazar:"
_LEASE_ZONE_PREFIXES = ("blazar_", "blazar:")

_HYPERVISOR_ALIASES = {"kvm": "qemu", "cloud-hypervisor": "ch"}
_ARCHITECTURE_TRAITS = {"HW_CPU_X86_": "x86_64", "HW_CPU_AARCH64_": "aarch64", "HW_CPU_PPC64LE_": "ppc64le"}


class _Sort(NamedTuple):
    """VMs move only between hosts for which all of this is equal."""

    zone: str
    cell: str
    leases: frozenset[str]
    hypervisor: str
    architecture: str


class _Place(NamedTuple):
    sort: _Sort
    segments: frozenset[str]
    isolated: bool
    reports: bool
    """A host without capacity may lack the rest of its data too. That must not cost it the spares that it has."""


class Boundaries:
    def __init__(self, fleet: Fleet) -> None:
        self._config = config = fleet.nova or ASSUMED
        self._hosts = hosts = tuple(fleet.hosts.values())
        isolated, architectures = frozenset(config.isolated_hosts), architectures_of(hosts)
        shown = cache(partial(_shown_by, config.aggregate_freepool_name))
        seen = fold(
            ((h.zone, h.cell, h.aggregates, h.hypervisor_type, architectures.get(h.name, ""), h.name in isolated), i)
            for i, h in enumerate(hosts)
        )
        sized = set_of(i for i, host in enumerate(hosts) if host.has_capacity)
        self._places: dict[_Place, HostSet] = {}
        self.leased: HostSet = 0
        """Blazar has leased these hosts to a project, or may do so at any time. None may become a spare."""
        for (zone, cell, aggregates, hypervisor, architecture, is_isolated), own in seen.items():
            segments, leases, in_pool = shown(aggregates)
            sort = _Sort(zone, cell, leases, hypervisor_family(hypervisor), architecture)
            for reports, part in ((True, own & sized), (False, own & ~sized)):
                if part:
                    place = _Place(sort, segments, is_isolated, reports)
                    self._places[place] = self._places.get(place, 0) | part
            self.leased |= own if leases or in_pool else 0
        self._place_of = {i: place for place, own in self._places.items() for i in members(own)}
        self._by_cell: dict[tuple[str, str], list[_Place]] = {}
        for place in self._places:
            self._by_cell.setdefault(place.sort[:2], []).append(place)
        self._reach: dict[_Place, HostSet] = {}
        self._shared: dict[HostSet, HostSet] = {}

    def reach(self, source: int) -> HostSet:
        """Where its VMs may go. Equal sets are one object."""
        here = self._place_of[source]
        if (hosts := self._reach.get(here)) is None:
            near = self._by_cell[here.sort[:2]]
            hosts = union(self._places[there] for there in near if not any(self._between(here, there)))
            hosts = self._reach[here] = self._shared.setdefault(hosts, hosts)
        return hosts

    def objections(self, source: int, target: int) -> list[str]:
        """Each is a phrase that follows the target's name."""
        return list(self._between(self._place_of[source], self._place_of[target]))

    def foreign_to(self, source: int) -> HostSet:
        """The hosts of its zone with another architecture. Nova may start its VMs there, where they do not run."""
        ours = self._place_of[source].sort
        return union(
            hosts
            for (theirs, *_), hosts in self._places.items()
            if ours.zone == theirs.zone and ours.architecture and theirs.architecture not in ("", ours.architecture)
        )

    def twins(self, host: int) -> HostSet:
        """The hosts with the same NUMA cells and threading."""
        return self._layouts[_layout(self._hosts[host])]

    def are_twins(self, hosts: HostSet) -> bool:
        return any(hosts & own == hosts for own in self._layouts.values())

    def no_older_than(self, host: int) -> HostSet:
        """Nova migrates a running VM only to a hypervisor of the same or a later version."""
        if self._config.skip_hypervisor_version_check_on_lm:
            return -1
        own = self._hosts[host].hypervisor_version
        return union(hosts for version, hosts in self._versions.items() if version >= own)

    def other_vendors(self, host: int) -> HostSet:
        """The hosts with CPUs of another vendor. A live migration there mostly fails."""
        own = self._hosts[host].cpu_vendor
        return union(hosts for vendor, hosts in self._vendors.items() if own and vendor not in ("", own))

    @cached_property
    def _vendors(self) -> dict[str, HostSet]:
        return fold((host.cpu_vendor, i) for i, host in enumerate(self._hosts))

    @cached_property
    def _layouts(self) -> dict[tuple[int, bool], HostSet]:
        return fold((_layout(host), i) for i, host in enumerate(self._hosts))

    @cached_property
    def _versions(self) -> dict[int, HostSet]:
        return fold((host.hypervisor_version, i) for i, host in enumerate(self._hosts))

    def _between(self, here: _Place, there: _Place) -> Iterator[str]:
        ours, theirs = here.sort, there.sort
        if ours.zone != theirs.zone:
            yield f"is in zone {theirs.zone}, and VMs stay in zone {ours.zone}"
        if ours.cell != theirs.cell:
            yield "is in another cell, and Nova evacuates only within a cell"
        if here.reports and there.reports:
            if ours.hypervisor != theirs.hypervisor:
                yield f"runs the hypervisor {theirs.hypervisor.upper()}, and the VMs need {ours.hypervisor.upper()}"
            if ours.architecture != theirs.architecture:
                own = f"has the architecture {theirs.architecture}" if theirs.architecture else "shows no architecture"
                yield f"{own}, and the VMs are built for {ours.architecture or 'an unknown one'}"
        if missing := sorted(here.segments - there.segments):
            yield f"is not in the network segment {listed(missing)}, and a port works only within its segment"
        if other := sorted(theirs.leases - ours.leases):
            yield f"is leased through Blazar (aggregate {listed(other)})"
        elif own_leases := sorted(ours.leases - theirs.leases):
            yield f"is not part of the Blazar lease that the VMs run in (aggregate {listed(own_leases)})"
        restricted, images = self._config.restrict_isolated_hosts_to_isolated_images, self._config.isolated_images
        if here.isolated and not there.isolated:
            yield "is not one of `isolated_hosts`, which the VMs' images may need"
        elif there.isolated and restricted and not (here.isolated and images):
            yield "is one of `isolated_hosts`, which take only `isolated_images`"


def layout_difference(host: Host, other: Host) -> str:
    """How `other` differs in what `Boundaries.twins` compares."""
    if host.numa_cells != other.numa_cells:
        theirs, own = (h.numa_cells or "an unknown number" for h in (other, host))
        return f"has another number of NUMA cells ({theirs}, not {own})"
    return "has hyperthreading" if _layout(other)[1] else "has no hyperthreading"


def _layout(host: Host) -> tuple[int, bool]:
    return host.numa_cells, "HW_CPU_HYPERTHREADING" in host.traits


def hypervisor_family(name: str) -> str:
    return _HYPERVISOR_ALIASES.get(name.lower(), name.lower())


def architectures_of(hosts: Sequence[Host]) -> dict[str, str]:
    """By name, and "" where nothing shows it. Empty unless the fleet gives a reason to tell architectures apart.

    A few x86 traits are no such reason, because a file often lists only the traits that its flavors ask for.
    """
    distinct = {host.traits for host in hosts}
    telling = {trait: own for trait in frozenset[str]().union(*distinct) if (own := _architecture_in(trait))}
    stated = {host.name: _stated_architecture(host) for host in hosts if host.architecture or host.capabilities}
    if not any(stated.values()) and set(telling.values()) <= {"x86_64"}:
        return {}
    by_traits = {own: min([telling[trait] for trait in telling.keys() & own], default="") for own in distinct}
    return {host.name: stated.get(host.name) or by_traits[host.traits] for host in hosts}


def _stated_architecture(host: Host) -> str:
    return canonical_architecture(host.architecture or dict(host.capabilities).get("cpu_info:arch", ""))


def _architecture_in(trait: str) -> str:
    if trait.startswith("HW_ARCH_"):
        return trait.removeprefix("HW_ARCH_").lower()
    return next((own for start, own in _ARCHITECTURE_TRAITS.items() if trait.startswith(start)), "")


def _shown_by(freepool: str, aggregates: tuple[Aggregate, ...]) -> tuple[frozenset[str], frozenset[str], bool]:
    """A host's segments, its leases, and whether it is in Blazar's pool."""
    names = [aggregate.name for aggregate in aggregates]
    segments = frozenset(name.removeprefix(SEGMENT_PREFIX) for name in names if name.startswith(SEGMENT_PREFIX))
    return (
        segments,
        frozenset(a.name for a in aggregates if a.name != freepool and is_lease(dict(a.metadata))),
        freepool in names,
    )


def is_lease(metadata: Mapping[str, str]) -> bool:
    return (
        any(key.startswith(LEASE_KEY_PREFIX) for key in metadata)
        or metadata.get("availability_zone", "").startswith(_LEASE_ZONE_PREFIXES)
        or {"reservation", "affinity_id"} <= metadata.keys()
    )
