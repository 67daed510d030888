"""How long `/healthz` of a real exporter and a real dashboard takes while other clients keep them busy."""

import contextlib
import itertools
import statistics
import tempfile
import time
from pathlib import Path

import httpx

from tests.benchmarks.clouds import realistic_cloud
from tests.benchmarks.figures import Figure, print_table
from tests.support import fleets
from tests.support.crowds import HALF_A_REQUEST, SILENT, asking_for, crowd
from tests.support.processes import Service

HOSTS, MOST_SECONDS = 3000, 1.0
CROWDS, ASKERS = (24, 500), 24
SECONDS_OF_PROBING = 3


def probes(service):
    """Each on a new connection, like a kubelet's."""
    seconds, url, end = [], service.url + "/healthz", time.monotonic() + SECONDS_OF_PROBING
    with httpx.Client(timeout=120, trust_env=False, headers={"Connection": "close"}) as client:
        while time.monotonic() < end:
            started = time.perf_counter()
            client.get(url).raise_for_status()
            seconds.append(time.perf_counter() - started)
            time.sleep(0.05)
    return seconds


@contextlib.contextmanager
def costly_questions(exporter):
    """Each ratio is new, so the exporter plans the whole fleet for it. Those who ask leave without the answer."""
    ratios = (f"whatif/sizing?ratio=0.{100 + n}" for n in itertools.count())
    paths = ["advice", "advice?goal=protection", "whatif/worst", *itertools.islice(ratios, ASKERS - 3)]
    with contextlib.ExitStack() as stack:
        for path in paths:
            stack.enter_context(crowd(exporter.url, 1, asking_for(f"/api/v1/{path}")))
        yield


def figure(name, service, load, quiet):
    with load:
        seconds = probes(service)
    return Figure(
        f"`/healthz` of the {name}",
        f"**{max(seconds):.2f} s** at worst in {len(seconds)} probes",
        f"undisturbed: {quiet:.3f} s",
        f"under {MOST_SECONDS:g} s",
        max(seconds) < MOST_SECONDS,
    )


def figures():
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        fleet = fleets.write(folder / "fleet.json", realistic_cloud(HOSTS))
        exporter = Service(folder / "exporter.log", "run", "--fleet", fleet, "--state-dir", folder)
        stack.callback(exporter.stop)
        dashboard = Service(folder / "dashboard.log", "dashboard", "--exporter", exporter.ready().url)
        stack.callback(dashboard.stop)
        for name, service, large in (("dashboard", dashboard, "/plotly.min.js"), ("exporter", exporter, "/metrics")):
            quiet = statistics.median(probes(service))
            kinds = {"silent connections": SILENT, "slow writers": HALF_A_REQUEST, "slow readers": asking_for(large)}
            for count, kind in itertools.product(CROWDS, kinds):
                yield figure(f"{name}, beside {count} {kind}", service, crowd(service.url, count, kinds[kind]), quiet)
        about = f"exporter, beside {ASKERS} what-if and advice requests on {HOSTS:,} hosts"
        yield figure(about, exporter, costly_questions(exporter), quiet)


if __name__ == "__main__":
    print_table(figures())
