"""Works out for a fleet file or a cluster what Nova's own inventory tells: the resources that each VM takes."""

from collections.abc import Sequence
from functools import cache

from msgspec.structs import replace

from sparehost.model.fleet import Aggregate, Flavor, Fleet, Host, Kind, Pairs
from sparehost.model.nova_config import ASSUMED, NovaConfig
from sparehost.model.request import amounts_of, deciding_properties
from sparehost.model.vms import VM_COUNT

VM_LIMIT = "max_instances_per_host"


def as_scheduled(fleet: Fleet, given: NovaConfig | None = None) -> Fleet:
    """Settings that are `given` replace those of the fleet. A flavor whose `request` is known keeps it."""
    if fleet.from_nova and given in (None, fleet.nova):
        return fleet
    fleet = replace(fleet, nova=given or fleet.nova)
    config, hosts = fleet.nova or ASSUMED, fleet.hosts.values()
    reported = {resource for host in hosts for resource in host.capacity}
    aggregates = {aggregate for own in {host.aggregates for host in hosts} for aggregate in own}
    counting, pinning = counts_vms(tuple(aggregates), config), "PCPU" in reported

    @cache
    def completed(flavor: Flavor, image_properties: Pairs) -> Flavor | None:
        """None if it takes no more than its `needs` say already."""
        amounts = amounts_of(flavor, image_properties)
        amounts |= {VM_COUNT: 1} if counting or VM_COUNT in reported else {}
        whole = replace(flavor, request=tuple(sorted(amounts.items())))
        is_same = not pinning and flavor.needs == {r: n for r, n in whole.needs.items() if r != "VCPU"}
        return None if is_same else whole

    excluded = {vm.kind for host in hosts if host.excluded for vm in fleet.vms[host.name] if vm.kind}
    kinds: dict[Kind | None, Kind] = {
        kind: replace(kind, flavor=flavor)
        for kind in (*fleet.kinds(), *excluded)
        if (flavor := completed(kind.flavor, kind.image_properties and deciding_properties(kind.image_properties)))
    }
    if kinds:
        vms = {
            name: tuple([replace(vm, kind=kinds[vm.kind]) if vm.kind in kinds else vm for vm in own])
            for name, own in fleet.vms.items()
        }
        fleet = replace(fleet, vms=vms)
    if counting or pinning:
        by_name = {host.name: _completed_host(host, config, counting=counting, pinning=pinning) for host in hosts}
        fleet = replace(fleet, hosts=by_name)
    return fleet


def _completed_host(host: Host, config: NovaConfig, *, counting: bool, pinning: bool) -> Host:
    if not host.has_capacity:
        return host
    capacity = dict(host.capacity)
    if pinning:
        capacity.setdefault("VCPU", max(0, capacity["cpu"] - capacity.get("PCPU", 0)))
    if counting:
        limit = vm_limit(host.aggregates, config)
        capacity[VM_COUNT] = min(limit, capacity.get(VM_COUNT, limit))
    return replace(host, capacity=capacity)


def unheeded_keys(fleet: Fleet) -> list[str]:
    """The keys of flavors and aggregates that the aggregate filters would read, if those are merely taken to be off."""
    if not (fleet.nova and fleet.nova.filters_assumed):
        return []
    kinds = {vm.kind for own in fleet.vms.values() for vm in own if vm.kind}
    asked = {key for kind in kinds for key, _ in (*kind.flavor.extra_specs, *kind.image_properties)}
    offered = {key for host in fleet.hosts.values() for aggregate in host.aggregates for key, _ in aggregate.metadata}
    return sorted(
        {key for key in asked if key.startswith("aggregate_instance_extra_specs:")}
        | {key for key in asked & offered if not key.startswith("trait:")}
        | {key for key in offered if key in ("instance_type", VM_LIMIT) or key.startswith("filter_tenant_id")}
    )


def counts_vms(aggregates: Sequence[Aggregate], config: NovaConfig) -> bool:
    if config.assumed:
        return any(key == VM_LIMIT for aggregate in aggregates for key, _ in aggregate.metadata)
    return bool({"NumInstancesFilter", "AggregateNumInstancesFilter"} & set(config.enabled_filters))


def vm_limit(aggregates: Sequence[Aggregate], config: NovaConfig) -> int:
    usual = config.max_instances_per_host
    if "AggregateNumInstancesFilter" not in config.enabled_filters:
        return usual
    try:
        own = min(int(value) for aggregate in aggregates for key, value in aggregate.metadata if key == VM_LIMIT)
    except ValueError:  # There is none, or one is not a number and Nova ignores them all.
        own = usual
    return max(0, min(own, usual) if "NumInstancesFilter" in config.enabled_filters else own)
