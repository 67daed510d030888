"""The inventory's threads, with readings that end when the test says so."""

import queue
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import pytest

from sparehost.backends.openstack import inventory as openstack
from sparehost.errors import CloudError
from tests.support.fleets import as_fleet, simple
from tests.support.waiting import PATIENCE, until

OLD, NEW = as_fleet(simple("ab", "e")), as_fleet(simple("abe", ""))


@pytest.fixture
def cloud(monkeypatch):
    """`begun` has the thread of each reading. A reading ends when `answers` has a fleet for it."""
    begun, extents, answers = [], [], queue.Queue()

    def read(extent, _):
        extents.append(extent)
        begun.append(threading.current_thread().name)
        return answers.get(timeout=PATIENCE)

    monkeypatch.setattr(openstack, "_read", read)
    monkeypatch.setattr(openstack, "read_services", lambda _: [])
    monkeypatch.setattr(openstack, "Surveyor", lambda _: SimpleNamespace(survey="whole", poll="changes"))
    monkeypatch.setattr(openstack, "FIRST_WAIT", 0)
    monkeypatch.setattr(openstack, "LEAST_GAP", 0)
    with ThreadPoolExecutor() as pool, closing(openstack.OpenStackInventory(None)) as inventory:

        def afresh():
            asked = inventory._asked
            future = pool.submit(inventory.snapshot, afresh=True)
            until(lambda: inventory._asked > asked)
            return future

        yield SimpleNamespace(inventory=inventory, begun=begun, extents=extents, answers=answers, afresh=afresh)
        answers.put(OLD)


def assert_unread(inventory):
    with pytest.raises(CloudError, match="still under way"):
        inventory.snapshot()


def test_a_reading_that_began_in_an_earlier_term_is_never_served(cloud):
    waiting = cloud.afresh()
    until(lambda: cloud.begun)
    cloud.inventory.term = lambda: 2
    assert_unread(cloud.inventory)
    cloud.answers.put(OLD)
    until(lambda: len(cloud.begun) == 2)
    assert_unread(cloud.inventory)
    cloud.answers.put(NEW)
    assert waiting.result(PATIENCE) == cloud.inventory.snapshot() == NEW


def test_all_who_ask_afresh_during_a_reading_share_the_next_one_and_nobody_else_waits(cloud):
    assert_unread(cloud.inventory)
    until(lambda: cloud.begun)
    waiting = [cloud.afresh() for _ in range(3)]
    cloud.answers.put(OLD)
    until(lambda: len(cloud.begun) == 2)
    assert cloud.inventory.snapshot() == OLD and not any(future.done() for future in waiting)
    cloud.answers.put(NEW)
    assert [future.result(PATIENCE) for future in waiting] == [NEW] * 3
    assert cloud.begun == ["openstack-reading"] * 2


def test_only_a_pass_and_a_new_term_ask_for_a_whole_reading(cloud):
    cloud.answers.put(OLD)
    cloud.afresh().result(PATIENCE)
    cloud.inventory.poll_soon()
    cloud.answers.put(NEW)
    until(lambda: cloud.inventory.snapshot() == NEW)
    cloud.answers.put(OLD)
    cloud.afresh().result(PATIENCE)
    cloud.inventory.term = lambda: 2
    assert_unread(cloud.inventory)
    until(lambda: len(cloud.extents) == 4)
    assert cloud.extents == ["whole", "changes", "whole", "whole"]


def test_a_standby_reads_the_cloud_when_it_is_asked_afresh(cloud):
    cloud.inventory.term = lambda: None
    cloud.answers.put(NEW)
    assert cloud.afresh().result(PATIENCE) == NEW


def test_closing_ends_the_wait_for_a_reading(cloud):
    waiting = cloud.afresh()
    cloud.inventory.close()
    with pytest.raises(CloudError, match="closed"):
        waiting.result(PATIENCE)
