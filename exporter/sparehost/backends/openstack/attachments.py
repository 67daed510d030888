"""What is attached to servers: volumes, ports and shares. Nova's list of servers does not describe them.

These reads are optional. One that fails aborts nothing and is not tried again for a while, so it cannot hide a dead
host. The VMs concerned get a caveat. Each answer is kept until the server's record hints at a change.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from sparehost.backends.openstack.client import Cloud, Reply
from sparehost.backends.openstack.lookup import Found, Lookup
from sparehost.backends.openstack.records import ADDRESSES, HOST, STATE, VOLUMES
from sparehost.errors import CloudError
from sparehost.model.fleet import Pairs
from sparehost.model.request import as_pairs, scheduled_properties

MOST_AGE = 3600.0
"""Nova's record does not show that a volume was retyped, or that a port without an address was attached."""
MOST_UNLIKELY = 100
"""In one whole reading, how many servers are asked for their shares although Nova would not attach one today."""

_PAGE = 500
_IDS_IN_A_REQUEST = 50
_AT_ONCE = 8
_SHARES_VERSION = "2.97"


class Volume(NamedTuple):
    encrypted: bool = False
    multiattach: bool = False
    image: Pairs | None = None
    """The properties of the image that it was made from, if Cinder shows any."""
    devices: Pairs = ()
    """Its name in each server."""


UNLISTED = Volume()
"""Stands for a volume that Cinder has not shown us."""


class Attachments(NamedTuple):
    volumes: Found[Volume] = Found()
    """By volume."""
    ports: Found[tuple[str, ...]] = Found()
    """By server: the vNIC types of its ports, apart from `normal`."""
    shares: Found[bool] = Found()
    """By server: whether it has any."""


class AttachmentReader:
    """Not thread-safe."""

    def __init__(self, cloud: Cloud) -> None:
        self._nova = cloud.compute
        self._cinder = cloud.service("block-storage", "Cinder", "/v3")
        self._neutron = cloud.service("network", "Neutron", "/v2.0")
        self._volumes = Lookup(self._fetch_volumes, MOST_AGE)
        self._ports = Lookup(self._fetch_ports, MOST_AGE)
        self._shares = Lookup(self._fetch_shares, math.inf)
        self._likely: Set[str] = frozenset()
        self._whole_readings = self._most_unlikely = 0

    def read(self, servers: Iterable[Reply], traits: Mapping[str, Set[str]], *, whole: bool) -> Attachments:
        """`traits` are by host. Only a `whole` reading asks for the shares of servers that have not changed."""
        self._whole_readings += whole
        self._most_unlikely = MOST_UNLIKELY if whole else 0
        # A server that is still building is not yet attached to anything.
        placed = [server for server in servers if server[HOST] and server.get(STATE) != "building"]
        users: dict[str, set[str]] = {}
        for server in placed:
            for volume in server[VOLUMES]:
                users.setdefault(volume, set()).add(server["id"])
        return Attachments(
            self._volumes.read({volume: tuple(sorted(own)) for volume, own in users.items()}),
            self._ports.read({server["id"]: server[ADDRESSES] for server in placed}),
            self._read_shares(placed, traits) if self._nova.supports(_SHARES_VERSION) else Found(),
        )

    def _fetch_volumes(self, ids: Sequence[str]) -> Iterator[tuple[str, Volume]]:
        """Cinder cannot filter by id. It lists the newest first, so after a boot one page is usually enough."""
        missing, images = set(ids), dict[Pairs, Pairs]()
        for entry in self._cinder.pages("/volumes/detail", "volumes", {"all_tenants": 1, "limit": _PAGE}, quick=True):
            if entry["id"] not in missing:
                continue
            image = None
            if metadata := entry.get("volume_image_metadata"):
                image = as_pairs(scheduled_properties(metadata))
                image = images.setdefault(image, image)
            devices = as_pairs({each["server_id"] or "": each.get("device") for each in entry.get("attachments") or ()})
            yield entry["id"], Volume(bool(entry.get("encrypted")), bool(entry.get("multiattach")), image, devices)
            missing.remove(entry["id"])
            if not missing:
                return
        # Remembered, or each reading would search the whole list for them.
        yield from ((volume, UNLISTED) for volume in missing)

    def _fetch_ports(self, ids: Sequence[str]) -> Iterator[tuple[str, tuple[str, ...]]]:
        types: dict[str, set[str]] = {}
        query = {"fields": ["id", "device_id", "binding:vnic_type"], "limit": _PAGE}
        only = {"device_id": ids} if len(ids) <= _IDS_IN_A_REQUEST else {}
        for port in self._neutron.pages("/ports", "ports", query | only, quick=True):
            if (vnic_type := port.get("binding:vnic_type") or "normal") != "normal":
                types.setdefault(port["device_id"], set()).add(vnic_type)
        return ((server, tuple(sorted(types.get(server, ())))) for server in ids)

    def _read_shares(self, servers: Sequence[Reply], traits: Mapping[str, Set[str]]) -> Found[bool]:
        """Each takes a request. Nova attaches a share only to a stopped server whose memory the host can share."""
        stamps, likely = {}, set()
        for server in servers:
            if "COMPUTE_STORAGE_VIRTIO_FS" in (own := traits.get(server[HOST], frozenset())):
                specs = (server.get("flavor") or {}).get("extra_specs") or ()
                if is_likely := "COMPUTE_MEM_BACKING_FILE" in own or "hw:mem_page_size" in specs:
                    likely.add(server["id"])
                always = is_likely and server.get(STATE) == "stopped"
                stamps[server["id"]] = server.get("updated") or object(), self._whole_readings if always else None
        self._likely = likely
        found = self._shares.read(stamps)
        return found._replace(unread=found.unread & likely)

    def _fetch_shares(self, ids: Sequence[str]) -> Iterator[tuple[str, bool]]:
        def shares_of(server: str) -> Reply | None:
            try:
                return self._nova.request("GET", f"/servers/{server}/shares", version=_SHARES_VERSION, quick=True)
            except CloudError as error:
                if error.status == 404:  # It was deleted meanwhile.
                    return None
                raise

        unlikely = [server for server in ids if server not in self._likely]
        asked = [server for server in ids if server in self._likely] + unlikely[: self._most_unlikely]
        with ThreadPoolExecutor(_AT_ONCE, "shares") as pool:
            # The first goes alone, so that a refusal costs one request.
            for batch in (asked[:1], asked[1:]):
                for server, reply in zip(batch, pool.map(shares_of, batch), strict=True):
                    if reply is not None:
                        yield server, bool(reply["shares"])
