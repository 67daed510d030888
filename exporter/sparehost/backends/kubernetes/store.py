"""Reservations as custom resources, and state in a ConfigMap.

A read of the reservations is a real list, because a watch may lag behind our own writes. The watch only tells us
when the last list is out of date.

Several threads read and write at once, and none waits for another's request. So a list may overlap a write, or
another list. One counter numbers the start of each list and the end of each write, and three rules use it:

- A list is reused only if it began after our last write ended.
- A list does not replace a resource that a write has returned since the list began.
- A list does not replace a list that began later.

A write can take two requests, one for the spec and one for the status. A reader may see the state between them.
"""

import base64
import contextlib
import itertools
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence

import tenacity

from sparehost.backends.kubernetes.client import REQUEST_TIMEOUT, Cluster, Resource
from sparehost.backends.kubernetes.crd import TOO_OLD, means_too_old
from sparehost.backends.kubernetes.kinds import RESERVATIONS
from sparehost.backends.kubernetes.reservations import (
    TYPE,
    as_resource,
    as_status,
    in_shard,
    read_reservation,
    read_slot,
    resource_name,
    shard_of,
)
from sparehost.backends.kubernetes.watch import Watched, fields_of, list_resources
from sparehost.errors import ClusterError, ConflictError, SetupError, SparehostError, StoreError
from sparehost.model.reservation import Reservation, Slot
from sparehost.ports.store import HISTORY, Listing, NoRoomError
from sparehost.reading.fields import Fields

CONFIG_MAP = "sparehost-state"

