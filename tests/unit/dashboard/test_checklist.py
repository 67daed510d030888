"""The steps for a host that is down."""

import dataclasses
import subprocess

import pytest
from msgspec.structs import replace

from sparehost.config.command_line import command_line
from sparehost.config.settings import Settings
from sparehost.control.incident_course import SETTLE_SECONDS
from sparehost.model.masakari import Masakari, Member, Method, Segment
from sparehost.model.treatment import InstanceStorage
from sparehost.report.command_line import CommandLine
from sparehost_dashboard.checklist import host_card
from sparehost_dashboard.commands import Commands
from sparehost_dashboard.pages import render
from tests.support.fleets import numbered, simple, vm, with_state, with_vms, without_vms
from tests.support.pages import parts, plainly, text, view_of
from tests.unit.dashboard.site import segment

FLEET = simple("ab", "c")
PROD = command_line(Settings(os_cloud="prod", overrides={"os_cloud": ["prod"]}))


def changed(fleet, *names, **fields):
    return fleet | {"hosts": [own | fields if own["name"] in names else own for own in fleet["hosts"]]}


def evacuated(fleet, source, to, **fields):
    return fleet | {"vms": [own | {"host": to, **fields} if own["host"] == source else own for own in fleet["vms"]]}


def on_prod(reading):
    return dataclasses.replace(reading, status=replace(reading.status, command_line=PROD))


def with_class(content, name):
    return [part for part in parts(content) if name in getattr(part, "className", "").split()]


def titles(reading, kind):
    steps = with_class(render(reading, view_of("")).sections, kind)
    return [step.children[0].children[0] for step in steps]


def commands(reading):
    return [text(block.children[0]) for block in with_class(render(on_prod(reading), view_of("")).sections, "command")]


def test_each_step_is_ticked_when_it_is_seen_and_powering_off_never_is(site):
    site.show(FLEET)
    reading = site.show(fleet := changed(FLEET, "a", state="down", forcedDown=False))
    assert (titles(reading, "ticked"), titles(reading, "next")) == ([], ["Power the host off"])
    force, evacuate = commands(reading)
    assert force == "openstack --os-cloud prod compute service set --down a nova-compute"
    assert evacuate.startswith("sparehost evacuate a --os-cloud prod --state-dir /")

    reading = site.show(fleet := changed(fleet, "a", forcedDown=True))
    assert (titles(reading, "ticked"), titles(reading, "next")) == (["Force it down in Nova"], ["Evacuate its 1 VM"])
    assert "confirm that it is off" in plainly(reading, "")

    reading = site.show(fleet := changed(evacuated(fleet, "a", "c"), "a", state="disabled", disabledToo=True))
    assert titles(reading, "ticked")[1:] == ["Leave no VM on the host", "Check that every VM is back"]
    assert titles(reading, "next") == ["Repair the host, and start it"]
    assert [command.split()[6] for command in commands(reading)] == ["--up", "--enable"]

    reading = site.show(fleet := changed(fleet, "a", forcedDown=None, disabledToo=False))
    assert "a is up again" in plainly(reading, "")
    assert titles(reading, "next") == ["Enable its service"]

    reading = site.show(fleet := changed(fleet, "a", state="up"))
    assert host_card(reading, reading.snapshot, "a") is None
    reading = site.show(changed(fleet, "a", state="disabled"))
    assert host_card(reading, reading.snapshot, "a") is None


def test_the_page_of_a_down_host_has_the_checklist_and_no_second_advice(site):
    site.show(FLEET)
    page = plainly(site.show(with_state(FLEET, "down", "a")), "host?name=a")
    assert "Power the host off" in page and "sparehost evacuate a" in page
    assert "fenced" not in page and "five steps" not in page


def test_the_page_of_a_down_host_says_how_to_make_room(site):
    site.show(fleet := with_vms(simple("ab"), vm("a", "-big", memory_mb=700_000), vm("b", "-big", memory_mb=700_000)))
    page = plainly(site.show(with_state(fleet, "down", "a")), "host?name=a")
    assert "Power the host off" in page and "Make room for" in page.partition("For the VMs that would stay down")[2]


def test_a_down_host_is_not_told_to_wait_for_itself_or_the_names_on_a_full_spare(site):
    fleet = with_vms(simple("abc"), *(vm(name, f"-{number}") for name in "abc" for number in range(4)))
    (spare,) = site.show(fleet).snapshot.spares
    down = next(name for name in "abc" if name != spare)
    site.show(fleet := with_state(fleet, "down", down))
    detail = site.show(fleet).host(down)
    assert f"The spare {spare} still runs 5 VMs." in detail.verdict.evidence
    assert f"Evacuate {down} first" not in detail.remedy


def test_vms_that_look_active_on_a_host_that_has_just_come_back_are_not_ticked_yet(site):
    site.show(FLEET)
    site.show(with_state(FLEET, "down", "a"))
    assert titles(site.show(FLEET), "next") == ["Check that every VM is back"]
    site.rig.advance(SETTLE_SECONDS)
    reading = site.show(FLEET)
    assert host_card(reading, reading.snapshot, "a") is None


