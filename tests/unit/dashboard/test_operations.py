"""What the pages say of caveats, rules, maintenance and Masakari, with no browser."""

import re
import shlex

import pytest

from sparehost.config.rule_parsers import host_rule, vm_rule
from sparehost.model.maintenance import Maintenance
from sparehost.model.masakari import Masakari
from sparehost.model.treatment import InstanceStorage
from sparehost.moves.maintenance_log import change_log, set_pause
from sparehost.reading.fields import Fields
from sparehost.report.report import Recovery, Status
from sparehost_dashboard.frame import banner
from sparehost_dashboard.headline import headline
from sparehost_dashboard.navigation import page_links
from sparehost_dashboard.remedies import command
from sparehost_dashboard.urls import url
from tests.support.fleets import host, simple, vm, with_state, with_vms
from tests.support.pages import classes, plainly, scene, text
from tests.unit.dashboard.site import segment

HOUR = 3600
NOT_CI = (vm_rule(Fields({"project": "ci", "protect": False}, "test")),)


def test_a_cloud_without_these_features_reads_nothing_of_them(site):
    reading = site.show(simple("ab", "c"))
    assert (text(page_links(reading, "pools")), banner(reading)) == ("Unprotected Advice Pools Caveats", None)
    for link in ("", "spares", "graph", "unprotected", "host?name=a", "host?name=c"):
        assert not re.findall(r"(?i)masakari|maintenance|not counted|not checked|rules that", plainly(reading, link))
    assert "knows of no Masakari" in plainly(reading, "masakari")


def test_the_headline_counts_the_needs_that_were_not_checked_and_leads_to_them(site):
    reading = site.show(with_vms(simple("ab", "c"), vm("b", "-huge", specs={"hw:mem_page_size": "large"})))
    overview = plainly(reading, "")
    assert overview.startswith("Every VM is protected as far as sparehost can check.")
    assert "1 of 3 protected VMs has needs that were not checked" in overview
    assert "By host Host Status Protected, not checked Caveats b protected 1 of 2" in plainly(reading, "caveats")
    (caveat,) = set(reading.snapshot.hosts["b"].caveats) - set(reading.snapshot.hosts["a"].caveats)
    assert "a protected" not in plainly(reading, url("caveats", caveat=caveat))
    assert "No host has this caveat" in plainly(reading, "caveats?caveat=gone")
    assert f"vm-b-huge f 8 GiB, 4 vCPUs p1 active c Caveat: {caveat}" in plainly(reading, "host?name=b")


@pytest.mark.parametrize("state", ["up", "down"])
def test_a_host_with_only_ignored_vms_is_not_called_empty(site, state):
    site.show(fleet := with_vms(simple("ab", "cs"), vm("c", project="ci")), vm_rules=NOT_CI)
    reading = site.show(with_state(fleet, state, "c"))
    assert "Not counted: 1 VM with protect: false." in plainly(reading, "")
    page = plainly(reading, "host?name=c")
    assert "sparehost leaves it, because it has protect: false" in page
    assert "Rules that apply vmRules[0]" in page
    assert not re.findall(r"(?i)runs no VMs|it is empty|its 0 VMs|evacuate its VMs", page)
    for link in ("", "unprotected"):
        assert not re.findall(r"with 0 VMs|No host with VMs is down|Nowhere|then evacuate", plainly(reading, link))
    tooltips = [node["title"] for node in scene(reading, "graph?q=c")["nodes"]]
    assert any("Not counted: 1 VM" in tooltip for tooltip in tooltips)
    if partition := reading.snapshot.hosts["c"].partition:
        assert "0 and 1 not counted" in plainly(reading, url("partition", id=partition))


def test_a_rule_that_matches_nothing_is_said_above_the_figures(site):
    rules = (host_rule(Fields({"names": ["typo"], "minimum": 2}, "test")),)
    overview = plainly(site.show(simple("ab", "c"), host_rules=rules), "")
    assert overview.index("matches no host") < overview.index("What becomes of a VM")


def test_local_disks_are_not_blamed_on_nova_and_a_down_host_gets_advice_that_can_work(site):
    fleet = with_vms(simple("ab", "c"), vm("a", "-disk", localDisks=True))
    reading = site.show(fleet, instance_storage=InstanceStorage.LOCAL)
    for link in ("", "unprotected?view=list", "host?name=a", "what-if?fail=a"):
        assert "Nova would" not in plainly(reading, link), link
    reading = site.show(with_state(with_vms(fleet, vm("a", "-paused", state="paused")), "down", "a"))
    for link in ("", "host?name=a"):
        assert "--reset-paused" in plainly(reading, link)
        assert "--rebuild-local-disks" in plainly(reading, link)
    for link in ("", "unprotected", "host?name=a"):
        assert "Resume or stop" not in plainly(reading, link), link


