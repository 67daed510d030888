"""VMs that are coming or going."""

from datetime import UTC, datetime, timedelta

import pytest

from sparehost.backends.openstack.inventory import ServiceOverlay
from sparehost.backends.openstack.records import HOST
from sparehost.fit.links import BOOTING
from sparehost.model.fleet import FailHost
from sparehost.model.vms import to_evacuate, total_needs

PASSING = [
    ("building", None),
    ("building", "a"),
    ("shelved_offloaded", None),
    ("shelved_offloaded", "a"),
    ("deleted", "a"),
]


def ago(**time):
    return (datetime.now(UTC) - timedelta(**time)).strftime("%Y-%m-%dT%H:%M:%SZ")


@pytest.mark.parametrize(("state", "host"), PASSING)
def test_a_vm_that_comes_or_goes_takes_room_and_leaves_its_host_protected(canned, state, host):
    canned.server("old")
    canned.server("new", state=state, created=ago(minutes=1))[HOST] = host
    assert total_needs(canned.read().vms["a"])["cpu"] == 4
    verdict = canned.verdict()
    assert (verdict.status, BOOTING in verdict.caveats) == ("protected", (state, host) == ("building", "a"))


@pytest.mark.parametrize(("state", "host"), PASSING)
def test_a_spare_with_such_a_vm_is_not_empty(canned, state, host):
    canned.server("old")
    canned.server("new", "b", state)[HOST] = host and "b"
    assert canned.verdict().status != "protected"


def test_a_boot_that_hangs_is_an_obstacle(canned):
    canned.server("vm", state="building", created=ago(hours=2))
    verdict = canned.verdict()
    assert (verdict.status, verdict.cause) == ("partial", "still building")


def test_a_boot_on_a_down_host_is_not_evacuated_however_the_news_came(canned):
    canned.server("old")
    canned.server("new", state="building")
    canned.server("unplaced", state="building")[HOST] = None
    before, overlay = canned.read(), ServiceOverlay()
    canned.services[0]["state"] = "down"
    overlay.note(canned.services)
    for fleet in (canned.read(), overlay.over(before), before.apply(FailHost("a"))):
        assert [vm.id for vm in to_evacuate(fleet.vms["a"], {})] == ["old"] and not fleet.evacuated


@pytest.mark.parametrize("after_the_last", [0, 1])
def test_a_page_of_servers_that_a_boot_has_shortened_is_not_the_last(canned, after_the_last):
    first, last = canned.server("first"), canned.server("last")
    pages = {None: [first], "first": [last], "last": [last] * after_the_last}
    canned.replies["/compute/servers/detail"] = lambda query: {"servers": pages[query.get("marker")]}
    assert list(canned.vms()) == ["first", "last"]
