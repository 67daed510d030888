"""The migrations and purchases of `advise` beside the fewest that can reach the goal."""

import random
from collections import Counter
from itertools import cycle, islice, repeat

from tests.benchmarks.advice import REACHED
from tests.benchmarks.figures import Figure, print_table
from tests.benchmarks.solver import Problem
from tests.support import oracle, room_oracle
from tests.support.advice_oracle import Cloud, followed
from tests.support.random_fleets import private_cloud

CLOUDS, HOSTS, FULL = 30, (8, 12, 16), (0.7, 0.8, 0.85, 0.9)
MOST_TIMES = 1.25


def compared(document, goal):
    cloud = Cloud(document)
    advice = cloud.advice(goal)
    reached = followed(cloud, advice, naive=False, each_step=False).figures[REACHED[goal]] == len(document["vms"])
    ours, problem = Counter(action["kind"] for action in advice["actions"]), Problem(document, goal)
    (hosts, sure), (moves, also_sure) = (
        problem.fewest_hosts(),
        problem.fewest_migrations(ours["add-host"] if reached else 99),
    )
    assert not reached or (hosts <= ours["add-host"] and moves <= ours["migrate"]), "the solver's model is too strict"
    return Counter(
        ours, fewest_hosts=hosts, fewest_moves=moves, unsure=int(not (sure and also_sure)), missed=int(not reached)
    )


def has_the_room(document):
    """In sum, without its largest host. There are no GPUs, so the room is only scattered."""
    memory = [oracle.memory_mb(entry) for entry in document["hosts"]]
    needed = sum(room_oracle.needs(document, vm)["memory"] for vm in document["vms"])
    return needed <= sum(memory) - max(memory) and not any(entry["traits"] for entry in document["hosts"])


def clouds(goal):
    """Only those that need advice. Most of them leave no choice but to buy, so every other one has the room."""
    rng = random.Random(0)
    every = (private_cloud(rng, rng.choice(HOSTS), rng.choice(FULL), zones=1) for _ in repeat(None))
    for among in cycle((every, filter(has_the_room, every))):
        yield next(own for own in among if Cloud(own).figures[REACHED[goal]] < len(own["vms"]))


def figures(count=CLOUDS):
    for goal in REACHED:
        each = [compared(document, goal) for document in islice(clouds(goal), count)]
        total = sum(each, Counter())
        for what, ours, best in (("New hosts", "add-host", "fewest_hosts"), ("Migrations", "migrate", "fewest_moves")):
            times, equal = total[ours] / max(1, total[best]), sum(own[ours] == own[best] for own in each)
            yield Figure(
                f"{what} for `--goal {goal}`, {count} private clouds",
                f"{total[ours]}: **{times:.2f} times**; the fewest in {equal} clouds"
                + f"; short of the goal in {total['missed']}" * bool(total["missed"]),
                f"the solver: {total[best]}" + f", with a lower bound for {total['unsure']}" * bool(total["unsure"]),
                f"at most {MOST_TIMES} times",
                total[ours] <= MOST_TIMES * total[best] and not total["missed"],
            )


if __name__ == "__main__":
    print_table(figures())
