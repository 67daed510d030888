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
from tests.support.crowds import HALF_A_REQUEST, SILENT, asking_for, crowd, posting
from tests.support.processes import Service

HOSTS, MOST_SECONDS = 3000, 1.0
CROWDS, ASKERS = (24, 200), 24
"""The larger crowd is past both the limit of arriving requests and that of a queue."""
SECONDS_OF_PROBING = 3
_DIGITS = itertools.count(101)
_CONTENT = "/_dash-update-component"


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


def ratios():
    """Each is new, so the exporter plans the whole fleet for it."""
    return (f"ratio=0.{next(_DIGITS)}" for _ in range(ASKERS - 3))


def costly_questions():
    paths = ["advice", "advice?goal=protection", "whatif/worst", *(f"whatif/sizing?{ratio}" for ratio in ratios())]
    return [asking_for(f"/api/v1/{path}") for path in paths]


def costly_pages(dashboard):
    """As a browser asks for their content."""
    [callback] = [own for own in dashboard.get("/_dash-dependencies").json() if "shown.data" in own["output"]]
    places = callback["output"].strip(".").split("...")
    outputs = [dict(zip(("id", "property"), place.split("."), strict=True)) for place in places]

    def body(page):
        path, _, query = page.partition("?")
        values = (f"/{path}", f"?{query}", None)
        inputs = [own | {"value": value} for own, value in zip(callback["inputs"], values, strict=True)]
        return callback | {"outputs": outputs, "inputs": inputs, "changedPropIds": []}

    httpx.post(dashboard.url + _CONTENT, json=body("what-if"), timeout=120, trust_env=False).raise_for_status()
    pages = ["advice", "advice?goal=protection", "what-if", *(f"what-if?{ratio}" for ratio in ratios())]
    return [posting(_CONTENT, body(page)) for page in pages]


@contextlib.contextmanager
def asked(service, requests):
    with contextlib.ExitStack() as stack:
        for request in requests:
            stack.enter_context(crowd(service.url, 1, request))
        yield


def figure(name, service, loads, quiet):
    seconds = []
    for load in loads:
        with load:
            seconds += probes(service)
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
        services = {"dashboard": (dashboard, "/plotly.min.js"), "exporter": (exporter, "/metrics")}
        quiet = {name: statistics.median(probes(service)) for name, (service, _) in services.items()}
        for (name, (service, large)), count in itertools.product(services.items(), CROWDS):
            crowds = [crowd(service.url, count, sent) for sent in (SILENT, HALF_A_REQUEST, asking_for(large))]
            yield figure(f"{name}, beside {count} silent or slow clients", service, crowds, quiet[name])
        # These come last, because the exporter works on after those who asked have left.
        for name, requests in (("dashboard", costly_pages(dashboard)), ("exporter", costly_questions())):
            about, service = f"{name}, beside {ASKERS} what-if and advice requests", services[name][0]
            yield figure(about, service, [asked(service, requests)], quiet[name])


if __name__ == "__main__":
    print_table(figures())