_TRUST_WATCH_SECONDS = 30
_POLL_SECONDS = 2
_MOST_PROBES = 3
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
        self._remembered = remembered
        self._changes = Watched(cluster, RESERVATIONS, _version_if_failover_host)
        self._lock = threading.Lock()
        """Guards the fields below."""
        self._counter = itertools.count(1)
        self._last_list = self._last_write = 0
        self._listed_at: object = None
        self._listing: Listing | None = None
        self._resources: dict[str, Resource] = {}
        self._written: dict[str, int] = {}
        """The resources that we wrote or deleted since the last list began, and the counter at that time."""

    def listing(self) -> Listing:
        try:
            moment: object = self._changes.revision(), time.monotonic() // _TRUST_WATCH_SECONDS
        except SparehostError:
            moment = time.monotonic() // _POLL_SECONDS
        with self._lock:
            if self._listing and self._listed_at == moment and self._last_list > self._last_write:
                return self._listing
            began, known, is_first = next(self._counter), set(self._resources), self._listing is None
        resources, slots = _list(self._cluster)
        if is_first and not resources:
            known = set(map(resource_name, self._remembered()))
        self._check_for_gaps(known - resources.keys())
        listing = _as_listing(resources, slots)
        with self._lock:
            if self._listing and began < self._last_list:
                return self._listing
            if self._listing is None or listing != self._listing:
                self._listing = listing
            self._written = {name: ended for name, ended in self._written.items() if ended > began}
            newer = {name: stored for name, stored in self._resources.items() if name in self._written}
            self._resources = {name: r for name, r in resources.items() if name not in self._written} | newer
            self._last_list, self._listed_at = began, moment
            return self._listing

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
            resource, before = in_shard(as_resource(reservation, stored), self._cluster.shard), _read(stored)
            if resource != as_resource(before, stored) or not (before.intact and before.owned):
                stored = self._send("PUT", path, resource)
            return self._with_status(reservation, stored)

    def assign(self, reservation: Reservation, shard: str) -> Reservation:
        with self._writing(reservation) as path:
            return _read(self._send("PUT", path, in_shard(self._as_read(reservation), shard)))

    def delete(self, reservation: Reservation) -> None:
        with self._writing(reservation) as path:
            self._refuse_another_shards(reservation)
            options = {"preconditions": {"resourceVersion": reservation.version}}
            try:
                self._cluster.request("DELETE", path, options, timeout=_timeout(self._window))
            except ClusterError as error:
                if error.status != 404:
                    raise
            self._record(resource_name(reservation.name), None)

    def close(self) -> None:
        self._changes.stop()

    def _check_for_gaps(self, missing: Iterable[str]) -> None:
        """If a faulty list left reservations out, we would plan them again and release their hosts."""
        for name in sorted(missing)[:_MOST_PROBES]:
            try:
                found = self._cluster.find(f"{RESERVATIONS.path}/{name}")
            except ClusterError as error:
                if error.status == 403:
                    return  # Observe mode may only list, and writes nothing.
                raise
            if found is not None and _is_failover_host(found):
                raise ClusterError(f"the cluster's list of reservations lacks {name}, which does exist")

    def _as_read(self, reservation: Reservation) -> Resource:
        stored = self._resources.get(resource_name(reservation.name))
        if stored is None or stored["metadata"]["resourceVersion"] != reservation.version:
            raise ConflictError(f"{reservation.name} has changed since it was read")
        return stored

    def _refuse_another_shards(self, reservation: Reservation) -> None:
        stored = self._resources.get(resource_name(reservation.name))
        if stored and shard_of(stored) not in ("", self._cluster.shard):
            self._as_read(reservation)
            raise StoreError(f"it belongs to the shard {shard_of(stored)}")

    def _with_status(self, reservation: Reservation, stored: Resource) -> Reservation:
        status = as_status(reservation, stored)
        if status != stored.get("status"):
            path = f"{RESERVATIONS.path}/{stored['metadata']['name']}/status"
            stored = self._send("PUT", path, stored | {"status": status})
        return _read(stored)

    def _send(self, method: str, path: str, resource: Resource) -> Resource:
        stored = self._cluster.request(method, path, resource, timeout=_timeout(self._window))
        self._record(stored["metadata"]["name"], stored)
        return stored

    def _record(self, name: str, stored: Resource | None) -> None:
        with self._lock:
            self._written[name] = self._last_write = next(self._counter)
            if stored is None:
                self._resources.pop(name, None)
            else:
                self._resources[name] = stored

    @contextlib.contextmanager
    def _writing(self, reservation: Reservation) -> Iterator[str]:
        name = resource_name(reservation.name)
        known = name in self._resources
        try:
            yield f"{RESERVATIONS.path}/{name}"
        except ClusterError as error:
            if means_too_old(error):
                raise SetupError(TOO_OLD) from error
            if error.status == 409 and not known and self._is_another_type(name):
                raise StoreError(f"the name {name} is taken by a reservation of another type") from error
            if error.status == 409 or (error.status == 404 and known):
                raise ConflictError(f"{name} has changed since it was read") from error
            raise
        finally:
            # Also after an error: the write may have landed, or a conflict shows that our list is old.
            with self._lock:
                self._last_write = next(self._counter)

    def _is_another_type(self, name: str) -> bool:
        resource = self._cluster.find(f"{RESERVATIONS.path}/{name}")
        return resource is not None and not _is_failover_host(resource)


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
    if key in HISTORY:
        room = max(_LEAST_ROOM, HISTORY[key] - sum(size for name, size in sizes.items() if name != key))
        if len(base64.b64decode(entries[key])) > room:
            raise NoRoomError(key, room)
    for name in HISTORY:
        if name != key and name in sizes and sum(sizes.values()) > _LARGEST_CONFIG_MAP:
            del entries[name], sizes[name]


def read_listing(cluster: Cluster) -> Listing:
    return _as_listing(*_list(cluster))


def _list(cluster: Cluster) -> tuple[dict[str, Resource], tuple[Slot, ...]]:
    resources = list(list_resources(cluster, RESERVATIONS))
    slots = tuple(filter(None, (read_slot(fields_of(RESERVATIONS, resource)) for resource in resources)))
    return {r["metadata"]["name"]: r for r in resources if _is_failover_host(r)}, slots


def _is_failover_host(resource: Resource) -> bool:
    return bool(resource.get("spec", {}).get("type") == TYPE)


def _as_listing(resources: dict[str, Resource], slots: Sequence[Slot]) -> Listing:
    read = sorted(((_read(resource), shard_of(resource)) for resource in resources.values()), key=lambda r: r[0].name)
    return Listing(tuple(r for r, _ in read), slots, {r.name: shard for r, shard in read if shard})


def _timeout(window: WriteWindow) -> float:
    if (seconds := window()) <= 0:
        raise StoreError("not written because this process does not hold the lease")
    return min(seconds, REQUEST_TIMEOUT)


def _read(resource: Resource) -> Reservation:
    reservation = read_reservation(fields_of(RESERVATIONS, resource))
    assert reservation is not None, "only failover host reservations are kept"
    return reservation


def _version_if_failover_host(resource: Fields) -> str | None:
    is_ours = resource.section("spec").text("type") == TYPE
    return resource.section("metadata").text("resourceVersion") if is_ours else None
