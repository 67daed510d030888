"""Reservations as custom resources, and state in a ConfigMap.

Reads come from `cache.py`, which is told the result of each write. Every write is conditional on the version that was
read. It can take two requests, one for the spec and one for the status, and a reader may see the state between them.
"""

import base64
import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence

import tenacity

from sparehost.backends.kubernetes.cache import ReservationCache, Stored, read_stored
from sparehost.backends.kubernetes.client import REQUEST_TIMEOUT, Cluster, Resource
from sparehost.backends.kubernetes.crd import TOO_OLD, means_too_old
from sparehost.backends.kubernetes.kinds import RESERVATIONS
from sparehost.backends.kubernetes.reservations import (
    as_resource,
    as_status,
    in_shard,
    resource_name,
    shard_of,
)
from sparehost.errors import ClusterError, ConflictError, SetupError, StoreError
from sparehost.model.reservation import Reservation
from sparehost.ports.store import HISTORY, LARGEST_MEMORY, LARGEST_STATE, MEMORY_KEY, Listing, NoRoomError

CONFIG_MAP = "sparehost-state"

_LARGEST_CONFIG_MAP = 1 << 20
_LEAST_ROOM = 4096
"""Enough for the counts and the last ids, which must outlast the history itself."""
_MOST_CHANGE_TRIES = 15

WriteWindow = Callable[[], float]
"""For how many more seconds this process may write."""


class KubernetesReservations:
    name = "kubernetes"

    def __init__(
        self,
        cluster: Cluster,
        window: WriteWindow = lambda: REQUEST_TIMEOUT,
        remembered: Callable[[], Iterable[str]] = tuple,
    ) -> None:
        """`remembered` names reservations that an earlier process saw, against which the first list is checked."""
        self._cluster = cluster
        self._window = window
        self._cache = ReservationCache(cluster, remembered)

    def listing(self) -> Listing:
        return self._cache.listing()

    def reservations(self) -> Sequence[Reservation]:
        return self.listing().seen_by(self._cluster.shard)

    def create(self, reservation: Reservation) -> Reservation:
        with self._writing(reservation):
            resource = in_shard(as_resource(reservation, {}), self._cluster.shard)
            return self._with_status(reservation, self._send("POST", RESERVATIONS.path, resource))

    def update(self, reservation: Reservation) -> Reservation:
        with self._writing(reservation) as path:
            stored = self._as_read(reservation)
            self._refuse_another_shards(reservation)
            resource = in_shard(as_resource(reservation, stored.resource), self._cluster.shard)
            before = stored.reservation
            if resource != as_resource(before, stored.resource) or not (before.intact and before.owned):
                stored = self._send("PUT", path, resource)
            return self._with_status(reservation, stored)

    def assign(self, reservation: Reservation, shard: str) -> Reservation:
        with self._writing(reservation) as path:
            return self._send("PUT", path, in_shard(self._as_read(reservation).resource, shard)).reservation

    def delete(self, reservation: Reservation) -> None:
        name = resource_name(reservation.name)
        with self._writing(reservation) as path:
            self._refuse_another_shards(reservation)
            options, last = {"preconditions": {"resourceVersion": reservation.version}}, self._cache.find(name)
            try:
                reply = self._cluster.request("DELETE", path, options, timeout=_timeout(self._window))
            except ClusterError as error:
                if error.status != 404:
                    raise
                reply = {}
            if reply.get("metadata", {}).get("finalizers"):
                self._cache.note(reply)
            else:
                self._cache.note_gone(name, last)

    def close(self) -> None:
        self._cache.close()

    def _as_read(self, reservation: Reservation) -> Stored:
        stored = self._cache.find(resource_name(reservation.name))
        if stored is None or stored.reservation.version != reservation.version:
            raise ConflictError(f"{reservation.name} has changed since it was read")
        return stored

    def _refuse_another_shards(self, reservation: Reservation) -> None:
        stored = self._cache.find(resource_name(reservation.name))
        if stored and shard_of(stored.resource) not in ("", self._cluster.shard):
            self._as_read(reservation)
            raise StoreError(f"it belongs to the shard {shard_of(stored.resource)}")

    def _with_status(self, reservation: Reservation, stored: Stored) -> Reservation:
        status = as_status(reservation, stored.resource)
        if status != stored.resource.get("status"):
            path = f"{RESERVATIONS.path}/{stored.resource['metadata']['name']}/status"
            stored = self._send("PUT", path, stored.resource | {"status": status})
        return stored.reservation

    def _send(self, method: str, path: str, resource: Resource) -> Stored:
        return self._cache.note(self._cluster.request(method, path, resource, timeout=_timeout(self._window)))

    @contextlib.contextmanager
    def _writing(self, reservation: Reservation) -> Iterator[str]:
        name = resource_name(reservation.name)
        known = self._cache.find(name) is not None
        try:
            yield f"{RESERVATIONS.path}/{name}"
        except ClusterError as error:
            # The write may have landed, or the refusal shows that what we know is old.
            if error.status is None or error.status in (404, 409) or error.status >= 500:
                self._cache.doubt(name)
            if means_too_old(error):
                raise SetupError(TOO_OLD) from error
            if error.status == 409 and not known and self._is_another_type(name):
                raise StoreError(f"the name {name} is taken by a reservation of another type") from error
            if error.status == 409 or (error.status == 404 and known):
                raise ConflictError(f"{name} has changed since it was read") from error
            raise

    def _is_another_type(self, name: str) -> bool:
        resource = self._cluster.find(f"{RESERVATIONS.path}/{name}")
        return resource is not None and read_stored(resource) is None


