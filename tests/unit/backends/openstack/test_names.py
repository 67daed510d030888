"""Names, and what else Nova tells of a failure."""

import pytest

from sparehost.backends.files.fleet_writer import fleet_document
from sparehost.backends.openstack import lookup
from sparehost.backends.openstack.inventory import ServiceOverlay
from sparehost.config.rule_parsers import vm_rule
from sparehost.fit.builtin import answer_by_rules
from sparehost.model.fleet import HostState
from sparehost.model.plan import History
from sparehost.model.policy import Policy
from sparehost.model.site import Site
from sparehost.reading.fields import Fields
from sparehost.verdict.judge import JudgeContext, evaluate
from sparehost.verdict.story import tell
from sparehost.verdict.vm_story import tell_vm
from tests.support.fleets import as_fleet
from tests.support.replies import judged

PROJECTS = "/identity/v3/projects"
TASK = "OS-EXT-STS:task_state"


@pytest.fixture
def cloud(canned):
    canned.cloud.config.config["identity_endpoint_override"] = "http://127.0.0.1:1/identity"
    canned.replies[PROJECTS] = {"projects": [{"id": "p", "name": "shop"}, {"id": "q", "name": "mail"}]}
    canned.server("v")
    return canned


@pytest.fixture
def clock(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(lookup, "time", type("Clock", (), {"monotonic": lambda: now[0]}))
    return now


def test_keystone_is_asked_again_only_for_a_new_project_or_after_an_hour(cloud, clock):
    cloud.server("orphan", tenant_id="deleted")
    assert cloud.read().project_names == {"p": "shop"} and cloud.asked.count(PROJECTS) == 1
    assert cloud.read().project_names == {"p": "shop"} and PROJECTS not in cloud.asked
    cloud.server("w", tenant_id="q")
    assert cloud.read().project_names == {"p": "shop", "q": "mail"}
    cloud.replies[PROJECTS]["projects"][0]["name"] = "store"
    clock[0] += 3601
    assert cloud.read().project_names["p"] == "store"


@pytest.mark.parametrize("reply", [401, 403, 404, 503, {"projects": [{"id": "p"}]}, {}])
def test_without_the_names_of_projects_nothing_else_changes(cloud, clock, reply, caplog):
    cloud.replies[PROJECTS] = reply
    fleet = cloud.read()
    assert (fleet.project_names, fleet.warnings, fleet.vms["a"][0].caveats, caplog.text) == ({}, (), (), "")
    assert cloud.asked.count(PROJECTS) == 1
    clock[0] += 600
    cloud.read()
    assert (PROJECTS in cloud.asked) == (reply not in (401, 403, 404))


def test_names_that_were_read_outlast_a_failure_of_keystone(cloud, clock):
    cloud.read()
    cloud.replies[PROJECTS] = 503
    clock[0] += 3601
    assert cloud.read().project_names == {"p": "shop"}


def test_a_fleet_file_keeps_the_names_and_the_state_of_a_failure(cloud):
    group = {"id": "g", "name": "orders", "policy": "anti-affinity", "members": ["w"]}
    cloud.replies["/compute/os-server-groups"] = lambda query: {"server_groups": [] if "offset" in query else [group]}
    cloud.server("w", **{TASK: "rebuild_spawning"})["name"] = "db-1"
    cloud.server("x", **{TASK: "deleting"})
    cloud.services[0] |= {"state": "down", "status": "disabled"}
    fleet = cloud.read()
    states = [(vm.name, vm.rebuilding, vm.abandoned) for vm in fleet.vms["a"]]
    assert states == [("", False, False), ("db-1", True, False), ("", False, True)]
    assert [(host.forced_down, host.disabled_too) for host in fleet.hosts.values()] == [(False, True), (None, False)]
    again = as_fleet(fleet_document(fleet))
    assert (again.hosts, again.vms, again.project_names) == (fleet.hosts, fleet.vms, {"p": "shop"})
    assert again.groups["g"].name == "orders"


@pytest.mark.parametrize("fields", [{TASK: "deleting"}, {TASK: "soft-deleting"}, {"state": "soft-delete"}])
def test_a_vm_that_was_being_deleted_on_a_dead_host_is_not_waited_for_whatever_the_rules_say(cloud, fields):
    cloud.server("w", **fields)
    assert cloud.verdict().vms == 2
    cloud.services[0]["forced_down"] = True
    verdict = judged(Site(vm_rules=(vm_rule(Fields({"protect": True}, "test")),)).apply(cloud.read())).hosts["a"]
    assert (verdict.vms, verdict.ignored_vms) == (1, 1)


def test_a_poll_shows_that_a_host_which_was_down_already_is_forced_down(cloud):
    service, overlay = cloud.services[0], ServiceOverlay()
    service["state"] = "down"
    fleet = cloud.read()
    overlay.note([dict(service)])
    assert overlay.over(fleet) is fleet
    overlay.note([service | {"forced_down": True}])
    assert overlay.over(fleet).hosts["a"].forced_down is True


def test_a_dead_host_that_is_empty_and_disabled_is_still_known_to_be_down(cloud):
    cloud.services[1] |= {"state": "down", "status": "disabled"}
    host = cloud.read().hosts["b"]
    assert host.state is HostState.DISABLED and host.service_down


def test_the_story_of_a_dead_host_tells_of_its_evacuation(cloud):
    cloud.services[0]["forced_down"] = True
    cloud.servers[0]["OS-EXT-SRV-ATTR:host"] = "b"
    fleet = cloud.read()
    judgement = evaluate(fleet, answer_by_rules(fleet), (), Policy(), History(), JudgeContext())
    assert tell(judgement, "a").headline == "a is down, and runs no VMs. Nova has evacuated 1 VM from it."
    assert tell_vm(judgement, fleet.vms["b"][0]).evacuated_from == "a"
