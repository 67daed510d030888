"""CPU time and memory of `sparehost plan --output json` on realistic clouds."""

import tempfile
from pathlib import Path

from tests.benchmarks.clouds import realistic_cloud
from tests.benchmarks.costs import Bench
from tests.benchmarks.figures import Figure, print_table
from tests.support.planning import applied

ROUNDS = 5
MOST_PARSES, MOST_MEGABYTES, LEAST_SPEEDUP, MOST_GROWTH = 8, 1_000, 10, 15


def beside_parsing(label, parsing, planning):
    ratio = planning.cpu / parsing.cpu
    return Figure(
        f"`plan`, 10,000 hosts and 200,000 VMs, {label}",
        f"{planning}: **{ratio:.1f} times** the CPU",
        f"`json.load` alone: {parsing}",
        f"at most {MOST_PARSES} times; 1 GB",
        ratio <= MOST_PARSES and planning.megabytes <= MOST_MEGABYTES,
    )


def beside_the_baseline(bench):
    bench.load(realistic_cloud(3_000))
    *_, planning = bench.least(bench.plan, rounds=ROUNDS)
    *_, literal = bench.least(bench.baseline, rounds=2)
    speedup = literal.cpu / planning.cpu
    return Figure(
        "`plan`, 3,000 hosts and 60,000 VMs",
        f"{planning}: **{speedup:.1f} times** faster",
        f"the baseline: {literal}",
        f"at least {LEAST_SPEEDUP} times",
        speedup >= LEAST_SPEEDUP,
    )


def growth(bench, large):
    """Start-up costs the same at any size and would flatter the ratio, so it is also shown with that taken off."""
    bench.load(realistic_cloud(1))
    *_, start = bench.least(bench.plan, rounds=ROUNDS)
    bench.load(realistic_cloud(1_000))
    *_, small = bench.least(bench.plan, rounds=ROUNDS)
    time, memory = large.cpu / small.cpu, large.megabytes / small.megabytes
    net_time = (large.cpu - start.cpu) / (small.cpu - start.cpu)
    net_memory = (large.megabytes - start.megabytes) / (small.megabytes - start.megabytes)
    return Figure(
        "Ten times the hosts",
        f"**{time:.1f} times** the CPU, **{memory:.1f} times** the memory "
        f"({net_time:.1f} and {net_memory:.1f} without start-up)",
        f"1,000 hosts: {small}",
        f"at most {MOST_GROWTH} times each",
        max(time, memory) <= MOST_GROWTH,
    )


def figures():
    with tempfile.TemporaryDirectory() as folder:
        bench, cloud = Bench(Path(folder)), realistic_cloud(10_000)
        bench.load(cloud)
        parsing, large = bench.least(bench.parse, bench.plan, rounds=ROUNDS)
        yield beside_parsing("nothing stored", parsing, large)
        bench.load(cloud := applied(cloud, bench.result))
        costs = bench.least(bench.parse, bench.plan, rounds=ROUNDS)
        yield beside_parsing(f"{len(cloud['reservations']):,} reservations stored", *costs)
        yield beside_the_baseline(bench)
        yield growth(bench, large)


if __name__ == "__main__":
    print_table(figures())
