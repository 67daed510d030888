"""What an evacuation must not do to a VM, on a real Nova whose hosts have NUMA cells and vGPUs."""

import httpx
import pytest

from tests.integration.openstack.moves.helpers import fence, held, in_database, moves_of, whereabouts
from tests.integration.openstack.moves.test_evacuation import EVACUATED, spawn
from tests.lab.configuration import IMAGE
from tests.support.openstack import WITH_NUMA, Machine, OpenStack
from tests.support.waiting import until

pytestmark = pytest.mark.long

MACHINE = Machine(24, 4608, numa_cells=2, pinned_cpus=16, huge_pages_mb=2048, vgpus=2)


@pytest.fixture(scope="module")
def shared_cloud(tmp_path_factory):
    hosts = dict.fromkeys(("n1", "n2", "n3"), MACHINE) | {"n4": MACHINE._replace(huge_pages_mb=0)}
    hosts["far"] = MACHINE._replace(memory_mb=65536)
    with OpenStack(tmp_path_factory.mktemp("cloud"), hosts, settings=WITH_NUMA) as cloud:
        yield cloud


@pytest.fixture
def cloud(cloud):
    """Nova's scheduler likes the large host best, which is in another zone."""
    cloud.aggregate("az1", ["n1", "n2", "n3", "n4"], {"availability_zone": "az1"})
    cloud.aggregate("az2", ["far"], {"availability_zone": "az2"})
    return cloud


def evacuate(operator, *flags, code=0):
    return {vm["id"]: vm for vm in operator.json("evacuate", "n1", "--yes", *flags, code=code)["vms"]}


def actions(cloud, server):
    found = cloud.nova("GET", f"/servers/{server}/os-instance-actions")["instanceActions"]
    return [action["action"] for action in found]


def test_a_host_that_sends_heartbeats_is_refused_until_it_is_really_off(cloud, operator, protect):
    [server] = cloud.boot("n1", "small")
    protect()
    cloud.force_down("n1")
    result = operator.run("evacuate", "n1", "--yes")
    assert result.returncode == 1 and "still sends heartbeats" in result.stderr
    assert (moves_of(cloud, server), held(cloud)) == ([], {"n4"})
    cloud.kill("n1")
    with spawn(operator, "n1") as run:
        assert "Waiting to see whether it sends heartbeats" in run.stdout.readline()
        cloud.disable("n1")
        output = run.communicate()[0]
    assert (run.returncode, whereabouts(cloud, [server])) == (0, [("n4", "ACTIVE")]), output


def test_the_api_refuses_a_live_host_and_takes_the_same_options(cloud, operator, tmp_path):
    paused, suspended, *_ = cloud.boot_all(["n1", "n1", "n2", "n3"], "small")
    cloud.act(paused, "pause")
    cloud.act(suspended, "suspend")
    (token := tmp_path / "token").write_text("s3cret")
    exporter = operator.exporter("--hold", "all", "--evacuation-token-file", token)
    exporter.until(lambda: held(cloud) == {"n4"})
    cloud.force_down("n1")
    url, body = f"{exporter.url}/api/v1/evacuations", {"host": "n1", "resetPaused": True}
    with httpx.Client(headers={"Authorization": "Bearer s3cret"}, timeout=120) as agent:
        refusal = agent.post(url, json=body)
        assert refusal.status_code == 409 and "still sends heartbeats" in refusal.text
        assert whereabouts(cloud, [paused, suspended]) == [("n1", "PAUSED"), ("n1", "SUSPENDED")]
        assert agent.post(url, json=body | {"ignoreHeartbeat": True}).status_code == 202
        exporter.until(lambda: agent.get(url, params={"host": "n1"}).json()["state"] == "done")
    assert whereabouts(cloud, [paused, suspended]) == [("n4", "ACTIVE")] * 2


@pytest.mark.parametrize("sizes", [((8, 1), (4, 1), (4, 1)), ((2, 2), (6, 1), (3, 1), (3, 1))], ids=str)
def test_pinned_vms_all_fit_the_empty_twin(cloud, operator, protect, sizes):
    """The VMs with fewer CPUs have more memory, so that the order by size alone would be wrong."""
    cloud.kill("n4")  # The lab has no periodic tasks, so only a restart frees the CPUs of an earlier test's VMs.
    cloud.revive("n4")
    cloud.await_heartbeats()
    ids = []
    for number, (cpus, cells) in enumerate(sizes):
        specs = {"hw:cpu_policy": "dedicated", "hw:numa_nodes": str(cells)}
        ids += cloud.boot("n1", cloud.flavor(f"pinned{number}", cpus, 640 - 64 * cpus, specs))
    protect()
    fence(cloud, "n1")
    # VMs of one size go in the order of their random ids.
    assert tuple(sizes[ids.index(moved)] for moved in evacuate(operator)) == sizes
    assert whereabouts(cloud, ids) == [("n4", "ACTIVE")] * len(ids)
    assert [moves_of(cloud, server) for server in ids] == [EVACUATED] * len(ids)


