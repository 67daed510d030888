"""`sparehost evacuate` and its API, on a real Nova."""

import subprocess
from contextlib import closing

import httpx
from msgspec.structs import replace

from sparehost.backends.sqlite.store import SQLiteStore
from sparehost.model.reservation import Phase
from tests.integration.openstack.moves.helpers import fence, held, moves_of, whereabouts
from tests.support.processes import COMMAND
from tests.support.waiting import until

EVACUATED = [("evacuation", "done")]


def outcomes(result):
    return {vm["id"]: vm["outcome"] for vm in result["vms"]}


def spawn(operator, host):
    command = [*COMMAND, "evacuate", host, "--yes", *map(str, operator.options)]
    return subprocess.Popen(command, env=operator.env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def test_nothing_moves_unless_the_host_is_forced_down_and_the_operator_agrees(cloud, operator, protect):
    [server] = cloud.boot("n1", "small")
    protect()
    cloud.kill("n1")
    for host, message in (("n1", "n1 is not forced down"), ("n11", "did you mean 'n1'?")):
        result = operator.run("evacuate", host, "--yes")
        assert (result.returncode, len(result.stderr.splitlines())) == (1, 1) and message in result.stderr

    cloud.force_down("n1")
    assert f"vm ({server})  to n4" in operator.run("evacuate", "n1", "--dry-run").stdout
    for answer in ("n\n", ""):
        assert "nothing was changed" in operator.run("evacuate", "n1", input=answer).stderr
    assert (moves_of(cloud, server), held(cloud)) == ([], {"n4"})

    assert "Done: no VM is left on n1." in operator.run("evacuate", "n1", input="y\n").stdout
    again = operator.run("evacuate", "n1")
    assert again.returncode == 0 and "no VMs left" in again.stdout
    assert (whereabouts(cloud, [server]), moves_of(cloud, server)) == ([("n4", "ACTIVE")], EVACUATED)


def test_each_vm_ends_as_it_was_and_those_that_cannot_move_are_named(cloud, operator, protect):
    running, stopped, paused = cloud.boot("n1", "small", 3)
    cloud.act(stopped, "os-stop")
    cloud.act(paused, "pause")
    [bound] = cloud.boot("n1", "small", group=cloud.group("affinity"))
    apart = cloud.boot("n1", "small", 2, group=cloud.group("anti-affinity", 2))
    [doomed] = cloud.boot("n1", "small", metadata={"lab_fail": "evacuate"})
    protect()
    fence(cloud, "n1")
    result = operator.json("evacuate", "n1", "--yes", code=3)
    assert whereabouts(cloud, [running, stopped, *apart]) == [
        ("n4", status) for status in ("ACTIVE", "SHUTOFF", "ACTIVE", "ACTIVE")
    ]
    failures = {vm["id"]: vm["detail"] for vm in result["vms"] if vm["outcome"] == "failed"}
    assert failures.keys() == {paused, bound, doomed}
    assert "paused" in failures[paused] and "hard affinity" in failures[bound] and "the lab failed" in failures[doomed]
    assert whereabouts(cloud, [paused, bound]) == [("n1", "PAUSED"), ("n1", "ACTIVE")]

    cloud.disable("n4", "bad memory")
    assert "Someone has disabled n4" in operator.run("evacuate", "n1", "--yes", "--force").stderr

    # Its owner rescues the failed VM by hand, and stops it. No later run may start it again.
    cloud.act(doomed, "os-resetState", {"state": "active"})
    cloud.nova("DELETE", f"/servers/{doomed}/metadata/lab_fail")
    cloud.act(doomed, "evacuate", {"host": "n2"}, version="2.95")
    until(lambda: whereabouts(cloud, [doomed]) == [("n2", "SHUTOFF")])
    assert outcomes(operator.json("evacuate", "n1", "--yes", code=3)).keys() == {paused, bound}
    assert whereabouts(cloud, [doomed]) == [("n2", "SHUTOFF")]


def test_if_a_tenant_has_taken_the_room_the_rest_go_elsewhere(cloud, operator, protect):
    first, second = sorted(cloud.boot("n1", "large", 2, metadata={"lab_delay": "2"}))
    cloud.act(second, "os-stop")
    protect()
    fence(cloud, "n1")
    # As after a run that was killed once it had claimed and enabled the spare.
    with closing(SQLiteStore(operator.options[-1])) as store:
        store.update(replace(store.reservations()[0], phase=Phase.IN_USE, claimed_by="n1"))
    cloud.update_service("n4", status="enabled")
    cloud.boot("n4", "large", 2)
    assert outcomes(operator.json("evacuate", "n1", "--yes")) == {first: "elsewhere", second: "elsewhere"}
    assert [status for _, status in whereabouts(cloud, [first, second])] == ["ACTIVE", "SHUTOFF"]


def test_by_force_the_spare_stays_held(cloud, operator, protect):
    ids = cloud.boot("n1", "small", 2)
    protect()
    fence(cloud, "n1")
    operator.json("evacuate", "n1", "--yes", "--force")
    assert (whereabouts(cloud, ids), held(cloud)) == ([("n4", "ACTIVE")] * 2, {"n4"})


def test_of_two_hosts_with_one_spare_one_lands_and_the_other_is_told_why_not(cloud, operator, protect):
    ids = cloud.boot("n1", "small", 2)
    protect()
    fence(cloud, "n1", "n2")
    runs = [spawn(operator, host) for host in ("n2", "n1")]
    outputs = [run.communicate()[0] for run in runs]
    assert [run.returncode for run in runs] == [1, 0], outputs
    assert "n2 has no ready spare. The spare n4 is" in outputs[0] and "n1" in outputs[0]
    assert whereabouts(cloud, ids) == [("n4", "ACTIVE")] * 2
    result = operator.json("evacuate", "n2", "--yes", "--without-spare")
    assert (result["spare"], list(outcomes(result).values())) == (None, ["elsewhere"])


def test_killed_halfway_and_then_run_twice_at_once_it_evacuates_nothing_twice(cloud, operator, protect):
    ids = cloud.boot("n1", "small", 6, metadata={"lab_delay": "3"})
    protect()
    fence(cloud, "n1")
    with spawn(operator, "n1") as first:
        until(lambda: any(server["status"] == "REBUILD" for server in cloud.servers()))
        first.kill()
    assert not all(moves_of(cloud, server) for server in ids)
    runs = [spawn(operator, "n1") for _ in range(2)]
    outputs = [run.communicate()[0] for run in runs]
    assert [run.returncode for run in runs] == [0, 0], outputs
    assert whereabouts(cloud, ids) == [("n4", "ACTIVE")] * 6
    assert [moves_of(cloud, server) for server in ids] == [EVACUATED] * 6


def test_a_fencing_agent_evacuates_through_the_api(cloud, operator, tmp_path):
    ids = cloud.boot_all(["n1", "n1", "n2", "n3"], "small", metadata={"lab_delay": "1"})[:2]
    (token := tmp_path / "token").write_text("s3cret")
    (reading := tmp_path / "reading").write_text("read-only")
    exporter = operator.exporter("--hold", "all", "--evacuation-token-file", token, "--api-token-file", reading)
    exporter.until(lambda: held(cloud) == {"n4"})
    url = f"{exporter.url}/api/v1/evacuations"
    with httpx.Client(headers={"Authorization": "Bearer s3cret"}, timeout=60) as agent:
        assert agent.post(url, json={"host": "n1"}).status_code == 409
        fence(cloud, "n1")
        for headers in ({}, {"Authorization": "Bearer read-only"}):
            assert httpx.post(url, json={"host": "n1"}, headers=headers).status_code == 401
        assert agent.post(url, json={"host": "n1", "dryrun": True}).status_code == 400
        assert agent.post(url, json={"host": "n1", "dryRun": True}).json()["state"] == "planned"
        assert (agent.get(url, params={"host": "n1"}).status_code, moves_of(cloud, ids[0])) == (404, [])

        assert [agent.post(url, json={"host": "n1"}).status_code for _ in range(2)] == [202, 202]
        exporter.until(lambda: agent.get(url, params={"host": "n1"}).json()["state"] == "done")
    assert whereabouts(cloud, ids) == [("n4", "ACTIVE")] * 2
    assert [moves_of(cloud, server) for server in ids] == [EVACUATED] * 2
    assert "n4" not in held(cloud), "the exporter must not hold a claimed spare again"
