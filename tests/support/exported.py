"""The metrics that a real exporter serves."""

import functools
import logging
import re
import tempfile
from contextlib import closing
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from msgspec.structs import replace

from sparehost.api.adviser import Adviser
from sparehost.metrics.counters import Method, MonitorMetrics
from sparehost.metrics.headroom import HeadroomCollector
from sparehost.model.fleet import RACK_LABEL
from sparehost.model.maintenance import Maintenance
from sparehost.model.policy import PoolRule
from sparehost.moves.maintenance_log import change_log
from tests.support.fake_masakari import FakeMasakari
from tests.support.fleets import host, reserved, vm
from tests.support.processes import Metrics
from tests.support.rig import Rig

OWN_PREFIXES = ("sparehost_", "cortex_failover_")

TROUBLED_FLEET = {
    "hosts": [
        *(host(name, labels={RACK_LABEL: "r1"}) for name in ("a1", "a2", "a3")),
        host("big", memory="4Ti"),
        host("b1", zone="az2", state="down"),
        *(host(name, zone="az2") for name in ("b2", "b3", "b4")),
        *(host(name, zone="az3", state="down") for name in ("c1", "c2", "c3")),
        host("c4", zone="az3"),
    ],
    "vms": [
        *(vm(name, serverGroup="web") for name in ("a1", "a2")),
        vm("big", memory_mb=2 << 20),
        *(vm(name) for name in ("b1", "b2", "b4", "c1", "c2")),
        vm("c3", specs={"hw:tpm_version": "2.0"}),
    ],
    "serverGroups": [{"id": "web", "policy": "anti-affinity"}],
    "reservations": [reserved("b3", ["b1", "b2", "b4"])],
}
"""It gives most families a series: az1 has a host whose VM fits nowhere else and a pool in one rack,
az2 a down host, and az3 is frozen and has a VM that cannot be evacuated."""

_IN_MAINTENANCE = {
    "hosts": [host("m1", zone="az4", state="disabled"), *(host(name, zone="az4") for name in ("m2", "m3"))],
    "vms": [vm(name, memory_mb=600 << 10) for name in ("m2", "m3")],
}
"""The VM of m1 has moved onto the spare m2, and now no VM of az4 would find room."""


class Family(NamedTuple):
    type: str
    help: str
    labels: tuple[str, ...]


@functools.cache
def exposition():
    # The fleet's troubles are no news to someone who runs `make generate`.
    with tempfile.TemporaryDirectory() as folder, mock.patch.object(logging, "lastResort", logging.NullHandler()):
        fleet = TROUBLED_FLEET | {key: [*TROUBLED_FLEET[key], *more] for key, more in _IN_MAINTENANCE.items()}
        rig = Rig(Path(folder), fleet, pools=(PoolRule("web", k=1),))
        change_log(rig.store, lambda log: log.with_record(Maintenance("m1", rig.now, "m2", peers=("m3",))))
        masakari = FakeMasakari().segment("s", "auto", ["a1", "big"]).now()
        rig.inventory.fleet = replace(rig.inventory.fleet, masakari=masakari)
        with closing(rig.store):
            rig.run_pass()
            rig.book("a1")
            MonitorMetrics(list(Method), rig.backends.metrics.registry)
            (adviser := Adviser(rig.controller)).catch_up()
            rig.backends.metrics.registry.register(HeadroomCollector(lambda: adviser.headroom(rig.controller.view)))
            return rig.controller.metrics().decode()


def exported_families():
    """By the name that a query uses, or for a histogram its stem."""
    return {
        family.name + ("_total" if family.type == "counter" else ""): Family(
            family.type, family.documentation, tuple(label for label in family.samples[0].labels if label != "le")
        )
        for family in Metrics(exposition()).families.values()
        if family.name.startswith(OWN_PREFIXES)
    }


def exported_names():
    return {sample.name for sample in Metrics(exposition()).samples} | exported_families().keys()


def metric_names(text):
    """Those of our metrics and records that a query or a page names."""
    return set(re.findall(r"\b(?:sparehost[_:][a-z]|cortex_failover_[a-z])[\w:]*", text))
