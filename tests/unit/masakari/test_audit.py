"""What the audit says that Masakari would do."""

import pytest
from msgspec.structs import replace

from sparehost.cli.plan_masakari import print_masakari
from sparehost.cli.terminal import Terminal
from sparehost.fit.builtin import answer_by_rules
from sparehost.metrics.families import render
from sparehost.metrics.masakari import masakari_families
from sparehost.model.plan import History
from sparehost.model.policy import CoverKind, Policy
from sparehost.verdict.hosts import JudgeContext
from sparehost.verdict.judge import evaluate
from sparehost.verdict.masakari import LENT, NOT_ITS_SPARE, WOULD_FAIL
from tests.support.fake_masakari import FakeMasakari
from tests.support.fleets import as_fleet, host, simple, vm, with_state, with_vms
from tests.support.processes import Metrics
from tests.unit.moves.test_holds import sized


def audited(document, fake, policy=None, **seen):
    fleet = replace(
        as_fleet(document) if isinstance(document, dict) else document, masakari=fake and replace(fake.now(), **seen)
    )
    return evaluate(fleet, answer_by_rules(fleet), (), policy or Policy(), History(), JudgeContext()).report


def segment(method, hosts, reserved="", **fields):
    return FakeMasakari().segment("s", method, hosts, list(reserved), **fields)


def forecast(report, name):
    own = report.masakari.hosts[name]
    return own.outcome, own.target, own.lost_vms


def faults(report):
    return {finding.fault: "".join(finding.hosts) for finding in report.masakari.findings}


def test_without_masakari_there_is_no_audit_and_no_series():
    report = audited(simple("ab", "e"), None)
    assert (report.masakari, Metrics(render(masakari_families(report)).decode()).samples) == (None, [])


def test_a_disabled_empty_reserved_host_of_the_same_size_works():
    report = audited(with_state(simple("ab", "r"), "disabled", "r"), segment("reserved_host", "ab", "r"))
    assert (forecast(report, "a"), faults(report)) == (("reserved-host", "r", 0), {})


@pytest.mark.parametrize("method", ["reserved_host", "rh_priority"])
def test_the_newest_reserved_host_counts_although_an_older_one_is_large_enough(method, capsys):
    document = with_state(sized(x=[32, 32, 32], y=[8], z=[], e=[]), "disabled", "e")
    report = audited(document, segment(method, "xy", "ze"))
    assert (forecast(report, "x"), forecast(report, "y")) == (("fails", "e", 1), ("reserved-host", "e", 0))
    assert faults(report) == {"reserved-host-too-small": "x", "reserved-host-not-disabled": "z"}
    assert (report.hosts["x"].status, WOULD_FAIL in report.hosts["x"].caveats) == ("protected", True)
    metrics = Metrics(render(masakari_families(report)).decode())
    assert (
        metrics.total("sparehost_masakari_lost_vms", host="x")
        == metrics.total("sparehost_masakari_hosts", outcome="fails")
        == 1
    )
    print_masakari(Terminal(), report.masakari)
    assert "It would recover 1 host on a reserved host and fail to recover 1 host." in capsys.readouterr().out


@pytest.mark.parametrize("state", ["up", "disabled"])
@pytest.mark.parametrize(
    ("fields", "why"),
    [
        ({}, "lacks the trait CUSTOM_A"),
        ({"zone": "az2"}, "is in zone az2"),
        ({"hypervisorType": "CH"}, "hypervisor CH"),
    ],
)
def test_a_reserved_host_that_would_refuse_the_vms(state, fields, why):
    traits = ["CUSTOM_A"]
    reserved = host("r", state=state, traits=traits if fields else [], **fields)
    document = {"hosts": [host("a", traits=traits), reserved], "vms": [vm("a", needs=traits)]}
    report = audited(document, segment("reserved_host", "a", "r"))
    assert (forecast(report, "a"), faults(report)["reserved-host-unsuitable"]) == (("fails", "r", 1), "a")
    assert why in report.masakari.hosts["a"].explanation


def test_numa_needs_cannot_be_checked_on_a_smaller_reserved_host():
    document = with_vms(sized(x=[], y=[], e=[]), vm("x", specs={"hw:numa_nodes": "2"}))
    outcomes = [forecast(audited(document, segment("reserved_host", "x", name)), "x")[0] for name in "ye"]
    assert outcomes == ["reserved-host", "unknown"]


