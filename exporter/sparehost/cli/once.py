"""One pass that writes nothing, for `plan` and `explain`."""

import gc
import logging
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from typing import NamedTuple

from sparehost.cli.progress import progress_bar
from sparehost.config.settings import Settings, StoreKind
from sparehost.control.memory import MEMORY_KEY, Memory, load
from sparehost.errors import ClusterError, SetupError
from sparehost.inventory.files import read_fleet
from sparehost.model.fleet import Fleet
from sparehost.model.reservation import Phase, Reservation
from sparehost.planner.links import Links
from sparehost.planner.plan import make_plan
from sparehost.scheduler.builtin import BuiltinScheduler
from sparehost.sources import is_live, open_cluster, open_scheduler, require_inventory, store_kind
from sparehost.text import counted, listed
from sparehost.verdict.hosts import Circumstances
from sparehost.verdict.judge import Judgement, judge

log = logging.getLogger(__name__)


class Once(NamedTuple):
    judgement: Judgement
    stored: Sequence[Reservation]

    def assumptions(self, host: str) -> list[str]:
        """What the verdict takes for granted, but is not so yet."""

        def spares(reservations: Sequence[Reservation]) -> set[tuple[str, Phase]]:
            return {(r.target, r.phase) for r in reservations if host == r.target or host in r.sources}

        missing = sorted(target for target, _ in spares(self.judgement.cover.stored) - spares(self.stored))
        if not missing:
            return []
        return [f"This is the plan, not today's state: the store does not have {listed(missing)} as shown here yet."]


class _Inputs(NamedTuple):
    fleet: Fleet
    stored: Sequence[Reservation]
    memory: Memory


def plan_once(settings: Settings) -> Once:
    require_inventory(settings, "a fleet file or a kubectl dump")
    scheduler = open_scheduler(settings)
    # A large fleet is millions of objects and no cycles, so the collector would only cost time.
    gc.disable()
    try:
        fleet, stored, memory = _read(settings)
        with progress_bar() as progress:
            links = Links(fleet, scheduler.ask(fleet, progress))
        plan = make_plan(links, stored, settings.policy, memory.history(settings, fleet, time.time()))
        circumstances = Circumstances(held=scheduler.name != BuiltinScheduler.name, freezes=plan.freezes)
        judgement = judge(links, plan, plan.reservations, circumstances)
    finally:
        gc.freeze()
        gc.enable()
    if foreign := sum(not reservation.owned for reservation in stored):
        log.warning("Another controller owns %s. `run` needs --adopt to take over.", counted(foreign, "reservation"))
    return Once(judgement, stored)


def _read(settings: Settings) -> _Inputs:
    if is_live(settings) or store_kind(settings) is StoreKind.KUBERNETES:
        inputs = _read_cluster(settings)
    else:
        fleet = read_fleet(settings.fleet)
        inputs = _Inputs(fleet, fleet.reservations, Memory())
    # Files are planned by themselves, unless a state folder or a store is named.
    if store_kind(settings) is StoreKind.SQLITE and (settings.state_dir or settings.store):
        from sparehost.store.sqlite import FILE_NAME, SQLiteStore

        if (settings.state_folder / FILE_NAME).exists():
            with closing(SQLiteStore(settings.state_folder, read_only=True)) as store:
                return _Inputs(
                    inputs.fleet,
                    store.reservations() or inputs.stored,
                    load(store, MEMORY_KEY, Memory) or Memory(),
                )
    return inputs


def _read_cluster(settings: Settings) -> _Inputs:
    from sparehost.inventory.cluster import read_cluster
    from sparehost.kube.crd import check_crd
    from sparehost.store.kubernetes import ConfigMapState, list_reservations

    with ExitStack() as stack:
        cluster = open_cluster(settings, stack)
        fleet = read_cluster(cluster) if is_live(settings) else read_fleet(settings.fleet)
        if store_kind(settings) is not StoreKind.KUBERNETES:
            return _Inputs(fleet, (), Memory())
        try:
            check_crd(cluster)
        except SetupError as error:
            log.warning("Planning as if nothing were reserved, for %s.", error)
            return _Inputs(fleet, fleet.reservations, Memory())
        try:
            memory = load(ConfigMapState(cluster), MEMORY_KEY, Memory)
        except ClusterError as error:
            if error.status != 403:
                raise
            memory = None
        return _Inputs(fleet, list_reservations(cluster) or fleet.reservations, memory or Memory())
