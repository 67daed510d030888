"""Names in the commands, in rules and in captures."""

import json

import pytest

from tests.support.commands import capture, command, plan
from tests.support.fake_cloud import FakeCloud
from tests.support.fake_commands import reach_by_commands
from tests.support.fleets import host, simple, vm, with_vms

SHOP, MAIL = "a" * 32, "b" * 32
NAMES = [{"id": SHOP, "name": "acme-shop"}, {"id": MAIL, "name": "acme-mail"}]
GROUP = {"id": "g1", "name": "acme-orders", "policy": "anti-affinity"}


def named_fleet(projects=NAMES):
    vms = [vm("a", name="acme-db", project=SHOP, serverGroup="g1"), vm("b", name="acme-mta", project=MAIL)]
    return simple("", "abe", projects=projects, serverGroups=[GROUP]) | {"vms": vms}


def ignored(report):
    return [name for name, verdict in report["hosts"].items() if verdict["ignoredVMs"]]


@pytest.mark.parametrize("project", ["acme-shop", "*-shop", SHOP])
def test_a_rule_takes_a_projects_name_or_its_id(given, project):
    report = plan(*given(named_fleet(), vmRules=[{"project": project, "protect": False}]))
    assert (ignored(report), report["warnings"]) == (["a"], [])


def test_a_name_that_cannot_be_read_leaves_no_vm_out(given):
    report = plan(*given(named_fleet([]), vmRules=[{"project": "acme-shop", "protect": False}]))
    assert ignored(report) == [] and "matches no VM. No name is known for 2 projects." in report["warnings"][0]


@pytest.mark.parametrize(
    ("projects", "project", "left_out", "warned"),
    [
        (NAMES, "acme-shop", ["b"], False),
        (NAMES[1:], "acme-shop", ["b"], True),
        ([], "acme-shop", [], True),
        ([], SHOP, ["b"], False),
    ],
)
def test_a_rule_that_protects_a_project_by_name_also_protects_those_without_one(
    given, projects, project, left_out, warned
):
    report = plan(*given(named_fleet(projects), vmRules=[{"protect": False}, {"project": project, "protect": True}]))
    assert ignored(report) == left_out
    assert ["there too" in warning for warning in report["warnings"]] == [True] * warned


@pytest.mark.parametrize("arguments", [["explain", "a"], ["simulate", "--fail", "a"], ["plan"]], ids=lambda own: own[0])
def test_the_commands_name_a_vm_and_its_name_stays_text(given, arguments):
    document = with_vms(named_fleet(), vm("a", "-2", name="[red]`ls`\x1b[2J", specs={"hw:tpm_version": "2.0"}))
    out = " ".join(command(*arguments, *given(document)).out.split())
    assert r"[red]'ls'\x1b[2J (vm-a-2)" in out and "\x1b" not in out


def test_a_pool_is_named_and_a_rule_with_its_name_is_told_the_id(given):
    arguments = given(named_fleet(), pools=[{"id": "acme-orders", "k": 1}])
    assert "A rule takes the group's id, which is g1." in " ".join(command("plan", *arguments).out.split())
    assert "acme-orders (g1)" in command("simulate", "--fail", "a", *arguments).out


def test_a_capture_keeps_the_names_and_anonymize_replaces_each(given, tmp_path):
    arguments = given(named_fleet(), vmRules=[{"project": "acme-mail", "protect": False}])
    saved = capture(tmp_path / "capture.json", *arguments)
    kept = json.loads(saved.read_text())
    assert (kept["projects"], kept["serverGroups"], kept["vms"][0]["name"]) == (NAMES, [GROUP], "acme-db")
    hidden = capture(tmp_path / "hidden.json", saved, "--anonymize")
    assert "acme" not in hidden.read_text() and SHOP not in hidden.read_text()
    assert json.loads(hidden.read_text())["projects"][0] == {"id": "project-1", "name": "project-name-2"}
    assert ignored(plan(hidden)) == ["host-2"]


def test_a_capture_does_not_mistake_a_vms_name_for_the_id_of_another(given, tmp_path):
    document = simple("", "abe") | {"vms": [vm("a", project="ci"), vm("b", name="vm-a")]}
    saved = capture(tmp_path / "capture.json", *given(document, vmRules=[{"project": "ci", "protect": False}]))
    assert ignored(plan(saved)) == ["a"]


@pytest.mark.parametrize(
    ("change", "error"),
    [
        ({"projects": [{"id": "p"}]}, "name"),
        ({"projects": [NAMES[0], NAMES[0]]}, "duplicate id"),
        ({"hosts": [host("a", forcedDown=True), host("b")]}, "is for a host with `state: down`"),
    ],
)
def test_a_mistake_in_the_new_keys_is_named(given, change, error):
    assert error in command("plan", *given(named_fleet() | change)).error()


@pytest.mark.parametrize(
    ("other", "rules", "why"),
    [
        ({"cell": "two"}, [], "b, for example, is in another cell"),
        ({}, [{"names": "b", "instanceStorage": "local"}], "b, for example, does not reach the storage"),
        ({"traits": []}, [{"names": "b", "instanceStorage": "local"}], "no other available host accepts it"),
    ],
)
def test_the_boundary_that_keeps_a_vm_down_is_named(given, other, rules, why):
    hosts = [host("a", traits=["X"]), host("b", **{"traits": ["X"]} | other)]
    document = {"hosts": hosts, "vms": [vm("a", needs=["X"], localDisks=True)]}
    assert why in plan(*given(document, instanceStorage="shared", hostRules=rules))["hosts"]["a"]["recoveryEvidence"]


def test_evacuate_names_each_vm(monkeypatch, tmp_path):
    reach_by_commands(cloud := FakeCloud(with_vms(simple("b", "a"), vm("a", name="db-1"))), monkeypatch, tmp_path)
    cloud.fence("a")
    result = command("evacuate", "a", "--without-spare", "--dry-run", "--os-cloud", "fake", "--state-dir", tmp_path)
    assert "  db-1 (vm-a)  to b" in result.out