def test_a_host_in_maintenance_shows_with_what_it_was_lent_until_it_is_overdue(site):
    site.show(fleet := simple("ab", "c"), maintenance_limit=HOUR)
    record = Maintenance("a", site.rig.now, spare="c", peers=("b",))
    change_log(site.rig.store, lambda log: log.with_record(record))
    fleet = with_state(fleet, "disabled", "a") | {"vms": [vm("b"), vm("c")]}
    reading = site.show(fleet)
    for link in ("", "spares", "host?name=a", "host?name=b", "host?name=c"):
        assert "It is empty. The spare c was lent for its VMs." in plainly(reading, link), link
        assert "sparehost maintain a --done" in plainly(reading, link)
    assert "alarm" not in classes(reading, "")
    assert "What to do" not in plainly(reading, "host?name=a")
    assert headline(reading, reading.snapshot).tone is Recovery.ROOM
    assert [node["title"][0] for node in scene(reading, "graph")["nodes"] if node["hollow"]] == ["a"]
    assert re.search(r"Step 5 · maintenance \d hosts?", plainly(reading, "troubleshooting"))
    assert "overdue" not in plainly(reading, "spares")
    site.rig.advance(HOUR)
    assert "overdue" in plainly(reading := site.show(fleet), "spares")
    assert plainly(reading, "").partition("Recent events")[0].count("sparehost maintain a --done") == 1


@pytest.mark.parametrize("name", ["a b; $(reboot) 'x'", "--yes"])
def test_a_command_keeps_a_host_name_as_one_argument(name):
    words = shlex.split(text(command("maintain", name, "--done")))[2:]
    assert words == (["--done", "--", name] if name.startswith("-") else [name, "--done"])


def test_the_banner_of_every_page_says_until_when_sparehost_is_paused(site):
    set_pause(site.rig.store, site.rig.now + 2 * HOUR)
    assert "sparehost is paused until 2027-01-15 10:00 UTC." in text(banner(site.show(simple("ab", "c"))))
    set_pause(site.rig.store, None)
    assert banner(site.show(simple("ab", "c"))) is None


def test_a_reserved_host_that_is_too_small_keeps_the_headline_from_green(site):
    fleet = simple("ab", "c")
    fleet["hosts"].append(host("t", "4Gi"))
    reading = site.show(fleet, segment("abc", "t"))
    assert "Masakari" in text(page_links(reading, "unprotected"))
    assert headline(reading, reading.snapshot).tone is Recovery.SHORT
    assert "Masakari would lose VMs of 2 hosts" in plainly(reading, "")
    for link in ("masakari", "host?name=a"):
        assert "loses VMs Masakari would send its VMs to t" in plainly(reading, link)
        assert "Reserve a host that takes them" in plainly(reading, link)
    assert "verdict mark short" in classes(reading, "host?name=a")
    assert "rack-1 reserved_host 4 t" in plainly(reading, "masakari")
    assert "No host matches" in plainly(reading, "masakari?outcome=room")
    assert "did you mean 'rack-1'?" in plainly(reading, "masakari?segment=rack1")

    reading = site.show(fleet, segment("abt", "c"))
    assert headline(reading, reading.snapshot).tone is Status.PROTECTED
    assert "would lose" not in plainly(reading, "")
    assert "Masakari would recover every host" in plainly(reading, "masakari")


def test_nobody_is_told_to_evacuate_a_host_that_masakari_is_recovering(site):
    site.show(fleet := simple("ab", "c"))
    reading = site.show(with_state(fleet, "down", "a"), segment("ab", "c", recovering=("a",)))
    for link in ("", "unprotected", "host?name=a"):
        assert "Masakari is recovering" in plainly(reading, link), link
        assert "then evacuate" not in plainly(reading, link), link


def test_a_masakari_that_cannot_be_read_says_so(site):
    reading = site.show(simple("ab", "c"), Masakari(problem="it answered 503"))
    for link in ("", "masakari", "host?name=a"):
        assert "cannot be read: it answered 503" in plainly(reading, link), link
    assert "verdict mark unknown" in classes(reading, "masakari")
