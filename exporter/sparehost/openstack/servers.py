"""Nova's servers as VMs."""

from collections.abc import Mapping
from typing import Any

from sparehost.model.fleet import VM, Flavor, Kind, Pairs, VMState

HOST = "OS-EXT-SRV-ATTR:host"
_STATES = {state.value: state for state in VMState}


def read_server(server: Mapping[str, Any], zone: str | None = None, group: str | None = None) -> VM:
    """One server of a reply at 2.47 or later. `zone` is its host's. A server on no host has the host ""."""
    state = _STATES.get(server.get("OS-EXT-STS:vm_state") or "", VMState.UNKNOWN)
    group = group or next(iter(server.get("server_groups") or ()), None)
    return VM(server["id"], server.get(HOST) or "", _kind(server, zone), state, group)


def _kind(server: Mapping[str, Any], zone: str | None) -> Kind | None:
    flavor = server.get("flavor") or {}
    if "extra_specs" not in flavor:  # A policy hides them, and without them any answer is a guess.
        return None
    return Kind(
        zone=zone or server.get("OS-EXT-AZ:availability_zone") or "",
        project=server["tenant_id"],
        flavor=Flavor(flavor["original_name"], flavor["vcpus"], flavor["ram"], _pairs(flavor["extra_specs"])),
        image_properties=_pairs((server.get("image") or {}).get("properties") or {}),
    )


def _pairs(values: Mapping[str, object]) -> Pairs:
    return tuple(sorted((key, str(value)) for key, value in values.items()))
