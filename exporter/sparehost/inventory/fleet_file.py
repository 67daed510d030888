"""sparehost's own fleet file, version 1."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import Any, TypeVar

import msgspec

from sparehost.inventory.nova_fields import read_nova_config, read_occupants, read_units
from sparehost.model.fleet import (
    VM,
    Aggregate,
    Flavor,
    Fleet,
    GroupPolicy,
    Host,
    HostState,
    Kind,
    ServerGroup,
    VMState,
)
from sparehost.model.reservation import Breakage, Phase, Reservation, reservation_name
from sparehost.reading.fields import Fields, parse_choice, parse_count, parse_flag
from sparehost.reading.resources import read_resources
from sparehost.text import suggestion

VERSION = 1
DEFAULT_ZONE = "nova"

_T = TypeVar("_T")
_SECTIONS = ("version", "flavors", "aggregates", "serverGroups", "hosts", "vms", "reservations", "nova", "occupants")
_HOST_KEYS = (
    *("name", "zone", "state", "capacity", "hypervisorType", "traits"),
    *("aggregates", "allowedProjects", "labels", "excluded"),
    *("held", "units", "deviceTraits", "architecture", "capabilities", "cell"),
)
_RESERVATION_KEYS = ("targetHost", "sourceHosts", "phase", "sourceHost", "name", "partitionDescription")
_VM_STATES = {state.value: state for state in VMState} | {
    "": VMState.ACTIVE,
    "shutoff": VMState.STOPPED,
    "soft-deleted": VMState.SOFT_DELETED,
}
_positive = partial(parse_count, least=1)


class _VMEntry(msgspec.Struct, rename="camel", forbid_unknown_fields=True, gc=False):
    id: str
    host: str
    flavor: str | dict[str, Any]
    project: str = ""
    domain: str = ""
    server_group: str = ""
    image_properties: dict[str, str] | None = None
    state: str = ""
    zone: str = ""
    implied_traits: dict[str, str] | None = None
    image_unknown: bool = False


def read_fleet_documents(documents: Sequence[Fields]) -> Fleet:
    """The documents may refer to each other's flavors, aggregates, groups and hosts."""
    for document in documents:
        # Keys that start with x- are free for YAML anchors.
        document.only([*_SECTIONS, *(key for key in document.raw if key.startswith("x-"))])
        if document.parsed("version", parse_count, VERSION) != VERSION:
            raise document.error(f"this release reads version {VERSION} only", "version")
    flavors = _named(documents, "flavors", "name", _flavor)
    aggregates = _named(documents, "aggregates", "name", _aggregate)
    groups = _named(documents, "serverGroups", "id", _group)
    hosts = _named(documents, "hosts", "name", partial(_host, aggregates))
    reservations = _named(documents, "reservations", "targetHost", partial(_reservation, hosts))
    reader = _VMReader(hosts, flavors, groups)
    for document in documents:
        reader.read(document)
    vms = chain(reader.vms.values(), read_occupants(documents, hosts, reader.vms))
    return Fleet.of(hosts.values(), vms, groups.values(), reservations.values(), nova=read_nova_config(documents))


def _named(documents: Sequence[Fields], section: str, key: str, read: Callable[[Fields], _T]) -> dict[str, _T]:
    found: dict[str, _T] = {}
    places: dict[str, Fields] = {}
    for entry in (entry for document in documents for entry in document.entries(section)):
        value, name = read(entry), entry.required(key)
        if name in found:
            raise entry.error(f"duplicate {key} {name!r}, first given in {places[name].place()}")
        found[name], places[name] = value, entry
    return found


def _flavor(entry: Fields) -> Flavor:
    entry.only(("name", "vcpus", "memoryMB", "extraSpecs", "request"))
    entry.required("vcpus")
    entry.required("memoryMB")
    return Flavor(
        name=entry.text("name", "unnamed"),
        vcpus=entry.parsed("vcpus", _positive, 0),
        memory_mb=entry.parsed("memoryMB", _positive, 0),
        extra_specs=tuple(entry.text_map("extraSpecs").items()),
        request=tuple(read_resources(entry.section("request")).items()),
    )


def _aggregate(entry: Fields) -> Aggregate:
    entry.only(("name", "metadata"))
    return Aggregate(entry.required("name"), tuple(entry.text_map("metadata").items()))


def _group(entry: Fields) -> ServerGroup:
    entry.only(("id", "policy", "maxServerPerHost"))
    entry.required("policy")
    policy = entry.choice("policy", GroupPolicy, GroupPolicy.ANTI_AFFINITY)
    return ServerGroup(entry.required("id"), policy, entry.parsed("maxServerPerHost", _positive, None))


def _host(aggregates: Mapping[str, Aggregate], entry: Fields) -> Host:
    entry.only(_HOST_KEYS)
    capacity = entry.section("capacity")
    # Placement's resource classes are in capitals; anything else is a slip of the pen.
    capacity.only(["cpu", "memory", *(r for r in capacity.raw if r.isupper() and r not in ("CPU", "MEMORY"))])
    names = sorted(set(entry.texts("aggregates")))
    for name in names:
        if aggregates and name not in aggregates:
            raise entry.error(f"unknown aggregate {name!r}{suggestion(name, aggregates)}")
    return Host(
        name=entry.required("name"),
        zone=entry.text("zone", DEFAULT_ZONE),
        capacity=read_resources(capacity),
        state=entry.choice("state", HostState, HostState.UP),
        hypervisor_type=entry.text("hypervisorType", "QEMU"),
        traits=frozenset(entry.texts("traits")),
        aggregates=tuple(aggregates.get(name) or Aggregate(name) for name in names),
        allowed_projects=frozenset(entry.texts("allowedProjects")),
        labels=entry.text_map("labels"),
        excluded=entry.parsed("excluded", parse_flag, False),
        held=entry.parsed("held", parse_flag, False),
        units=read_units(entry),
        device_traits=frozenset(entry.texts("deviceTraits")),
        architecture=entry.text("architecture"),
        capabilities=tuple(entry.text_map("capabilities").items()),
        cell=entry.text("cell"),
    )


