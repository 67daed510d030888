"""Counting must give the same result as placing each VM."""

import random

import pytest

from sparehost.fit import search
from sparehost.fit.drains import DrainPlanner
from sparehost.fit.harm import Guard
from sparehost.fit.packer import Packer
from sparehost.fit.recovery import Roles, Room
from sparehost.model.hostset import members
from sparehost.model.policy import Policy
from tests.benchmarks.shapes import shaped
from tests.support.fleets import host, numbered, vm
from tests.support.planning import judged, plan


def test_a_spare_that_has_got_a_member_of_its_group_does_not_shelter_a_host():
    links = judged(
        {
            "hosts": [host(name) for name in "abs"],
            "vms": [vm(name, serverGroup="g") for name in "ab"],
            "serverGroups": [{"id": "g", "policy": "anti-affinity"}],
        }
    ).links
    a, b, spare = range(3)
    room = Room(links, Roles(ready=1 << spare), Policy())
    assert room.sheltered(a) and not room.assess(a).left
    room.packer.place(links.own_vms(b)[0], spare)
    assert [left.id for left in room.assess(a).left] == ["vm-a"]


def random_links(rng):
    names, fullest = [f"h{number:02}" for number in range(rng.choice((4, 6, 30)))], rng.choice((2, 8))
    vms = [
        vm(name, f"-{n}", memory_mb=rng.choice((4, 8, 12)) << 10, cpus=rng.choice((1, 2, 4)))
        | ({"serverGroup": rng.choice("gh")} if rng.random() < 0.1 else {})
        for name in names[2:]
        for n in range(rng.randint(fullest - 1, fullest))
    ]
    hosts = [host(name, rng.choice(("80Gi", "96Gi")), rng.choice((20, 24))) for name in names]
    groups = [{"id": name, "policy": "anti-affinity"} for name in "gh"]
    return judged({"hosts": hosts, "vms": vms, "serverGroups": groups}).links


def can_be_made(packer, moves):
    mark, fits = packer.mark(), []
    for own, target in moves:
        fits.append(packer.find(own, [1 << target]) == target)
        packer.place(own, target)
    packer.undo(mark)
    return all(fits)


def test_places_that_only_the_first_fit_finds_are_also_where_the_vms_go(monkeypatch):
    """The large VM must leave `b` to the one that only `b` accepts."""
    monkeypatch.setattr(search, "MOST_SEARCHED_VMS", 0)
    hosts = [host("a"), host("b", "40Gi", 8, traits=["CUSTOM_A"])]
    hosts += [host(name, memory, 8) for name, memory in (("c", "36Gi"), ("d", "80Gi"))]
    hosts += [host("e", "200Gi", 8, traits=["CUSTOM_B"])]
    vms = [vm("a", f"-{n}", memory_mb=32 << 10, cpus=8) for n in "12"]
    vms += [vm("a", f"-{trait}", [f"CUSTOM_{trait}"], cpus=8) for trait in "AB"]
    links = judged({"hosts": hosts, "vms": vms}).links
    room = Room(links, Roles(), Policy())
    assert search.best_attempt(room.packer, links.own_vms(0), [room.room_for(0)], 0).left
    assert not room.assess(0).left and len(room.assess(0, whole=True).moves) == 4


def test_a_vm_in_the_way_of_a_vm_in_the_way_is_moved():
    """Each VM has two hosts with room for one, and the first that it finds leave none for the last."""
    pairs = {"1": "ab", "2": "cd", "3": "bc", "4": "cd"}
    traits = {name: [f"CUSTOM_{n}" for n, hosts in pairs.items() if name in hosts] for name in "abcd"}
    hosts = [host(name, cpu=4, traits=own) for name, own in traits.items()] + [host("source")]
    links = judged({"hosts": hosts, "vms": [vm("source", n, [f"CUSTOM_{n}"]) for n in pairs]}).links
    room = Room(links, Roles(), Policy())
    assert search.first_fit(room.packer, [(own, room.packer.candidates(own, 0b1111)) for own in links.own_vms(4)]).left
    found = room.assess(4)
    assert len(found.moves) == 4 and can_be_made(room.packer, found.moves)


def test_rooms_share_their_assessments_only_while_they_lose_the_same_vms():
    links = judged({"hosts": [host(name, cpu=8) for name in "ab"], "vms": [vm(name) for name in "ab"]}).links
    found = Room(links, Roles(), Policy()).assess(0)
    assert not found.left and Room(links, Roles(draining=0b10), Policy()).assess(0) is found
    for roles in (Roles(taken=0b10), Roles(draining=0b10, enforced=True)):
        assert Room(links, roles, Policy()).assess(0).left
    room = Room(links, Roles(), Policy())
    room.arrivals = {0: links.own_vms(1)}
    assert room.assess(0).left
    room = Room(links, Roles(), Policy())
    room.packer.occupy(1, {"cpu": 1})
    assert room.assess(0).left and not Room(links, Roles(), Policy()).assess(0).left


