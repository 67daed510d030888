"""Builds the exporter of `sparehost run` from its back ends, and serves it."""

import contextlib
import logging
import re
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from sparehost import __version__
from sparehost.api.adviser import Adviser
from sparehost.api.app import FaultInjector, create_app
from sparehost.api.forwarding import Forwarder
from sparehost.api.routes import PREFIX, WHAT_IF_PATH
from sparehost.assembly.cluster_and_cloud import watch_cluster, watch_commitments
from sparehost.assembly.connections import Connections
from sparehost.assembly.deployment import Deployment, FleetSource
from sparehost.assembly.moves import attach_masakari, attach_nova
from sparehost.assembly.site import SiteInventory
from sparehost.backends.files.inventory import FileInventory
from sparehost.backends.openstack.masakari import MasakariClient
from sparehost.backends.openstack.masakari_watch import WithMasakari
from sparehost.config.settings import EXPORTER_ADDRESS, Settings, StoreKind
from sparehost.control.backends import Backends
from sparehost.control.controller import Controller
from sparehost.control.threads import Loops
from sparehost.errors import ClusterError, SetupError, SparehostError
from sparehost.metrics.counters import Counters, Method, MonitorMetrics
from sparehost.metrics.headroom import HeadroomCollector
from sparehost.moves.dispatch import Dispatcher
from sparehost.moves.drain_loop import DrainLoop
from sparehost.moves.switches import check_switches, touches_nova
from sparehost.ports.inventory import Inventory
from sparehost.serving import serving

if TYPE_CHECKING:
    from sparehost.backends.openstack.inventory import OpenStackInventory

log = logging.getLogger(__name__)

PROBE_SECONDS = 1.0
STOP_SECONDS = 1.0


@contextlib.contextmanager
def run_exporter(deployment: Deployment) -> Iterator[str]:
    """Yields the exporter's URL, and stops the exporter at the end of the block."""
    settings, metrics, reads_nova = deployment.settings, Counters(), deployment.inventory is FleetSource.OPENSTACK
    deployment.require_inventory("--fleet FILE")
    deployment.require_clear_store()
    with Connections(deployment) as connections:
        scheduler = connections.open_scheduler(metrics.requested)
        check_switches(settings, reads_nova=reads_nova, enforced_by_cortex=deployment.enforced_by_cortex)
        _check_cluster(connections)
        cloud = _poll_cloud(connections, metrics) if reads_nova else None
        with_masakari = _watch_masakari(connections, metrics, watch_commitments(connections, cloud)) if cloud else None
        inventory = SiteInventory(with_masakari or _watch_cluster_or_files(connections, metrics), settings)
        store, state, leadership = connections.store.own()
        writable, enforced = None if deployment.observes else store, deployment.enforced_by_cortex
        backends = Backends(inventory, scheduler, store, writable, state, leadership, metrics, enforced)
        backends = replace(backends, monitor_problem=_start_monitor(connections, backends, cloud))
        controller, drains, dispatcher = Controller(backends, settings), None, None
        if touches_nova(settings):
            poll_soon = cloud.poll_soon if cloud else lambda: None
            drains, dispatcher = attach_nova(connections, backends, controller, poll_soon)
        if with_masakari and settings.masakari:
            _keep_running(
                "masakari", attach_masakari(connections, backends, controller, with_masakari).run, connections
            )
        with serve(controller, backends, settings, drains=drains, dispatcher=dispatcher) as url:
            yield url
    log.info("Stopped. The reservations stay as they are.")


@contextlib.contextmanager
def serve(
    controller: Controller,
    backends: Backends,
    settings: Settings,
    inject: FaultInjector | None = None,
    *,
    drains: DrainLoop | None = None,
    dispatcher: Dispatcher | None = None,
) -> Iterator[str]:
    """Runs the threads and the HTTP server, and yields the URL."""
    loops = Loops(controller, drains)
    forwarder = Forwarder(backends.leadership.leader_url, settings)
    adviser = Adviser(controller, backends.clock)
    backends.metrics.registry.register(HeadroomCollector(lambda: adviser.headroom(controller.view)))
    app = create_app(controller, loops.are_alive, settings.api_token_file, inject, forwarder, dispatcher, adviser)
    apart = ("/metrics", PREFIX + WHAT_IF_PATH)
    with serving(app, settings.listen or EXPORTER_ADDRESS, settings, apart) as url, ExitStack() as threads:
        parts = (
            f"inventory {backends.inventory.name}, scheduler {backends.scheduler.name}, store {backends.source.name}"
        )
        log.info("sparehost %s listens on %s (%s mode, %s)", __version__, url, settings.mode, parts)
        # Another replica cannot connect to a wildcard address.
        reachable = re.sub(r"//(0\.0\.0\.0|\[::\]):", lambda _: f"//{socket.gethostname()}:", url)
        backends.leadership.advertise(settings.advertise_url or reachable)
        loops.start()
        _keep_running("advice", adviser.run, threads)
        try:
            yield url
        finally:
            backends.scheduler.close()
            loops.stop()