def config_map_name(shard: str) -> str:
    return f"{CONFIG_MAP}-{shard}" if shard else CONFIG_MAP


class ConfigMapState:
    def __init__(self, cluster: Cluster, window: WriteWindow = lambda: REQUEST_TIMEOUT) -> None:
        self._cluster = cluster
        self._window = window
        self._collection = f"/api/v1/namespaces/{cluster.namespace}/configmaps"
        self._name = config_map_name(cluster.shard)
        self._path = f"{self._collection}/{self._name}"

    def load(self, key: str) -> bytes | None:
        value = (self._cluster.find(self._path) or {}).get("binaryData", {}).get(key)
        return None if value is None else base64.b64decode(value)

    def save(self, key: str, value: bytes | None) -> None:
        self.change(key, lambda _: value)

    # `sparehost accept` and `sparehost book` write their own keys beside the exporter's.
    @tenacity.retry(
        retry=tenacity.retry_if_exception(lambda error: isinstance(error, ClusterError) and error.status == 409),
        wait=tenacity.wait_random_exponential(0.02, max=0.5),
        stop=tenacity.stop_after_attempt(_MOST_CHANGE_TRIES),
        reraise=True,
    )
    def change(self, key: str, edit: Callable[[bytes | None], bytes | None]) -> None:
        stored = self._cluster.find(self._path)
        config_map = stored or {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": self._name}}
        entries = config_map.setdefault("binaryData", {})
        before = base64.b64decode(entries[key]) if key in entries else None
        if (value := edit(before)) == before:
            return
        if value is None:
            entries.pop(key, None)
        else:
            entries[key] = base64.b64encode(value).decode()
            _make_room(entries, key)
        method, path = ("PUT", self._path) if stored else ("POST", self._collection)
        self._cluster.request(method, path, config_map, timeout=_timeout(self._window))


def _make_room(entries: dict[str, str], key: str) -> None:
    """History never keeps anything else from being saved, whichever process saves that."""
    sizes = {name: len(name) + len(text) * 3 // 4 for name, text in entries.items()}
    others = {name: size for name, size in sizes.items() if name != key}
    room = None
    if key in HISTORY:
        room = max(_LEAST_ROOM, HISTORY[key] - sum(others.values()))
    elif key == MEMORY_KEY:
        room = min(LARGEST_MEMORY, LARGEST_STATE - sum(size for name, size in others.items() if name not in HISTORY))
    if room is not None and len(base64.b64decode(entries[key])) > room:
        raise NoRoomError(key, room)
    for name in HISTORY:
        if name != key and name in sizes and sum(sizes.values()) > _LARGEST_CONFIG_MAP:
            del entries[name], sizes[name]


def _timeout(window: WriteWindow) -> float:
    if (seconds := window()) <= 0:
        raise StoreError("not written because this process does not hold the lease")
    return min(seconds, REQUEST_TIMEOUT)
