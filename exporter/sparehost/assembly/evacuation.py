"""Builds the evacuator of `sparehost evacuate`."""

import contextlib
import dataclasses
import time
from collections.abc import Iterator, Sequence
from functools import partial

from sparehost.assembly.connections import Connections
from sparehost.assembly.deployment import Deployment, FleetSource
from sparehost.assembly.one_pass import Inputs, read_inputs, run_pass
from sparehost.backends.openstack.nova import Nova
from sparehost.config.settings import Settings
from sparehost.control.shards import Shard
from sparehost.control.state import ControllerState
from sparehost.errors import InputError
from sparehost.model.fleet import Fleet
from sparehost.model.policy import SchedulerKind
from sparehost.model.reservation import Reservation
from sparehost.moves.evacuation import EvacuationParts, Evacuator
from sparehost.ports.scheduler import Scheduler
from sparehost.ports.store import MEMORY_KEY, StateStore
from sparehost.report.activity import Mode
from sparehost.report.evacuation import EvacuationRequest


@contextlib.contextmanager
def open_evacuator(settings: Settings, request: EvacuationRequest) -> Iterator[Evacuator]:
    """It works with or without a running exporter."""
    # The command writes its claim to the store even if the exporter only observes.
    deployment = Deployment.of(dataclasses.replace(settings, mode=Mode.RESERVE))
    deployment.require_cloud()
    if deployment.inventory is FleetSource.FILES:
        raise InputError("an evacuation reads the live cloud, so leave out the fleet file")
    with Connections(deployment) as connections:
        store, state = connections.store.join(read_only=request.dry_run)
        nova, scheduler = Nova(connections.cloud), connections.open_scheduler()
        parts = EvacuationParts(
            nova=nova,
            store=store,
            state=state,
            scheduler=scheduler,
            read_fleet=lambda: read_inputs(connections).fleet,
            scope=Shard.of(settings).scope,
            exclusively=connections.store.task_lock,
            timeout=settings.move_timeout,
            enforced_by_cortex=deployment.enforced_by_cortex,
            plan_spares=partial(_plan_spares, deployment, scheduler, state),
        )
        yield Evacuator(parts, request)


def _plan_spares(
    deployment: Deployment, scheduler: Scheduler, state: StateStore, fleet: Fleet
) -> Sequence[Reservation]:
    """None if an exporter has run, whose report goes by the store. Nor with Cortex, whose whole pass takes minutes."""
    if deployment.scheduler is not SchedulerKind.BUILTIN or state.load(MEMORY_KEY) is not None:
        return ()
    return run_pass(Inputs(fleet, (), (), ControllerState(), scheduler, deployment, time.time())).plan.reservations
