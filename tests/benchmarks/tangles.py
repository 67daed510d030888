"""Fleets whose links overlap: small ones that can be solved exactly, and large ones with a vast number of cliques."""

import random
from itertools import combinations, product
from typing import NamedTuple

from tests.support.fleets import host, numbered, reserved, vm, with_state
from tests.support.random_fleets import random_fleet


def linked(names, edges, empty=()):
    """A fleet in which exactly these pairs are interchangeable. A host in `empty` takes over any of its peers."""
    peers = {name: {name} for name in names}
    for a, b in edges:
        peers[a].add(b)
        peers[b].add(a)
    return {
        "hosts": [host(name, traits=[f"FOR_{peer}" for peer in sorted(peers[name])]) for name in names],
        "vms": [vm(name, needs=[f"FOR_{name}"]) for name in names if name not in empty],
    }


def small_tangle(seed):
    """In turn: random links, random links with empty hosts, and a mix of traits, sizes, zones and projects."""
    rng = random.Random(seed)
    if seed % 3 == 2:
        document = random_fleet(rng, troubled=False)
        # A VM that pins its host would save a spare.
        return document | {"vms": [entry | {"state": "active"} for entry in document["vms"]]}
    names, density = numbered(rng.randint(6, 14)), rng.uniform(0.15, 0.8)
    edges = [pair for pair in combinations(names, 2) if rng.random() < density]
    return linked(names, edges, empty=rng.sample(names, seed % 3 * rng.randint(1, 3)))


def _at_random(density):
    return lambda a, b, rng: rng.random() < density


_SQUARES = {number**2 % 197 for number in range(1, 197)}

EXPLOSIVE = {
    "Moon-Moser": lambda a, b, rng: a // 3 != b // 3,
    "all but a matching": lambda a, b, rng: a // 2 != b // 2,
    "all but a ring": lambda a, b, rng: b - a > 1,
    "random, 50% linked": _at_random(0.5),
    "random, 90% linked": _at_random(0.9),
    "random, 98% linked": _at_random(0.98),
    "Paley": lambda a, b, rng: (b - a) % 197 in _SQUARES,
    # Each of these has nearly as many cliques as the planner may list.
    "islands of 20": lambda a, b, rng: a // 20 == b // 20 and a // 3 != b // 3,
    "random, 10% linked": _at_random(0.1),
}
"""Whether the hosts numbered a < b are linked."""


class Setup(NamedTuple):
    empty: int = 0
    reserved: bool = False
    """Each empty host is reserved, for a random part of the fleet."""
    universal: bool = False
    """The empty hosts take anyone, so that the sources of each are a tangle of their own."""
    down: int = 0


SETUPS = {
    "no empty host": Setup(),
    "40 empty hosts": Setup(40),
    "40 stored spares": Setup(40, reserved=True),
    "100 stored spares that take anyone": Setup(100, reserved=True, universal=True),
    "30 stored spares that take anyone, 10 hosts down": Setup(30, reserved=True, universal=True, down=10),
}


def explosive_fleet(family, setup_name):
    rng, setup = random.Random(f"{family}, {setup_name}"), SETUPS[setup_name]
    # Shuffled, so that name order does not give the structure away.
    names = rng.sample(numbered(200), 200)
    edges = [(names[a], names[b]) for a, b in combinations(range(len(names)), 2) if EXPLOSIVE[family](a, b, rng)]
    empty = rng.sample(names, setup.empty)
    document = linked(names, [*edges, *product(empty if setup.universal else (), names)], empty)
    shares = {spare: rng.uniform(0.4, 1) for spare in empty if setup.reserved}
    document["reservations"] = [
        reserved(spare, [name for name in names if name != spare and rng.random() < share])
        for spare, share in shares.items()
    ]
    return with_state(document, "down", *rng.sample(sorted(set(names) - set(empty)), setup.down))
