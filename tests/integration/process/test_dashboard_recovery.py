"""What the pages say of whether VMs would come back, with no browser."""

import re
from dataclasses import replace

import msgspec

from sparehost.report.report import Recovery, Status
from sparehost_dashboard import navigation, risks
from sparehost_dashboard.headline import headline
from sparehost_dashboard.urls import url
from tests.support.fleets import host, simple, vm, with_state
from tests.support.pages import classes, plainly, scene, view_of
from tests.support.services import run_arguments, settled
from tests.support.waiting import until

GIB = 1024
NO_SPARES = ("--ratio", 0, "--minimum", 0)


def mixed_fleet():
    """In az1 the free memory would do for a, but is split over two hosts. In az2 NUMA needs cannot be checked."""
    zones = {"az1": "abc", "az2": "de", "az3": "fg"}
    return {
        "hosts": [host(name, "100Gi", zone=zone) for zone, names in zones.items() for name in names],
        "vms": [
            vm("a", memory_mb=60 * GIB),
            *(vm(name, suffix, memory_mb=25 * GIB) for name in "bc" for suffix in ("", "-2")),
            vm("d", specs={"hw:mem_page_size": "large"}),
            *map(vm, "efg"),
        ],
    }


def test_vms_that_stay_down_come_first_then_unknown_ones_then_those_in_free_room(start, tmp_path, feed_of):
    reading = feed_of(settled(start(*run_arguments(tmp_path, mixed_fleet()))).url).read()
    overview = plainly(reading, "")
    assert overview.startswith("1 VM would stay down if its host failed. It is not known whether 1 more")
    order = ["a 1 of 1 VM vm-a would stay down", "d 1 of 1 VM vm-d may not come back", "but are not protected"]
    assert sorted(order, key=overview.index) == order
    assert [entry.name for entry in risks.at_risk(reading.snapshot)][:2] == ["a", "d"]
    assert [entry.name for entry in risks.select(reading.snapshot, view_of("unprotected?recovery=short"))] == ["a"]
    assert "did you mean 'short'?" in plainly(reading, "unprotected?recovery=shrot")

    assert "az1 a needs 60 GiB free 0 B" in overview
    assert plainly(reading, "host?name=b").count(" active c ") == 1
    page = plainly(reading, "host?name=a")
    assert page.index("its 1 VM would stay down") < page.index("stays down because it needs 60 GiB")
    assert "Make room for vm-a" in page
    assert "By the sums it fits on e" in plainly(reading, "host?name=d")

    for name, tone in (("a", "short"), ("d", "unknown"), ("f", "room")):
        assert f"verdict mark {tone}" in classes(reading, f"what-if?fail={name}")
    assert "vm-f f g" in plainly(reading, "what-if?fail=f")
    until(lambda: "Would stay down: vm-a." in plainly(reading, "what-if"))


def test_a_zone_does_not_look_fine_because_the_sums_fit(start, tmp_path, feed_of):
    fleet = mixed_fleet()
    fleet["vms"].append(vm("a", "-small", memory_mb=GIB))
    fleet["vms"] += [vm("f", "-large", memory_mb=16 * GIB), vm("g", "-paused", state="paused")]
    reading = feed_of(settled(start(*run_arguments(tmp_path, fleet), *NO_SPARES)).url).read()
    room = "az1 a needs 61 GiB free 100 GiB needs 8 CPUs free 240 CPUs 1 of 2 would stay down. The sums fit, but"
    assert room in plainly(reading, "")
    assert "Yes, but not those of every host. Some VMs cannot be evacuated" in plainly(reading, "")
    bars = [kind for kind in classes(reading, "") if kind.startswith("bars")]
    assert bars[::2] == ["bars short", "bars room", "bars unknown"]


def test_without_spares_no_page_asks_for_one(start, tmp_path, feed_of):
    fleet = with_state(simple("abcd"), "down", "a")
    reading = feed_of(settled(start(*run_arguments(tmp_path, fleet), *NO_SPARES)).url).read()
    overview = plainly(reading, "")
    assert "1 host is down with 1 VM, and that VM can come back in free room." in overview
    assert "sparehost evacuate a --without-spare" in overview
    assert "vm-not-evacuable see the hosts" in plainly(reading, "troubleshooting")
    partition = url("partition", id=reading.snapshot.hosts["b"].partition)
    for link in (
        *(page for page in navigation.PAGES if page != "docs"),
        "unprotected?view=causes",
        "host?name=a",
        "host?name=b",
        "what-if?fail=b",
        partition,
    ):
        assert not re.findall(r"--minimum|dd an empty host|not protected|no spare\b", plainly(reading, link)), link
        assert "alarm" not in classes(reading, link), link


def test_a_cloud_without_a_ready_spare_is_calm_and_tells_now_from_after_the_drains(start, tmp_path, feed_of):
    reading = feed_of(settled(start(*run_arguments(tmp_path, simple("abcdef")))).url).read()
    top = headline(reading, reading.snapshot)
    assert (top.tone, top.text) == (Recovery.ROOM, "Every VM would come back if its host failed.")
    assert "Now 0 0 6 0 After the drains 1 drain, 1 migration 0 0 0 6" in plainly(reading, "")
    assert plainly(reading, "unprotected").count("Its spare still runs VMs") == 1
    partition = plainly(reading, url("partition", id=reading.snapshot.hosts["a"].partition))
    assert "Tolerates now 0 failures at the same time After the drains 1 failure" in partition
    both = "Tolerates now 0 Today's settings: 0 Tolerates after the drains 2 Today's settings: 1"
    until(lambda: both in plainly(reading, "what-if?minimum=2"))

    total = msgspec.structs.replace(reading.snapshot.total, recoveries={}, recoverable_vms=0)
    from_an_older_exporter = headline(reading, replace(reading.snapshot, total=total))
    assert from_an_older_exporter[:2] == (Status.UNPROTECTED, "6 VMs are not protected.")


def test_a_borrowed_spare_shows_with_whom_it_is_shared(start, tmp_path, feed_of):
    fleet = simple("ab")
    fleet["hosts"] += [host("lone", "1536Gi"), host("large", "2Ti")]
    fleet["vms"].append(vm("lone"))
    reading = feed_of(settled(start(*run_arguments(tmp_path, fleet), "--cover", "one-way", "--ratio", 0)).url).read()
    partition = reading.snapshot.hosts["a"].partition
    page = plainly(reading, url("partition", id=partition))
    assert "Spares ready 1 of 1 1 borrowed" in page
    assert "It shares spares with lone" in page
    assert f"large {partition} , lone active" in plainly(reading, "spares?only=lent")
    assert f"This spare is shared by {partition} , lone" in plainly(reading, "what-if?fail=a")
    edges = scene(reading, url("graph", partition=partition))["edges"]
    assert [(edge["to"].endswith("/large"), edge["dashes"]) for edge in edges] == [(True, False)] * 2
