"""How far `advise` takes private clouds, what it buys for that, and its CPU time."""

import random
import tempfile
from collections import Counter
from itertools import chain
from pathlib import Path

from tests.benchmarks.clouds import realistic_cloud
from tests.benchmarks.costs import Bench
from tests.benchmarks.figures import Figure, print_table
from tests.support import oracle
from tests.support.advice_oracle import Cloud, actions_of, followed
from tests.support.fleets import host
from tests.support.random_fleets import private_cloud, with_anti_affinity

REACHED = {"recovery": "recoverableVMs", "protection": "protectedVMs"}
LEAST_SHARE = {"recovery": 1, "protection": 0.99}
SIZES, SEEDS = (12, 24, 48, 96, 300), range(6)
MOST_HOSTS_FOR_EACH_STEP = 12
TIMED_HOSTS, ROUNDS, MOST_PLANS = 1_000, 3, 20


def cloud_of(size, seed, full=None):
    rng = random.Random(seed)
    full = full or (0.7, 0.85)[seed % 2]
    return with_anti_affinity(rng, private_cloud(rng, size, full, zones=1 if size < 40 else 3))


def scattered_cloud(size):
    """There is much room, but no host has enough of it for a large VM."""
    rng, hosts, vms = random.Random(1), [host(f"compute-{number:04}", "1024Gi", 96) for number in range(size)], []
    for entry in hosts:
        free = 96
        while (free := free - (vcpus := rng.choice((2, 4, 8)))) >= 0:
            vms.append({"id": f"vm{len(vms):06}", "host": entry["name"], "flavor": f"c{vcpus}", "project": "p1"})
    flavors = [{"name": f"c{vcpus}", "vcpus": vcpus, "memoryMB": vcpus * 2048} for vcpus in (2, 4, 8)]
    return {"flavors": flavors, "hosts": hosts, "vms": vms}


def outcome(document, goal):
    """The share of VMs before and after, and the most hosts bought for one zone, with a GPU or without."""
    cloud, vms = Cloud(document), len(document["vms"])
    advice = cloud.advice(goal)
    after = followed(cloud, advice, naive=False, each_step=len(document["hosts"]) <= MOST_HOSTS_FOR_EACH_STEP)
    models = [oracle.host_named(after.document, action["name"]) for action in actions_of(advice, "add-host")]
    most = max(Counter((model["zone"], *model["traits"]) for model in models).values(), default=0)
    return cloud.figures[REACHED[goal]] / vms, after.figures[REACHED[goal]] / vms, most


def reach(sizes=SIZES, seeds=SEEDS):
    for goal, least in LEAST_SHARE.items():
        before, after, most = zip(
            *(outcome(cloud_of(size, seed), goal) for size in sizes for seed in seeds), strict=True
        )
        yield Figure(
            f"`--goal {goal}`, {len(after)} private clouds of {sizes[0]} to {sizes[-1]} hosts",
            f"**{min(after):.1%}** of the VMs at worst; at most **{max(most)}** new plain or GPU host for a zone",
            f"before: {min(before):.1%} to {max(before):.1%}",
            f"at least {least:.0%}; at most 1",
            min(after) >= least and max(most) <= 1,
        )


def cost():
    clouds = {f"a private cloud {full:.0%} full": cloud_of(TIMED_HOSTS, 1, full) for full in (0.7, 0.85, 0.95)}
    clouds["20 VMs on each"] = realistic_cloud(TIMED_HOSTS, empty_share=0)
    clouds["nearly every host short"] = scattered_cloud(TIMED_HOSTS)
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder))
        for label, document in clouds.items():
            bench.load(document)
            for goal in REACHED:
                planning, advising = bench.least(bench.plan, (*bench.advise, "--goal", goal), rounds=ROUNDS)
                times, complete = advising.cpu / planning.cpu, bench.result["complete"]
                yield Figure(
                    f"`advise --goal {goal}`, {TIMED_HOSTS:,} hosts, {label}",
                    f"{advising}: **{times:.1f} times** the CPU" + ", stopped by its time limit" * (not complete),
                    f"`plan`: {planning}",
                    f"at most {MOST_PLANS} times",
                    complete and times <= MOST_PLANS,
                )


if __name__ == "__main__":
    print_table(chain(reach(), cost()))
