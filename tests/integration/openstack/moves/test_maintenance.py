"""Planned maintenance, and the way back after a failure, on a real Nova."""

import os
import signal

import pytest

from sparehost.backends.kubernetes.kinds import RESERVATIONS, VIRTUAL_MACHINES
from sparehost.backends.openstack.nova import MAINTENANCE_REASON
from tests.integration.openstack.moves.helpers import fence, held, moves_of, phases, whereabouts
from tests.support import fleets
from tests.support.cortex import CortexStandIn
from tests.support.fleets import write
from tests.support.openstack import host_of
from tests.support.processes import sparehost
from tests.support.waiting import until

pytestmark = [pytest.mark.long, pytest.mark.timeout(900)]

MANAGED = ("--hold", "all", "--drain", "all")


def protected(exporter):
    return set(exporter.api("hosts", status="protected"))


def test_a_rolling_upgrade_moves_each_vm_once_and_ends_with_every_host_protected(cloud, operator):
    ids = [*cloud.boot_all(["n1", "n2", "n3"], "small"), *cloud.boot_all(["n1", "n2"], "large")]
    cloud.act(stopped := ids[0], "os-stop")
    exporter = operator.exporter(*MANAGED)
    exporter.until(lambda: held(cloud) == {"n4"})
    order = [step["host"] for batch in operator.json("maintain", "--order")["batches"] for step in batch]
    order = [name for name in order if name.startswith("n")]
    assert order == ["n4", "n3", "n1", "n2"]

    for spare, name in zip(["n4", *order], order, strict=False):
        run = operator.json("maintain", name, "--yes")
        assert (run["state"], run["spare"], cloud.servers(host=name)) == ("empty", spare, [])
        assert (cloud.service(name)["disabled_reason"], held(cloud)) == (MAINTENANCE_REASON, set())
        if name == "n3":
            cloud.kill(name)
            until(lambda name=name: cloud.service(name)["state"] == "down")
            exporter.more_passes()
            [away] = exporter.api("status")["maintenance"]
            assert (away["host"], away["exposed"], phases(exporter)) == ("n3", ["n1", "n2", "n4"], {})
            assert "in maintenance" in operator.run("release").stdout
            cloud.revive(name)
            cloud.await_heartbeats()
        assert (operator.json("maintain", name, "--done")["service"], held(cloud)) == ("held", {name})

    exporter.until(lambda: protected(exporter) == {"n1", "n3", "n4"})
    exporter.more_passes()
    assert (phases(exporter), held(cloud), exporter.symptoms()) == ({"n2": "active"}, {"n2"}, set())
    assert [len(moves_of(cloud, server)) for server in ids] == [1] * 5
    assert whereabouts(cloud, [stopped]) == [("n3", "SHUTOFF")]
    assert exporter.metrics().total("sparehost_migrations_total") == 0
    assert exporter.log.count("held in Nova") == 1, "only `--done` held the hosts that came back"


@pytest.mark.parametrize("dead", ["n2", "n1", "n4"], ids=["another host", "the host itself", "the lent spare"])
def test_a_host_that_dies_in_the_middle_is_still_evacuated(cloud, operator, dead):
    ids = cloud.boot_all(["n1", "n2", "n3"], "small")
    [late] = cloud.boot("n1", "small")
    cloud.act(late, "suspend")
    exporter = operator.exporter(*MANAGED)
    exporter.until(lambda: held(cloud) == {"n4"})
    run = operator.json("maintain", "n1", "--yes", code=3)
    assert {vm["id"]: vm["outcome"] for vm in run["vms"]} == {ids[0]: "moved", late: "stuck"}
    cloud.act(late, "resume")

    fence(cloud, dead)
    assert f"{dead} is down" in operator.run("maintain", "n1", "--yes").stderr
    exporter.until(lambda: exporter.status_of(dead) == "down")
    assert operator.json("evacuate", dead, "--yes", "--without-spare")["state"] == "done"
    assert operator.json("maintain", "n1", "--yes")["state"] == "empty"
    found = whereabouts(cloud, [*ids, late])
    assert {state for _, state in found} == {"ACTIVE"} and not {host for host, _ in found} & {"n1", dead}

    cloud.revive(dead)
    cloud.await_heartbeats()
    operator.json("maintain", "n1", "--done")
    running = {host_of(server) for server in cloud.servers()} - {"x1", "x2"}
    exporter.until(lambda: protected(exporter) >= running)


