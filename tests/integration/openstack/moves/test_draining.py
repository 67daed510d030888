"""Holding and draining, on a real Nova."""

import signal
from contextlib import closing

from sparehost.backends.kubernetes.kinds import VIRTUAL_MACHINES
from sparehost.backends.openstack.nova import HOLD_REASON
from sparehost.client import ExporterClient
from sparehost_dashboard.feed import Feed
from sparehost_dashboard.urls import url
from tests.integration.openstack.moves.helpers import fence, held, moves_of, phases, whereabouts
from tests.support import fleets
from tests.support.cortex import CortexStandIn
from tests.support.pages import said
from tests.support.processes import sparehost

MANAGED = ("--hold", "all", "--drain", "all")


def test_the_whole_story(cloud, operator):
    cloud.boot("n1", "small")
    [stopped] = cloud.boot("n1", "small")
    cloud.act(stopped, "os-stop")
    doomed = cloud.boot("n2", "small", 3)
    cloud.boot_all(["n3", "n4"], "large")
    [drain] = operator.json("plan")["drains"]
    assert (drain["spare"], drain["fits"], sorted(m["live"] for m in drain["migrations"])) == (
        "n1",
        True,
        [False, True],
    )

    exporter = operator.exporter(*MANAGED, "--grace-period", "2s", "--instance-storage", "shared")
    exporter.until(lambda: phases(exporter) == {"n1": "active"} and len(exporter.api("hosts", status="protected")) == 3)
    assert held(cloud) == {"n1"}
    assert whereabouts(cloud, [stopped])[0][1] == "SHUTOFF" and moves_of(cloud, stopped) == [("migration", "confirmed")]
    verdict = exporter.api("hosts")["n2"]
    assert (verdict["status"], verdict["caveats"]) == ("protected", [])
    assert "n1" in exporter.api("partitions")[0]["hosts"]

    fence(cloud, "n2")
    exporter.until(lambda: exporter.api("hosts")["n2"]["landing"] == "n1")
    result = operator.json("evacuate", "n2", "--yes")
    assert (result["spare"], {vm["outcome"] for vm in result["vms"]}) == ("n1", {"on-spare"})
    assert whereabouts(cloud, doomed) == [("n1", "ACTIVE")] * 3

    exporter.until(lambda: list(phases(exporter).values()) == ["active"] and "n1" not in phases(exporter))
    assert held(cloud) == set(phases(exporter))
    assert exporter.status_of("n1") == "protected"
    # The inventory can show the empty spare before the drain thread has seen its last migration end.
    exporter.until(lambda: exporter.metrics().total("sparehost_migrations_total", result="succeeded") >= 3)
    assert exporter.metrics().total("sparehost_migrations_total", result="failed") == 0


def test_nothing_is_touched_unless_switched_on_for_the_zone(cloud, operator):
    cloud.aggregate("east", ["n1", "n2"], {"availability_zone": "east"})
    cloud.aggregate("west", ["n3", "n4"], {"availability_zone": "west"})
    ids = cloud.boot_all(["n1", "n2", "n3", "n4"], "small")
    exporter = operator.exporter()
    exporter.more_passes(1)
    assert (phases(exporter), held(cloud)) == ({"n1": "designated", "n3": "designated"}, set())
    exporter.stop()

    assert "the zone eest" in operator.run("doctor", "--hold", "west,eest").stdout
    exporter = operator.exporter("--hold", "west,eest")
    exporter.until(lambda: [spare["held"] for spare in exporter.api("spares")] == [False, True])
    assert "the zone eest" in exporter.api("status")["problems"][0]["message"]
    exporter.more_passes(1)
    assert held(cloud) == {"n3"} and not any(moves_of(cloud, server) for server in ids)


def test_only_our_own_holds_are_ever_released(cloud, operator):
    cloud.boot_all(["n1", "x1"], "small")
    exporter = operator.exporter("--hold", "all", "--minimum", "2")
    exporter.until(lambda: held(cloud) == {"n2", "n3", "x2"})
    cloud.disable("n2", "new disks")
    exporter.until(lambda: held(cloud) == {"n3", "n4", "x2"} and "n2" not in phases(exporter))
    exporter.stop()

    exporter = operator.exporter("--hold", "all")
    exporter.until(lambda: held(cloud) == {"n3", "x2"})
    exporter.stop()
    assert operator.json("release", "--dry-run")["hosts"] == ["n3", "x2"] == sorted(held(cloud))
    assert "Released x2." in operator.run("release").stdout
    assert (held(cloud), cloud.service("n2")["disabled_reason"]) == (set(), "new disks")


