"""The parts of a fleet file that a capture of OpenStack adds."""

from collections.abc import Iterator, Mapping, Sequence

import msgspec
from msgspec.structs import replace

from sparehost.model.fleet import VM, Host, Unit, VMState
from sparehost.model.nova_config import NovaConfig
from sparehost.reading.fields import Fields, parse_count, parse_flag
from sparehost.text import shortened, suggestion


def read_nova_config(documents: Sequence[Fields]) -> NovaConfig | None:
    sections = [document.section("nova") for document in documents if document.raw.get("nova") is not None]
    if len(sections) > 1:
        raise sections[1].error(f"is given twice, first in {sections[0].place()}")
    try:
        return msgspec.convert(sections[0].raw, NovaConfig, strict=False) if sections else None
    except msgspec.ValidationError as error:
        raise sections[0].error(shortened(str(error))) from error


def read_units(host: Fields) -> tuple[Unit, ...]:
    units = []
    for entry in host.entries("units"):
        entry.only(Unit.__struct_fields__)
        entry.required("most")
        most, least, step = (entry.parsed(key, parse_count, 1) for key in ("most", "least", "step"))
        units.append(Unit(entry.required("resource"), most, least, step or 1))
    return tuple(sorted(units))


def read_occupants(documents: Sequence[Fields], hosts: Mapping[str, Host], vms: Mapping[str, VM]) -> Iterator[VM]:
    """What else takes room on a host: a VM of another host, or something whose details are unknown."""
    for entry in (entry for document in documents for entry in document.entries("occupants")):
        entry.only(("id", "host", "shadow"))
        vm_id, host = entry.required("id"), entry.required("host")
        if host not in hosts:
            raise entry.error(f"unknown host {host!r}{suggestion(host, hosts)}")
        if vm_id in vms:
            yield replace(vms[vm_id], host=host, state=VMState.ACTIVE, shadow=True)
        else:
            yield VM(vm_id, host, None, shadow=entry.parsed("shadow", parse_flag, False))
