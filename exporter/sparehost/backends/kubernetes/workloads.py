"""Hypervisor and VirtualMachine resources, read into a fleet. Fields that we do not use are ignored."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from msgspec.structs import replace

from sparehost.model import fleet as model
from sparehost.model.reservation import Reservation, Slot
from sparehost.model.units import MIB
from sparehost.reading.fields import Fields, parse_flag, read_reported_resources
from sparehost.text import counted, listed

ZONE_LABEL = "topology.kubernetes.io/zone"
GROUPS_UNKNOWN = (
    "No VirtualMachine records a server group, so affinity and anti-affinity are unknown. "
    "With --os-cloud, sparehost reads them from Nova."
)
IMAGES_UNKNOWN = (
    "No VirtualMachine records image properties, so what images need from a host is unknown. "
    "With --os-cloud, sparehost reads them from Nova."
)
POLICY_UNKNOWN = "Some VMs are in a server group whose id or policy is unknown, so its rule was not checked."

_DISABLED_TRAIT = "COMPUTE_STATUS_DISABLED"
_HYPERVISOR_TYPES = {"kvm": "QEMU", "ch": "CH"}
_POLICIES = {policy.value: policy for policy in model.GroupPolicy}
_MOST_INSTANCES = 10_000
_NOVA_STATUSES = {
    **dict.fromkeys(("", "ACTIVE", "MIGRATING", "REBOOT", "HARD_REBOOT", "PASSWORD", "REBUILD"), model.VMState.ACTIVE),
    **dict.fromkeys(("RESIZE", "VERIFY_RESIZE", "REVERT_RESIZE"), model.VMState.RESIZED),
    **{state.name: state for state in model.VMState},
    "SHUTOFF": model.VMState.STOPPED,
    "RESCUE": model.VMState.RESCUED,
    "BUILD": model.VMState.BUILDING,
}


class Hypervisor(NamedTuple):
    host: model.Host
    instances: tuple[str, ...]
    instance_count: int


class VirtualMachine(NamedTuple):
    vm: model.VM
    group: model.ServerGroup | None


class Workloads(NamedTuple):
    hypervisors: Collection[Hypervisor]
    machines: Collection[VirtualMachine]
    warnings: Sequence[str] = ()
    complete: bool = False
    """Nova has told the server groups and the image properties, so a VM that shows none has none."""
    project_names: Mapping[str, str] = {}


def read_hypervisor(resource: Fields) -> Hypervisor:
    metadata, spec, status = map(resource.section, ("metadata", "spec", "status"))
    name, labels = metadata.required("name"), metadata.text_map("labels")
    if model.RACK_LABEL in labels:
        labels.setdefault("rack", labels[model.RACK_LABEL])
    groups = list(spec.entries("groups"))
    grouped_traits = filter(None, (group.section("trait").text("name") for group in groups))
    traits = frozenset((*status.texts("traits"), *spec.texts("customTraits"), *grouped_traits))
    architecture = status.section("capabilities").text("cpuArch")
    hypervisor_type = status.section("domainCapabilities").text("hypervisorType", "kvm")
    host = model.Host(
        name=name,
        zone=labels.get(ZONE_LABEL, ""),
        capacity=read_reported_resources(status.section("capacity"))
        | read_reported_resources(status.section("effectiveCapacity")),
        state=_host_state(spec, status, traits),
        hypervisor_type=_HYPERVISOR_TYPES.get(hypervisor_type, hypervisor_type),
        traits=traits,
        aggregates=_aggregates(spec, status, groups),
        allowed_projects=frozenset(spec.texts("allowedProjects")),
        labels=labels,
        excluded=not spec.parsed("highAvailability", parse_flag, True),
        architecture="" if architecture == "unknown" else architecture,
        numa_cells=len(status.items("cells")),
    )
    instances = {entry.text("id") for entry in status.entries("instances")}
    count = max(_count(status.text("numInstances")), len(instances))
    return Hypervisor(host, tuple(sorted(instances - {""})), min(count, _MOST_INSTANCES))


def _aggregates(spec: Fields, status: Fields, groups: Sequence[Fields]) -> tuple[model.Aggregate, ...]:
    metadata: dict[str, dict[str, str]] = {name: {} for name in spec.texts("aggregates")}
    grouped = [group.section("aggregate") for group in groups if group.raw.get("aggregate")]
    for entry in (*grouped, *status.entries("aggregates")):
        metadata.setdefault(entry.text("name"), {}).update(entry.text_map("metadata"))
    return tuple(model.Aggregate(name, tuple(sorted(metadata[name].items()))) for name in sorted(metadata))


def _count(text: str) -> int:
    return int(text.lstrip("0")[:9] or 0) if text.isascii() and text.isdigit() else 0


def _host_state(spec: Fields, status: Fields, traits: Collection[str]) -> model.HostState:
    if spec.text("maintenance").lower() == "ha":
        return model.HostState.DOWN
    is_true = {c.text("type"): c.text("status").lower() == "true" for c in status.entries("conditions")}
    disabled = is_true.get("HypervisorDisabled") or is_true.get("Terminating") or not is_true.get("Ready", True)
    # Placement offers no host with this trait, so Cortex is never asked about it.
    disabled = disabled or _DISABLED_TRAIT in traits
    return model.HostState.DISABLED if disabled or spec.text("maintenance") else model.HostState.UP


def read_virtual_machine(resource: Fields) -> VirtualMachine:
    spec, status = resource.section("spec"), resource.section("status").section("nova")
    nova, resources = spec.section("nova"), read_reported_resources(spec.section("resources"))
    vcpus, memory_mb = resources.get("cpu", 0), math.ceil(resources.get("memory", 0) / MIB)
    flavor, image, ownership, grouping = map(nova.section, ("flavor", "image", "ownership", "instanceGroup"))
    kind = model.Kind(
        zone=spec.text("az"),
        project=ownership.text("project"),
        domain=ownership.text("domain"),
        flavor=model.Flavor(flavor.text("name"), vcpus, memory_mb, tuple(flavor.text_map("extraSpecs").items())),
        image_properties=tuple(image.text_map("properties").items()),
    )
    policy = _POLICIES.get(grouping.text("policy").lower())
    group = model.ServerGroup(grouping.text("uuid"), policy) if policy and grouping.text("uuid") else None
    vm = model.VM(
        id=resource.section("metadata").required("name"),
        host=status.text("host"),
        kind=_shared(kind) if vcpus and memory_mb and nova.raw else None,
        state=_NOVA_STATUSES.get(status.text("status").upper(), model.VMState.UNKNOWN),
        group=group.id if group else None,
        # A VM that boots from a volume has no image.
        local_disks=bool(image.text("uuid")),
        caveats=(POLICY_UNKNOWN,) if not group and any(grouping.raw.values()) else (),
        rebuilding=status.text("status").upper() == "REBUILD",
    )
    return VirtualMachine(vm, group)


@lru_cache(maxsize=65536)
def _shared(kind: model.Kind) -> model.Kind:
    return kind


def assemble(found: Workloads, recorded: Iterable[Reservation] = (), slots: Iterable[Slot] = ()) -> model.Fleet:
    """A host runs what Nova says it runs, and also whatever it lists itself."""
    hypervisors, machines = found.hypervisors, found.machines
    hosts = {hypervisor.host.name: hypervisor.host for hypervisor in hypervisors}
    known = {machine.vm.id: machine.vm for machine in machines}
    vms = [_on(vm, hosts[vm.host]) for vm in known.values() if vm.host in hosts]
    recorded_on: dict[str, set[str]] = {}
    for vm in vms:
        if vm.state not in model.OFF_HOST_STATES:
            recorded_on.setdefault(vm.host, set()).add(vm.id)
    for host, instances, count in hypervisors:
        unnamed = count - len(recorded_on.get(host.name, set()).union(instances))
        vms += [model.VM(f"{host.name}/unlisted-{number + 1}", host.name, None) for number in range(unnamed)]
        for instance in instances:
            if (listed_vm := known.get(instance)) is None:
                vms.append(model.VM(instance, host.name, None))
            elif listed_vm.host not in hosts:
                vms.append(_on(listed_vm, host))
            # A dead host's own list never changes again, so for a down host we go by Nova's record.
            elif listed_vm.host != host.name and host.state is not model.HostState.DOWN:
                vms.append(replace(_on(listed_vm, host), shadow=True, rebuilding=False))

    placed = {vm.id for vm in vms}
    strays = [vm for vm in known.values() if vm.host and vm.id not in placed and vm.state not in model.OFF_HOST_STATES]
    warnings = [*found.warnings, *(() if found.complete else _never_recorded(vms))]
    if strays:
        warnings.append(
            f"{counted(len(strays), 'VM')} not judged because there is no Hypervisor named "
            f"{listed(sorted({vm.host for vm in strays}))}."
        )
    groups = sorted({machine.group for machine in machines if machine.group}, key=_strictest_last)
    by_id = {group.id: group for group in groups}
    fleet = model.Fleet.of(hosts.values(), vms, by_id.values(), recorded, warnings, slots)
    return replace(fleet, project_names=found.project_names)


def _never_recorded(vms: Sequence[model.VM]) -> Iterator[str]:
    """vm-operator has fields for these, but its sync with Nova does not fill them."""
    if not any(vm.kind for vm in vms):
        return
    if not any(vm.group for vm in vms):
        yield GROUPS_UNKNOWN
    if not any(vm.kind and vm.kind.image_properties for vm in vms):
        yield IMAGES_UNKNOWN


def _on(vm: model.VM, host: model.Host) -> model.VM:
    if vm.kind is not None and not vm.kind.zone:
        vm = replace(vm, kind=_shared(replace(vm.kind, zone=host.zone)))
    return vm if vm.host == host.name else replace(vm, host=host.name)


def _strictest_last(group: model.ServerGroup) -> tuple[int, bool, str]:
    """Only Nova tells a group's limit and its name, so a record that has them wins."""
    return -list(model.GroupPolicy).index(group.policy), group.max_server_per_host is not None, group.name