def test_the_vms_on_a_reserved_host_take_its_room():
    report = audited(sized(a=[40], b=[8], r=[32]), segment("reserved_host", "ab", "r"))
    assert [forecast(report, name)[0] for name in "abr"] == ["fails", "reserved-host", "ignored"]
    assert faults(report) == {"reserved-host-too-small": "a", "reserved-host-not-empty": "r"}


def test_a_reserved_host_that_is_disabled_and_switched_off_is_down():
    report = audited(with_state(simple("a", "r"), "disabled", "r"), segment("reserved_host", "a", "r"), stopped=("r",))
    assert (forecast(report, "a"), faults(report)) == (("fails", "r", 1), {"reserved-host-down": "a"})


@pytest.mark.parametrize(
    ("method", "outcome", "found"),
    [
        ("reserved_host", "ignored", {"no-reserved-host": "abe"}),
        ("rh_priority", "room", {"no-reserved-host": "abe"}),
        ("auto", "room", {}),
    ],
)
def test_a_segment_without_a_reserved_host(method, outcome, found):
    report = audited(simple("ab", "e"), segment(method, "abe"))
    assert (forecast(report, "a")[0], faults(report)) == (outcome, found)


def test_with_auto_a_disabled_reserved_host_is_no_room():
    report = audited(with_state(sized(a=[40], b=[40], r=[]), "disabled", "r"), segment("auto", "ab", "r"))
    assert forecast(report, "a") == ("fails", None, 1)


def test_the_hosts_whose_failure_masakari_would_ignore():
    fake = segment("auto", "ae").segment("off; rm -rf", "auto", "b", enabled=False)
    fake.set("a", on_maintenance=True)
    report = audited(simple("abc", "e"), fake)
    assert [forecast(report, name)[0] for name in "abce"] == ["ignored"] * 3 + [None]
    assert faults(report) == {"segment-disabled": "b", "still-on-maintenance": "a", "no-segment": "c"}
    assert "update 'off; rm -rf' --is_enabled" in report.masakari.findings[0].remedy


def test_hosts_that_should_not_be_in_a_segment():
    document = with_vms(simple("a", "le"), vm("l", obstacles=["local disks"]), vm("x"))
    document["hosts"].append(host("x", excluded=True))
    report = audited(document, segment("auto", "alex"))
    assert (forecast(report, "l"), faults(report)) == (("fails", None, 1), {"local-disks": "l", "excluded-host": "x"})
    assert faults(audited(document, segment("auto", "ae"))) == {}


def test_a_reserved_host_that_a_running_recovery_will_take_is_promised_to_no_other():
    fake = segment("reserved_host", "ab", "r")
    fake.notify("a")
    report = audited(with_state(with_state(simple("ab", "r"), "disabled", "r"), "down", "a"), fake)
    assert (forecast(report, "a")[0], forecast(report, "b")[0], faults(report)) == ("reserved-host", "unknown", {})


def test_a_borrowed_spare_and_the_hosts_that_rely_on_it_get_a_caveat():
    fake = segment("rh_priority", "xy", "z").segment("small", "auto", "a")
    report = audited(sized(a=[8], x=[8], y=[8], z=[]), fake, Policy(cover=CoverKind.ONE_WAY))
    with_caveat = {c: [name for name, v in report.hosts.items() if c in v.caveats] for c in (LENT, NOT_ITS_SPARE)}
    assert with_caveat == {LENT: ["z"], NOT_ITS_SPARE: ["a"]}


def test_a_masakari_that_cannot_be_read_changes_no_verdict():
    report = audited(simple("ab", "e"), segment("reserved_host", "ab"), problem="cannot reach {Masakari}")
    assert (report.masakari.readable, report.masakari.hosts, faults(report)) == (False, {}, {"unreadable": ""})
    assert replace(report, masakari=None) == audited(simple("ab", "e"), None)


def test_vms_that_are_not_protected_take_room_and_can_lose_their_disks():
    document = with_vms(sized(x=[32], y=[8], e=[]), vm("x", "big", memory_mb=40 << 10, obstacles=["local disks"]))
    fleet = as_fleet(with_state(document, "disabled", "e"))
    fleet = replace(fleet, vms={**fleet.vms, "x": tuple(replace(v, protect=not v.obstacles) for v in fleet.vms["x"])})
    report = audited(fleet, segment("reserved_host", "xy", "e"))
    assert (forecast(report, "x"), faults(report)["local-disks"]) == (("fails", "e", 1), "x")