def test_tasks_that_the_dead_host_never_finishes(cloud, operator, protect):
    rebuilt, stopped, rebooted, deleted = ids = cloud.boot("n1", "small", 4)
    protect()
    cloud.kill("n1")
    cloud.nova("DELETE", f"/servers/{deleted}")  # Nova still takes the host for up, and leaves this to it.
    fence(cloud, "n1")
    for server, action in (
        (rebuilt, {"rebuild": {"imageRef": IMAGE}}),
        (stopped, {"os-stop": None}),
        (rebooted, {"reboot": {"type": "HARD"}}),
    ):
        cloud.nova("POST", f"/servers/{server}/action", action)
    tasks = [cloud.server(server)["OS-EXT-STS:task_state"] for server in ids]
    assert tasks == ["rebuilding", "powering-off", "rebooting_hard", "deleting"]
    left = evacuate(operator)[deleted]
    assert whereabouts(cloud, ids[:3]) == [("n4", "ACTIVE"), ("n4", "SHUTOFF"), ("n4", "ACTIVE")]
    assert (left["outcome"], moves_of(cloud, deleted)) == ("left", []) and "server delete" in left["detail"]
    cloud.delete([deleted])


def test_four_vms_with_a_500_are_given_up_and_the_rest_move(cloud, operator, protect):
    *broken, sound = sorted(cloud.boot("n1", "small", 5))
    protect()
    fence(cloud, "n1")
    for server in broken:
        in_database(cloud, "api", "DELETE FROM request_specs WHERE instance_uuid = ?", server)
    result = evacuate(operator, code=3)
    assert all("given up" in result[server]["detail"] and "500" in result[server]["detail"] for server in broken)
    assert whereabouts(cloud, [sound]) == [("n4", "ACTIVE")]


def test_by_force_a_vm_with_a_vgpu_reaches_the_same_spare(cloud, operator, protect):
    running, stopped = cloud.boot("n1", cloud.flavor("gpu", extra_specs={"resources:VGPU": "1"}), 2)
    [plain] = cloud.boot("n1", "small")
    cloud.act(stopped, "os-stop")
    protect()
    fence(cloud, "n1")
    assert "without force" in evacuate(operator, "--force")[running]["detail"]
    assert whereabouts(cloud, [running, stopped, plain]) == [("n4", "ACTIVE"), ("n4", "SHUTOFF"), ("n4", "ACTIVE")]
    assert held(cloud) == {"n4"}


def test_a_vm_that_the_spare_refuses_stays_in_its_zone_and_a_stopped_one_stays_off(cloud, operator, protect):
    # The spare has room for these by the sums, but Nova's filter knows that it has no huge pages.
    huge = cloud.flavor("huge", memory_mb=256, extra_specs={"hw:mem_page_size": "2MB"})
    free, stopped = cloud.boot("n1", huge, 2)
    [bound] = cloud.boot("n1", huge, availability_zone="az1")
    cloud.act(stopped, "os-stop")
    stops = actions(cloud, stopped).count("stop")
    protect()
    fence(cloud, "n1")
    result = evacuate(operator)
    assert [result[server]["chosenBy"] for server in (free, stopped, bound)] == ["fallback", "fallback", "scheduler"]
    hosts, states = zip(*whereabouts(cloud, [free, stopped, bound]), strict=True)
    assert set(hosts) <= {"n2", "n3"} and states == ("ACTIVE", "SHUTOFF", "ACTIVE")
    assert actions(cloud, stopped).count("stop") == stops


def test_a_paused_vm_moves_by_the_advice(cloud, operator, protect):
    [paused] = cloud.boot("n1", "small")
    cloud.act(paused, "pause")
    protect()
    fence(cloud, "n1")
    assert "--reset-paused" in evacuate(operator, code=3)[paused]["detail"]
    assert "memory-lost" in evacuate(operator, "--reset-paused")[paused]["warnings"]
    assert whereabouts(cloud, [paused]) == [("n4", "ACTIVE")]


def test_nova_keeps_a_stopped_vm_off_even_if_the_run_is_killed_after_a_failed_try(cloud, operator, protect):
    [server] = cloud.boot("n1", "small", metadata={"lab_delay": "3"})
    cloud.act(server, "os-stop")
    protect()
    fence(cloud, "n1")
    assert cloud.act(server, "evacuate", {"host": "n4"})["status"] == "ERROR"  # It is held.
    with spawn(operator, "n1") as run:
        until(lambda: len(moves_of(cloud, server)) == 2)
        run.kill()
    until(lambda: whereabouts(cloud, [server]) == [("n4", "SHUTOFF")])
    assert "runs-briefly" in evacuate(operator)[server]["warnings"]


def test_local_disks_are_rebuilt_only_if_that_is_asked_for(cloud, operator, protect):
    [server] = cloud.boot("n1", "small")
    protect()
    fence(cloud, "n1")
    assert "BLANK DISKS" in operator.run("evacuate", "n1", input="n\n").stdout
    assert "WARNING" not in operator.run("evacuate", "n1", "--dry-run", "--instance-storage", "shared").stdout
    assert "--rebuild-local-disks" in evacuate(operator, "--instance-storage", "local", code=3)[server]["detail"]
    assert moves_of(cloud, server) == []
    result = operator.run("evacuate", "n1", "--yes", "--instance-storage", "local", "--rebuild-local-disks")
    assert "Done, but with blank disks" in result.stdout and whereabouts(cloud, [server]) == [("n4", "ACTIVE")]
