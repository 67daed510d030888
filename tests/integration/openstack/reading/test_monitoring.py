"""When a running exporter reads a real cloud, and what it shows meanwhile."""

import threading
import time
from contextlib import closing

import pytest

from sparehost.backends.openstack import inventory as reading
from sparehost.backends.openstack.nova import HOLD_REASON
from sparehost.config.settings import Settings
from sparehost.errors import CloudError
from sparehost.model.fleet import RACK_LABEL, HostState
from tests.integration.openstack.reading.clouds import read
from tests.support.waiting import until

FIRST, MIDDLE, LAST = "/os-hypervisors/detail", "/servers/detail", "/os-services"
"""Requests of a whole reading. A poll of the services sends only the last."""


class Watched:
    """An inventory, with a hand on Nova's replies to it."""

    def __init__(self, cloud, **settings):
        self.inventory = reading.OpenStackInventory(cloud, Settings(**settings))
        self.readings, self.paths, self._actions = [], [], {}
        self.inventory.on_reading = self.readings.append
        request = cloud.compute.request

        def intercepted(method, path, **options):
            reply = request(method, path, **options)
            self.paths.append(path)
            is_poll = threading.current_thread().name == "openstack-services"
            if not is_poll and (action := self._actions.pop(path, None)):
                action()
            return reply

        cloud.compute.request = intercepted

    def once_at(self, path, action):
        self._actions[path] = action

    def stall_at(self, path):
        """Starts a reading, and holds it up until the result is set."""
        stalled, released = threading.Event(), threading.Event()
        self.once_at(path, lambda: (stalled.set(), released.wait(60)))
        self.inventory.poll_soon()
        until(stalled.is_set)
        return released

    def look(self):
        polls = self.paths.count(LAST)
        self.inventory.poll_soon()
        until(lambda: self.paths.count(LAST) > polls)

    def state(self, host):
        try:
            return self.inventory.snapshot().hosts[host].state
        except CloudError:
            return None

    def close(self):
        self.inventory.close()


@pytest.fixture
def unpolled(cloud):
    with closing(Watched(cloud, monitor_polling=False, poll_interval=0.01)) as watched:
        watched.inventory.snapshot(afresh=True)
        yield watched


def test_bad_news_shows_during_a_slow_reading_and_good_news_only_after_one(openstack, unpolled):
    openstack.force_down("a")
    unpolled.inventory.snapshot(afresh=True)
    released = unpolled.stall_at(MIDDLE)
    openstack.revive("a")
    openstack.force_down("b")
    openstack.disable("c")
    openstack.disable("large", HOLD_REASON)
    unpolled.look()
    until(lambda: unpolled.state("b") is HostState.DOWN)
    assert [unpolled.state(host) for host in ("a", "c", "large")] == ["down", "disabled", "up"]
    openstack.revive("b")
    released.set()
    until(lambda: unpolled.state("a") is unpolled.state("b") is HostState.UP)


def test_a_reading_that_saw_a_host_up_does_not_undo_newer_bad_news(openstack, unpolled):
    released = unpolled.stall_at(LAST)
    openstack.force_down("a")
    unpolled.look()
    until(lambda: unpolled.state("a") is HostState.DOWN)
    states = []
    unpolled.inventory.on_reading = lambda _: states.append(unpolled.state("a"))
    released.set()
    until(lambda: len(states) == 2)
    assert states == ["down", "down"]


def test_polling_sees_a_failure_while_a_reading_is_stuck(openstack, cloud):
    with closing(Watched(cloud, poll_interval=0.1)) as polled:
        polled.inventory.snapshot(afresh=True)
        released = polled.stall_at(MIDDLE)
        openstack.force_down("a")
        until(lambda: polled.state("a") is HostState.DOWN, timeout=30)
        released.set()


def test_a_burst_costs_one_more_reading_and_without_polling_none_follows(cloud, unpolled):
    released = unpolled.stall_at(MIDDLE)
    for _ in range(1000):
        unpolled.inventory.poll_soon()
    inventory = unpolled.inventory
    until(lambda: not inventory._reading_wanted.is_set() and inventory._next_reading._due <= time.monotonic())
    released.set()
    with closing(reading.OpenStackInventory(cloud, Settings(poll_interval=0.01))) as yardstick:
        yardstick.on_reading = (polls := []).append
        yardstick.snapshot()
        until(lambda: len(polls) >= 6)
    # The first snapshot, the stalled reading, and one for each of the two polls that the burst can straddle.
    assert 3 <= len(unpolled.readings) <= 4


def test_a_failed_reading_is_tried_again_without_polling(openstack, unpolled):
    def refuse():
        raise CloudError("Nova is restarting")

    openstack.force_down("a")
    unpolled.once_at(FIRST, refuse)
    unpolled.inventory.poll_soon()
    until(lambda: unpolled.readings == [True, False, True])
    assert unpolled.state("a") is HostState.DOWN


@pytest.mark.parametrize("next_term", [1, 2])
def test_a_standby_reads_nothing_and_then_shows_nothing_old(openstack, unpolled, next_term):
    asked = []
    unpolled.inventory.term = lambda: asked.append(threading.current_thread().name)
    unpolled.paths.clear()
    openstack.force_down("a")
    unpolled.inventory.poll_soon()
    until(lambda: "openstack-reading" in asked)
    assert not unpolled.paths
    unpolled.inventory.term = lambda: next_term
    assert until(lambda: unpolled.state("a")) is HostState.DOWN


def test_aggregates_give_every_label_that_a_domain_or_the_selector_uses(openstack, cloud):
    openstack.aggregate("r1", ["a"], {"rack": "r1", "feed": "left", "team": "blue", "row": "7", "note": "x"})
    domain = f'{{name: one, labels: {{feed: left, "{RACK_LABEL}": r1}}}}'
    fleet = read(cloud, failure_domains=[domain], host_selector=["team=blue"], failure_domain_label=["row"])
    assert fleet.hosts["a"].labels == {"rack": "r1", RACK_LABEL: "r1", "feed": "left", "team": "blue", "row": "7"}


def test_a_host_whose_vm_is_replaced_during_a_reading_is_not_empty(openstack, cloud):
    old, new, request = openstack.boot("a", openstack.flavor("m")), [], cloud.compute.request

    def between_the_two(method, path, **options):
        if path != MIDDLE:
            return request(method, path, **options)
        openstack.delete(old)
        until(lambda: not openstack.placement("GET", f"/allocations/{old[0]}")["allocations"])
        reply = request(method, path, **options)
        new.extend(openstack.boot("a", "m"))
        return reply

    cloud.compute.request = between_the_two
    assert [vm.id for vm in read(cloud).vms["a"]] == new