def test_a_vm_that_the_draining_spares_make_plentiful_still_keeps_off_them():
    hosts = [host("a", state="down"), host("b", "32Gi", 16), host("c", "16Gi", 16)]
    hosts += [host(name, "32Gi", 4) for name in "defg"]
    links = judged(
        {"hosts": hosts, "vms": [vm("a", "-wide", cpus=8), vm("a", "-big", cpus=1, memory_mb=32 << 10)]}
    ).links
    assert Room(links, Roles(draining=0b1111000), Policy()).down[0].placements == {"vm-a-big": "b", "vm-a-wide": "c"}


def test_no_vm_is_left_while_a_place_for_it_remains():
    short = 0
    for seed in range(300):
        rng = random.Random(seed)
        hosts = [host(name, f"{rng.choice((16, 24, 32, 48))}Gi", rng.choice((4, 8, 12))) for name in "bcdefg"]
        sizes = [(rng.choice((4, 8, 12, 16, 24, 32)), rng.choice((1, 2, 4, 8))) for _ in range(rng.randint(6, 14))]
        vms = [vm("a", f"-{n}", memory_mb=gib << 10, cpus=cpus) for n, (gib, cpus) in enumerate(sizes)]
        links = judged({"hosts": [host("a"), *hosts], "vms": vms}).links
        room = Room(links, Roles(ready=0b10, draining=0b1100), Policy())
        for found in (room.assess(0), room.assess(0, whole=True)):
            mark = room.packer.place_all(found.moves)
            assert not [left for left in found.left if room.packer.candidates(left, room.room_for(0))], seed
            room.packer.undo(mark)
            short += bool(found.left)
    assert short > 100


def test_the_vms_that_come_back_are_packed_tightly_if_that_saves_another():
    sizes = [(24, 1), (12, 4), (24, 1), (32, 4), (12, 2)]
    vms = [vm("a", f"-{n}", memory_mb=gib << 10, cpus=cpus) for n, (gib, cpus) in enumerate(sizes)]
    links = judged({"hosts": [host("a"), host("b", "48Gi", 8), host("c", "32Gi", 4)], "vms": vms}).links
    room = Room(links, Roles(), Policy())
    for found in (room.assess(0), room.assess(0, whole=True)):
        assert (len(found.moves), len(found.left)) == (4, 1) and can_be_made(room.packer, found.moves)


def test_a_vm_that_is_placed_in_the_end_is_not_left(monkeypatch):
    """Its first choice is taken, and the search gives up."""
    links = judged({"hosts": [host("a"), *(host(n, cpu=4) for n in "bc")], "vms": [vm("a", n) for n in "12"]}).links
    monkeypatch.setattr(search, "best_attempt", lambda packer, vms, *_: search.Attempt([], vms, proven=False))
    attempt, _ = search.most_that_fit(Packer(links, Policy()), [(own, 0b10) for own in links.own_vms(0)], 0b110, 0)
    assert len(attempt.moves) == 2 and not attempt.left


def test_a_drain_hurts_a_host_whose_numa_vm_it_leaves_without_an_empty_twin():
    numa = vm("a")
    numa["flavor"] = numa["flavor"] | {"extraSpecs": {"hw:numa_nodes": "1"}}
    hosts = [host("a"), host("b"), host("e"), host("s", "64Gi")]
    links = judged({"hosts": hosts, "vms": [numa, vm("b"), vm("s")]}).links
    a, _, empty, spare = range(4)
    room = Room(links, Roles(draining=1 << spare), Policy())
    guard, moves = Guard(Room(links, Roles(draining=1 << spare), Policy()), 1 << a), [(links.own_vms(spare)[0], empty)]
    assert not room.assess(a).unchecked
    room.packer.place_all(moves)
    after = room.after_drain(spare, moves)
    assert guard.victim(after, guard.at_stake(after, 1 << empty, 1 << spare), {}) == a


def test_counting_loses_as_many_vms_as_placing_also_after_a_drain():
    counted = sheltered = lost = 0
    for seed in range(100):
        links = random_links(rng := random.Random(seed))
        room = Room(links, Roles(ready=(ready := rng.choice((0, 0, 1, 3))), taken=3 & ~ready), Policy())
        drained, moves = rng.choice(members(links.occupied)), []
        for own in links.own_vms(drained):
            if (target := room.packer.find(own, [links.occupied & ~(1 << drained)])) is not None:
                room.packer.place(own, target)
                moves.append((own, target))
        if len(moves) == links.vm_count(drained):
            room = room.after_drain(drained, moves)
        for source in members(links.occupied & ~(1 << drained)):
            quick, whole = room.assess(source), room.assess(source, whole=True)
            assert (quick.lost, set(quick.left)) == (whole.lost, set(whole.left)), (seed, source)
            assert can_be_made(room.packer, quick.moves) and can_be_made(room.packer, whole.moves), (seed, source)
            assert not search.targets_of(quick.scarce) & ~quick.contested, (seed, source)
            counted += not quick.contested
            sheltered += quick == room.sheltered(source)
            lost += bool(quick.lost)
    assert min(counted, sheltered, lost) > 10


