"""Turns a survey into a fleet. A compute service, its hypervisor and its providers become one host."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence

from msgspec.structs import replace

from sparehost.backends.openstack import hints
from sparehost.backends.openstack.client import Reply
from sparehost.backends.openstack.nova import is_our_hold
from sparehost.backends.openstack.providers import DISABLED_TRAIT, Provider, Storage, allocations_of
from sparehost.backends.openstack.records import ADDRESSES, HOST
from sparehost.backends.openstack.servers import Surroundings, is_being_deleted, read_server
from sparehost.backends.openstack.survey import Survey, is_excluded
from sparehost.config.settings import Settings
from sparehost.model import fleet as model
from sparehost.model import scheduling
from sparehost.model.nova_config import NovaConfig
from sparehost.model.request import as_pairs
from sparehost.model.site import SHARED_DISKS_TRAIT
from sparehost.model.units import MIB
from sparehost.model.vms import VM_COUNT
from sparehost.text import counted, listed

# The names that ComputeCapabilitiesFilter knows a hypervisor's lasting figures by.
_CAPABILITIES = {
    "cpu_info": "cpu_info",
    "host_ip": "host_ip",
    "hypervisor_hostname": "hypervisor_hostname",
    "hypervisor_version": "hypervisor_version",
    "nodename": "hypervisor_hostname",
    "total_usable_disk_gb": "local_gb",
    "total_usable_ram_mb": "memory_mb",
    "vcpus_total": "vcpus",
}


def assemble(survey: Survey, settings: Settings) -> model.Fleet:
    config, services = settings.nova_config, {service["host"]: service for service in survey.services}
    memberships, label_keys = _memberships(survey.aggregates), _label_keys(settings)
    counts_vms = scheduling.counts_vms([aggregate for own in memberships.values() for aggregate in own], config)
    vms = list(_vms(survey, services, config, counts_vms=counts_vms))
    without_service = [vm for vm in vms if vm.host not in services]
    vms = [vm for vm in vms if vm.host in services]

    kinds = {vm.kind for vm in vms if vm.kind}
    flavors = {kind.flavor for kind in kinds}
    hinted = sorted({trait for kind in kinds for trait, _ in kind.implied_traits if hints.is_made_up(trait)})
    keys = {key.removeprefix("capabilities:") for flavor in flavors for key, _ in flavor.extra_specs}
    asked, occupied = set(filter(_is_readable_capability, keys)), {vm.host for vm in vms}
    pinning = any("PCPU" in provider.inventories for tree in survey.trees.values() for provider in tree)
    hosts = []
    for name, service in services.items():
        nodes, aggregates = survey.nodes.get(name, ()), tuple(sorted(memberships.get(name, ())))
        tree = survey.trees.get(name, ())
        host = _read_host(service, nodes[0] if nodes else {}, tree, asked, occupied=name in occupied, pinning=pinning)
        if name in survey.unmirrored:
            host = replace(host, capacity={})
        elif counts_vms and host.capacity:
            host = replace(host, capacity={**host.capacity, VM_COUNT: scheduling.vm_limit(aggregates, config)})
        address = nodes[0].get("host_ip") if nodes else None
        traits = host.traits.union(
            hints.traits_offered(hinted, address, {aggregate.name for aggregate in aggregates}),
            (SHARED_DISKS_TRAIT + storage.name for storage in survey.shared_disks if _reaches(tree, storage)),
        )
        host = replace(host, aggregates=aggregates, traits=traits, excluded=is_excluded(nodes))
        hosts.append(replace(host, labels=_labels_of(aggregates, label_keys)))

    warnings = [*_warnings(survey, hosts, without_service), *_unseen(survey, config)]
    fleet = model.Fleet.of(hosts, vms, map(_group, survey.groups), warnings=warnings, nova=config)
    return replace(fleet, evacuated=_evacuated(survey, services), project_names=survey.project_names)


def _evacuated(survey: Survey, services: Mapping[str, Reply]) -> dict[str, str]:
    """An evacuated VM keeps its allocation on the down host until that host's service starts again."""
    return {
        server_id: host
        for host, guests in survey.guests.items()
        if host in services and is_down(services[host])
        for consumer, server_id in guests.items()
        if server_id == consumer and survey.servers[server_id][HOST] not in (host, None)
    }


