"""A real exporter through a thousand passes, with the fleet changing all along."""

import random
import sys
from pathlib import Path

import pytest

from sparehost.backends.sqlite.store import FILE_NAME
from tests.integration.process.stored import covered, stored_in
from tests.support import oracle
from tests.support.cortex import CortexStandIn
from tests.support.fleets import host, vm, write
from tests.support.planning import reservations

PASSES = 1000
HOSTS = 40
SPARES = ["spare-1", "spare-2", "spare-3", "spare-4"]
WITH_FEW_INCIDENTS = """
from sparehost.cli.main import main
from sparehost.control import incident_log
incident_log.MOST_CLOSED = 50
main()
"""
"""A pass opens at most one incident, so a list of the usual length would still be filling up at the end."""


def churned(rng, number):
    """Hosts, VMs and projects come under new names and go for good, and some hosts are out of service."""
    names = [f"h{n:05}" for n in range(3 * number, 3 * number + HOSTS)]
    states = dict(zip(rng.sample([*names, *SPARES], 3), ("down", "disabled", "disabled"), strict=True))
    hosts = [host(name, state=states.get(name, "up"), labels={"rack": name[:-1]}) for name in (*names, *SPARES)]
    return {"hosts": hosts, "vms": [vm(name, f"-{number}", project=name[:-1]) for name in names]}


def footprint(exporter, folder):
    metrics, process = exporter.metrics(), Path(f"/proc/{exporter.process.pid}")
    return {
        "memory": metrics.total("process_resident_memory_bytes"),
        "series": len(metrics.samples),
        "threads": len(list((process / "task").iterdir())),
        "files": metrics.total("process_open_fds"),
        "state": (folder / FILE_NAME).stat().st_size,
    }


@pytest.mark.long
@pytest.mark.timeout(1800)
def test_memory_series_threads_and_the_state_file_stay_flat(start, tmp_path):
    rng, fleet, folder, samples = random.Random(1), tmp_path / "fleet.json", tmp_path / "state", []
    with CortexStandIn(document := churned(rng, 0)) as cortex:
        options = ("--state-dir", folder, "--scheduler-url", cortex.url, "--failure-domain-label", "rack")
        options += ("--fleet", write(fleet, document), "--interval", "50ms", "--flap-window", "10s")
        exporter = start("run", *options, command=(sys.executable, "-c", WITH_FEW_INCIDENTS)).ready()
        for number in range(1, PASSES + 1):
            cortex.document = document = churned(rng, number)
            cortex.questions.clear()
            write(fleet, document)
            newest = document["hosts"][HOSTS - 1]["name"]
            exporter.until(lambda newest=newest: newest in exporter.api("hosts"))
            exporter.more_passes(1)
            if number % 10 == 0:
                exporter.more_passes(2)
                stored = stored_in(folder)
                oracle.check_verdicts(document, report := exporter.api("plan"), stored)
                assert {entry["targetHost"]: entry["sourceHosts"] for entry in stored} == reservations(report)
                assert {entry["host"] for entry in document["vms"]} <= {n for r in stored for n in r["sourceHosts"]}
                # An empty host that flaps is passed over, so only a steady one must give cover at once.
                steady = [n for n in SPARES if oracle.is_empty_and_up(document, n) and n not in report["flapping"]]
                assert covered(document, stored) or not steady
                samples.append(footprint(exporter, folder))
        assert exporter.metrics().total("cortex_failover_host_calculation_runs_total") >= PASSES
    # The lists of events, incidents and passes are full well before the second third.
    middle, end = ({name: max(s[name] for s in part) for name in samples[0]} for part in (samples[33:66], samples[66:]))
    print(f"passes 333 to 666: {middle}\npasses 666 to 1000: {end}")
    assert {name: end[name] for name in end if end[name] > 1.1 * middle[name]} == {}