@pytest.mark.parametrize("empty_hosts", [1, 5, 6, 13, 14])
def test_a_few_large_vms_need_only_a_few_hosts_to_be_counted(empty_hosts):
    """Each large VM has a flavor of its own, and each empty host has room for one."""
    vms = [vm("a", f"-large{n}", memory_mb=60 << 10, specs={"quota:n": str(n)}) for n in range(6)]
    vms += [vm("a", f"-small{n}", memory_mb=1024, cpus=1) for n in range(20)]
    hosts = [host(name, "64Gi") for name in numbered(60)]
    vms += [vm(name) for name in numbered(60)[empty_hosts:]]
    found = Room(judged({"hosts": [host("a"), *hosts], "vms": vms}).links, Roles(), Policy()).assess(0)
    assert len(found.left) == max(0, 6 - empty_hosts)
    assert (not found.scarce) == (empty_hosts >= 14)


def test_only_the_widest_vms_that_find_no_cpus_are_too_wide():
    vms = [vm("a", str(n), cpus=cpus) for n, cpus in enumerate((8, 8, 8, 4))]
    links = judged({"hosts": [host("a", cpu=32), host("b", cpu=17), host("c", cpu=8)], "vms": vms}).links
    packer, own = Packer(links, Policy()), links.own_vms(0)
    assert [len(packer.too_wide(own, hosts)) for hosts in (0b110, 0b010, 0b100, 0)] == [0, 1, 2, 3]


def fleet_with_lone_hosts(rng):
    """The large hosts have no equal, so their VMs rely on the room that the drains use up, one host at a time."""
    hosts, vms = [], []
    for name in numbered(rng.choice((20, 36))):
        hosts.append(host(name, f"{rng.choice((96, 96, 256))}Gi", traits=["CUSTOM_A"] * (rng.random() < 0.7)))
        vms += [vm(name, f"-{number}", memory_mb=rng.choice((20, 30)) << 10) for number in range(rng.randint(1, 3))]
    for number, name in enumerate(numbered(3, "lone"), 1):
        hosts.append(host(name, f"{300 + number * 10}Gi", traits=["CUSTOM_A"]))
        sizes = [rng.choice((30, 60, 100)) for _ in range(rng.randint(1, 3))]
        vms += [vm(name, f"-{n}", ["CUSTOM_A"], memory_mb=gib << 10) for n, gib in enumerate(sizes)]
    return {"hosts": hosts, "vms": vms}


@pytest.mark.parametrize(
    "seeds", [range(40), pytest.param(range(40, 400), marks=pytest.mark.long)], ids=["quick", "long"]
)
def test_the_drains_are_the_same_if_every_host_is_checked_after_each(seeds, monkeypatch):
    harmful = 0
    for seed in seeds:
        document, policy = fleet_with_lone_hosts(random.Random(seed)), {"ratio": "0.7", "held": seed % 3 > 0}
        report = plan(document, **policy)
        drains = report["drains"]
        with monkeypatch.context() as patch:
            patch.setattr(Guard, "_due_before", lambda *_: range(39))
            patch.setattr(Room, "mended", lambda *_: None)
            patch.setattr(Guard, "sheltered", lambda *_: {})
            patch.setattr(Guard, "recovering_fully", 0)
            thorough = plan(document, **policy)
        assert (thorough["drains"], thorough["afterDrains"]) == (drains, report["afterDrains"]), seed
        harmful += any("use up" in (drain["obstacle"] or "") for drain in drains)
    assert harmful


@pytest.mark.parametrize("seeds", [range(3), pytest.param(range(3, 30), marks=pytest.mark.long)], ids=["quick", "long"])
def test_in_a_tight_cloud_the_places_that_were_mended_exist_and_no_host_is_worse_off(seeds, monkeypatch):
    mend, tally, were_mended = Room.mended, DrainPlanner.tallies, []

    def mended(room, *arguments):
        found = mend(room, *arguments)
        assert found is None or can_be_made(room.packer, found.scarce)
        were_mended.append(found is not None)
        return found

    def tallies(planner):
        links, before = planner._links, planner._room_before
        for own in members(links.occupied & links.up & ~planner.emptied & ~planner.covered):
            assert len(planner.room.assess(own).left) <= len(before.assess(own).left)
        return tally(planner)

    monkeypatch.setattr(Room, "mended", mended)
    monkeypatch.setattr(DrainPlanner, "tallies", tallies)
    for seed in seeds:
        plan(shaped(300, "isolated-images", "full", "many-models", "many-kinds", "server-groups", seed=seed))
    assert min(sum(were_mended), len(were_mended) - sum(were_mended)) > 10
