from collections import Counter

import pytest

from sparehost.model.policy import CoverKind
from tests.support.fleets import host, numbered, simple, vm, with_state, with_vms
from tests.support.rig import Rig

CORTEX_FAMILIES = {
    "host_calculation_runs": "counter",
    "host_calculation_duration_seconds": "histogram",
    "host_calculation_aborts": "counter",
    "host_partitions": "gauge",
    "host_desired_reservations": "gauge",
    "host_existing_reservations": "gauge",
    "host_scheduler_requests": "counter",
    "host_scheduler_request_duration_seconds": "histogram",
    "host_reservations_created": "counter",
    "host_reservations_updated": "counter",
    "host_reservations_deleted": "counter",
    "host_reservations_errors": "counter",
    "partition_graph_node": "gauge",
    "partition_graph_edge": "gauge",
}
NODE, EDGE = "cortex_failover_partition_graph_node", "cortex_failover_partition_graph_edge"
ODD = 'odd "host"\\\nname'


@pytest.fixture
def rig(tmp_path):
    document = with_vms(simple("ab", "e"), vm(ODD))
    rig = Rig(tmp_path, document | {"hosts": [*document["hosts"], host(ODD, "2Ti")]})
    yield rig
    rig.store.close()


def edges(metrics):
    return {(sample.labels["source"], sample.labels["target"]) for sample in metrics.series(EDGE)}


def test_every_family_of_cortex_is_there_at_zero_before_the_first_pass(rig):
    metrics = rig.metrics()
    found = {name.removeprefix("cortex_failover_"): f.type for name, f in metrics.families.items() if "cortex" in name}
    assert found == CORTEX_FAMILIES
    assert {sample.value for sample in metrics.samples if sample.name.startswith("cortex")} == {0}
    assert [s.labels["reason"] for s in metrics.series("cortex_failover_host_calculation_aborts_total")] == [
        "collect",
        "pathfinding",
    ]
    assert len(metrics.series("cortex_failover_host_reservations_errors_total")) == 3


def test_the_metrics_say_what_the_report_says(rig):
    rig.run_pass()
    metrics, report = rig.metrics(), rig.report
    for status, count in report["total"]["hosts"].items():
        assert metrics.total("sparehost_hosts", zone="az1", status=status) == count
        assert metrics.total("sparehost_vms", status=status) == report["total"]["vms"][status]
    [unprotected] = metrics.series("sparehost_unprotected_host")
    assert unprotected.labels == {
        "host": ODD,
        "zone": "az1",
        "status": "unprotected",
        "step": "1",
        "reason": "targets-too-small",
    }
    partition = {"partition": report["partitions"][0]["id"]}
    assert metrics.total("sparehost_partition_hosts", **partition) == 3
    assert metrics.total("sparehost_partition_spares", phase="active", **partition) == 1
    assert metrics.total("sparehost_partition_capacity_cpus", use="reserved") == 128
    assert metrics.total("sparehost_partition_capacity_memory_bytes", use="free") == (2048 - 16) << 30
    assert metrics.total("sparehost_last_good_pass_timestamp_seconds") == rig.now
    assert metrics.total("sparehost_pass_interval_seconds") == 300
    assert all(sample.value > 0 for sample in metrics.series("sparehost_pass_step_duration_seconds"))
    assert metrics.total(NODE, host="a", az="az1", memory="1Ti", cpu="128") == 1
    assert (metrics.total(NODE, host=ODD), edges(metrics)) == (0, {("a", "e"), ("b", "e")})


def by(metrics, name, label):
    return {sample.labels[label]: sample.value for sample in metrics.series(name)}


def test_recovery_is_counted_by_zone_and_only_a_short_host_has_its_own_series(rig):
    hosts = [host("big", "2Ti"), *(host(name, "512Gi") for name in "ab"), *(host(name, zone="az2") for name in "xy")]
    vms = [vm("big", memory_mb=1 << 20), vm("big", "-2"), vm("a", specs={"hw:numa_nodes": "2"}), *map(vm, "bxy")]
    rig.restart(ratio=0, minimum=0)
    rig.change({"hosts": hosts, "vms": vms})
    rig.run_pass()
    metrics = rig.metrics()
    assert by(metrics, "sparehost_unplaced_vms", "host") == {"big": 1}
    assert by(metrics, "sparehost_zone_unplaced_vms", "zone") == {"az1": 1, "az2": 0}
    assert by(metrics, "sparehost_unchecked_vms", "zone") == {"az1": 1, "az2": 0}
    assert by(metrics, "sparehost_recoverable_vms", "zone") == {"az1": 2, "az2": 2}
    recoveries = ("short", "unknown", "room", "spare")
    for zone, counts in (("az1", [1, 1, 1, 0]), ("az2", [0, 0, 2, 0])):
        assert [metrics.total("sparehost_hosts_by_recovery", zone=zone, recovery=r) for r in recoveries] == counts
    assert len(metrics.series("sparehost_hosts_by_recovery")) == 8
    assert metrics.total("sparehost_worst_failure_memory_bytes", zone="az1", use="needed") == 1032 << 30
    assert metrics.total("sparehost_worst_failure_memory_bytes", zone="az1", use="free") == 1008 << 30
    assert metrics.total("sparehost_worst_failure_cpus", zone="az2", use="free") == 124
    assert metrics.total("sparehost_wants_spares") == metrics.total("sparehost_partition_wanted_spares") == 0


