import pytest

from sparehost.cli.main import commands
from tests.support.commands import command
from tests.support.fleets import host, simple, vm, with_state, write
from tests.support.tools import ROOT

CASES = ROOT / "tests" / "cases"


@pytest.mark.parametrize("name", commands.commands)
def test_help_has_examples(name):
    assert f"sparehost {name}" in command(name, "--help").out.partition("Examples:")[2]


def test_the_table_names_the_hosts_at_risk_and_who_answered():
    result = command("plan", CASES / "one-vm-vetoes-its-host.yaml")
    assert result.code == 0
    assert "1 of 3 VMs are protected" in result.out and "built-in rules" in result.out
    assert any("vm-has-no-target" in line and " a: " in line for line in result.out.splitlines())


@pytest.mark.parametrize(
    ("case", "code"), [("two-kinds", 0), ("paused-vm-is-not-covered", 3), ("down-source-keeps-its-spare", 3)]
)
def test_check_fails_unless_every_vm_is_protected(case, code):
    assert command("plan", CASES / f"{case}.yaml", "--check").code == code


def test_explain_says_what_happened_and_what_would_fix_it():
    text = command("explain", "small", CASES / "one-way-link.yaml").out
    for part in (
        "small is not protected",
        "1. Discover rescue links: ok",
        "2. Group: PROBLEM (one-way-links)",
        "2 TiB",
    ):
        assert part in text
    assert "Run sparehost with --cover one-way" in text.partition("What would fix it")[2]


@pytest.mark.parametrize(
    ("case", "name", "assumed"), [("two-kinds", "g1", True), ("one-new-vm-costs-only-its-host", "c", False)]
)
def test_explain_says_when_the_spare_is_only_planned(case, name, assumed):
    text = command("explain", name, CASES / f"{case}.yaml").out
    assert f"{name} is protected" in text
    assert ("not today's state" in text) == assumed


def test_names_stay_text_on_the_terminal(tmp_path):
    name = "[red]x[/red]\x1b[2J:smile:"
    fleet = write(tmp_path / "fleet.json", {"hosts": [host(name)], "vms": [vm(name)]})
    for result in (command("plan", fleet), command("explain", name, fleet)):
        assert "[red]x[/red]\\x1b[2J:smile:" in result.out and "\x1b" not in result.out


def test_a_frozen_zone_is_said_first(tmp_path):
    fleet = write(tmp_path / "fleet.json", with_state(simple("abcd"), "down", *"abc"))
    assert "Zone az1 is frozen: 3 of its 4 hosts are down." in command("plan", fleet).out.splitlines()[:4]
