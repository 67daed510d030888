"""CPU time and memory of `sparehost plan --output json`, beside those of only parsing the same file."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.benchmarks.clouds import realistic_cloud

ROUNDS = 3
# A child's peak memory starts at its parent's, so a small process in between does the measuring.
MEASURE = """
import os, subprocess, sys, time
started = time.monotonic()
with open(sys.argv[1], "w") as output:
    _, status, usage = os.wait4(subprocess.Popen(sys.argv[2:], stdout=output).pid, 0)
assert status == 0
print(time.monotonic() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
"""


def measure(output, *arguments):
    """The least wall seconds, CPU seconds and MiB of a few runs."""
    command = [sys.executable, "-c", MEASURE, output, sys.executable, *arguments]
    runs = [map(float, subprocess.check_output(command).split()) for _ in range(ROUNDS)]
    return [min(column) for column in zip(*runs, strict=True)]


def compare(label, document, folder):
    fleet, result = folder / "fleet.json", folder / "plan.json"
    fleet.write_text(json.dumps(document))
    _, parse_cpu, parse_memory = measure(os.devnull, "-c", "import json, sys; json.load(open(sys.argv[1]))", fleet)
    wall, cpu, memory = measure(result, "-m", "sparehost", "plan", fleet, "--output", "json")
    print(
        f"| {len(document['hosts']):,} | {len(document['vms']):,} | {label} | {wall:.2f} s | {cpu:.2f} s "
        f"| {cpu / parse_cpu:.1f} | {memory:.0f} MiB | {memory / parse_memory:.1f} |"
    )
    return json.loads(result.read_text())


def main():
    print("| Hosts | VMs | Stored reservations | Wall | CPU | CPU ÷ `json.load` | Memory | Memory ÷ `json.load` |")
    print("|--:|--:|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for size in (3_000, 10_000):
            document = realistic_cloud(size)
            report = compare("none", document, Path(folder))
            stored = [{key: entry[key] for key in ("targetHost", "sourceHosts")} for entry in report["reservations"]]
            compare(f"{len(stored):,}", document | {"reservations": stored}, Path(folder))


if __name__ == "__main__":
    main()
