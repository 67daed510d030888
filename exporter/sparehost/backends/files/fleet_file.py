"""Reads sparehost's own fleet file, version 1.

A capture of OpenStack adds the sections `nova` and `occupants`, and some keys of hosts and VMs.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from itertools import chain
from operator import attrgetter
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from sparehost.backends.files.mistakes import likely_mistakes
from sparehost.model.fleet import (
    VM,
    Aggregate,
    Flavor,
    Fleet,
    GroupPolicy,
    Host,
    HostState,
    Kind,
    Obstacle,
    Pairs,
    ServerGroup,
    Unit,
    VMState,
)
from sparehost.model.nova_config import NovaConfig
from sparehost.model.reservation import Breakage, Phase, Reservation, reservation_name
from sparehost.reading.fields import Fields, parse_choice, parse_count, parse_flag, read_resources
from sparehost.text import shortened, suggestion

VERSION = 1
DEFAULT_ZONE = "nova"

_DISABLED_TRAIT = "COMPUTE_STATUS_DISABLED"
_T = TypeVar("_T")
_SECTIONS = (
    *("version", "flavors", "aggregates", "projects", "serverGroups"),
    *("hosts", "vms", "reservations", "nova", "occupants"),
)
_RARE_HOST_KEYS = {"held", "units", "deviceTraits", "architecture", "capabilities", "cell"}
_RARE_HOST_KEYS |= {"numaCells", "committed", "hypervisorVersion", "forcedDown", "disabledToo"}
_HOST_KEYS = _RARE_HOST_KEYS | {
    *("name", "zone", "state", "capacity", "hypervisorType", "traits"),
    *("aggregates", "allowedProjects", "labels", "excluded"),
}
_RESERVATION_KEYS = ("targetHost", "sourceHosts", "phase", "sourceHost", "name", "partitionDescription")

_VM_STATES = {spelling: state for state in VMState for spelling in (state.value, state.name)} | {
    "": VMState.ACTIVE,
    "shutoff": VMState.STOPPED,
    "soft-deleted": VMState.SOFT_DELETED,
}
_positive = partial(parse_count, least=1)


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
    vms = reader.read(documents)
    vms += _occupants(documents, hosts, vms)
    warnings = likely_mistakes(reader.flavors(), aggregates.values())
    nova = read_nova_config(documents)
    fleet = Fleet.of(hosts.values(), vms, groups.values(), reservations.values(), warnings, nova=nova)
    return replace(fleet, project_names=_named(documents, "projects", "id", _project_name))


def _named(documents: Sequence[Fields], section: str, key: str, read: Callable[[Fields], _T]) -> dict[str, _T]:
    found: dict[str, _T] = {}
    places: dict[str, Fields] = {}
    for entry in (entry for document in documents for entry in document.entries(section)):
        value, name = read(entry), entry.required(key)
        if name in found:
            raise entry.error(f"duplicate {key} {name!r}, first given in {places[name].place()}")
        found[name], places[name] = value, entry
    return found


def _aggregate(entry: Fields) -> Aggregate:
    entry.only(("name", "metadata"))
    return Aggregate(entry.required("name"), tuple(entry.text_map("metadata").items()))


def _project_name(entry: Fields) -> str:
    entry.only(("id", "name"))
    return entry.required("name")


def _group(entry: Fields) -> ServerGroup:
    entry.only(("id", "name", "policy", "maxServerPerHost"))
    entry.required("policy")
    policy = entry.choice("policy", GroupPolicy, GroupPolicy.ANTI_AFFINITY)
    return ServerGroup(
        entry.required("id"), policy, entry.parsed("maxServerPerHost", _positive, None), entry.text("name")
    )


def _host(aggregates: Mapping[str, Aggregate], entry: Fields) -> Host:
    entry.only(_HOST_KEYS)
    names = sorted(set(entry.texts("aggregates")))
    for name in names:
        if aggregates:
            _require(entry, "aggregate", name, aggregates)
    host = Host(
        name=entry.required("name"),
        zone=entry.text("zone", DEFAULT_ZONE),
        capacity=_resources(entry.section("capacity")),
        state=entry.choice("state", HostState, HostState.UP),
        hypervisor_type=entry.text("hypervisorType", "QEMU"),
        traits=_shared_traits(*entry.texts("traits")),
        aggregates=tuple(aggregates.get(name) or Aggregate(name) for name in names),
        allowed_projects=frozenset(entry.texts("allowedProjects")),
        labels=entry.text_map("labels"),
        excluded=entry.parsed("excluded", parse_flag, False),
    )
    if _DISABLED_TRAIT in host.traits and host.state is HostState.UP and not entry.parsed("held", parse_flag, False):
        host = replace(host, state=HostState.DISABLED)
    if _RARE_HOST_KEYS.isdisjoint(entry.raw):  # Looking for each is slow.
        return host
    forced_down = entry.parsed("forcedDown", parse_flag, None)
    disabled_too = entry.parsed("disabledToo", parse_flag, False)
    if (forced_down or disabled_too) and host.state is HostState.UP:
        raise entry.error("is for a host with `state: down`", "forcedDown" if forced_down else "disabledToo")
    return replace(
        host,
        disabled_by_us=entry.parsed("held", parse_flag, False),
        units=tuple(sorted(map(_unit, entry.entries("units")))),
        device_traits=frozenset(entry.texts("deviceTraits")),
        architecture=entry.text("architecture"),
        capabilities=tuple(entry.text_map("capabilities").items()),
        cell=entry.text("cell"),
        numa_cells=entry.parsed("numaCells", parse_count, 0),
        hypervisor_version=entry.parsed("hypervisorVersion", parse_count, 0),
        committed=_resources(entry.section("committed")),
        forced_down=forced_down,
        disabled_too=disabled_too,
    )


@lru_cache(maxsize=1024)
def _shared_traits(*traits: str) -> frozenset[str]:
    """The hosts of one model have the same traits. With one object for them, they are compared much faster."""
    return frozenset(traits)


def _resources(section: Fields) -> dict[str, int]:
    # Placement's resource classes are in capitals; any other name is a typo.
    section.only(["cpu", "memory", *(r for r in section.raw if r.isupper() and r not in ("CPU", "MEMORY"))])
    return read_resources(section)


def _unit(entry: Fields) -> Unit:
    entry.only(Unit.__struct_fields__)
    entry.required("most")
    most, least, step = (entry.parsed(key, parse_count, 1) for key in ("most", "least", "step"))
    return Unit(entry.required("resource"), most, least, step or 1)


def _reservation(hosts: Mapping[str, Host], entry: Fields) -> Reservation:
    entry.only(_RESERVATION_KEYS)
    target, sources = entry.required("targetHost"), tuple(sorted(dict.fromkeys(entry.texts("sourceHosts"))))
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


class _VMEntry(msgspec.Struct, rename="camel", forbid_unknown_fields=True, omit_defaults=True, gc=False):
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
    name: str = ""
    metadata: dict[str, str] | None = None
    local_disks: bool = False
    obstacles: tuple[Obstacle, ...] = ()
    caveats: tuple[str, ...] = ()
    rebuilding: bool = False
    abandoned: bool = False


JSON_HINTS = {"vms": list[_VMEntry]}


def _flavor(entry: Fields) -> Flavor:
    entry.only(("name", "vcpus", "memoryMB", "extraSpecs", "request"))
    entry.required("vcpus")
    entry.required("memoryMB")
    flavor = Flavor(
        name=entry.text("name", "unnamed"),
        vcpus=entry.parsed("vcpus", _positive, 0),
        memory_mb=entry.parsed("memoryMB", _positive, 0),
        extra_specs=tuple(entry.text_map("extraSpecs").items()),
        request=tuple(read_resources(entry.section("request")).items()),
    )
    return _shared_flavor(flavor)


@lru_cache(maxsize=4096)
def _shared_flavor(flavor: Flavor) -> Flavor:
    """The same object as in the last read, so that what is known of it is found quickly."""
    return flavor


class _VMReader:
    """VMs are most of a file. For speed, msgspec checks a regular list in one call, and equal kinds are built once."""

    def __init__(
        self, hosts: Mapping[str, Host], flavors: Mapping[str, Flavor], groups: Mapping[str, ServerGroup]
    ) -> None:
        self._hosts = hosts
        self._flavors = flavors
        self._groups = groups
        self._inline_flavors: dict[str, Flavor] = {}
        self._kinds: defaultdict[tuple[object, ...], dict[str, Kind]] = defaultdict(dict)
        """First by everything except the project, because there are few such keys. Then by project."""
        self._detailed_kinds: dict[Kind, Kind] = {}

    def flavors(self) -> Sequence[Flavor]:
        return (*self._flavors.values(), *self._inline_flavors.values())

    def read(self, documents: Sequence[Fields]) -> list[VM]:
        vms: list[VM] = []
        ids: set[str] = set()
        for document in documents:
            entries, unusual = _entries(document), []
            ids.update(map(str.strip, map(attrgetter("id"), entries)))
            # Each later step goes through the VMs host by host, which is faster if they lie like that in memory.
            for number in _by_host(entries):
                try:
                    vms.append(self._vm(entries[number]))
                except (KeyError, RecursionError):
                    unusual.append(number)
            for number in sorted(unusual):
                try:
                    vms.append(self._vm(entries[number]))
                except (KeyError, RecursionError):
                    vms.append(self._vm(self._checked(document.entry("vms", number))))
        if len(ids) < len(vms) or "" in ids:
            _refuse_ids(documents)
        return vms

    def _vm(self, entry: _VMEntry) -> VM:
        """Raises KeyError if anything is unusual."""
        host, group, flavor = self._hosts[entry.host], entry.server_group, entry.flavor
        if entry.zone or entry.image_properties or entry.implied_traits or not isinstance(flavor, str):
            kind = self._detailed_kinds.setdefault(new := self._kind(host, entry), new)
        else:
            kinds = self._kinds[host.zone, entry.domain, entry.image_unknown, flavor]
            kind = kinds.get(entry.project) or kinds.setdefault(entry.project, self._kind(host, entry))
        group_id = self._groups[group].id if group else None
        vm = VM(entry.id.strip(), host.name, kind, _VM_STATES[entry.state], group_id, False, entry.name.strip())
        if not (
            entry.metadata
            or entry.local_disks
            or entry.obstacles
            or entry.caveats
            or entry.rebuilding
            or entry.abandoned
        ):
            return vm
        return replace(
            vm,
            metadata=_pairs(entry.metadata) if entry.metadata else (),
            local_disks=entry.local_disks,
            obstacles=entry.obstacles,
            caveats=entry.caveats,
            rebuilding=entry.rebuilding,
            abandoned=entry.abandoned,
            protect=not entry.abandoned,
        )

    def _kind(self, host: Host, entry: _VMEntry) -> Kind:
        return Kind(
            entry.zone.strip() or host.zone,
            entry.project.strip(),
            self._flavors[entry.flavor] if isinstance(entry.flavor, str) else self._inline_flavors[repr(entry.flavor)],
            entry.domain.strip(),
            _pairs(entry.image_properties) if entry.image_properties else (),
            _pairs(entry.implied_traits) if entry.implied_traits else (),
            entry.image_unknown,
        )

    def _checked(self, fields: Fields) -> _VMEntry:
        """An entry that `_vm` takes, or an error that names the place."""
        entry = _checked_entry(fields)
        _require(fields, "host", entry.host, self._hosts)
        if isinstance(entry.flavor, str):
            _require(fields, "flavor", entry.flavor, self._flavors)
        else:
            self._inline_flavors[repr(entry.flavor)] = _flavor(fields.section("flavor"))
        if entry.server_group:
            _require(fields, "server group", entry.server_group, self._groups)
        entry.state = fields.parsed("state", _vm_state, VMState.ACTIVE).value
        return entry


def _entries(document: Fields) -> list[_VMEntry]:
    try:
        return msgspec.convert(document.items("vms"), list[_VMEntry])
    except msgspec.ValidationError:
        return [_checked_entry(entry) for entry in document.entries("vms")]


def _by_host(entries: Sequence[_VMEntry]) -> Iterator[int]:
    numbers: defaultdict[str, list[int]] = defaultdict(list)
    for number, entry in enumerate(entries):
        numbers[entry.host].append(number)
    return chain.from_iterable(numbers.values())


def _refuse_ids(documents: Sequence[Fields]) -> None:
    seen: set[str] = set()
    for entry in (entry for document in documents for entry in document.entries("vms")):
        if (vm_id := entry.required("id")) in seen:
            raise entry.error(f"duplicate id {vm_id!r}")
        seen.add(vm_id)


def _pairs(mapping: Mapping[str, str]) -> Pairs:
    return _shared_pairs(*mapping.items())


@lru_cache(maxsize=4096)
def _shared_pairs(*pairs: tuple[str, str]) -> Pairs:
    """Thousands of VMs have one image. With one object for it, they are compared much faster."""
    return tuple(sorted((key, value.strip()) for key, value in pairs))


def _checked_entry(entry: Fields) -> _VMEntry:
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
        name=entry.text("name"),
        metadata=entry.text_map("metadata"),
        local_disks=entry.parsed("localDisks", parse_flag, False),
        obstacles=tuple(_obstacle(entry, text) for text in entry.texts("obstacles")),
        caveats=tuple(entry.texts("caveats")),
        rebuilding=entry.parsed("rebuilding", parse_flag, False),
        abandoned=entry.parsed("abandoned", parse_flag, False),
    )


def _obstacle(entry: Fields, text: str) -> Obstacle:
    _require(entry, "obstacle", text, dict.fromkeys(map(str, Obstacle)))
    return Obstacle(text)


def _require(entry: Fields, noun: str, name: str, known: Mapping[str, object]) -> None:
    if name not in known:
        raise entry.error(f"unknown {noun} {name!r}{suggestion(name, known)}")


def _vm_state(text: str) -> VMState:
    return _VM_STATES.get(text.lower().replace("_", "-")) or parse_choice(VMState, text)


def read_nova_config(documents: Sequence[Fields]) -> NovaConfig | None:
    sections = [document.section("nova") for document in documents if document.raw.get("nova") is not None]
    if len(sections) > 1:
        raise sections[1].error(f"is given twice, first in {sections[0].place()}")
    try:
        return msgspec.convert(sections[0].raw, NovaConfig, strict=False) if sections else None
    except msgspec.ValidationError as error:
        raise sections[0].error(shortened(str(error))) from error


def _occupants(documents: Sequence[Fields], hosts: Mapping[str, Host], vms: Sequence[VM]) -> list[VM]:
    """What else takes room on a host: a VM of another host, or something whose details are unknown."""
    entries = [entry for document in documents for entry in document.entries("occupants")]
    known = {vm.id: vm for vm in vms} if entries else {}
    return [_occupant(entry, hosts, known) for entry in entries]


def _occupant(entry: Fields, hosts: Mapping[str, Host], vms: Mapping[str, VM]) -> VM:
    entry.only(("id", "host", "shadow"))
    vm_id, host = entry.required("id"), entry.required("host")
    _require(entry, "host", host, hosts)
    if vm_id in vms:
        return replace(vms[vm_id], host=host, state=VMState.ACTIVE, shadow=True, rebuilding=False)
    return VM(vm_id, host, None, shadow=entry.parsed("shadow", parse_flag, False))
