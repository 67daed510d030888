"""What the pages that sum up the fleet agree on."""

import csv
import random
import re

import pytest

from sparehost.moves.maintenance_log import set_pause
from sparehost_dashboard import risks
from sparehost_dashboard.frame import banner
from sparehost_dashboard.pages.unprotected import as_csv
from tests.support.fleets import simple, vm, with_state, with_vms
from tests.support.pages import plainly, text
from tests.support.random_fleets import crowded_fleet, random_fleet


def exported(reading):
    return list(csv.DictReader(as_csv(risks.at_risk(reading.snapshot), reading).splitlines()))


@pytest.mark.parametrize("make", [random_fleet, crowded_fleet])
def test_every_page_has_the_same_total_of_vms_at_risk(site, make):
    totals = set()
    for seed in range(15):
        reading = site.show(make(random.Random(seed)))
        totals.add(total := reading.snapshot.total.judged_vms - reading.snapshot.total.protected_vms)
        for link in ("", "unprotected"):
            said = re.search(r"(\d+) VMs? at risk", plainly(reading, link))
            assert (int(said[1]) if said else 0) == total, (seed, link)
        steps = re.findall(r"(?:none|\d+ hosts?) (\d+)", plainly(reading, "troubleshooting").partition("A VM is at")[0])
        assert sum(map(int, steps[:-1])) == int(steps[-1]) == total, seed
        assert sum(int(row["vms_at_risk"]) for row in exported(reading)) == total, seed
    assert len(totals) > 3


def test_a_down_host_with_a_landing_has_not_passed_the_steps(site):
    site.show(fleet := simple("ab", "c"))
    assert "Is not down 2 1 host 1" in plainly(site.show(with_state(fleet, "down", "a")), "troubleshooting")


def test_a_dead_spare_is_down_on_every_page_and_gets_no_advice_about_sizes(site):
    site.show(fleet := simple("ab", "cd"))
    (spare,) = site.show(fleet).snapshot.spares
    site.show(fleet := with_state(fleet, "down", spare))
    reading = site.show(fleet)
    assert reading.snapshot.hosts[spare].status == "idle"
    assert f"{spare} is down, with no VMs." in plainly(reading, "")
    assert "It was a spare until" in plainly(reading, "")
    assert "Down, with no VM to evacuate" in plainly(reading, "unprotected?status=down")
    for link in ("", f"host?name={spare}", "unprotected?status=down"):
        assert not re.findall(r"(?i)\bidle\b|nothing is at risk|\bsize\b", plainly(reading, link)), link


def test_a_failure_stays_among_the_recent_events_until_the_host_is_back(site):
    def change_neighbours(fleet):
        for _ in range(5):
            site.show(with_vms(fleet, vm("b", "-paused", state="paused")))
            reading = site.show(fleet)
        return plainly(reading, "").partition("Recent events")[2]

    site.show(fleet := simple("abc", "def"), minimum=2)
    events = change_neighbours(with_state(fleet, "down", "a"))
    assert events.count(" ago ") == 8 and "a protected → down" in events
    assert "→ down" not in change_neighbours(fleet)


def test_the_export_names_the_vms_and_runs_no_name(site):
    (row,) = exported(site.show(with_vms(simple("ab", "c"), vm("a", "-2", state="paused", name="=1+1"))))
    assert (row["unplaced_vms"], row["unplaced_vm_names"]) == ("vm-a-2", "'=1+1 (vm-a-2)")


def test_the_pause_is_shown_before_there_is_a_report(site):
    set_pause(site.rig.store, site.rig.now + 3600)
    reading = site.without_a_plan()
    assert reading.snapshot is None
    assert "sparehost is paused until" in text(banner(reading))
