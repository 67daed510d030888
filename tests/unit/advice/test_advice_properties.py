"""What must hold for the advice on any small fleet, by the naive rules and by trying every way."""

import random
from collections import Counter
from dataclasses import replace
from itertools import count, product, takewhile

import pytest

from sparehost.model.policy import CoverKind
from tests.support import oracle, room_oracle
from tests.support.advice_oracle import IS_LIVE, Cloud, actions_of, followed
from tests.support.random_fleets import awkward_fleet, crowded_fleet, random_reservations

FEW = 3
PATIENCE = 600
"""How often a search may ask for more time. Advice that was cut short must hold too."""


def quick_and_long(quick, long):
    seeds = [range(quick), pytest.param(range(quick, long), marks=pytest.mark.long)]
    return pytest.mark.parametrize("seeds", seeds, ids=["quick", "long"])


def tally(case, check, seeds):
    seen = Counter()
    for seed in seeds:
        try:
            seen.update(check(*case(random.Random(seed))))
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise
    return seen


def awkward_case(rng):
    document, cortex = awkward_fleet(rng), rng.random() < 0.25
    document = random_reservations(rng, document) if rng.random() < 0.2 else document
    options = {"ratio": rng.choice(("0", "0.1", "0.1", "0.34")), "minimum": rng.choice((0, 1, 1, 1, 2))}
    options |= {"cover": rng.choice(list(CoverKind)), "held": cortex and rng.random() < 0.6}
    exporter = options["held"] or rng.random() < 0.4
    cloud = Cloud(document, options, rng.choice((None, None, 1, 2)), cortex, exporter).settled()
    if exporter and not cortex and rng.random() < 0.5:
        ready = {spare["host"] for spare in cloud.report["spares"] if spare["ready"]}
        hosts = [entry | {"held": entry["name"] in ready} for entry in document["hosts"]]
        cloud = replace(cloud, document=cloud.document | {"hosts": hosts})
    models = [rng.choice(document["hosts"])] if rng.random() < 0.15 else []
    models = [entry["name"] for entry in models if not entry.get("excluded")]
    return cloud, rng.choice(("recovery", "protection")), models, rng.choice((PATIENCE,) * 9 + (rng.randrange(8),))


def check_advice(cloud, goal, models, patience):
    asked = count()
    advice = cloud.advice(goal, models, go_on=lambda _: next(asked) < patience)
    followed(cloud, advice)
    sold = [hardware(oracle.host_named(cloud.document, name)) for name in models]
    for action in actions_of(advice, "add-host") if models else ():
        assert hardware(oracle.host_named(cloud.document, action["like"])) in sold, "that model is not sold"
    ends_a_violation = advice["after"]["violatedPools"] < advice["before"]["violatedPools"]
    kinds = {action["kind"] for action in advice["actions"]}
    return [*kinds, *["pool"] * ends_a_violation, "complete" if advice["complete"] else "cut short"]


def hardware(entry):
    return entry["capacity"]["cpu"], -(-oracle.memory_mb(entry) // 1024), entry["traits"]


@quick_and_long(30, 600)
def test_following_the_advice_harms_no_host_and_gives_what_it_promised(seeds):
    seen = tally(awkward_case, check_advice, seeds)
    assert all(seen[what] for what in ("set", "resume", "migrate", "add-host", "pool", "cut short")), seen
    assert seen["complete"] > 0.8 * len(seeds), seen


def migration(vm, to):
    return {"kind": "migrate", "vm": vm["id"], "from": vm["host"], "to": to, "live": IS_LIVE[vm["state"]]}


def allowed_migrations(cloud):
    pairs = product(cloud.document["vms"], sorted(room_oracle.names(cloud.document)))
    return [migration(vm, to) for vm, to in pairs if not cloud.refusal(vm, to)]


def losses(cloud):
    return (room_oracle.left_down(cloud.document, entry["name"], {}) for entry in cloud.document["hosts"])


def fewest_vms_on_a_host(cloud):
    return min(len(oracle.vms_on(cloud.document, entry["name"])) for entry in cloud.document["hosts"])


def is_reached(cloud, goal):
    if goal == "recovery":
        return not any(losses(cloud))
    return not fewest_vms_on_a_host(cloud) and cloud.figures["protectedVMs"] == len(cloud.document["vms"])


def few_that_would_do(cloud, goal):
    """The shortest way to the goal with at most three migrations, none of which hurts a host. Tries every way."""
    paths, seen = [(cloud, list(losses(cloud)), [])], set()
    for now, lost, moves in paths:
        remaining = FEW - len(moves) - 1
        for move in allowed_migrations(now):
            then = now.after(move)
            places = tuple(vm["host"] for vm in then.document["vms"])
            if places in seen or (goal == "protection" and fewest_vms_on_a_host(then) > remaining):
                continue
            is_done = is_reached(then, goal)
            if is_done or remaining:
                fine = list(takewhile(lambda pair: pair[0] <= pair[1], zip(losses(then), lost, strict=True)))
                if len(fine) < len(lost):
                    continue  # The same places may be safe to reach in another order.
                if is_done:
                    return [*moves, move]
                paths.append((then, [new for new, _ in fine], [*moves, move]))
            seen.add(places)
    return None


def shuffled(rng, cloud):
    for _ in range(FEW):
        cloud = cloud.after(rng.choice(moves)) if (moves := allowed_migrations(cloud)) else cloud
    return cloud


def small_case(rng):
    """One that is short of its goal, with no empty host.

    Few random fleets can be mended by migrations. So most of these were safe until three of their VMs were moved.
    One migration mends nearly all of those, so some are chosen for needing more.
    """
    goal, draw = rng.choice(("recovery", "recovery", "protection")), rng.random()
    was_safe, needs_several = draw < 0.75, draw < 0.05
    options = {"ratio": "0", "minimum": 0} if goal == "recovery" and rng.random() < 0.5 else {}
    while True:
        cloud = Cloud(document := crowded_fleet(rng, troubled=False, most_hosts=5), options)
        if len(document["hosts"]) < 3 or len(document["vms"]) > 14 or (was_safe and not is_reached(cloud, goal)):
            continue
        for case in (shuffled(rng, cloud) for _ in range(10)) if was_safe else [cloud]:
            if not fewest_vms_on_a_host(case) or is_reached(case, goal) or case.figures["violatedPools"]:
                continue
            if not (needs_several and any(is_reached(case.after(move), goal) for move in allowed_migrations(case))):
                return case, goal


def check_thrift(cloud, goal):
    advice = cloud.advice(goal)
    if not actions_of(advice, "add-host") and is_reached(followed(cloud, advice), goal):
        return [goal, "one migration" if len(actions_of(advice, "migrate")) == 1 else "several migrations"]
    moves = few_that_would_do(cloud, goal)
    assert moves is None, f"it buys a host for {goal} or gives up, but these would do: {moves}"
    return ["three migrations would not do"]


@quick_and_long(20, 400)
def test_it_buys_no_host_where_three_migrations_would_do(seeds):
    seen = tally(small_case, check_thrift, seeds)
    assert len(seen) == 5 and min(seen.values()) >= len(seeds) / 10, seen
