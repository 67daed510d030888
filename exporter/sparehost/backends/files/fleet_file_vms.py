"""Reads the VMs of a fleet file, their flavors, and what else occupies its hosts."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache, partial
from itertools import chain
from operator import attrgetter
from typing import Any

import msgspec
from msgspec.structs import replace

from sparehost.model.fleet import (
    VM,
    Flavor,
    Host,
    Kind,
    Obstacle,
    Pairs,
    ServerGroup,
    VMState,
)
from sparehost.reading.fields import Fields, parse_choice, parse_count, parse_flag, read_resources

_VM_STATES = {spelling: state for state in VMState for spelling in (state.value, state.name)} | {
    "": VMState.ACTIVE,
    "shutoff": VMState.STOPPED,
    "soft-deleted": VMState.SOFT_DELETED,
}
_positive = partial(parse_count, least=1)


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


def read_flavor(entry: Fields) -> Flavor:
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


class VMReader:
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
            entries = _entries(document)
            ids.update(map(str.strip, map(attrgetter("id"), entries)))
            vms += self._vms(document, entries)
        if len(ids) < len(vms) or "" in ids:
            _refuse_ids(documents)
        return vms

    def _vms(self, document: Fields, entries: Sequence[_VMEntry]) -> list[VM]:
        vms, unusual = [], set()
        # Each later step goes through the VMs host by host, which is faster if they lie like that in memory.
        for entry in _by_host(entries):
            try:
                vms.append(self._vm(entry))
            except (KeyError, RecursionError):
                unusual.add(id(entry))
        if not unusual:
            return vms
        # In the file's order, so that an error names the first bad entry.
        for number, entry in enumerate(entries):
            if id(entry) in unusual:
                try:
                    vms.append(self._vm(entry))
                except (KeyError, RecursionError):
                    vms.append(self._vm(self._checked(document.entry("vms", number))))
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
        fields.must_know("host", entry.host, self._hosts)
        if isinstance(entry.flavor, str):
            fields.must_know("flavor", entry.flavor, self._flavors)
        else:
            self._inline_flavors[repr(entry.flavor)] = read_flavor(fields.section("flavor"))
        if entry.server_group:
            fields.must_know("server group", entry.server_group, self._groups)
        entry.state = fields.parsed("state", _vm_state, VMState.ACTIVE).value
        return entry


def _entries(document: Fields) -> list[_VMEntry]:
    try:
        return msgspec.convert(document.items("vms"), list[_VMEntry])
    except msgspec.ValidationError:
        return [_checked_entry(entry) for entry in document.entries("vms")]


def _by_host(entries: Sequence[_VMEntry]) -> Iterator[_VMEntry]:
    on_host: defaultdict[str, list[_VMEntry]] = defaultdict(list)
    for entry in entries:
        on_host[entry.host].append(entry)
    return chain.from_iterable(on_host.values())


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
    entry.must_know("obstacle", text, dict.fromkeys(map(str, Obstacle)))
    return Obstacle(text)


def _vm_state(text: str) -> VMState:
    return _VM_STATES.get(text.lower().replace("_", "-")) or parse_choice(VMState, text)


def read_occupants(documents: Sequence[Fields], hosts: Mapping[str, Host], vms: Sequence[VM]) -> list[VM]:
    """What else takes room on a host: a VM of another host, or something whose details are unknown."""
    entries = [entry for document in documents for entry in document.entries("occupants")]
    known = {vm.id: vm for vm in vms} if entries else {}
    return [_occupant(entry, hosts, known) for entry in entries]


def _occupant(entry: Fields, hosts: Mapping[str, Host], vms: Mapping[str, VM]) -> VM:
    entry.only(("id", "host", "shadow"))
    vm_id, host = entry.required("id"), entry.required("host")
    entry.must_know("host", host, hosts)
    if vm_id in vms:
        return replace(vms[vm_id], host=host, state=VMState.ACTIVE, shadow=True, rebuilding=False)
    return VM(vm_id, host, None, shadow=entry.parsed("shadow", parse_flag, False))
