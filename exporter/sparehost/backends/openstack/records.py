"""Nova's record of a server, cut down to what a reading keeps."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import msgspec

HOST = "OS-EXT-SRV-ATTR:host"
ROOT_DEVICE = "OS-EXT-SRV-ATTR:root_device_name"
STATE = "OS-EXT-STS:vm_state"
TASK = "OS-EXT-STS:task_state"
ZONE = "OS-EXT-AZ:availability_zone"
LAUNCHED = "OS-SRV-USG:launched_at"
VOLUMES = "volume_ids"
ADDRESSES = "mac_addresses"

_KEPT = (
    *("id", "name", "metadata", "tenant_id", "flavor", "image", "created", "updated"),
    *("pinned_availability_zone", "scheduler_hints", "trusted_image_certificates"),
    *(HOST, ROOT_DEVICE, STATE, TASK, ZONE, LAUNCHED),
)


def essentials(server: Mapping[str, Any]) -> dict[str, Any]:
    """Without the bulk, such as user data."""
    addresses = (address for own in (server.get("addresses") or {}).values() for address in own)
    kept = {key: server[key] for key in _KEPT if key in server}
    kept |= {key: _shared(msgspec.json.encode(kept[key])) for key in ("flavor", "image") if key in kept}
    return kept | {
        VOLUMES: tuple(volume["id"] for volume in server.get("os-extended-volumes:volumes_attached") or ()),
        ADDRESSES: tuple(sorted({address.get("OS-EXT-IPS-MAC:mac_addr") or "" for address in addresses})),
    }


@lru_cache(maxsize=4096)
def _shared(encoded: bytes) -> Any:
    """The records are kept between polls, and most of their bulk is a few flavors and images. Never change these."""
    return msgspec.json.decode(encoded)


def image_of(server: Mapping[str, Any]) -> str | None:
    """None if it boots from a volume."""
    return (server.get("image") or {}).get("id")
