"""The built-in rules: what a scheduler would say of one kind of VM on one empty host.

`Rules.demands` reads what a flavor and an image ask for. The `against_` methods compare that with a host, and give
each objection as a phrase that follows the host's name. What the rules cannot check becomes a caveat.

The rules are the same for every inventory. But a fleet file or a cluster may leave out a whole resource, trait or
capability. A need for one that no host shows is then a caveat, where in a fleet from Nova it is a refusal.
"""

import re
from collections.abc import Collection, Hashable, Iterator
from functools import lru_cache
from typing import NamedTuple

from msgspec import Struct

from sparehost.fit.boundaries import SEGMENT_PREFIX, architectures_of, hypervisor_family
from sparehost.fit.hardware_needs import UNCHECKED_SPECS
from sparehost.fit.operators import satisfies
from sparehost.model.fleet import Aggregate, Flavor, Fleet, Host, Kind, Pairs, Resources, is_true
from sparehost.model.nova_config import ASSUMED, KNOWN_FILTERS
from sparehost.model.request import amounts_of, canonical_architecture, deciding_properties, request_of, scheduled_pairs
from sparehost.model.vms import VM_COUNT

FIT_ONLY = ("DISK_GB", VM_COUNT)
"""A spare needs enough of these for the VMs of its source, but not as much as the source has."""
AGGREGATE_SCOPE = "aggregate_instance_extra_specs:"
IMAGE_UNKNOWN = "Some VMs boot from a volume or from an unreadable image, so their image properties were not checked."

_CAPABILITY_SCOPE = "capabilities:"
_TENANTS = "filter_tenant_id"
_TRAIT_KEY = re.compile(r"trait[\w-]*:(.+)")
_HOST_RESOURCES = frozenset({"cpu", "memory", "VCPU", "PCPU", "MEMORY_MB", "DISK_GB", VM_COUNT})
_CHANGING_CAPABILITY = re.compile(r"free_(ram|disk)_mb|num_\w+|\w+_used|\w+_allocation_ratio|failed_builds")
_UNCHECKED_PROPERTIES = ("img_hv_requested_version", "hw_maxphysaddr_bits")
_CELL_COUNT = re.compile(r"[0-9]{1,4}")
_VERSIONED_MACHINE = re.compile(r".+-(rhel)?[0-9]+[.][0-9.]+")


class TraitDemands(Struct, frozen=True, kw_only=True):
    required: frozenset[str]
    forbidden: frozenset[str]
    named: frozenset[str]
    """The required traits that are not merely implied. Only these admit a VM to an isolated aggregate."""
    takes_devices: bool


class HardwareDemands(Struct, frozen=True, kw_only=True):
    capabilities: Pairs
    image_hypervisor: str | None
    architecture: str | None
    vm_mode: str
    numa_cells: int


class AggregateDemands(Struct, frozen=True, kw_only=True):
    specs: Pairs
    image_properties: Pairs
    flavor_name: str | None
    may_use_pool: bool
    """Blazar lets it onto the hosts of its free pool."""

    @property
    def keys(self) -> frozenset[str]:
        """The metadata that it is compared with."""
        return frozenset(["instance_type", *(key for key, _ in (*self.specs, *self.image_properties))])


class Demands(NamedTuple):
    """What a flavor and an image ask of a host, apart from size. It leaves out what no rule would look at."""

    traits: TraitDemands
    hardware: HardwareDemands
    aggregates: AggregateDemands


