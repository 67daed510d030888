"""How long `/metrics` of a real exporter takes while it plans 10,000 hosts."""

import statistics
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from tests.benchmarks.clouds import realistic_cloud, with_churn
from tests.benchmarks.figures import Figure, print_table
from tests.support import fleets
from tests.support.processes import Service
from tests.support.waiting import until

PASSES, MOST_SECONDS = 5, 1.0
INTERVAL = "5s"


class Scrape(NamedTuple):
    started_at: float
    seconds: float
    size: int

    def overlaps(self, record):
        return record["startedAt"] - self.seconds < self.started_at < record["startedAt"] + record["seconds"]


def scrape(exporter):
    started_at, started = time.time(), time.perf_counter()
    size = len(exporter.get("/metrics").raise_for_status().content)
    return Scrape(started_at, time.perf_counter() - started, size)


def scrape_through_a_pass(exporter):
    scrapes, before = [], len(exporter.api("passes"))
    until(lambda: scrapes.append(scrape(exporter)) or len(exporter.api("passes")) > before, timeout=300)
    return scrapes


def figures():
    """The fleet file changes before every pass, so the scrapes also meet reading it and judging it anew."""
    with ExitStack() as stack:
        folder, cloud = Path(stack.enter_context(tempfile.TemporaryDirectory())), realistic_cloud(10_000)
        fleet = fleets.write(folder / "fleet.json", cloud)
        exporter = Service(folder / "log", "run", "--fleet", fleet, "--state-dir", folder, "--interval", INTERVAL)
        stack.callback(exporter.stop)
        scrapes = scrape_through_a_pass(exporter)
        for seed in range(PASSES):
            fleets.write(fleet, with_churn(cloud, 0.01, seed))
            scrapes += scrape_through_a_pass(exporter)
        passes = exporter.api("passes")
    assert not any(record["aborted"] for record in passes), passes
    # The short replies from before the first report count toward the slowest, but would flatter the median.
    size = max(one.size for one in scrapes)
    during = [one.seconds for one in scrapes if one.size > size / 2 and any(map(one.overlaps, passes))]
    slowest = max(one.seconds for one in scrapes)
    yield Figure(
        f"`/metrics` at 10,000 hosts ({size / 1e6:.1f} MB), during {len(passes)} passes",
        f"**{slowest:.2f} s** at worst in {len(scrapes)} scrapes; median {statistics.median(during):.2f} s",
        f"a pass: {statistics.median(record['seconds'] for record in passes):.1f} s",
        f"under {MOST_SECONDS:g} s",
        slowest < MOST_SECONDS,
    )


if __name__ == "__main__":
    print_table(figures())