def test_a_killed_run_is_continued_without_an_exporter(cloud, operator, start):
    ids = cloud.boot("n1", "small", 3)
    cloud.boot_all(["n2", "n3"], "small")
    for server in ids:
        cloud.act(server, "os-stop")
    first = start("maintain", "n1", "--yes", "--drain-concurrency", "1", *operator.options, env=operator.env)
    until(lambda: any(moves_of(cloud, server) for server in ids))
    first.stop(signal.SIGKILL)
    assert operator.json("maintain", "n1", "--yes")["resumed"]
    assert whereabouts(cloud, ids) == [("n4", "SHUTOFF")] * 3
    assert [moves_of(cloud, server) for server in ids] == [[("migration", "confirmed")]] * 3
    assert operator.json("maintain", "n1", "--done")["service"] == "enabled"
    assert cloud.service("n1")["status"] == "enabled"


def test_a_repaired_host_comes_back_as_the_guide_says_and_becomes_the_spare(cloud, operator):
    ids = cloud.boot_all(["n1", "n2", "n3"], "small")
    exporter = operator.exporter(*MANAGED, "--grace-period", "2s")
    exporter.until(lambda: held(cloud) == {"n4"})
    fence(cloud, "n1")
    operator.json("pause", "--for", "1h")
    assert operator.json("evacuate", "n1", "--yes")["spare"] == "n4"
    exporter.until(lambda: list(phases(exporter).values()) == ["designated"])
    exporter.more_passes()
    assert held(cloud) == set()
    with pytest.raises(AssertionError, match="Unable to force up host"):
        cloud.update_service("n1", forced_down=False)

    cloud.revive("n1")
    cloud.await_heartbeats()
    exporter.until(lambda: phases(exporter) == {"n1": "active"})
    operator.json("resume")
    exporter.until(lambda: held(cloud) == {"n1"} and protected(exporter) == {"n2", "n3", "n4"})
    assert [len(moves_of(cloud, server)) for server in ids] == [1, 0, 0]


def test_it_works_beside_a_shard_with_the_kubernetes_store(cloud, cluster, start, tmp_path):
    labels = write(tmp_path / "labels.json", {name: {"pod": "a"} for name in ("n1", "n2", "n3")})
    shard = ("--os-cloud", "admin", "--inventory", "openstack", "--host-labels", labels, "--host-selector", "pod=a")
    shard += ("--shard", "a", "--store", "kubernetes", "--kubeconfig", cluster.kubeconfig)
    env, ids = os.environ | cloud.env, cloud.boot_all(["n1", "n2"], "small")
    exporter = start("run", *shard, *MANAGED, "--interval", "3s", "--poll-interval", "1s", env=env).ready()
    exporter.until(lambda: held(cloud) == {"n3"})
    assert "n4 is outside --host-selector pod=a" in sparehost("maintain", "n4", "--yes", *shard, env=env).stderr
    assert sparehost("maintain", "n1", "--yes", *shard, env=env).returncode == 0
    exporter.more_passes()
    assert (cluster.items(RESERVATIONS), whereabouts(cloud, ids[:1])) == ({}, [("n3", "ACTIVE")])
    assert sparehost("maintain", "n1", "--done", *shard, env=env).stdout == "n1 is back, and held as a spare.\n"
    exporter.until(lambda: protected(exporter) == {"n2", "n3"})
    [reservation] = cluster.items(RESERVATIONS).values()
    assert (reservation["metadata"]["labels"]["sparehost/shard"], held(cloud)) == ("a", {"n1"})


def test_cortex_never_sees_a_reservation_of_the_lent_spare(cloud, cluster, operator, start):
    ids = dict(zip(("n1", "n2"), cloud.boot_all(["n1", "n2"], "small"), strict=True))
    fleets.populate(cluster, "", [*ids, "n3"])
    for name, server in ids.items():
        cluster.create(VIRTUAL_MACHINES, fleets.virtual_machine(server, name))

    def reserved():
        return [resource["spec"]["targetHost"] for resource in cluster.items(RESERVATIONS).values()]

    with CortexStandIn(fleets.simple(ids, ["n3"])) as cortex:
        live = ("--kubeconfig", cluster.kubeconfig, "--scheduler-url", cortex.url, "--os-cloud", "admin")
        exporter = start("run", *live, "--drain", "all", "--interval", "3s", env=operator.env).ready()
        exporter.until(lambda: protected(exporter) == {"n1", "n2"})
        result = sparehost("maintain", "n1", "--yes", *live, env=operator.env)
        assert (result.returncode, whereabouts(cloud, [ids["n1"]])) == (0, [("n3", "ACTIVE")]), result.stderr
        exporter.more_passes()  # The cluster still shows n3 as empty.
        assert (reserved(), protected(exporter)) == ([], set())

        cluster.patch(VIRTUAL_MACHINES, ids["n1"], status={"nova": {"host": "n3"}})
        result = sparehost("maintain", "n1", "--done", *live, env=operator.env)
        assert (result.stdout, reserved()) == ("n1 is back and enabled, and reserved as a spare.\n", ["n1"])
        exporter.until(lambda: protected(exporter) == {"n2", "n3"})
        assert [len(moves_of(cloud, server)) for server in ids.values()] == [1, 0]