def _reservation(hosts: Mapping[str, Host], entry: Fields) -> Reservation:
    entry.only(_RESERVATION_KEYS)
    target, sources = entry.required("targetHost"), tuple(sorted(set(entry.texts("sourceHosts"))))
    phase = entry.choice("phase", Phase, Phase.DESIGNATED)
    host = hosts.get(target)
    breakage = None
    if phase is Phase.BROKEN:
        breakage = Breakage.DRAIN_FAILED if host and host.state is HostState.UP else Breakage.HOST_DOWN
    return Reservation(
        name=entry.text("name", reservation_name(target)),
        target=target,
        sources=sources,
        zone=next((hosts[name].zone for name in (target, *sources) if name in hosts), ""),
        resources=host.capacity if host else {},
        description=entry.text("partitionDescription"),
        phase=phase,
        breakage=breakage,
        claimed_by=entry.required("sourceHost") if phase is Phase.IN_USE else None,
    )


class _VMReader:
    """VMs are most of a file, so a tidy list is checked in one call and equal kinds are built once."""

    def __init__(
        self, hosts: Mapping[str, Host], flavors: Mapping[str, Flavor], groups: Mapping[str, ServerGroup]
    ) -> None:
        self._hosts = hosts
        self._flavors = flavors
        self._groups = groups
        self._kinds: dict[tuple[object, ...], Kind] = {}
        self.vms: dict[str, VM] = {}

    def read(self, document: Fields) -> None:
        try:
            entries = msgspec.convert(document.items("vms"), list[_VMEntry])
        except msgspec.ValidationError:
            entries = [_tidied(entry) for entry in document.entries("vms")]
        for number, entry in enumerate(entries):
            vm = self._quickly(entry) or self._carefully(document.entry("vms", number))
            self.vms[vm.id] = vm

    def _quickly(self, entry: _VMEntry) -> VM | None:
        """None if anything is unusual."""
        host, state, group = self._hosts.get(entry.host), _VM_STATES.get(entry.state), entry.server_group
        flavor = self._flavors.get(entry.flavor) if isinstance(entry.flavor, str) else None
        vm_id = entry.id.strip()
        if not (host and state and flavor and vm_id) or vm_id in self.vms or (group and group not in self._groups):
            return None
        return VM(vm_id, host.name, self._kind(host, flavor, entry), state, group or None)

    def _carefully(self, fields: Fields) -> VM:
        entry = _tidied(fields)
        if entry.id in self.vms:
            raise fields.error(f"duplicate id {entry.id!r}")
        host = _known(fields, "host", entry.host, self._hosts)
        if isinstance(entry.flavor, str):
            flavor = _known(fields, "flavor", entry.flavor, self._flavors)
        else:
            flavor = _flavor(fields.section("flavor"))
        if entry.server_group:
            _known(fields, "server group", entry.server_group, self._groups)
        state = fields.parsed("state", _vm_state, VMState.ACTIVE)
        return VM(entry.id, host.name, self._kind(host, flavor, entry), state, entry.server_group or None)

    def _kind(self, host: Host, flavor: Flavor, entry: _VMEntry) -> Kind:
        properties = entry.image_properties
        image = tuple(sorted((key, value.strip()) for key, value in properties.items())) if properties else ()
        zone, implied = (
            entry.zone or host.zone,
            tuple(sorted(entry.implied_traits.items())) if entry.implied_traits else (),
        )
        key = (zone, entry.project, flavor, entry.domain, image, implied, entry.image_unknown)
        kind = self._kinds.get(key)
        if kind is None:
            project, domain = entry.project.strip(), entry.domain.strip()
            kind = self._kinds[key] = Kind(zone, project, flavor, domain, image, implied, entry.image_unknown)
        return kind


def _tidied(entry: Fields) -> _VMEntry:
    entry.only(_VMEntry.__struct_encode_fields__)
    flavor = entry.raw.get("flavor")
    return _VMEntry(
        id=entry.required("id"),
        host=entry.required("host"),
        flavor=flavor if isinstance(flavor, dict) else entry.required("flavor"),
        project=entry.text("project"),
        domain=entry.text("domain"),
        server_group=entry.text("serverGroup"),
        image_properties=entry.text_map("imageProperties"),
        state=entry.text("state"),
        zone=entry.text("zone"),
        implied_traits=entry.text_map("impliedTraits"),
        image_unknown=entry.parsed("imageUnknown", parse_flag, False),
    )


def _known(entry: Fields, noun: str, name: str, known: Mapping[str, _T]) -> _T:
    if name not in known:
        raise entry.error(f"unknown {noun} {name!r}{suggestion(name, known)}")
    return known[name]


def _vm_state(text: str) -> VMState:
    return _VM_STATES.get(text.lower().replace("_", "-")) or parse_choice(VMState, text)