class Rules:
    """The rules for one fleet. It matters what its hosts report and what its aggregates mention."""

    def __init__(self, fleet: Fleet) -> None:
        self._config, self._is_complete = fleet.nova or ASSUMED, fleet.from_nova
        self._filters = frozenset(self._config.enabled_filters)
        hosts = fleet.hosts.values()
        aggregates = {aggregate for own in {host.aggregates for host in hosts} for aggregate in own}
        self.metadata_keys = frozenset(key for aggregate in aggregates for key, _ in aggregate.metadata)
        self.isolating_keys = frozenset(key for key in self.metadata_keys if key.startswith("trait:"))
        self.confined = _tenants(aggregates if self._config.limit_tenants_to_placement_aggregate else ())
        """The projects that may only use the hosts of their own aggregates."""
        self._reported = {resource for host in hosts for resource in host.capacity}
        self._architectures = architectures_of(tuple(hosts))
        self._capabilities = {"hypervisor_type", *(key for host in hosts for key, _ in host.capabilities)}
        self._capabilities |= {"cpu_info:arch"} if self._architectures else set()
        self._traits = frozenset[str]().union(*{own for host in hosts for own in (host.traits, host.device_traits)})
        self._has_device_traits = any(host.device_traits for host in hosts)
        self._has_mixed_versions = len({host.hypervisor_version for host in hosts}) > 1
        self._unchecked_filters = tuple(self._unchecked_for_all({aggregate.name for aggregate in aggregates}))
        self._demands: dict[object, Demands] = {}

    def objections(self, kind: Kind, host: Host) -> list[str]:
        """Why this kind of VM may not run on this host, apart from the host's state and capacity."""
        wanted = self.demands(kind)
        return [
            *self.against_traits(wanted.traits, host),
            *self.against_isolation(wanted.traits.named, host),
            *self.against_hardware(wanted.hardware, host),
            *self.against_aggregates(wanted.aggregates, host),
            *self.against_project(kind.project, host),
            *self.against_size(kind.flavor, host),
            *([f"is not in zone {kind.zone}"] if kind.zone != host.zone else []),
        ]

    def least_capacity(self, flavor: Flavor) -> Resources:
        """What an empty host must have for one such VM."""
        return {resource: n for resource, n in flavor.needs.items() if not self._is_left_out(resource)}

    def counted_on(self, host: Host) -> Collection[str]:
        """The resources besides CPU and memory that count toward this host's load."""
        return host.capacity if self._is_complete else self._reported

    def demands(self, kind: Kind) -> Demands:
        image = kind.image_properties and deciding_properties(kind.image_properties, self.metadata_keys)
        if (key := (kind.flavor, image, kind.implied_traits, kind.image_unknown)) not in self._demands:
            self._demands[key] = self._demands_of(kind)
        return self._demands[key]

    def image_demands(self, image_properties: Pairs) -> AggregateDemands:
        """What an image alone asks of the aggregates."""
        config = self._config
        isolating = self.metadata_keys if "AggregateImagePropertiesIsolation" in self._filters else ()
        namespace = config.aggregate_image_properties_isolation_namespace
        scope = namespace and namespace + config.aggregate_image_properties_isolation_separator
        matched = tuple(
            (key, value)
            for key, value in scheduled_pairs(image_properties)
            if key in isolating and key.startswith(scope) and not key.startswith("trait:")
        )
        return AggregateDemands(specs=(), image_properties=matched, flavor_name=None, may_use_pool=True)

    def _demands_of(self, kind: Kind) -> Demands:
        flavor, properties = kind.flavor, scheduled_pairs(kind.image_properties)
        named = _traits(flavor.extra_specs) + _traits(kind.image_properties)
        traits = (*named, *kind.implied_traits, *(pair for pair in self._derived(kind) if pair[0] in self._traits))
        image = dict(properties) if "ImagePropertiesFilter" in self._filters else {}
        capabilities = self._specs(flavor, _CAPABILITY_SCOPE, "ComputeCapabilitiesFilter")
        aggregate_specs = self._specs(flavor, AGGREGATE_SCOPE, "AggregateInstanceExtraSpecsFilter")
        specs = dict(flavor.extra_specs)
        return Demands(
            TraitDemands(
                required=frozenset(trait for trait, how in traits if how == "required"),
                forbidden=frozenset(trait for trait, how in traits if how == "forbidden"),
                named=frozenset(trait for trait, how in named if how == "required"),
                takes_devices=not _HOST_RESOURCES.issuperset(flavor.needs),
            ),
            HardwareDemands(
                capabilities=tuple(spec for spec in capabilities if spec[0] in self._capabilities),
                image_hypervisor=image.get("img_hv_type"),
                architecture=self._architecture_for(kind) if self._architectures or self._is_complete else None,
                vm_mode=image.get("hw_vm_mode", "hvm"),
                numa_cells=int(cells) if _CELL_COUNT.fullmatch(cells := _cells_asked_for(specs, properties)) else 0,
            ),
            AggregateDemands(
                specs=tuple(spec for spec in aggregate_specs if not self._is_presumably_unused(spec[0], flavor)),
                image_properties=self.image_demands(kind.image_properties).image_properties,
                flavor_name=flavor.name if "AggregateTypeAffinityFilter" in self._filters else None,
                may_use_pool=f"{AGGREGATE_SCOPE}reservation" in specs or is_true(specs.get("blazar:preemptible", "")),
            ),
        )

    def hardware_profile(self, host: Host) -> Hashable:
        """All that `against_hardware` reads of a host."""
        return host.hypervisor_type, self._architectures.get(host.name), host.capabilities, host.numa_cells

    def aggregate_profile(self, keys: Collection[str], host: Host) -> Hashable:
        """All that a rule about these keys of the metadata reads of a host."""
        in_pool = any(aggregate.name == self._config.aggregate_freepool_name for aggregate in host.aggregates)
        return in_pool, tuple(pair for own in host.aggregates for pair in own.metadata if pair[0] in keys)

    def against_traits(self, wanted: TraitDemands, host: Host) -> Iterator[str]:
        traits = host.traits | host.device_traits if wanted.takes_devices else host.traits
        for trait in sorted(wanted.required - traits):
            yield f"lacks the trait {trait}"
        for trait in sorted(wanted.forbidden & traits):
            yield f"has the forbidden trait {trait}"

    def against_isolation(self, named: frozenset[str], host: Host) -> Iterator[str]:
        for aggregate in host.aggregates if self._config.enable_isolated_aggregate_filtering else ():
            for key, value in aggregate.metadata:
                scope, _, trait = key.partition(":")
                if (scope, value) == ("trait", "required") and trait and trait not in named:
                    yield f"is in the aggregate {aggregate.name}, which is only for VMs that require {trait}"

    def against_hardware(self, wanted: HardwareDemands, host: Host) -> Iterator[str]:
        return _against_hardware(wanted, host, self._architectures.get(host.name, ""))

    def against_aggregates(self, wanted: AggregateDemands, host: Host) -> Iterator[str]:
        yield from _against_aggregates(wanted, metadata_of(host.aggregates))
        pool = self._config.aggregate_freepool_name
        if not wanted.may_use_pool and any(aggregate.name == pool for aggregate in host.aggregates):
            yield f"is in the aggregate {pool}, whose hosts Blazar keeps for leases"

    def against_size(self, flavor: Flavor, host: Host) -> Iterator[str]:
        request = amounts_of(flavor, ()) if host.units else {}
        for unit in host.units:
            if (amount := request.get(unit.resource)) and not unit.allows(amount):
                steps = f" in steps of {unit.step:,}" if unit.step > 1 else ""
                yield f"gives one VM {unit.least:,} to {unit.most:,} {unit.resource}{steps}, not {amount:,}"

    def against_project(self, project: str | None, host: Host) -> Iterator[str]:
        """None stands for a project that no host and no aggregate names."""
        by_aggregates = "AggregateMultiTenancyIsolation" in self._filters
        projects = admitted_projects(host) if by_aggregates else host.allowed_projects or None
        if projects is not None and project not in projects:
            yield f"does not admit project {project}"
        config = self._config
        everyone = config.limit_tenants_to_placement_aggregate and config.placement_aggregate_required_for_tenants
        if (everyone or project in self.confined) and not (project and project in _tenants(host.aggregates)):
            yield f"is in no aggregate of project {project}, which limit_tenants_to_placement_aggregate requires"

    def caveats(self, kind: Kind) -> tuple[str, ...]:
        return (
            *(f"Flavor {kind.flavor.name}: the built-in rules do not check {need}." for need in self._unchecked(kind)),
            *(f"The built-in rules do not check {other}." for other in self._unchecked_filters),
            *([IMAGE_UNKNOWN] if kind.image_unknown else []),
        )

    def _unchecked_for_all(self, aggregates: Collection[str]) -> Iterator[str]:
        config = self._config
        yield from (name for name in config.enabled_filters if name not in KNOWN_FILTERS)
        has_segments = any(name.startswith(SEGMENT_PREFIX) for name in aggregates)
        if config.query_placement_for_routed_network_aggregates and not has_segments:
            yield "the segments of routed networks, because no aggregate shows one"
        if "IsolatedHostsFilter" in self._filters and not config.isolated_hosts:
            yield "IsolatedHostsFilter, because --nova-options gives no isolated_hosts"
        if "BlazarFilter" in self._filters and config.aggregate_freepool_name not in aggregates:
            yield "Blazar's free pool, because no host is in the aggregate that aggregate_freepool_name names"

    def _unchecked(self, kind: Kind) -> Iterator[str]:
        flavor, properties = kind.flavor, scheduled_pairs(kind.image_properties)
        specs = [f"{key}={value}" for key, value in (*flavor.extra_specs, *properties)]
        specs += (
            ["hw:cpu_policy=dedicated"] if "PCPU" in flavor.needs else []
        )  # Perhaps by an image that we cannot see.
        yield from (need for need, pattern in UNCHECKED_SPECS.items() if any(map(pattern.match, specs)))
        yield from self._not_shown(kind)
        for key, value in properties:
            is_versioned = key == "hw_machine_type" and self._has_mixed_versions and _VERSIONED_MACHINE.fullmatch(value)
            if is_versioned or key in _UNCHECKED_PROPERTIES:
                yield f"{key}={value}"
        for key, _ in flavor.extra_specs:
            if key.startswith(_CAPABILITY_SCOPE) and key.removeprefix(_CAPABILITY_SCOPE) not in self._capabilities:
                yield key
            elif _CHANGING_CAPABILITY.fullmatch(key) or (
                key not in self._capabilities and self._is_presumably_unused(key, flavor)
            ):
                yield f"{key}, which Nova's filters may match against hosts"
        # A sum proves a fit only for single units of devices that are all alike.
        devices = sum(amount for resource, amount in flavor.request if resource not in _HOST_RESOURCES)
        if devices > 1 or (devices and self._has_device_traits):
            yield "which of a host's devices would serve it"

    def _not_shown(self, kind: Kind) -> Iterator[str]:
        """The needs about which the inventory says nothing."""
        if not self._is_complete and "hw:maxphysaddr_bits" in dict(kind.flavor.extra_specs):
            yield "hw:maxphysaddr_bits"
        for resource in amounts_of(kind.flavor, kind.image_properties):
            if resource not in ("VCPU", "MEMORY_MB") and self._is_left_out(resource):
                yield f"{resource}, which no host reports"
        for trait, how in self._derived(kind):
            if how == "required" and trait not in self._traits and (trait, how) not in kind.implied_traits:
                yield f"the trait {trait}, which no host reports"
        if not (self._architectures or self._is_complete) and (architecture := self._architecture_for(kind)):
            yield f"the architecture {architecture}, because no host reports one"

    def _derived(self, kind: Kind) -> Iterator[tuple[str, str]]:
        """The traits that Nova derives from other specs. Those from Nova's own inventory are in the kind already."""
        request, config = request_of(kind.flavor, kind.image_properties), self._config
        if not (self._is_complete and kind.flavor.request):
            yield from request.implied_traits().items()
        for trait in request.optional_traits(config, dict(kind.image_properties).get("disk_format")):
            if trait in self._traits or not config.assumed:
                yield trait, "required"

    def _architecture_for(self, kind: Kind) -> str | None:
        if "ImagePropertiesFilter" not in self._filters:
            return None
        usual = canonical_architecture(self._config.image_properties_default_architecture)
        return dict(scheduled_pairs(kind.image_properties)).get("hw_architecture") or usual or None

    def _specs(self, flavor: Flavor, scope: str, filter_name: str) -> Iterator[tuple[str, str]]:
        """The extra specs that this filter reads, without their scope. There are none if it is off."""
        for key, value in flavor.extra_specs if filter_name in self._filters else ():
            if key.startswith(scope) or ":" not in key:
                yield key.removeprefix(scope), value

    def _is_left_out(self, resource: str) -> bool:
        if resource in self._reported or resource in ("cpu", "memory"):
            return False
        # `cpu` stands for VCPU where no host pins CPUs, and all disks may be on a shared provider.
        return resource in ("VCPU", "DISK_GB") or not self._is_complete

    def _is_presumably_unused(self, key: str, flavor: Flavor) -> bool:
        """With the aggregate filter on, a flavor with an unscoped key that no aggregate has could not have booted."""
        if not self._config.assumed or ":" in key or key in self.metadata_keys:
            return False
        return AGGREGATE_SCOPE + key not in dict(flavor.extra_specs)


