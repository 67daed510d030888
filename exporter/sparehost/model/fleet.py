"""One complete snapshot of a cloud, whichever inventory it came from, and the changes that can be tried on it."""

from collections.abc import Callable, Iterable, Mapping
from enum import StrEnum
from functools import cached_property
from operator import attrgetter
from typing import Self, TypeVar, cast

from msgspec import Struct
from msgspec.structs import replace

from sparehost.errors import InputError
from sparehost.model.masakari import Masakari
from sparehost.model.nova_config import NovaConfig
from sparehost.model.reservation import Reservation, Slot
from sparehost.model.treatment import USUAL, Treatment
from sparehost.model.units import MIB

Pairs = tuple[tuple[str, str], ...]
"""A sorted, hashable string map."""

Resources = Mapping[str, int]
"""`cpu` in cores, `memory` in bytes, and any other resource class by its name."""

RACK_LABEL = "kubernetes.metal.cloud.sap/bb"

_T = TypeVar("_T")


class HostState(StrEnum):
    UP = "up"
    DISABLED = "disabled"
    DOWN = "down"


class VMState(StrEnum):
    """Nova's `vm_state`."""

    ACTIVE = "active"
    STOPPED = "stopped"
    ERROR = "error"
    BUILDING = "building"
    PAUSED = "paused"
    SUSPENDED = "suspended"
    RESCUED = "rescued"
    RESIZED = "resized"
    SHELVED = "shelved"
    SHELVED_OFFLOADED = "shelved_offloaded"
    SOFT_DELETED = "soft-delete"
    DELETED = "deleted"
    UNKNOWN = "unknown"


OFF_HOST_STATES = frozenset({VMState.DELETED, VMState.SHELVED_OFFLOADED})


class GroupPolicy(StrEnum):
    AFFINITY = "affinity"
    ANTI_AFFINITY = "anti-affinity"
    SOFT_AFFINITY = "soft-affinity"
    SOFT_ANTI_AFFINITY = "soft-anti-affinity"


def is_true(value: str) -> bool:
    """As Nova reads a boolean in an extra spec or an image property."""
    return value.strip().lower() in ("1", "t", "true", "on", "y", "yes")


class Flavor(Struct, frozen=True, order=True, cache_hash=True, dict=True):
    name: str
    vcpus: int
    memory_mb: int
    extra_specs: Pairs = ()
    request: tuple[tuple[str, int], ...] = ()
    """All that such a VM takes, by Placement's resource classes. Empty where `needs` can do without."""

    @cached_property
    def needs(self) -> Resources:
        """All that one such VM takes: `cpu`, `memory`, and any other resource, as in `resources:VGPU=1`."""
        if self.request:
            taken = dict(self.request)
            memory = taken.pop("MEMORY_MB", 0) * MIB
            return {"cpu": taken.get("VCPU", 0) + taken.get("PCPU", 0), "memory": memory, **taken}
        amounts = {"cpu": self.vcpus, "memory": self.memory_mb * MIB}
        for key, value in self.extra_specs:
            scope, _, resource = key.partition(":")
            is_amount = value.isascii() and value.isdigit() and len(value) < 19 and int(value) > 0
            if (
                scope.startswith("resources")
                and resource not in ("", "VCPU", "MEMORY_MB", "cpu", "memory")
                and is_amount
            ):
                amounts[resource] = amounts.get(resource, 0) + int(value)
        return amounts

    @cached_property
    def size(self) -> tuple[int, int]:
        """The order in which VMs count as larger."""
        return self.needs["memory"], self.needs["cpu"]

    @cached_property
    def has_vtpm(self) -> bool:
        return bool(dict(self.extra_specs).get("hw:tpm_version"))

    @cached_property
    def has_accelerator(self) -> bool:
        return bool(dict(self.extra_specs).get("accel:device_profile"))

    @cached_property
    def has_pci_alias(self) -> bool:
        return bool(dict(self.extra_specs).get("pci_passthrough:alias"))

    @cached_property
    def encrypts_memory(self) -> bool:
        return is_true(dict(self.extra_specs).get("hw:mem_encryption", "")) or "MEM_ENCRYPTION_CONTEXT" in self.needs


