"""Reservations as custom resources, and state in a ConfigMap."""

import base64
import contextlib
import threading
import time
from collections.abc import Callable, Iterator, Sequence

import tenacity

from sparehost.errors import ClusterError, ConflictError, SetupError, SparehostError, StoreError
from sparehost.kube.client import REQUEST_TIMEOUT, Cluster, Resource
from sparehost.kube.crd import TOO_OLD, means_too_old
from sparehost.kube.kinds import RESERVATIONS
from sparehost.kube.reservations import TYPE, as_resource, as_status, read_reservation, read_slot, resource_name
from sparehost.kube.watch import Watched, fields_of, list_pages
from sparehost.model.reservation import Reservation, Slot
from sparehost.reading.fields import Fields

CONFIG_MAP = "sparehost-state"

_TRUST_WATCH_SECONDS = 30
_POLL_SECONDS = 2

WriteWindow = Callable[[], float]
"""For how many more seconds this process may write."""


class KubernetesReservations:
    """The watch only says when to look. Reading is a real list, which always has our own writes in it."""

    name = "kubernetes"

    def __init__(self, cluster: Cluster, window: WriteWindow = lambda: REQUEST_TIMEOUT) -> None:
        self._cluster = cluster
        self._window = window
        self._changes = Watched(cluster, RESERVATIONS, _version_if_failover_host)
        self._lock = threading.Lock()
        self._listed: tuple[object, tuple[Reservation, ...]] | None = None
        self._resources: dict[str, Resource] = {}
        self._slots: Sequence[Slot] = ()

    def reservations(self) -> Sequence[Reservation]:
        try:
            moment: object = self._changes.revision(), time.monotonic() // _TRUST_WATCH_SECONDS
        except SparehostError:
            moment = time.monotonic() // _POLL_SECONDS
        with self._lock:
            if self._listed is None or self._listed[0] != moment:
                self._resources, self._slots = _list(self._cluster)
                self._listed = moment, _read_all(self._resources)
            return self._listed[1]

    def slots(self) -> Sequence[Slot]:
        return self._slots

    def create(self, reservation: Reservation) -> Reservation:
        with self._writing(reservation):
            created = self._send("POST", RESERVATIONS.path, as_resource(reservation, {}))
            return self._with_status(reservation, created)

    def update(self, reservation: Reservation) -> Reservation:
        with self._writing(reservation) as path:
            stored = self._resources.get(resource_name(reservation.name))
            if stored is None or stored["metadata"]["resourceVersion"] != reservation.version:
                raise ConflictError(f"{reservation.name} has changed since it was read")
            resource, before = as_resource(reservation, stored), _read(stored)
            if resource != as_resource(before, stored) or not (before.intact and before.owned):
                stored = self._send("PUT", path, resource)
            return self._with_status(reservation, stored)

    def delete(self, reservation: Reservation) -> None:
        with self._writing(reservation) as path:
            options = {"preconditions": {"resourceVersion": reservation.version}}
            try:
                self._cluster.request("DELETE", path, options, timeout=_timeout(self._window))
            except ClusterError as error:
                if error.status != 404:
                    raise

    def close(self) -> None:
        self._changes.stop()

    def _with_status(self, reservation: Reservation, stored: Resource) -> Reservation:
        status = as_status(reservation, stored)
        if status != stored.get("status"):
            path = f"{RESERVATIONS.path}/{stored['metadata']['name']}/status"
            stored = self._send("PUT", path, stored | {"status": status})
        return _read(stored)

    def _send(self, method: str, path: str, resource: Resource) -> Resource:
        stored = self._cluster.request(method, path, resource, timeout=_timeout(self._window))
        self._resources[stored["metadata"]["name"]] = stored
        return stored

    @contextlib.contextmanager
    def _writing(self, reservation: Reservation) -> Iterator[str]:
        name = resource_name(reservation.name)
        with self._lock:
            self._listed = None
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

    def _is_another_type(self, name: str) -> bool:
        resource = self._cluster.find(f"{RESERVATIONS.path}/{name}")
        return resource is not None and resource["spec"].get("type") != TYPE


class ConfigMapState:
    def __init__(self, cluster: Cluster, window: WriteWindow = lambda: REQUEST_TIMEOUT) -> None:
        self._cluster = cluster
        self._window = window
        self._collection = f"/api/v1/namespaces/{cluster.namespace}/configmaps"
        self._path = f"{self._collection}/{CONFIG_MAP}"

    def load(self, key: str) -> bytes | None:
        value = (self._cluster.find(self._path) or {}).get("binaryData", {}).get(key)
        return None if value is None else base64.b64decode(value)

    def save(self, key: str, value: bytes | None) -> None:
        self.change(key, lambda _: value)

    # `sparehost accept` and `sparehost book` write their own keys beside the exporter's.
    @tenacity.retry(
        retry=tenacity.retry_if_exception(lambda error: isinstance(error, ClusterError) and error.status == 409),
        stop=tenacity.stop_after_attempt(5),
        reraise=True,
    )
    def change(self, key: str, edit: Callable[[bytes | None], bytes | None]) -> None:
        stored = self._cluster.find(self._path)
        config_map = stored or {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": CONFIG_MAP}}
        entries = config_map.setdefault("binaryData", {})
        value = edit(base64.b64decode(entries[key]) if key in entries else None)
        if value is None:
            entries.pop(key, None)
        else:
            entries[key] = base64.b64encode(value).decode()
        method, path = ("PUT", self._path) if stored else ("POST", self._collection)
        self._cluster.request(method, path, config_map, timeout=_timeout(self._window))


def list_reservations(cluster: Cluster) -> tuple[Sequence[Reservation], Sequence[Slot]]:
    """The failover host reservations and the slot-based ones, from one list."""
    resources, slots = _list(cluster)
    return _read_all(resources), slots


def _list(cluster: Cluster) -> tuple[dict[str, Resource], tuple[Slot, ...]]:
    resources = [resource for page, _ in list_pages(cluster, RESERVATIONS) for resource in page]
    slots = tuple(filter(None, (read_slot(fields_of(RESERVATIONS, resource)) for resource in resources)))
    return {r["metadata"]["name"]: r for r in resources if r["spec"].get("type") == TYPE}, slots


def _read_all(resources: dict[str, Resource]) -> tuple[Reservation, ...]:
    return tuple(sorted(map(_read, resources.values()), key=lambda reservation: reservation.name))


def _timeout(window: WriteWindow) -> float:
    if (seconds := window()) <= 0:
        raise StoreError("not written, for this process does not hold the lease")
    return min(seconds, REQUEST_TIMEOUT)


def _read(resource: Resource) -> Reservation:
    reservation = read_reservation(fields_of(RESERVATIONS, resource))
    assert reservation is not None, "only failover host reservations are kept"
    return reservation


def _version_if_failover_host(resource: Fields) -> str | None:
    is_ours = resource.section("spec").text("type") == TYPE
    return resource.section("metadata").text("resourceVersion") if is_ours else None