def _cells_asked_for(specs: dict[str, str], properties: Pairs) -> str:
    return specs.get("hw:numa_nodes") or dict(properties).get("hw_numa_nodes", "")


def _against_hardware(wanted: HardwareDemands, host: Host, architecture: str) -> Iterator[str]:
    own = {"hypervisor_type": host.hypervisor_type, "cpu_info:arch": architecture, **dict(host.capabilities)}
    family = hypervisor_family(host.hypervisor_type)
    for key, requirement in wanted.capabilities:
        if own.get(key) and satisfies(own[key], requirement):
            continue
        if key != "hypervisor_type":
            yield f"lacks the capability {key}={requirement}"
        elif hypervisor_family(requirement) != family:
            yield f"does not run the hypervisor {requirement}"
    if (name := wanted.image_hypervisor) and hypervisor_family(name) != family:
        yield f"does not run the hypervisor {name}"
    # The API does not tell what a host can emulate, so only its own architecture counts.
    if wanted.architecture and wanted.architecture != architecture:
        yield f"does not have the architecture {wanted.architecture}"
    if 0 < host.numa_cells < wanted.numa_cells:
        yield f"has fewer than {wanted.numa_cells} NUMA cells"
    if wanted.vm_mode != "hvm":
        yield f"is not known to offer the VM mode {wanted.vm_mode}"