def _vms(survey: Survey, services: Mapping[str, Reply], config: NovaConfig, *, counts_vms: bool) -> Iterator[model.VM]:
    traits = {trait for tree in survey.trees.values() for provider in tree for trait in provider.traits}
    surroundings = Surroundings(config, survey.images, traits, counts_vms, survey.attachments, survey.servers)
    groups = {member: group["id"] for group in survey.groups for member in group["members"]}
    allocations = {host: allocations_of(tree) for host, tree in survey.trees.items()}
    kinds: dict[model.Kind | None, model.Kind | None] = {}
    metadata: dict[model.Pairs, model.Pairs] = {}
    dead = {host for host, service in services.items() if is_down(service)}

    def read(server_id: str, host: str) -> model.VM:
        zone, allocated = services.get(host, {}).get("zone"), allocations.get(host, {}).get(server_id, Counter())
        storage = _storage_of(server_id, survey.trees.get(host, ()), survey.shared_disks)
        vm = read_server(survey.servers[server_id], zone, groups.get(server_id), surroundings, allocated, storage)
        kind, pairs = kinds.setdefault(vm.kind, vm.kind), metadata.setdefault(vm.metadata, vm.metadata)
        if host in dead and is_being_deleted(survey.servers[server_id]):
            vm = replace(vm, abandoned=True, protect=False)
        return replace(vm, kind=kind, metadata=pairs)

    def passing(vm: model.VM, host: str) -> model.VM:
        """It takes room while it boots, is unshelved or is deleted."""
        state = vm.state if vm.state is model.VMState.BUILDING else model.VMState.ACTIVE
        return replace(vm, host=host, state=state, shadow=True, obstacles=(), rebuilding=False)

    vms: dict[str, model.VM] = {}
    for vm in (read(server_id, server[HOST]) for server_id, server in survey.servers.items() if server[HOST]):
        if vm.state not in model.OFF_HOST_STATES:
            vms[vm.id] = vm
        elif vm.id in allocations.get(vm.host, ()):
            yield passing(vm, vm.host)
    yield from vms.values()

    for host, guests in survey.guests.items():
        for guest in {server_id or consumer for consumer, server_id in guests.items()}:
            if guest not in survey.servers:
                yield model.VM(guest, host, None, shadow=True)
            elif (known := vms.get(guest)) is None:
                if survey.servers[guest][HOST] != host or guest not in allocations[host]:
                    yield passing(read(guest, host), host)
            # What an evacuation leaves on a down host stays until its service starts again.
            elif known.host != host and host in services and not is_down(services[host]):
                yield replace(known, host=host, state=model.VMState.ACTIVE, shadow=True, rebuilding=False)


def _storage_of(server_id: str, tree: Sequence[Provider], shared: Sequence[Storage]) -> str | None:
    """The trait of the sharing provider from which a server's disks come."""
    if not shared:
        return None
    found = [storage for storage in shared if server_id in storage.provider.allocations]
    # The server may have been deleted since it was listed.
    if not found and not any("DISK_GB" in provider.inventories for provider in tree):
        found = [storage for storage in shared if _reaches(tree, storage)]
    return SHARED_DISKS_TRAIT + found[0].name if found else None


def _reaches(tree: Sequence[Provider], storage: Storage) -> bool:
    if storage.members:
        return any(provider.uuid in storage.members for provider in tree)
    return not any("DISK_GB" in provider.inventories for provider in tree)


def _memberships(aggregates: Sequence[Reply]) -> dict[str, list[model.Aggregate]]:
    memberships: dict[str, list[model.Aggregate]] = {}
    for entry in aggregates:
        aggregate = model.Aggregate(entry["name"], as_pairs(entry.get("metadata") or {}))
        for host in entry["hosts"]:
            memberships.setdefault(host, []).append(aggregate)
    return memberships


def _label_keys(settings: Settings) -> set[str]:
    """A key of an aggregate's metadata makes a label only if a setting may read it."""
    selectors = [settings.host_selector, *(rule.labels for rule in settings.failure_domains)]
    selectors += [rule.labels for rule in settings.host_rules]
    selected = (key for selector in selectors for key, _ in selector)
    return set(filter(None, ("rack", settings.failure_domain_label, settings.cell_label, *selected)))


def _group(group: Reply) -> model.ServerGroup:
    limit = (group.get("rules") or {}).get("max_server_per_host")
    policy = model.GroupPolicy(group["policy"])
    return model.ServerGroup(group["id"], policy, int(limit) if limit else None, group.get("name") or "")


def _warnings(survey: Survey, hosts: Sequence[model.Host], without_service: Sequence[model.VM]) -> Iterator[str]:
    if without_service:
        names = listed(sorted({vm.host for vm in without_service}))
        yield f"{counted(len(without_service), 'VM')} not judged because there is no compute service named {names}."
    if survey.unmirrored:
        names = listed(sorted(survey.unmirrored))
        yield f"Placement lacks some aggregates of {names}. Run `nova-manage placement sync_aggregates`."
    enabled = {service["host"] for service in survey.services if service["status"] == "enabled"}
    if stale := sorted(host.name for host in hosts if host.state is model.HostState.DISABLED and host.name in enabled):
        yield f"Placement still has {listed(stale)} as disabled, although Nova says enabled."
    if clusters := sorted(host for host, nodes in survey.nodes.items() if len(nodes) > 1 and not is_excluded(nodes)):
        yield f"The capacity of {listed(clusters)} is unknown because sparehost expects one hypervisor on each host."