def test_a_down_host_says_how_many_of_its_vms_have_a_place(rig):
    rig.change(with_vms(with_state(simple("abc"), "down", "a"), vm("a", "-2", needs=["CUSTOM_RARE"])))
    rig.run_pass()
    metrics = rig.metrics()
    assert by(metrics, "sparehost_down_host_vms", "host") == {"a": 2}
    assert by(metrics, "sparehost_down_host_recoverable_vms", "host") == {"a": 1}


def test_vms_that_nova_never_evacuates_are_told_apart_from_those_without_a_place(rig):
    vtpm = {"hw:tpm_version": "2.0"}
    unplaced = vm("a", "-2", specs=vtpm), vm("b", "-2", specs=vtpm), vm("b", "-3", needs=["CUSTOM_RARE"])
    rig.change(with_vms(simple("abc"), *unplaced, vm("c", "-2", needs=["CUSTOM_RARE"])))
    rig.run_pass()
    metrics = rig.metrics()
    assert by(metrics, "sparehost_unplaced_vms", "host") == {"a": 1, "b": 2, "c": 1}
    assert by(metrics, "sparehost_not_evacuable_vms", "host") == {"a": 1, "b": 1}


def test_tolerated_failures_are_given_for_now_and_for_after_the_drains(rig):
    rig.change(simple("abc"))
    rig.run_pass()
    metrics = rig.metrics()
    assert metrics.total("sparehost_wants_spares") == 1
    assert metrics.total("sparehost_partition_vms") == 3
    assert metrics.total("sparehost_partition_tolerated_failures") == 0
    assert metrics.total("sparehost_partition_tolerated_failures_after_drains") == 1


def test_a_borrowed_spare_that_is_ready_counts_as_a_tolerated_failure(rig):
    fleet = simple("abc")
    rig.restart(cover=CoverKind.ONE_WAY, ratio=0)
    rig.change(fleet | {"hosts": [*fleet["hosts"], host("large", "4Ti")]})
    rig.run_pass()
    metrics = rig.metrics()
    assert metrics.total("sparehost_partition_spares") == 0
    assert metrics.total("sparehost_partition_borrowed_spares") == 1
    assert metrics.total("sparehost_partition_tolerated_failures") == 1


def test_only_completed_passes_count_as_runs(rig):
    rig.run_pass()
    rig.scheduler.broken = True
    rig.run_pass()
    metrics = rig.metrics()
    assert metrics.total("cortex_failover_host_calculation_runs_total") == 1
    assert metrics.total("cortex_failover_host_calculation_duration_seconds_count") == 1
    assert metrics.total("cortex_failover_host_calculation_aborts_total", reason="pathfinding") == 1


def test_edges_come_from_the_store_and_not_from_the_plan(rig):
    rig.store.refused = {"create"}
    rig.run_pass()
    metrics = rig.metrics()
    assert (edges(metrics), metrics.total("cortex_failover_host_desired_reservations")) == (set(), 1)


def test_series_vanish_with_their_host_and_are_never_doubled(rig):
    rig.run_pass()
    rig.tamper("e", sources=("a", "a", "b"))
    rig.store.refused = {"update"}
    rig.change(with_state(simple("a", "e"), "down", "a"))
    metrics = rig.metrics()
    assert not {"b", ODD} & {value for sample in metrics.samples for value in sample.labels.values()}
    assert max(Counter((s.name, *sorted(s.labels.items())) for s in metrics.samples).values()) == 1
    assert metrics.total("sparehost_down_host_vms", host="a", landing="e") == 1


def test_past_the_limit_each_source_keeps_its_first_choices(rig):
    rig.restart(minimum=3, max_edges=15)
    rig.change(simple(numbered(9), "z"))
    rig.run_pass()
    metrics = rig.metrics()
    assert edges(metrics) == {(name, "z") for name in numbered(9)} | {("z", "h00")}
    assert metrics.total("sparehost_partition_graph_omitted_edges") == 27 - 10
    assert metrics.total(NODE) == 10
