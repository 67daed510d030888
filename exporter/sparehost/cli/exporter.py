"""`sparehost run`: puts an exporter together, and keeps it going until a signal comes."""

import contextlib
import dataclasses
import logging
import re
import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing

from sparehost import __version__
from sparehost.api.app import FaultInjector, create_app
from sparehost.api.forwarding import Forwarder
from sparehost.cli.monitor_wiring import attach_monitor
from sparehost.config.settings import EXPORTER_ADDRESS, Settings, StoreKind
from sparehost.control.controller import Controller
from sparehost.control.loops import Loops
from sparehost.control.memory import recall
from sparehost.control.wiring import Wiring
from sparehost.errors import ClusterError, InputError, SetupError
from sparehost.inventory.base import Inventory
from sparehost.inventory.files import FileInventory
from sparehost.metrics.loop import LoopMetrics
from sparehost.model.reservation import reservation_name
from sparehost.moves.dispatch import Dispatcher
from sparehost.moves.keeper import Keeper
from sparehost.moves.switches import check_switches, touches_nova
from sparehost.operations.shards.rescoping import ScopedState
from sparehost.operations.shards.running import as_shard
from sparehost.operations.shards.share import Shard
from sparehost.report.activity import Mode, Pass
from sparehost.report.report import Status
from sparehost.scheduler.base import Scheduler
from sparehost.serving import serving, stop_signal
from sparehost.sources import (
    asks_cortex,
    cortex_holds,
    is_live,
    open_cloud,
    open_cluster,
    open_scheduler,
    reads_cloud,
    require_inventory,
    store_kind,
)
from sparehost.store.base import StateStore
from sparehost.store.locks import writer_lock
from sparehost.store.sqlite import SQLiteStore

log = logging.getLogger(__name__)


def run_exporter(settings: Settings) -> None:
    stop = stop_signal()
    with ExitStack() as stack:
        controller: Controller | None = None
        wiring = _in_scope(wire(settings, stack), settings, lambda: controller.passes if controller else ())
        attach_monitor(settings, wiring, stack)
        controller, keeper, dispatcher = Controller(wiring, settings), None, None
        if touches_nova(settings):
            from sparehost.cli.nova_wiring import attach_nova

            keeper, dispatcher = attach_nova(settings, wiring, controller, stack)
        with running(controller, wiring, settings, keeper=keeper, dispatcher=dispatcher):
            stop.wait()
    log.info("Stopped. The reservations stay as they are.")


@contextlib.contextmanager
def running(
    controller: Controller,
    wiring: Wiring,
    settings: Settings,
    inject: FaultInjector | None = None,
    *,
    keeper: Keeper | None = None,
    dispatcher: Dispatcher | None = None,
) -> Iterator[str]:
    loops = Loops(controller, settings.interval, keeper)
    forwarder = Forwarder(wiring.leadership.leader_url, settings)
    app = create_app(controller, loops.are_alive, settings.api_token_file, inject, forwarder, dispatcher)
    with serving(app, settings.listen or EXPORTER_ADDRESS, settings) as url:
        parts = f"inventory {wiring.inventory.name}, scheduler {wiring.scheduler.name}, store {wiring.source.name}"
        log.info("sparehost %s listens on %s (%s mode, %s)", __version__, url, settings.mode, parts)
        wiring.leadership.advertise(settings.advertise_url or _reachable(url))
        loops.start()
        try:
            yield url
        finally:
            wiring.scheduler.close()
            loops.stop()


def _reachable(url: str) -> str:
    """A wildcard address means nothing to another machine."""
    return re.sub(r"//(0\.0\.0\.0|\[::\]):", lambda _: f"//{socket.gethostname()}:", url)