def test_a_migration_that_keeps_failing_breaks_the_spare_and_another_is_drained(cloud, operator):
    [stubborn] = cloud.boot("n1", "small", metadata={"lab_fail": "live-migration"})
    cloud.boot_all(["n2", "n2", "n3", "n3", "n4", "n4"], "small")
    exporter = operator.exporter(*MANAGED, "--drain-attempts", "2")
    exporter.until(lambda: phases(exporter) == {"n2": "active"} and held(cloud) == {"n2"})
    assert whereabouts(cloud, [stubborn]) == [("n1", "ACTIVE")]
    assert (
        len({m["dest_compute"] for m in cloud.nova("GET", "/os-migrations", instance_uuid=stubborn)["migrations"]}) == 2
    )
    causes = {event["change"]: event["cause"] for event in exporter.api("events", host="n1")}
    assert f"VM vm ({stubborn}) could not be migrated in 2 attempts" in causes["designated → broken"]


def test_a_drain_waits_for_room_and_keeps_to_a_groups_limit(cloud, operator):
    for name in ("n3", "n4"):
        cloud.disable(name)
    group = cloud.group("anti-affinity")
    first, second = cloud.boot_all(["n1", "n2"], "small", group=group)
    exporter = operator.exporter(*MANAGED)
    exporter.until(lambda: "is paused because no other host has room" in exporter.api("hosts")["n2"]["evidence"])
    assert moves_of(cloud, first) == []
    cloud.boot("n2", "small", 2)
    cloud.delete([second])
    exporter.until(lambda: exporter.status_of("n2") == "protected")
    assert whereabouts(cloud, [first]) == [("n2", "ACTIVE")]


def test_a_drain_takes_a_few_at_a_time_and_resumes_after_kill_9(cloud, operator):
    slow = cloud.boot("n1", "small", 3, metadata={"lab_delay": "3"})
    cloud.boot_all(["n2", "n3", "n4"], "large")
    exporter = operator.exporter(*MANAGED, "--drain-concurrency", "1")
    exporter.until(lambda: any("migrating VM" in (drain["progress"] or "") for drain in exporter.api("drains")))
    with closing(ExporterClient(exporter.url)) as client:
        page = url("partition", id=exporter.api("partitions")[0]["id"])
        exporter.until(lambda: "migrating VM" in said(Feed(client).read(), page))
    exporter.stop(signal.SIGKILL)

    def is_drained():
        assert sum(server["status"] == "MIGRATING" for server in cloud.servers()) <= 1
        return phases(exporter) == {"n1": "active"}

    exporter = operator.exporter(*MANAGED, "--drain-concurrency", "1")
    exporter.until(is_drained)
    assert [moves_of(cloud, server) for server in slow] == [[("live-migration", "completed")]] * 3


def test_the_replacement_of_a_matched_spare_is_not_drained_while_the_host_is_down(cloud, operator):
    ids = cloud.boot_all(["n1", "n2", "n3"], "small")
    exporter = operator.exporter(*MANAGED)
    exporter.until(lambda: held(cloud) == {"n4"})
    fence(cloud, "n1")
    exporter.until(lambda: any("n1 is down" in (drain["progress"] or "") for drain in exporter.api("drains")))
    cloud.revive("n1")
    exporter.until(lambda: phases(exporter) == {"n4": "active"} and held(cloud) == {"n4"})
    assert not any(moves_of(cloud, server) for server in ids)


def test_with_cortexs_hold_it_drains_by_the_kubernetes_inventory(cloud, cluster, operator, start):
    ids = dict(zip(("n1", "n2"), cloud.boot_all(["n1", "n2"], "small"), strict=True))
    fleets.populate(cluster, "", ids)
    for name, server in ids.items():
        cluster.create(VIRTUAL_MACHINES, fleets.virtual_machine(server, name))
    with CortexStandIn(fleets.simple(ids), cluster=cluster) as cortex:
        live = ("--kubeconfig", cluster.kubeconfig, "--scheduler-url", cortex.url, "--os-cloud", "admin")
        exporter = start("run", *live, "--drain", "all", env=operator.env).ready()
        exporter.until(lambda: whereabouts(cloud, [ids["n1"]]) == [("n2", "ACTIVE")])
        cluster.patch(VIRTUAL_MACHINES, ids["n1"], status={"nova": {"host": "n2"}})
        exporter.until(lambda: exporter.status_of("n2") == "protected")
        assert (held(cloud), len(moves_of(cloud, ids["n1"]))) == (set(), 1)

        fence(cloud, "n2")
        result = sparehost("evacuate", "n2", "--yes", *live, env=operator.env)
        assert result.returncode == 0, result.stderr
        assert whereabouts(cloud, ids.values()) == [("n1", "ACTIVE")] * 2
        exporter.until(lambda: phases(exporter)["n1"] == "in-use")


def test_release_names_a_cold_migration_that_was_left_unconfirmed(cloud, operator):
    [server] = cloud.boot("n1", "small")
    cloud.disable("n1", HOLD_REASON)
    cloud.act(server, "migrate", {"host": "n2"})
    assert f"openstack server migration confirm {server}" in operator.run("release").stdout
    cloud.act(server, "confirmResize")
