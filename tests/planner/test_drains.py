import random
from collections import Counter

from msgspec.structs import replace

from sparehost.model.fleet import Fleet
from sparehost.planner.drains import Room
from sparehost.planner.links import Links
from sparehost.scheduler.builtin import answer_by_rules
from sparehost.verdict.story import tell
from tests.support import oracle
from tests.support.fleets import as_fleet, host, reserved, simple, vm
from tests.support.planning import judged, plan, reservations
from tests.support.random_fleets import random_fleet, random_policy

GIB = 1024


def drain_of_a(vms, names="abc", **sections):
    stored = [reserved("a", names[1:], "designated")]
    [drain] = plan({"hosts": [host(name, "64Gi") for name in names], "vms": vms, "reservations": stored, **sections})[
        "drains"
    ]
    return drain


def moves(drain):
    return {migration["vm"]: migration["to"] for migration in drain["migrations"]}


def test_running_vms_go_live_and_stopped_ones_cold():
    drain = drain_of_a([vm("a", "1"), vm("a", "2", state="stopped"), vm("a", "3", state="paused"), vm("b"), vm("c")])
    assert [migration["live"] for migration in drain["migrations"]] == [True, False, True]
    assert drain["fits"] and set(moves(drain).values()) == {"b", "c"}


def test_a_drain_that_does_not_fit_moves_nothing():
    drain = drain_of_a([vm("a", "1"), *(vm(name, memory_mb=40 * GIB) for name in "abc")])
    assert (drain["fits"], drain["migrations"], drain["hopeless"]) == (False, [], False)
    assert drain["obstacle"] == "no other member has room for VM vm-a"


def test_vms_are_packed_where_spreading_would_leave_only_scraps():
    own = [vm("a", n, memory_mb=size * GIB) for n, size in zip("123", (18, 12, 12), strict=True)]
    drain = drain_of_a([*own, vm("b", memory_mb=40 * GIB), vm("c", memory_mb=46 * GIB)])
    assert moves(drain) == {"vm-a1": "c", "vm-a2": "b", "vm-a3": "b"}


def test_a_groups_limit_counts_those_that_are_there_and_those_that_arrive():
    groups = [{"id": "g", "policy": "anti-affinity", "maxServerPerHost": 2}]
    vms = [vm(name, n, serverGroup="g") for name, n in ("a1", "a2", "b1", "c1", "c2")]
    assert not drain_of_a(vms, serverGroups=groups)["fits"]
    assert sorted(moves(drain_of_a([*vms, vm("d", memory_mb=32 * GIB)], "abcd", serverGroups=groups)).values()) == [
        "b",
        "d",
    ]


def test_a_vm_in_error_makes_a_drain_hopeless():
    drain = drain_of_a([vm("a", state="error"), vm("b"), vm("c")])
    assert (drain["hopeless"], drain["obstacle"]) == (True, "VM vm-a cannot be migrated (error)")


def test_a_ready_spare_needs_no_drain():
    assert plan(simple("ab", "e"))["drains"] == []


def test_no_drain_fills_a_spare_overfills_a_host_or_leaves_the_partition():
    migrations = 0
    for rng in map(random.Random, range(200)):
        document = random_fleet(rng)
        report = plan(document, **random_policy(rng))
        homes = {entry["id"]: entry["host"] for entry in document["vms"]}
        for drain in report["drains"]:
            assert len(drain["migrations"]) == (drain["vms"] if drain["fits"] else 0)
            for vm_id, to in moves(drain).items():
                assert to not in reservations(report) and report["hosts"][to]["partition"] == drain["partition"]
                homes[vm_id] = to
                migrations += 1
        load = Counter()
        for entry in document["vms"]:
            load[homes[entry["id"]]] += entry["flavor"]["memoryMB"]
        assert all(load[h["name"]] <= oracle.memory_mb(h) for h in document["hosts"] if "capacity" in h)
    assert migrations > 100


def test_nobody_is_told_to_migrate_vms_for_which_there_is_no_room():
    document = {"hosts": [host(name, "64Gi") for name in "ab"], "vms": [vm(name, memory_mb=40 * GIB) for name in "ab"]}
    for name in "ab":
        assert tell(judged(document), name).remedy.startswith("a cannot be emptied, for no other member has room")


def test_a_vm_that_is_on_its_way_is_not_given_room_a_second_time():
    fleet = as_fleet({"hosts": [host(name, "64Gi") for name in "ab"], "vms": [vm("a", memory_mb=40 * GIB)]})
    [own] = fleet.vms["a"]
    fleet = Fleet.of(fleet.hosts.values(), [own, replace(own, host="b", shadow=True)])
    assert Room(Links(fleet, answer_by_rules(fleet)), "ab", {"a"}).empty("a").moves == [(own, "b")]
