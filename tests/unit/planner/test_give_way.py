import pytest

from sparehost.fit import drains as drain_planning
from sparehost.model.plan import History
from sparehost.planner import give_way
from tests.support.fleets import host, numbered, reserved, vm
from tests.support.planning import applied, plan, reservations


def fleet(*models, **sections):
    """Each model is its GiB, and for each of its hosts the GiB of the VMs."""
    hosts = [host(name, f"{size}Gi") for size, own in models for name in own]
    sizes = [(name, gib) for _, own in models for name in own for gib in own[name]]
    return {
        "hosts": hosts,
        "vms": [vm(name, n, memory_mb=gib << 10) for n, (name, gib) in enumerate(sizes)],
        **sections,
    }


def drains(report):
    return {drain["spare"]: drain["fits"] for drain in report["drains"]}


ONE_LARGE_VM = 100, {"a": [55], "b": [20, 20, 20], "c": [60]}


def test_a_dearer_member_is_picked_if_only_its_drain_fits():
    assert drains(plan(fleet(ONE_LARGE_VM))) == {"b": True}


def test_members_whose_vms_plainly_find_no_cpus_do_not_use_up_the_tries():
    cheap = numbered(give_way.MOST_TRIES + 20)
    vms = [vm(name, memory_mb=1024, cpus=8) for name in cheap]
    vms += [vm("dear", number, memory_mb=4096, cpus=2) for number in range(4)]
    report = plan({"hosts": [host(name, cpu=10) for name in (*cheap, "dear")], "vms": vms}, ratio="0")
    assert drains(report) == {"dear": True}


def test_a_designated_spare_that_cannot_be_drained_gives_way_once():
    document = fleet(ONE_LARGE_VM, reservations=[reserved("a", "bc", "designated")])
    report = plan(document)
    assert drains(report) == drains(plan(applied(document, report))) == {"b": True}


def test_a_spare_stays_while_we_migrate_one_of_its_vms():
    document = fleet(ONE_LARGE_VM, reservations=[reserved("a", "bc", "designated")])
    assert drains(plan(document, history=History(moving=frozenset({"vm-a0"})))) == {"a": False}


def test_if_no_drain_fits_the_cheapest_member_is_designated():
    assert drains(plan(fleet((100, {"a": [70], "b": [60], "c": [80]})))) == {"b": False}


SCARCE = (100, {"a": [30], "b": [30, 1], "c": [99], "d": [99]}), (120, {"x": [45, 45], "y": [120]}), (200, {"z": [101]})


def test_every_partition_gets_room_for_its_first_spare_before_any_gets_a_second():
    report = plan(fleet(*SCARCE), ratio="0.5")
    assert sorted(p["toleratesAfterDrains"] for p in report["partitions"]) == [1, 1]
    assert [p["tolerates"] for p in report["partitions"]] == [0, 0]


def test_a_second_spare_waits_if_the_first_needs_its_room():
    report = plan(fleet((100, {"a": [30, 30], "b": [65], "c": [66]})), minimum=2)
    assert (drains(report), reservations(report)) == ({"a": True}, {"a": ["b", "c"]})


def test_a_drain_under_way_keeps_its_turn():
    document = fleet((100, {"a": [60], "b": [99]}), (120, {"x": [70], "y": [120]}), (200, {"z": [101]}))
    stored = applied(document, plan(document))
    assert drains(plan(stored)) == {"a": True, "x": False}
    assert drains(plan(stored, history=History(draining=frozenset("x")))) == {"a": False, "x": True}


def test_a_second_spare_does_not_send_protected_vms_to_a_host_without_a_spare():
    report = plan(fleet((100, {"a": [60], "b": [70], "e": []}), (300, {"z": [10]})), minimum=2)
    assert report["drains"][0]["obstacle"] == "no other protected host has room for VM vm-a0"


def test_drains_that_there_was_no_time_to_check_do_not_count_as_fitting(monkeypatch):
    monkeypatch.setattr(drain_planning, "MOST_CHECKS", 1)
    obstacles = [drain["obstacle"] for drain in plan(fleet(*SCARCE))["drains"]]
    assert sorted(obstacles, key=bool) == [None, drain_planning.UNCHECKED]


@pytest.mark.parametrize("zone", ["az0", "az2"])
def test_drains_that_wait_for_an_evacuation_leave_the_checks_to_other_zones(zone, monkeypatch):
    monkeypatch.setattr(drain_planning, "MOST_CHECKS", 1)
    document = fleet(*SCARCE)
    # These would come first, because they have less memory to move.
    document["hosts"] += [host(name, "100Gi", zone=zone) for name in "mn"]
    document["hosts"] += [host("lone", "300Gi", zone=zone), host("down", "400Gi", zone=zone, state="down")]
    document["vms"] += [vm(name, memory_mb=1024) for name in ("m", "n", "lone", "down")]
    assert [drain["waitsFor"] for drain in plan(document)["drains"] if drain["fits"]] == [None]