def test_an_inventory_that_does_not_tell_of_forcing_down_ticks_nothing(site):
    site.show(FLEET)
    assert "Force it down in Nova sparehost cannot see this" in plainly(site.show(with_state(FLEET, "down", "a")), "")


def test_old_data_ticks_nothing(site):
    site.show(FLEET)
    reading = dataclasses.replace(site.show(changed(FLEET, "a", state="down", forcedDown=True)), error="it is gone")
    assert titles(reading, "ticked") == []
    assert "done when last seen" in plainly(reading, "")


def test_a_vm_that_is_in_error_on_its_new_host_keeps_the_overview_from_green(site):
    site.show(FLEET)
    site.show(fleet := with_state(FLEET, "down", "a"))
    reading = site.show(evacuated(fleet, "a", "c", state="error"))
    assert plainly(reading, "").startswith("1 VM is not back after a host's failure.")
    assert titles(reading, "next") == ["Check that every VM is back"]


def test_an_excluded_host_is_named_as_down_and_is_evacuated_without_a_spare(site):
    site.show(fleet := changed(FLEET, "a", excluded=True))
    reading = site.show(with_state(fleet, "down", "a"))
    assert plainly(reading, "").startswith("1 host is down with 1 VM, and that VM may not come back.")
    assert commands(reading)[-1].startswith("sparehost evacuate a --without-spare")
    for link in ("unprotected", "unprotected?status=down"):
        assert "Down, and excluded" in plainly(reading, link)
    assert "Not protected 0" not in plainly(reading, "host?name=a")


def test_a_host_whose_vms_would_lose_their_disks_is_repaired_first(site):
    fleet = with_vms(without_vms(FLEET, "a"), vm("a", localDisks=True, name="db"))
    site.show(fleet, instance_storage=InstanceStorage.LOCAL)
    reading = site.show(with_state(fleet, "down", "a"))
    assert titles(reading, "next") == ["Repair the host, and start it"]
    assert "db (vm-a) : local disks" in plainly(reading, "")
    assert not [command for command in commands(reading) if "--rebuild" in command]


@pytest.mark.parametrize(
    ("masakari", "first"),
    [
        (segment("ab", "c", recovering=("a",)), "Wait for Masakari"),
        (segment("ab", "c"), "See whether Masakari takes over"),
        (Masakari(problem="it answered 503"), "See whether Masakari takes over"),
        (segment("b", "c"), "Power the host off"),
    ],
)
def test_masakari_comes_first_if_it_may_act(site, masakari, first):
    site.show(FLEET)
    reading = site.show(with_state(FLEET, "down", "a"), masakari)
    assert titles(reading, "next") == [first]
    assert any("evacuate" in command for command in commands(reading)) != bool(masakari.recovering)


def test_the_way_back_ends_with_masakaris_flag(site):
    flagged = Masakari((Segment("rack 1", Method.AUTO, (Member("a", on_maintenance=True), Member("b"), Member("c"))),))
    site.show(FLEET)
    site.show(with_state(FLEET, "down", "a"), flagged)
    reading = site.show(evacuated(FLEET, "a", "c"), flagged)
    assert commands(reading) == ["openstack --os-cloud prod segment host update --on_maintenance False 'rack 1' a"]


def test_a_rack_is_one_list_and_one_loop_that_leaves_out_the_hosts_that_need_a_look(site):
    names = numbered(40)
    site.show(fleet := with_vms(simple(names, "c"), vm("h03", "-paused", state="paused")))
    down = changed(with_state(fleet, "down", *names[:15]), "h00", forcedDown=True)
    reading = site.show(down)
    force, evacuate = (set(command.partition(";")[0].split()[3:]) for command in commands(reading))
    assert (evacuate, force) == (set(names[:15]) - {"h03"}, evacuate - {"h00"})
    assert "1 to 10 of 15 hosts" in plainly(reading, "")
    assert "h03 needs other steps" in plainly(reading, "")


@pytest.mark.parametrize("hosts", [["a b; $(echo x) 'y' `z`"], ["--yes"], ["*", "-a", '"b"']])
def test_a_shell_gets_each_name_as_one_word(hosts):
    command = Commands(CommandLine(flags=("--config", "/etc/my file"))).evacuate(hosts, without_spare=False)
    script = f"sparehost() {{ printf '%s\\n' \"$@\"; }}; {command}"
    words = subprocess.run(["sh", "-c", script], capture_output=True, text=True, check=True).stdout.splitlines()
    flags, dashed = ["--config", "/etc/my file"], any(host.startswith("-") for host in hosts)
    each = [["evacuate", *flags, "--", host] if dashed else ["evacuate", host, *flags] for host in hosts]
    assert words == [word for call in each for word in call]
