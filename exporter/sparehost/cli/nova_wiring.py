"""Puts together the parts that change a cloud, where the settings switch them on."""

from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, closing
from functools import partial

from sparehost.cli.monitor_wiring import cloud_inventory
from sparehost.config.settings import Settings, StoreKind
from sparehost.control.controller import Controller
from sparehost.control.wiring import Wiring
from sparehost.errors import InputError
from sparehost.model.fleet import Fleet
from sparehost.moves.dispatch import Dispatcher
from sparehost.moves.evacuation import EvacuationParts
from sparehost.moves.keeper import Keeper, KeeperParts
from sparehost.openstack.nova import Nova
from sparehost.operations.inputs import read_inputs
from sparehost.reading.secret import read_token
from sparehost.sources import open_cloud, open_cluster, open_scheduler, store_kind
from sparehost.store.base import ReservationStore, StateStore
from sparehost.store.locks import task_lock
from sparehost.store.sqlite import FILE_NAME, SQLiteStore


def attach_nova(
    settings: Settings, wiring: Wiring, controller: Controller, stack: ExitStack
) -> tuple[Keeper | None, Dispatcher | None]:
    store, inventory = wiring.store, wiring.inventory
    assert store is not None, "observe mode is refused beforehand"
    nova = Nova(open_cloud(settings, stack, wiring.metrics.cloud_requested))
    cloud = cloud_inventory(settings, wiring)
    look_again = cloud.poll_soon if cloud else lambda: None
    keeper = dispatcher = None
    if settings.hold or settings.drain:
        parts = KeeperParts(
            nova=nova,
            store=store,
            state=wiring.state,
            leadership=wiring.leadership,
            board=wiring.board,
            metrics=wiring.move_metrics,
            held_by_cortex=wiring.held,
            trusted=controller.trusted,
            look_again=look_again,
        )
        keeper = Keeper(parts, settings)
    if token_file := settings.evacuation_token_file:
        read_token(token_file)
        read_fleet = partial(inventory.snapshot, afresh=True)
        locks = _locks(settings, stack)
        evacuation = EvacuationParts(
            nova, store, wiring.state, wiring.scheduler, read_fleet, locks, settings.move_timeout
        )
        dispatcher = Dispatcher(evacuation, wiring.board, wiring.move_metrics, token_file)
    return keeper, dispatcher


def evacuation_parts(settings: Settings, stack: ExitStack) -> EvacuationParts:
    """For the command, which works beside a running exporter or without one."""
    if settings.fleet:
        raise InputError("an evacuation goes by the live cloud, and not by a fleet file")
    store: ReservationStore
    state: StateStore
    if store_kind(settings) is StoreKind.KUBERNETES:
        from sparehost.store.kubernetes import ConfigMapState, KubernetesReservations

        cluster = open_cluster(settings, stack)
        store, state = stack.enter_context(closing(KubernetesReservations(cluster))), ConfigMapState(cluster)
    elif (settings.state_folder / FILE_NAME).exists():
        store = state = stack.enter_context(closing(SQLiteStore(settings.state_folder)))
    else:
        raise InputError(f"{settings.state_folder} holds no reservations; give the same store as to `sparehost run`")
    nova, locks = Nova(open_cloud(settings, stack)), _locks(settings, stack)
    return EvacuationParts(
        nova, store, state, open_scheduler(settings), partial(_read_fleet, settings), locks, settings.move_timeout
    )


def _read_fleet(settings: Settings) -> Fleet:
    return read_inputs(settings, frozenset()).fleet


def _locks(settings: Settings, stack: ExitStack) -> Callable[[str], AbstractContextManager[object]]:
    if store_kind(settings) is not StoreKind.KUBERNETES:
        return partial(task_lock, settings.state_folder)
    from sparehost.kube.lease import task_lease

    return partial(task_lease, open_cluster(settings, stack), settings.lease_duration)
