"""Reads sparehost's own fleet file, version 1.

A capture of OpenStack adds the sections `nova` and `occupants`, and some keys of hosts and VMs.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from sparehost.backends.files.fleet_file_vms import VMReader, read_flavor, read_occupants
from sparehost.backends.files.mistakes import likely_mistakes
from sparehost.model.fleet import (
    Aggregate,
    Fleet,
    GroupPolicy,
    Host,
    HostState,
    ServerGroup,
    Unit,
)
from sparehost.model.nova_config import NovaConfig
from sparehost.model.reservation import Breakage, Phase, Reservation, reservation_name
from sparehost.reading.fields import Fields, parse_count, parse_flag, read_resources
from sparehost.text import shortened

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

_positive = partial(parse_count, least=1)


def read_fleet_documents(documents: Sequence[Fields]) -> Fleet:
    """The documents may refer to each other's flavors, aggregates, groups and hosts."""
    for document in documents:
        # Keys that start with x- are free for YAML anchors.
        document.only([*_SECTIONS, *(key for key in document.raw if key.startswith("x-"))])
        if document.parsed("version", parse_count, VERSION) != VERSION:
            raise document.error(f"this release reads version {VERSION} only", "version")
    flavors = _named(documents, "flavors", "name", read_flavor)
    aggregates = _named(documents, "aggregates", "name", _aggregate)
    groups = _named(documents, "serverGroups", "id", _group)
    hosts = _named(documents, "hosts", "name", partial(_host, aggregates))
    reservations = _named(documents, "reservations", "targetHost", partial(_reservation, hosts))
    reader = VMReader(hosts, flavors, groups)
    vms = reader.read(documents)
    vms += read_occupants(documents, hosts, vms)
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
            entry.must_know("aggregate", name, aggregates)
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


def read_nova_config(documents: Sequence[Fields]) -> NovaConfig | None:
    sections = [document.section("nova") for document in documents if document.raw.get("nova") is not None]
    if len(sections) > 1:
        raise sections[1].error(f"is given twice, first in {sections[0].place()}")
    try:
        return msgspec.convert(sections[0].raw, NovaConfig, strict=False) if sections else None
    except msgspec.ValidationError as error:
        raise sections[0].error(shortened(str(error))) from error
