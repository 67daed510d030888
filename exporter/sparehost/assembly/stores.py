"""The ways to open a store, side by side for each kind. The imports are late, as in `connections`."""

import logging
from collections.abc import Callable
from contextlib import AbstractContextManager, closing
from functools import partial
from typing import TYPE_CHECKING, Protocol

from sparehost.config.settings import StoreKind
from sparehost.control.state import recall
from sparehost.errors import ClusterError, SetupError
from sparehost.model.reservation import reservation_name
from sparehost.ports.store import Leadership, Listing, NoReservations, ReservationStore, SoleWriter, StateStore
from sparehost.report.report import Status

if TYPE_CHECKING:
    from sparehost.assembly.connections import Connections

log = logging.getLogger(__name__)


class StoreOpener(Protocol):
    def read_reservations(self) -> Listing: ...

    def open_state(self, *, read_only: bool = False) -> tuple[StateStore | None, str]:
        """The state of the exporter that runs with these settings, if it has any, and its place in words."""

    def own(self) -> tuple[ReservationStore, StateStore, Leadership]:
        """For the exporter, which must be the only one."""

    def join(self, *, read_only: bool = False) -> tuple[ReservationStore | NoReservations, StateStore]:
        """For a command that writes beside the exporter. It needs no lock, because every write is conditional.

        It also works if no exporter has ever run, and creates nothing until the first write.
        """

    def task_lock(self, name: str) -> AbstractContextManager[object]:
        """Shared by all the processes that use this store."""


class _SQLite:
    def __init__(self, connections: "Connections") -> None:
        self._connections, self._folder = connections, connections.settings.state_folder

    def read_reservations(self) -> Listing:
        store = self._connections.open_sqlite(read_only=True)
        return store.listing() if store else Listing(())

    def open_state(self, *, read_only: bool = False) -> tuple[StateStore | None, str]:
        return self._connections.open_sqlite(read_only=read_only), str(self._folder)

    def own(self) -> tuple[ReservationStore, StateStore, Leadership]:
        from sparehost.backends.sqlite.locks import writer_lock
        from sparehost.backends.sqlite.store import SQLiteStore

        connections = self._connections
        connections.enter_context(writer_lock(self._folder))
        store = connections.enter_context(closing(SQLiteStore(self._folder)))
        if connections.settings.shard and not connections.deployment.observes:
            log.warning(
                "Shards with SQLite cannot see each other's spares. Make sure that their scopes do not overlap."
            )
        return store, store, SoleWriter()

    def join(self, *, read_only: bool = False) -> tuple[ReservationStore | NoReservations, StateStore]:
        if store := self._connections.open_sqlite(read_only=read_only):
            return store, store
        why = f"{self._folder} holds no reservations; if you use `sparehost run`, give the same store."
        return NoReservations(why), _UnmadeState(self._connections)

    def task_lock(self, name: str) -> AbstractContextManager[object]:
        from sparehost.backends.sqlite.locks import task_lock

        return task_lock(self._folder, name)


class _UnmadeState:
    """The state in a folder that has no database yet. The first write makes one, unless another process has."""

    def __init__(self, connections: "Connections") -> None:
        self._connections = connections
        self._store: StateStore | None = None

    def load(self, key: str) -> bytes | None:
        self._store = self._store or self._connections.open_sqlite()
        return self._store.load(key) if self._store else None

    def save(self, key: str, value: bytes | None) -> None:
        self.change(key, lambda _: value)

    def change(self, key: str, edit: Callable[[bytes | None], bytes | None]) -> None:
        from sparehost.backends.sqlite.locks import task_lock
        from sparehost.backends.sqlite.store import SQLiteStore

        if self._store is None:
            folder = self._connections.settings.state_folder
            with task_lock(folder, "create"):
                self._store = self._connections.enter_context(closing(SQLiteStore(folder)))
        self._store.change(key, edit)


class _Kubernetes:
    """Observe mode writes nothing to the cluster, so it keeps its state in the state folder.

    So does a command whose namespace does not exist yet.
    """

    def __init__(self, connections: "Connections") -> None:
        self._connections, self._lease_duration = connections, connections.settings.lease_duration
        self._lacks_namespace = False

    def read_reservations(self) -> Listing:
        from sparehost.backends.kubernetes.cache import read_listing

        return read_listing(self._connections.cluster)

    def open_state(self, *, read_only: bool = False) -> tuple[StateStore | None, str]:
        if self._connections.deployment.observes:
            return _SQLite(self._connections).open_state(read_only=read_only)
        from sparehost.backends.kubernetes.store import ConfigMapState, config_map_name

        cluster = self._connections.cluster
        return ConfigMapState(cluster), f"the ConfigMap {cluster.namespace}/{config_map_name(cluster.shard)}"

    def own(self) -> tuple[ReservationStore, StateStore, Leadership]:
        from sparehost.backends.kubernetes.lease import Lease
        from sparehost.backends.kubernetes.store import ConfigMapState, KubernetesReservations

        connections, cluster = self._connections, self._connections.cluster
        if connections.deployment.observes:
            return self._reservations(), *_SQLite(connections).own()[1:]
        lease = Lease(cluster, self._lease_duration)
        lease.start()
        connections.callback(lease.release)
        state = ConfigMapState(cluster, lease.seconds_left)
        store = KubernetesReservations(cluster, lease.seconds_left, partial(_remembered_reservations, state))
        return connections.enter_context(closing(store)), state, lease

    def join(self, *, read_only: bool = False) -> tuple[ReservationStore | NoReservations, StateStore]:
        from sparehost.backends.kubernetes.store import ConfigMapState

        connections = self._connections
        self._lacks_namespace = not self._has_namespace()
        if self._lacks_namespace:
            log.warning("The namespace %s does not exist. Using the state folder.", connections.cluster.namespace)
            state = _SQLite(connections).join(read_only=read_only)[1]
        else:
            state = ConfigMapState(connections.cluster)
        try:
            self.read_reservations()
        except SetupError as error:
            if error.status != 404:
                raise
            return NoReservations("The cluster has no Reservation CRD, and so no reservations."), state
        return self._reservations(), state

    def task_lock(self, name: str) -> AbstractContextManager[object]:
        from sparehost.backends.kubernetes.lease import task_lease

        if self._lacks_namespace:
            return _SQLite(self._connections).task_lock(name)
        return task_lease(self._connections.cluster, self._lease_duration, name)

    def _reservations(self) -> ReservationStore:
        from sparehost.backends.kubernetes.store import KubernetesReservations

        return self._connections.enter_context(closing(KubernetesReservations(self._connections.cluster)))

    def _has_namespace(self) -> bool:
        cluster = self._connections.cluster
        try:
            return cluster.find(f"/api/v1/namespaces/{cluster.namespace}") is not None
        except ClusterError as error:
            if error.status != 403:
                raise
            return True  # The exporter's own account may not ask.


OPENERS: dict[StoreKind, Callable[["Connections"], StoreOpener]] = {
    StoreKind.SQLITE: _SQLite,
    StoreKind.KUBERNETES: _Kubernetes,
}


def _remembered_reservations(state: StateStore) -> list[str]:
    standings = memory.standings if (memory := recall(state)) else {}
    return [reservation_name(host) for host, standing in standings.items() if standing.status is Status.SPARE]