class Kind(Struct, frozen=True, order=True, cache_hash=True, gc=False):
    """All that the scheduler sees of a VM. VMs of one kind share one question."""

    zone: str
    project: str
    flavor: Flavor
    domain: str = ""
    image_properties: Pairs = ()
    implied_traits: Pairs = ()
    """Those that Nova derives from other specs, each `required` or `forbidden`."""
    image_unknown: bool = False
    """Its image could not be read, and may ask for more."""


class Obstacle(StrEnum):
    """What keeps a VM from being evacuated, and neither its state nor its flavor shows."""

    SHARE = "attached share"
    ACCELERATOR_PORT = "accelerator port"
    SAME_HOST_HINT = "same_host hint"
    NEVER_STARTED = "never started"
    BUILDING = "still building"
    """Its host is down, or its boot has hung."""
    LOCAL_DISKS = "local disks"
    """Nova would evacuate it, but with blank disks."""


class VM(Struct, frozen=True, gc=False):
    id: str
    host: str
    kind: Kind | None
    """None if the host runs this VM but its details are unknown."""
    state: VMState = VMState.ACTIVE
    group: str | None = None
    shadow: bool = False
    """The VM belongs to another host but takes room here too, as during a migration."""
    name: str = ""
    metadata: Pairs = ()
    local_disks: bool = False
    """It has a root or an ephemeral disk on its host. Swap does not count, nor do disks from a sharing provider."""
    obstacles: tuple[Obstacle, ...] = ()
    caveats: tuple[str, ...] = ()
    """What may keep this VM from coming back, and could not be checked."""
    protect: bool = True
    priority: int = 0
    """A VM with a higher one is placed and evacuated first."""
    rebuilding: bool = False
    """Nova is evacuating or rebuilding it, so it does not run, whatever its state. Its host changes only at the end."""
    abandoned: bool = False
    """Its owner was deleting it, and its host is down, so the deletion cannot end. Then `protect` is false."""


def with_boots_cut_off(vms: tuple[VM, ...]) -> tuple[VM, ...]:
    """The VMs of a host that is down. Those that were building stay so, and Nova does not evacuate them."""
    ids = {vm.id for vm in vms if vm.state is VMState.BUILDING and not vm.shadow and not vm.obstacles}
    return tuple(replace(vm, obstacles=(Obstacle.BUILDING,)) if vm.id in ids else vm for vm in vms) if ids else vms


class ServerGroup(Struct, frozen=True):
    id: str
    policy: GroupPolicy
    max_server_per_host: int | None = None
    name: str = ""

    @property
    def limit(self) -> int | None:
        """How many members one host may run."""
        return (self.max_server_per_host or 1) if self.policy is GroupPolicy.ANTI_AFFINITY else None


class Aggregate(Struct, frozen=True, order=True, cache_hash=True):
    name: str
    metadata: Pairs = ()


class Unit(Struct, frozen=True, order=True):
    """The amounts of one of Placement's resource classes that a single VM may take."""

    resource: str
    most: int
    least: int = 1
    step: int = 1

    def allows(self, amount: int) -> bool:
        return self.least <= amount <= self.most and amount % self.step == 0