def _check_cluster(connections: Connections) -> None:
    """A missing CRD or permission stops the start. An outage does not."""
    deployment = connections.deployment
    try:
        if deployment.inventory is FleetSource.KUBERNETES:
            from sparehost.backends.kubernetes.inventory import check_cluster

            check_cluster(connections.cluster)
        if deployment.store is StoreKind.KUBERNETES:
            connections.check_crd(install=deployment.settings.install_crd and deployment.writes_to_cluster)
    except SetupError:
        raise
    except ClusterError as error:
        log.warning("Starting anyway, and will keep trying: %s", error)


def _poll_cloud(connections: Connections, metrics: Counters) -> "OpenStackInventory":
    from sparehost.backends.openstack.inventory import OpenStackInventory

    cloud = connections.open_cloud(metrics.cloud_requested)
    return connections.enter_context(closing(OpenStackInventory(cloud, connections.settings)))


def _watch_masakari(connections: Connections, metrics: Counters, inventory: Inventory) -> WithMasakari:
    """With a connection of its own, because a refusal makes the session drop its token."""
    api = MasakariClient(connections.open_cloud(metrics.cloud_requested))
    return WithMasakari(inventory, api, connections.settings.poll_interval)


def _watch_cluster_or_files(connections: Connections, metrics: Counters) -> Inventory:
    if connections.deployment.inventory is FleetSource.FILES:
        return FileInventory(connections.settings.fleet)
    return watch_cluster(connections, metrics.cloud_requested)


def _start_monitor(
    connections: Connections, backends: Backends, cloud: "OpenStackInventory | None"
) -> Callable[[], str | None]:
    """Returns what tells why notifications fail. The controller itself reports a failure of polling."""
    settings, listener = connections.settings, None
    switches = {Method.POLLING: settings.monitor_polling, Method.NOTIFICATIONS: settings.monitor_notifications}
    metrics = MonitorMetrics([method for method, is_on in switches.items() if is_on], backends.metrics.registry)
    if cloud is not None:
        cloud.term = backends.leadership.term
    if settings.monitor_notifications:
        from sparehost.backends.rabbitmq.listener import Listener

        subscription = connections.subscription
        assert cloud is not None, "a subscription needs the OpenStack inventory"
        listener = Listener(subscription, cloud.poll_soon, metrics)
        _keep_running("notifications", listener.run, connections)
    elif settings.notification_url_file:
        log.warning("--notification-url-file has no effect without --monitor-notifications")
    if settings.monitor_polling and cloud is not None:
        cloud.on_reading = metrics.polled
    elif settings.monitor_polling:
        _keep_running("probe", partial(_probe, backends, metrics), connections)
    return lambda: listener.problem if listener else None


def _probe(backends: Backends, metrics: MonitorMetrics, stopped: threading.Event) -> None:
    """Records whether the Hypervisor watch or the files can be read. That can block, so a scrape must not do it."""
    while not stopped.wait(PROBE_SECONDS):
        if backends.leadership.term() is None:
            continue
        try:
            backends.inventory.snapshot()
        except Exception as error:  # The controller gets the same error, and reports it.
            log.debug("The inventory cannot be read", exc_info=not isinstance(error, SparehostError))
            metrics.failed(Method.POLLING)
        else:
            metrics.succeeded(Method.POLLING)


def _keep_running(name: str, run: Callable[[threading.Event], None], stack: ExitStack) -> None:
    stopped = threading.Event()
    thread = threading.Thread(target=run, args=[stopped], name=name, daemon=True)
    thread.start()
    stack.callback(thread.join, STOP_SECONDS)
    stack.callback(stopped.set)
