import threading
from contextlib import closing
from unittest import mock

import pytest

from sparehost.api import adviser
from sparehost.metrics.families import render
from sparehost.metrics.headroom import HeadroomCollector
from tests.support.advised import Advised, crowded
from tests.support.fleets import vm, with_vms
from tests.support.waiting import until


@pytest.fixture
def site(tmp_path):
    with closing(Advised(tmp_path, crowded())) as site:
        yield site


@pytest.fixture
def search():
    with mock.patch.object(adviser, "advise", wraps=adviser.advise) as search:
        yield search


def worked_out(site):
    site.json("advice")
    site.adviser.catch_up()
    return site.json("advice")


def test_a_request_starts_the_search_and_does_not_wait_for_it(site, search):
    site.adviser.catch_up()
    reply = site.json("advice")
    assert (reply["current"], reply["advice"], search.call_count) == (False, None, 0)
    reply = worked_out(site)
    assert reply["current"] and reply["revision"] == site.json("status")["revision"]
    assert reply["advice"]["after"]["unplacedVMs"] == 0 and reply["advice"]["groups"][0]["commands"]
    assert site.json("advice", goal="protection")["advice"] is None
    assert "must be one of" in site.json("advice", goal="safe")["error"]


def test_advice_about_an_earlier_fleet_has_no_commands(site):
    worked_out(site)
    site.rig.change(with_vms(crowded(), vm("big", "-2")))
    reply = site.json("advice")
    assert not reply["current"] and [group["commands"] for group in reply["advice"]["groups"]] == [[]]
    assert (detail := site.json("hosts/big"))["advicePending"] and not detail["commands"]
    assert worked_out(site)["current"]


def test_advice_about_a_stale_report_has_no_commands(site):
    worked_out(site)
    site.rig.inventory.fleet = None
    site.rig.poll()
    reply = worked_out(site)
    assert not reply["current"] and not reply["advice"]["groups"][0]["commands"]


def test_a_pass_over_the_same_fleet_needs_no_new_search(site, search):
    before = worked_out(site)["revision"]
    site.rig.change(crowded())
    site.rig.run_pass()
    reply = worked_out(site)
    assert reply["current"] and reply["revision"] != before and search.call_count == 1


def test_a_fleet_that_changes_during_the_search_still_gets_its_result(site, search):
    def change_the_fleet(*_):
        site.rig.change(with_vms(crowded(), vm("big", "-2")))
        return mock.DEFAULT

    search.side_effect = change_the_fleet
    reply = worked_out(site)
    assert reply["advice"]["complete"] and not reply["current"]


def test_the_search_stops_once_nobody_asks(site, search):
    with mock.patch.object(adviser, "INTEREST_SECONDS", -1):
        assert worked_out(site)["advice"] is None
    assert not search.called


def test_a_bug_is_told_and_not_repeated_at_once(site, search):
    search.side_effect = KeyError("oops")
    worked_out(site)
    assert "oops" in worked_out(site)["problem"] and search.call_count == 1
    assert site.json("headroom")["current"] and not site.json("hosts/big")["advicePending"]


def test_the_thread_rests_and_stops_within_a_search(site, search):
    stopped, rests = threading.Event(), []

    def endless(today, wish, go_on):
        stopped.wait = rests.append
        while go_on(None):
            pass

    search.side_effect = endless
    site.json("advice")
    thread = threading.Thread(target=site.adviser.run, args=[stopped])
    thread.start()
    until(lambda: len(rests) > 2)
    del stopped.wait
    stopped.set()
    thread.join()
    assert site.json("advice")["advice"] is None


def test_a_host_gets_its_concrete_remedy_when_the_search_has_ended(site):
    assert "`sparehost advise`" in site.json("hosts/big")["remedy"]
    site.adviser.catch_up()
    detail = site.json("hosts/big")
    assert detail["remedy"].startswith("Migrate vm-") and detail["commands"] and not detail["advicePending"]
    assert not site.json("hosts/a")["advicePending"]


def test_headroom_has_no_series_until_it_is_known_and_keeps_the_last_one(site):
    def series():
        text = render(HeadroomCollector(lambda: site.adviser.headroom(site.rig.controller.view)).collect()).decode()
        return [line for line in text.splitlines() if line.startswith("sparehost_headroom_vms")]

    assert not series()
    site.adviser.catch_up()
    rooms = site.json("headroom")["headroom"]
    expected = [f'sparehost_headroom_vms{{flavor="{r["flavor"]}",zone="az"}} {r["vms"]}.0' for r in rooms]
    assert series() == expected and len(expected) == 2
    site.rig.change(with_vms(crowded(), vm("big", "-2")))
    assert series() == expected and not site.json("headroom")["current"]
    site.rig.leadership.term = lambda: None
    assert not series()