class Host(Struct, frozen=True):
    name: str
    zone: str
    capacity: Resources = {}
    state: HostState = HostState.UP
    hypervisor_type: str = "QEMU"
    traits: frozenset[str] = frozenset()
    aggregates: tuple[Aggregate, ...] = ()
    allowed_projects: frozenset[str] = frozenset()
    labels: Mapping[str, str] = {}
    excluded: bool = False
    disabled_by_us: bool = False
    """We have disabled its service to keep new VMs off it. That does not count toward its state."""
    units: tuple[Unit, ...] = ()
    device_traits: frozenset[str] = frozenset()
    """Those of its nested resource providers, such as GPUs."""
    architecture: str = ""
    capabilities: Pairs = ()
    """Those that flavors ask about, such as `cpu_info:vendor`. An empty value is one that it lacks."""
    cell: str = ""
    """Nova evacuates within a cell only."""
    numa_cells: int = 0
    """0 if nothing shows it."""
    committed: Resources = {}
    """Room that other services have reserved on it. VMs cannot use it, but the host is no smaller for that."""
    treatment: Treatment = USUAL
    hypervisor_version: int = 0
    """As Nova gives it, such as 8002000. 0 if nothing shows it."""
    forced_down: bool | None = None
    """Someone has told Nova that it is powered off. None if its service is up, or the inventory does not tell."""
    disabled_too: bool = False
    """It is down, and someone else has disabled its service, so it gets no VMs when it is back. Only Nova tells."""

    def room(self, resource: str) -> int:
        """What VMs can use of it, including what they use now."""
        return max(0, self.capacity.get(resource, 0) - self.committed.get(resource, 0))

    @property
    def service_down(self) -> bool:
        """A dead host that is disabled and empty has the state `disabled`, but it is not back."""
        return self.state is HostState.DOWN or self.disabled_too

    @property
    def has_capacity(self) -> bool:
        return bool(self.capacity.get("cpu") and self.capacity.get("memory"))

    @property
    def cpu_vendor(self) -> str:
        """Empty if nothing shows it."""
        if "HW_CPU_X86_VMX" in self.traits or "HW_CPU_X86_INTEL_VMX" in self.traits:
            return "Intel"
        if not self.traits.isdisjoint(("HW_CPU_X86_SVM", "HW_CPU_X86_AMD_SVM", "HW_CPU_X86_SSE4A")):
            return "AMD"
        return dict(self.capabilities).get("cpu_info:vendor", "") if self.capabilities else ""


class FailHost(Struct, frozen=True):
    """The host goes down. Its VMs stay on it until they are evacuated."""

    host: str


class MigrateVM(Struct, frozen=True):
    """The VM arrives on another host. Whether it fits there is for the packer to say."""

    vm: str
    source: str
    to: str


class AddHost(Struct, frozen=True):
    """An empty host joins. It is up, and otherwise a copy of the host that it is `like`."""

    name: str
    like: str


class ResumeVM(Struct, frozen=True):
    """The VM runs again: it is unpaused, resumed or unrescued, or its resize is confirmed."""

    vm: str
    host: str


Change = FailHost | MigrateVM | AddHost | ResumeVM


def _resumed(vms: dict[str, tuple[VM, ...]], vm_id: str, host: str) -> dict[str, tuple[VM, ...]]:
    """The VMs of the hosts that change."""
    vm = next((vm for vm in vms[host] if vm.id == vm_id and not vm.shadow), None)
    if vm is None:
        raise InputError(f"{host} runs no VM {vm_id!r}")
    changed = {host: tuple(replace(vm, state=VMState.ACTIVE) if other is vm else other for other in vms[host])}
    for name, own in (vms | changed).items() if vm.state is VMState.RESIZED else ():
        if len(rest := [other for other in own if other.id != vm_id or not other.shadow]) < len(own):
            changed[name] = tuple(rest)
    return changed


