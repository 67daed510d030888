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

HOSTS, ROUNDS, PATIENCE = 3_000, 5, 200
MOST_TIMES_TIDY, MOST_GROWTH, MOST_SECONDS = 3, 15, 2.0


def is_at_rest(exporter):
    def ticks():
        return sum(map(int, Path(f"/proc/{exporter.process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]))

    before = ticks()
    time.sleep(3)
    return ticks() - before < os.sysconf("SC_CLK_TCK") / 2


def hosts_down(exporter):
    return exporter.api("status")["total"]["hosts"]["down"]


def seconds_until_down(document):
    """In an exporter that has stored its plan. The time includes reading the changed file."""
    with tempfile.TemporaryDirectory() as name:
        fleet = write(Path(name) / "fleet.json", document)
        exporter = Service(Path(name) / "log", "run", "--fleet", fleet, "--state-dir", name)
        try:
            exporter.ready()
            until(lambda: is_at_rest(exporter), timeout=PATIENCE)
            assert not exporter.api("hosts", reason="not-written")
            host = next(name for name, v in exporter.api("hosts").items() if v["vms"] and v["status"] != "down")
            until(lambda: is_at_rest(exporter), timeout=PATIENCE)
            before = hosts_down(exporter)
            write(fleet, with_state(document, "down", host))
            started = time.perf_counter()
            until(lambda: hosts_down(exporter) > before, timeout=PATIENCE)
            seconds = time.perf_counter() - started
            assert host in exporter.api("hosts", status="down")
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