def wire(settings: Settings, stack: ExitStack) -> Wiring:
    require_inventory(settings, "--fleet FILE")
    if settings.fleet and settings.kubeconfig and settings.store is None:
        raise InputError("with both --fleet and --kubeconfig, say where reservations go: --store sqlite or kubernetes")
    metrics = LoopMetrics()
    scheduler = open_scheduler(settings, metrics.requested)
    check_switches(settings, reads_nova=reads_cloud(settings), held_by_cortex=cortex_holds(settings))
    if is_live(settings) or store_kind(settings) is StoreKind.KUBERNETES:
        return _wire_to_cluster(settings, stack, scheduler, metrics)
    store = open_sqlite(settings, stack)
    writable = store if settings.mode is Mode.RESERVE else None
    return Wiring(_cloud_or_files(settings, stack, metrics), scheduler, store, writable, store, metrics=metrics)


def _in_scope(wiring: Wiring, settings: Settings, passes: Callable[[], Sequence[Pass]]) -> Wiring:
    shard = Shard.of(settings)
    wiring = dataclasses.replace(wiring, state=ScopedState(wiring.state, shard.scope, wiring.inventory.snapshot))
    if shard.name and isinstance(wiring.store, SQLiteStore):
        log.warning("Shards with SQLite cannot see each other's spares. Make sure that their scopes do not overlap.")
    if shard.is_everything and not settings.adopt:
        return wiring
    return as_shard(wiring, shard, passes, adopt=settings.adopt)


def _cloud_or_files(settings: Settings, stack: ExitStack, metrics: LoopMetrics) -> Inventory:
    if not reads_cloud(settings):
        return FileInventory(settings.fleet)

    from sparehost.inventory.openstack import OpenStackInventory

    cloud = open_cloud(settings, stack, metrics.cloud_requested)
    return stack.enter_context(closing(OpenStackInventory(cloud, settings)))


def open_sqlite(settings: Settings, stack: ExitStack) -> SQLiteStore:
    stack.enter_context(writer_lock(settings.state_folder))
    return stack.enter_context(closing(SQLiteStore(settings.state_folder)))


def _wire_to_cluster(settings: Settings, stack: ExitStack, scheduler: Scheduler, metrics: LoopMetrics) -> Wiring:
    from sparehost.inventory.cluster import ClusterInventory, check_cluster
    from sparehost.kube.crd import check_crd
    from sparehost.kube.lease import Lease
    from sparehost.store.kubernetes import ConfigMapState, KubernetesReservations

    cluster = open_cluster(settings, stack)
    observing = settings.mode is Mode.OBSERVE
    in_cluster = observing or store_kind(settings) is StoreKind.KUBERNETES
    try:
        if is_live(settings):
            check_cluster(cluster)
        if in_cluster:
            check_crd(cluster, install=settings.install_crd and not observing)
    except SetupError:
        raise
    except ClusterError as error:
        log.warning("Starting all the same: %s", error)

    inventory = ClusterInventory(cluster) if is_live(settings) else _cloud_or_files(settings, stack, metrics)
    stack.callback(inventory.close)
    if not in_cluster:
        local = open_sqlite(settings, stack)
        return Wiring(inventory, scheduler, local, local, local, metrics=metrics)
    held = asks_cortex(settings)
    if observing:
        source = stack.enter_context(closing(KubernetesReservations(cluster)))
        return Wiring(inventory, scheduler, source, None, open_sqlite(settings, stack), metrics=metrics, held=held)
    lease = Lease(cluster, settings.lease_duration)
    lease.start()
    stack.callback(lease.release)
    state = ConfigMapState(cluster, lease.seconds_left)
    store = KubernetesReservations(cluster, lease.seconds_left, lambda: _remembered_reservations(state))
    stack.callback(store.close)
    return Wiring(inventory, scheduler, store, store, state, lease, metrics, held)


def _remembered_reservations(state: StateStore) -> list[str]:
    standings = memory.standings if (memory := recall(state)) else {}
    return [reservation_name(host) for host, standing in standings.items() if standing.status is Status.SPARE]