class Fleet(Struct, frozen=True, dict=True):
    hosts: Mapping[str, Host]
    """In name order."""
    vms: Mapping[str, tuple[VM, ...]]
    """What occupies each host, in id order."""
    groups: Mapping[str, ServerGroup]
    reservations: tuple[Reservation, ...]
    """Those recorded in the same files. If there is a store, it is used instead."""
    warnings: tuple[str, ...]
    slots: tuple[Slot, ...] = ()
    nova: NovaConfig | None = None
    """The settings of Nova's scheduler. None counts as `ASSUMED`."""
    evacuated: Mapping[str, str] = {}
    """The VMs that have been evacuated from a host that is still down, each with that host. Only Nova tells."""
    masakari: Masakari | None = None
    """None if the cloud has none, or the fleet is not from a cloud."""
    from_nova: bool = False
    """Then it lists every resource and trait, so one that no host shows is really missing."""
    local_storage: frozenset[str] = frozenset()
    """The hosts that are said to keep their VMs' disks to themselves."""
    project_names: Mapping[str, str] = {}
    """By id, as far as the inventory knows them. They are not in `Kind`, because the scheduler does not see them."""

    @classmethod
    def of(
        cls,
        hosts: Iterable[Host],
        vms: Iterable[VM] = (),
        groups: Iterable[ServerGroup] = (),
        reservations: Iterable[Reservation] = (),
        warnings: Iterable[str] = (),
        slots: Iterable[Slot] = (),
        nova: NovaConfig | None = None,
    ) -> Self:
        """Sort everything, so that nothing downstream depends on the order of the input."""
        by_name = {host.name: host for host in sorted(hosts, key=attrgetter("name"))}
        placed: dict[str, list[VM]] = {name: [] for name in by_name}
        for vm in vms:
            if vm.state not in OFF_HOST_STATES:
                placed[vm.host].append(vm)
        by_id = attrgetter("id")
        ordered = {name: tuple(sorted(own, key=by_id)) for name, own in placed.items()}
        ordered |= {n: with_boots_cut_off(ordered[n]) for n, host in by_name.items() if host.state is HostState.DOWN}
        return cls(
            hosts=by_name,
            vms=ordered,
            groups={group.id: group for group in sorted(groups, key=by_id)},
            reservations=tuple(sorted(reservations, key=attrgetter("name"))),
            warnings=tuple(sorted(warnings)),
            slots=tuple(sorted(slots, key=repr)),
            nova=nova,
            from_nova=nova is not None,
        )

    def apply(self, *changes: Change) -> Self:
        """The fleet after these changes, in this order. Raises InputError for one that names the wrong host or VM."""
        hosts, vms = dict(self.hosts), dict(self.vms)

        def known(name: str) -> str:
            if name not in hosts:
                raise InputError(f"there is no host named {name!r}")
            return name

        for change in changes:
            match change:
                case FailHost(name):
                    hosts[name] = replace(hosts[known(name)], state=HostState.DOWN)
                    vms[name] = with_boots_cut_off(vms[name])
                case MigrateVM(vm_id, source, to):
                    moved = [replace(vm, host=to) for vm in vms[known(source)] if vm.id == vm_id and not vm.shadow]
                    if not moved:
                        raise InputError(f"{source} runs no VM {vm_id!r}")
                    vms[source] = tuple(vm for vm in vms[source] if vm.id != vm_id)
                    # A migration that was under way has a shadow there, which the VM replaces.
                    others = [vm for vm in vms[known(to)] if vm.id != vm_id]
                    vms[to] = tuple(sorted(others + moved, key=attrgetter("id")))
                case ResumeVM(vm_id, name):
                    vms |= _resumed(vms, vm_id, known(name))
                case AddHost(name, like):
                    if name in hosts:
                        raise InputError(f"there is a host named {name!r} already")
                    model = replace(hosts[known(like)], state=HostState.UP, excluded=False, disabled_by_us=False)
                    hosts[name], vms[name] = (
                        replace(model, name=name, committed={}, forced_down=None, disabled_too=False),
                        (),
                    )
        if len(hosts) > len(self.hosts):
            hosts, vms = dict(sorted(hosts.items())), dict(sorted(vms.items()))
        return replace(self, hosts=hosts, vms=vms)

    def derived(self, make: Callable[["Fleet"], _T]) -> _T:
        """Made once for this fleet. A fleet never changes."""
        if make not in self._derived:
            self._derived[make] = make(self)
        return cast(_T, self._derived[make])

    @cached_property
    def _derived(self) -> dict[object, object]:
        return {}

    def kinds(self) -> Mapping[Kind, VM]:
        """Each kind of VM that needs cover, with one VM of that kind."""
        return self._kinds

    @cached_property
    def _kinds(self) -> Mapping[Kind, VM]:
        return {
            vm.kind: vm
            for name, host in self.hosts.items()
            if not host.excluded
            for vm in self.vms[name]
            if vm.kind is not None
        }
