"""Gathers the inputs of one pass from a cloud, from a cluster, from files or from a capture."""

import dataclasses
import logging
import time
from collections.abc import Sequence, Set
from contextlib import ExitStack, closing
from typing import NamedTuple

from sparehost.config.settings import OPTIONS, Settings, StoreKind
from sparehost.control.memory import Memory, recall
from sparehost.errors import ClusterError, SetupError
from sparehost.inventory.files import Contents, read_contents
from sparehost.model.fleet import Fleet
from sparehost.model.reservation import Reservation, Slot
from sparehost.operations.one_pass import Inputs
from sparehost.reading.fields import Fields
from sparehost.sources import open_cloud, open_cluster, open_scheduler, reads_cloud, require_inventory, store_kind
from sparehost.text import timestamp

log = logging.getLogger(__name__)


class _Stored(NamedTuple):
    reservations: Sequence[Reservation]
    slots: Sequence[Slot]
    memory: Memory


def read_inputs(settings: Settings, flagged: Set[str], contents: Contents | None = None) -> Inputs:
    """`flagged` names the settings that beat those of a capture. `contents` is the fleet, if already read."""
    require_inventory(settings, "a fleet file or a kubectl dump")
    if contents is None and settings.fleet:
        contents = read_contents(settings.fleet)
    if contents and contents.recording:
        return _replay(contents.fleet, contents.recording, settings, flagged)
    scheduler = open_scheduler(settings)
    fleet = contents.fleet if contents else read_live_fleet(settings)
    return Inputs(fleet, *_read_store(settings, fleet), scheduler, settings, time.time())


def _replay(fleet: Fleet, section: Fields, settings: Settings, flagged: Set[str]) -> Inputs:
    """Only flags beat a capture, so that it gives one result whatever file and variables its reader has."""
    from sparehost.operations.recording import RECORDED_SETTINGS, read_recording

    recording = read_recording(section)
    inputs = recording.inputs(fleet, section.place())
    log.info("Replaying a capture of %s.", timestamp(inputs.now))
    recorded = {name: getattr(inputs.settings, name) for name in RECORDED_SETTINGS if name not in flagged}
    for name, value in recorded.items():
        if getattr(settings, name) not in (value, getattr(Settings, name)):
            log.warning("The capture's %s beats yours. Only %s overrides it.", OPTIONS[name].key, OPTIONS[name].flag)
    inputs = inputs._replace(settings=dataclasses.replace(settings, **recorded))
    if flagged & {"scheduler", "scheduler_url"}:
        inputs = inputs._replace(scheduler=open_scheduler(settings))
    if flagged & {"store", "state_dir"}:
        stored, slots, memory = _read_store(settings, fleet)
        inputs = inputs._replace(stored=stored, slots=slots, memory=memory, now=time.time())
    return inputs


def read_live_fleet(settings: Settings) -> Fleet:
    with ExitStack() as stack:
        if reads_cloud(settings):
            from sparehost.inventory.openstack import read_cloud

            return read_cloud(open_cloud(settings, stack), settings)

        from sparehost.inventory.cluster import read_cluster

        return read_cluster(open_cluster(settings, stack))


def _read_store(settings: Settings, fleet: Fleet) -> _Stored:
    if store_kind(settings) is StoreKind.KUBERNETES:
        return _read_cluster_store(settings, fleet)
    # Files are planned by themselves, unless a state folder or a store is named.
    if settings.state_dir or settings.store or reads_cloud(settings):
        from sparehost.store.sqlite import FILE_NAME, SQLiteStore

        if (settings.state_folder / FILE_NAME).exists():
            with closing(SQLiteStore(settings.state_folder, read_only=True)) as store:
                memory = recall(store)
                return _Stored(store.reservations() or fleet.reservations, (), memory or Memory())
    return _Stored(fleet.reservations, (), Memory())


def _read_cluster_store(settings: Settings, fleet: Fleet) -> _Stored:
    from sparehost.kube.crd import check_crd
    from sparehost.store.kubernetes import ConfigMapState, list_reservations

    with ExitStack() as stack:
        cluster = open_cluster(settings, stack)
        try:
            check_crd(cluster)
        except SetupError as error:
            log.warning("Planning as if nothing were reserved, for %s.", error)
            # A CRD that is too old for our reservations is just where the slot-based ones are.
            return _Stored(fleet.reservations, () if error.status == 404 else list_reservations(cluster)[1], Memory())
        try:
            memory = recall(ConfigMapState(cluster))
        except ClusterError as error:
            if error.status != 403:
                raise
            memory = None
        stored, slots = list_reservations(cluster)
        return _Stored(stored or fleet.reservations, slots, memory or Memory())
