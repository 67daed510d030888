"""What a poll costs on a large cloud, and what it does when Nova's list of changes cannot be trusted."""

import pytest

from sparehost.backends.openstack.records import HOST
from sparehost.backends.openstack.survey import MOST_RECHECKS
from tests.support.replies import FLAVOR, NOW, judged

WHOLE = "/compute/os-hypervisors/detail"
"""Only a whole reading asks for this."""
LONG_AGO = "2000-01-01T00:00:00Z"
TAKEN = {"resources": {"VCPU": 1}}


def written(canned, host):
    next(entry for entry in canned.providers if entry["uuid"] == host)["generation"] += 1


def test_a_quiet_poll_of_1000_untidy_hosts_takes_at_most_20_requests(canned):
    for n in range(1000):
        traits = ["COMPUTE_STORAGE_VIRTIO_FS", *["COMPUTE_MEM_BACKING_FILE"] * (n % 2)]
        canned.host(host := f"h{n}", traits, aggregates=[tenant := f"tenant{n}"])
        canned.server(f"vm{n}", host, "stopped", updated=NOW if n < 5 else LONG_AGO)
        canned.replies[f"/compute/servers/vm{n}/shares"] = {"shares": []}
        if n % 20 == 0:
            canned.allocations(host)[f"leaked{n}"] = TAKEN
            metadata = {"filter_tenant_id": "p"}
            canned.aggregates.append({"uuid": tenant, "name": tenant, "hosts": [host], "metadata": metadata})
    fleet = canned.read()
    assert len(canned.asked) > 3000
    for _ in range(2):
        assert canned.poll() == fleet
        assert len(canned.asked) + 1 <= 20  # The other thread lists the services too.

    canned.server("new", "b", updated=NOW)
    written(canned, "b")
    assert [vm.id for vm in canned.poll().vms["b"]] == ["new"]
    assert len(canned.asked) <= 25


def test_a_spare_is_not_empty_with_a_vm_that_nova_does_not_list_as_changed(canned):
    canned.server("vm", "a", updated=LONG_AGO)
    assert judged(canned.read()).hosts["a"].status == "protected"
    canned.server("from-a-slow-clock", "b", updated=LONG_AGO)
    written(canned, "b")
    assert judged(canned.poll()).hosts["a"].status != "protected"


def test_a_resize_that_only_placement_shows_gets_a_whole_reading(canned):
    server = canned.server("vm", "a", updated=LONG_AGO)
    canned.read()
    server["flavor"] = FLAVOR | {"vcpus": 4}
    canned.allocations("a")["vm"] = {"resources": {"VCPU": 4, "MEMORY_MB": 2048}}
    written(canned, "a")
    assert canned.poll().vms["a"][0].kind.flavor.vcpus == 4


def test_a_controller_whose_clock_is_a_minute_behind_or_far_ahead_hides_no_change(canned):
    server = canned.server("vm", "a", updated="2030-01-01T00:00:00Z")
    canned.services[0]["updated_at"] = "2030-01-01T00:00:00"
    canned.read()
    server |= {"OS-EXT-STS:vm_state": "paused", "updated": "2001-02-03T04:04:06Z"}
    assert canned.poll().vms["a"][0].state == "paused"
    assert WHOLE not in canned.asked


def test_an_allocation_that_outlasts_its_vm_is_asked_for_before_the_leaked_ones(canned):
    for n in range(2 * MOST_RECHECKS):
        canned.host(host := f"h{n}")
        canned.allocations(host)[f"leaked{n}"] = TAKEN
    canned.host("last")
    server = canned.server("vm", "last", updated=LONG_AGO)
    canned.read()
    server |= {"status": "DELETED", "updated": NOW}
    assert [vm.shadow for vm in canned.poll().vms["last"]] == [True]
    del canned.allocations("last")["vm"]
    assert not canned.poll().vms["last"] and WHOLE not in canned.asked


@pytest.mark.parametrize("status", [400, 500])
def test_a_list_of_changes_that_fails_aborts_nothing(canned, status):
    server = canned.server("vm", "a")
    canned.read()
    path = "/compute/servers/detail"
    plain = canned.replies[path]
    canned.replies[path] = lambda query: status if "changes-since" in query else plain(query)
    server[HOST] = "b"
    assert [vm.shadow for vm in canned.poll().vms["b"]] == [False]


def test_a_host_that_was_disabled_or_down_may_come_back_with_another_hypervisor(canned):
    for version, away in enumerate(({"status": "disabled"}, {"state": "down"}), 1):
        canned.services[0].update(away)
        canned.read()
        canned.nodes[0]["hypervisor_version"] = version
        canned.services[0].update(status="enabled", state="up")
        assert canned.poll().hosts["a"].hypervisor_version == version


def test_a_share_is_seen_by_a_poll_once_its_vm_has_changed(canned):
    canned.host("c", ["COMPUTE_STORAGE_VIRTIO_FS", "COMPUTE_MEM_BACKING_FILE"])
    server = canned.server("vm", "c", "stopped", updated=LONG_AGO)
    shares = canned.replies["/compute/servers/vm/shares"] = {"shares": []}
    assert not canned.read().vms["c"][0].obstacles
    shares["shares"].append({"share_id": "s"})
    server |= {"OS-EXT-STS:vm_state": "active", "updated": NOW}
    assert canned.poll().vms["c"][0].obstacles