def _unseen(survey: Survey, config: NovaConfig) -> Iterator[str]:
    volumes, ports, shares = survey.attachments
    if survey.glance_refusal:
        yield f"The traits that images require are unknown: {survey.glance_refusal}."
    if volumes.failure:
        yield f"The images and the encryption of some volumes are unknown: {volumes.failure}."
    if ports.failure and any(survey.servers[server][ADDRESSES] for server in ports.unread):
        yield f"It is unknown whether some VMs have SR-IOV or accelerator ports: {ports.failure}."
    if shares.failure:
        yield f"It is unknown whether some VMs have shares: {shares.failure}."
    if survey.servers and not survey.shows_hints and hints.may_apply(config):
        advice = " If no filter reads hints, --nova-filters ends this warning." if config.assumed else ""
        yield f"This Nova is too old to show scheduler hints, such as same_host, which can stop an evacuation.{advice}"


def is_down(service: Reply) -> bool:
    return bool(service["state"] != "up" or service["forced_down"])


def is_disabled(service: Reply) -> bool:
    """By someone else."""
    return service["status"] != "enabled" and not is_our_hold(service)


def state_of(service: Reply, *, occupied: bool) -> model.HostState:
    disabled = is_disabled(service)
    if is_down(service):
        return model.HostState.DISABLED if disabled and not occupied else model.HostState.DOWN
    return model.HostState.DISABLED if disabled else model.HostState.UP


def _is_readable_capability(key: str) -> bool:
    return key == "host" or key.partition(":")[0] in _CAPABILITIES


def _read_host(
    service: Reply, node: Reply, tree: Sequence[Provider], asked: Collection[str], *, occupied: bool, pinning: bool
) -> model.Host:
    """`asked` names the capabilities that flavors ask about. `pinning` is whether any host has pinned CPUs."""
    traits = frozenset(trait for provider in tree if provider.uuid == provider.root for trait in provider.traits)
    disabled_by_us = is_our_hold(service)
    state = state_of(service, occupied=occupied)
    # Placement goes by the trait, which can outlast the disabling.
    if state is model.HostState.UP and DISABLED_TRAIT in traits and not disabled_by_us:
        state = model.HostState.DISABLED
    cpus = node.get("cpu_info") or {}
    return model.Host(
        name=service["host"],
        zone=service["zone"],
        capacity=_capacity(tree, pinning=pinning),
        state=state,
        hypervisor_type=node.get("hypervisor_type") or "unknown",
        hypervisor_version=int(node.get("hypervisor_version") or 0),
        traits=traits - {DISABLED_TRAIT},
        disabled_by_us=disabled_by_us,
        units=_units(tree),
        device_traits=frozenset(trait for p in tree if p.uuid != p.root for trait in p.traits),
        architecture=cpus.get("arch") or "",
        numa_cells=int((cpus.get("topology") or {}).get("cells") or 0),
        capabilities=_capabilities(service, node, asked),
        forced_down=bool(service["forced_down"]) if is_down(service) else None,
        disabled_too=is_down(service) and is_disabled(service),
    )


def _labels_of(aggregates: Sequence[model.Aggregate], keys: Collection[str]) -> dict[str, str]:
    values: dict[str, set[str]] = {}
    for key, value in (pair for aggregate in aggregates for pair in aggregate.metadata):
        if key in keys:
            values.setdefault(key, set()).add(value.strip())
    labels = {label: ",".join(sorted(own)) for label, own in values.items()}
    if model.RACK_LABEL in keys and "rack" in labels:
        labels.setdefault(model.RACK_LABEL, labels["rack"])
    return labels


def _usable(inventory: Reply) -> int:
    return max(0, int((inventory["total"] - inventory["reserved"]) * inventory["allocation_ratio"]))


def _capacity(tree: Sequence[Provider], *, pinning: bool) -> dict[str, int]:
    totals = Counter[str]()
    for provider in tree:
        totals.update({name: _usable(inventory) for name, inventory in provider.inventories.items()})
    if not totals:
        return {}
    capacity = {"cpu": totals["VCPU"] + totals["PCPU"], "memory": totals.pop("MEMORY_MB", 0) * MIB}
    return capacity | {name: total for name, total in sorted(totals.items()) if pinning or name != "VCPU"}


def _units(tree: Sequence[Provider]) -> tuple[model.Unit, ...]:
    """A VM takes each resource from one provider, so the largest of them sets the limit."""
    units = sorted(
        model.Unit(name, min(inventory["max_unit"], _usable(inventory)), inventory["min_unit"], inventory["step_size"])
        for provider in tree
        for name, inventory in provider.inventories.items()
    )
    return tuple({unit.resource: unit for unit in units}.values())


def _capabilities(service: Reply, node: Reply, asked: Collection[str]) -> model.Pairs:
    known = {"host": service["host"]} | {name: node.get(field) for name, field in _CAPABILITIES.items()}
    found = []
    for key in sorted(asked):
        value: object = known
        for part in key.split(":"):
            value = value.get(part) if isinstance(value, dict) else None
        found.append((key, "" if value is None else str(value)))
    return tuple(found)
