"""How soon each page is usable with 10,000 hosts, and the largest reply. The baseline is the same with 100 hosts."""

import os
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from tests.benchmarks.clouds import realistic_cloud
from tests.support import fleets
from tests.support.browser import Visitor, chromium
from tests.support.processes import Service
from tests.support.waiting import until

SIZES, RUNS = (100, 10_000), 3
MOST_SECONDS, MOST_BYTES = 2.0, 2_000_000
OPTIONS = ("--interval", "1h", "--failure-domain-label", "rack")
CHARTS = "#scheduler-errors .point"
FOLLOW_FREEZES = """
window.freeAt = 0;
new PerformanceObserver((list) => list.getEntries().forEach((task) => (freeAt = task.startTime + task.duration)))
  .observe({ entryTypes: ["longtask"] });
"""
# A page is usable once its content is there and the browser has stopped being busy.
SHOWN = "sign => document.querySelector(sign) && performance.now()"
SETTLED = "shown => performance.now() - Math.max(shown, freeAt) > 500 && Math.max(shown, freeAt)"


def troubled_cloud(host_count):
    """Of each 500 hosts, one is down, two hold a VM that pins them, and five hold a paused VM."""
    cloud = realistic_cloud(host_count)
    occupied = {vm["host"] for vm in cloud["vms"]}
    for number, host in enumerate(host for host in cloud["hosts"] if host["name"] in occupied):
        if number % 500 == 7:
            host["state"] = "down"
        elif number % 250 == 11:
            host["traits"].append(trait := f"CUSTOM_DONGLE_{number}")
            cloud["vms"].append(fleets.vm(host["name"], needs=[trait]))
            cloud["vms"][-1]["flavor"]["name"] = "dongle.small"
        elif number % 100 == 13:
            cloud["vms"].append(fleets.vm(host["name"], state="paused"))
    for number, entry in enumerate(cloud["vms"][::40]):
        entry["serverGroup"] = f"pool-{number // 5}"
    pools = sorted({entry["serverGroup"] for entry in cloud["vms"] if "serverGroup" in entry})
    return cloud | {"serverGroups": [{"id": pool, "policy": "anti-affinity"} for pool in pools]}


def pages(exporter):
    """Each with what shows that it is usable."""
    largest = max(exporter.api("partitions"), key=lambda partition: len(partition["hosts"]))
    host, other = min(exporter.api("hosts", status="unprotected")), largest["hosts"][0]
    vm = exporter.api(f"hosts/{other}")["vms"][0]["id"]
    return {
        "Overview": ("", ".verdict"),
        "Overview's charts, from scrolling to them": ("", CHARTS),
        "Graph": ("graph", "#graph canvas"),
        "Graph, largest partition": (f"graph?partition={largest['id']}", "#graph canvas"),
        "Unprotected, by cause": ("unprotected", ".problem"),
        "Unprotected, as a list": ("unprotected?view=list&sort=-memory", ".hosts"),
        "Troubleshooting": ("troubleshooting", ".advice"),
        "Host, with a pair": (f"host?name={host}&to={other}", ".sought"),
        "Partition, largest": (f"partition?id={largest['id']}", ".tiles"),
        "What if, the worst cases": ("what-if", ".worst-hosts"),
        "What if, one host": (f"what-if?fail={other}", ".landings"),
        "Spares": ("spares", ".spares"),
        "Domains": ("domains", ".domains"),
        "Pools": ("pools", ".pools"),
        "Search for a VM": (f"search?q={vm}", ".verdict"),
        "Incidents": ("incidents", ".history"),
    }


def load(browser, url, path, sign):
    """Seconds and the largest reply, in a browser with an empty cache."""
    with Visitor(browser, url) as visitor:
        finished = []
        visitor.page.on("requestfinished", lambda request: finished.append(request))
        visitor.page.add_init_script(FOLLOW_FREEZES)
        visitor.page.goto(f"{url}/{path}", wait_until="commit")
        start = 0
        if sign == CHARTS:
            start = visitor.page.locator("[data-chart]").last.evaluate("e => (e.scrollIntoView(), performance.now())")
        shown = visitor.page.wait_for_function(SHOWN, arg=sign).json_value()
        usable = visitor.page.wait_for_function(SETTLED, arg=shown).json_value()
        return (usable - start) / 1000, max(request.sizes()["responseBodySize"] for request in list(finished))


def measure(browser, host_count):
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        fleet = fleets.write(folder / "fleet.json", troubled_cloud(host_count))
        exporter = Service(folder / "exporter.log", "run", "--fleet", fleet, "--state-dir", folder, *OPTIONS)
        stack.callback(exporter.stop)
        dashboard = Service(folder / "dashboard.log", "dashboard", "--exporter", exporter.url)
        stack.callback(dashboard.stop)
        until(lambda: exporter.api("passes"), timeout=300)
        # The first request makes the dashboard read the whole report, as one does after every change.
        url, started = dashboard.url, time.perf_counter()
        size = dashboard.get("/unprotected.csv").raise_for_status().num_bytes_downloaded
        results = {"CSV, reading a new report first": (time.perf_counter() - started, size)}
        for name, (path, sign) in pages(exporter).items():
            runs = [load(browser, url, path, sign) for _ in range(RUNS)]
            results[name] = statistics.median(seconds for seconds, _ in runs), max(size for _, size in runs)
        return results


def main():
    with chromium() as browser:
        small, large = (measure(browser, size) for size in SIZES)
    print(
        f"Median of {RUNS} loads with an empty cache; {os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f}\n"
    )
    print(f"| Page | {SIZES[0]:,} hosts | {SIZES[1]:,} hosts | Largest reply |\n|---|---|---|---|")
    for name, (seconds, size) in large.items():
        print(f"| {name} | {small[name][0]:.2f} s | {seconds:.2f} s | {size / 1e6:.2f} MB |")
    if missed := [name for name, (seconds, size) in large.items() if seconds > MOST_SECONDS or size > MOST_BYTES]:
        sys.exit(f"Over {MOST_SECONDS:g} s or {MOST_BYTES / 1e6:g} MB: {'; '.join(missed)}")


if __name__ == "__main__":
    main()
