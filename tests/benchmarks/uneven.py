"""`python -m tests.benchmarks uneven`: planning and noticing a failure on fleets that are not tidy."""

import os
import tempfile
import time
from pathlib import Path

from tests.benchmarks.costs import Bench
from tests.benchmarks.figures import Figure, print_table
from tests.benchmarks.shapes import QUIRKS, SHAPES, shaped
from tests.support.fleets import with_state, write
from tests.support.processes import Service
from tests.support.waiting import until

HOSTS, ROUNDS, FAILURES, PATIENCE = 3_000, 5, 3, 200
MOST_TIMES_TIDY, MOST_GROWTH, MOST_SECONDS = 3, 15, 2.0


def is_at_rest(exporter):
    def ticks():
        return sum(map(int, Path(f"/proc/{exporter.process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]))

    before = ticks()
    time.sleep(3)
    return ticks() - before < os.sysconf("SC_CLK_TCK") / 2


def hosts_down(exporter):
    return exporter.api("status")["total"]["hosts"]["down"]


def seconds_to_show(exporter, fleet, document):
    """The time includes reading the changed file."""
    before = hosts_down(exporter)
    write(fleet, document)
    started = time.perf_counter()
    until(lambda: hosts_down(exporter) > before, timeout=PATIENCE)
    return time.perf_counter() - started


def seconds_until_down(document):
    """The slowest of some failures. The first finds the exporter at rest, and each other comes once the last shows."""
    with tempfile.TemporaryDirectory() as name:
        fleet = write(Path(name) / "fleet.json", document)
        exporter = Service(Path(name) / "log", "run", "--fleet", fleet, "--state-dir", name)
        try:
            exporter.ready()
            until(lambda: is_at_rest(exporter), timeout=PATIENCE)
            assert not exporter.api("hosts", reason="not-written")
            running = [name for name, v in exporter.api("hosts").items() if v["vms"] and v["status"] != "down"]
            failing = running[:: len(running) // FAILURES][:FAILURES]
            stages = [with_state(document, "down", *failing[: last + 1]) for last in range(FAILURES)]
            until(lambda: is_at_rest(exporter), timeout=PATIENCE)
            seconds = max(seconds_to_show(exporter, fleet, stage) for stage in stages)
            assert set(failing) <= exporter.api("hosts", status="down").keys()
            return seconds
        finally:
            exporter.stop()


def figures():
    with tempfile.TemporaryDirectory() as name:
        bench = Bench(folder := Path(name))

        def plan(document, name):
            return "-m", "sparehost", "plan", write(folder / name, document), "--output", "json"

        tidy = plan(shaped(HOSTS), "tidy.json")
        for quirks in SHAPES:
            document = shaped(HOSTS, *quirks)
            commands = tidy, plan(shaped(HOSTS // 10, *quirks), "small.json"), plan(document, "large.json")
            usual, small, large = (cost.cpu for cost in bench.least(*commands, rounds=ROUNDS))
            seconds = seconds_until_down(document)
            yield Figure(
                "all together" if len(quirks) == len(QUIRKS) else " + ".join(f"`{quirk}`" for quirk in quirks),
                f"**{large / usual:.1f}** times tidy, **{large / small:.1f}** times a tenth; **{seconds:.1f} s**",
                f"tidy: {usual:.2f} s",
                f"{MOST_TIMES_TIDY}, {MOST_GROWTH}, {MOST_SECONDS:g} s",
                large <= MOST_TIMES_TIDY * usual and large <= MOST_GROWTH * small and seconds <= MOST_SECONDS,
            )


if __name__ == "__main__":
    print_table(figures())