def _against_aggregates(wanted: AggregateDemands, metadata: Pairs) -> Iterator[str]:
    def values(key: str) -> list[str]:
        return [value for name, value in metadata if name == key]

    for key, requirement in wanted.specs:
        if not any(satisfies(value, requirement) for value in values(key)):
            yield f"is in no aggregate with {key}={requirement}"
    for key, value in wanted.image_properties:
        if (allowed := values(key)) and value not in allowed:
            yield f"is in an aggregate for images whose {key} is not {value}"
    if wanted.flavor_name is not None and (allowed := values("instance_type")) and wanted.flavor_name not in allowed:
        yield "is in an aggregate for other flavors"


def admitted_projects(host: Host) -> frozenset[str] | None:
    """None if the host is open to all."""
    tenants = [value for key, value in metadata_of(host.aggregates) if key.startswith(_TENANTS)]
    if not tenants:
        return host.allowed_projects or None
    return frozenset(t for t in tenants if t and (not host.allowed_projects or t in host.allowed_projects))


def named_projects(host: Host) -> frozenset[str]:
    """Those that `Rules.against_project` may admit to this host although it refuses others."""
    return _tenants(host.aggregates).union(admitted_projects(host) or ())


@lru_cache(maxsize=4096)
def metadata_of(aggregates: tuple[Aggregate, ...]) -> Pairs:
    """As Nova reads it: a value is a comma-separated list, and a host has those of all its aggregates."""
    return tuple(
        (key, value.strip())
        for aggregate in aggregates
        for key, values in aggregate.metadata
        for value in values.split(",")
    )


def _tenants(aggregates: Collection[Aggregate]) -> frozenset[str]:
    """As Nova's request filter reads them, which takes a whole value for one project."""
    return frozenset(value for a in aggregates for key, value in a.metadata if key.startswith(_TENANTS))


@lru_cache(maxsize=4096)
def _traits(specs: Pairs) -> Pairs:
    return tuple((match[1], value.strip().lower()) for key, value in specs if (match := _TRAIT_KEY.fullmatch(key)))
