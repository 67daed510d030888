import json

import pytest
from msgspec.structs import replace

from sparehost.backends.files.inventory import read_fleet
from sparehost.backends.openstack.nova import HOLD_REASON
from tests.integration.openstack.reading.clouds import FILTERS, read
from tests.support.commands import capture, command, plan

CLOUD = ("--os-cloud", "admin")


@pytest.fixture
def busy(openstack):
    """a and b could fail over to c. Nothing can take the VM of large."""
    openstack.aggregate("payroll", ["a", "b", "c"], {"availability_zone": "harbour", "tier": "gold"})
    openstack.boot_all("ab", openstack.flavor("ledger", extra_specs={"aggregate_instance_extra_specs:tier": "gold"}))
    openstack.boot("large", openstack.flavor("wide", 16))
    return openstack


def statuses(report):
    return {name: verdict["status"] for name, verdict in report["hosts"].items() if verdict["status"] != "idle"}


def outcomes(*arguments):
    return {check["name"]: check for check in json.loads(command("doctor", *arguments, "-o", "json").out)["checks"]}


def test_a_clouds_name_is_all_that_plan_explain_run_and_accept_need(busy, start, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    expected = {"a": "protected", "b": "protected", "c": "spare", "large": "unprotected", "metal": "excluded"}
    assert statuses(plan(*CLOUD)) == expected
    assert "This is the plan" in command("explain", "a", *CLOUD).out

    exporter = start("run", *CLOUD, "--poll-interval", "1s").ready()
    exporter.until(lambda: exporter.status_of("a") == "protected")
    assert "This is the plan" not in command("explain", "a", *CLOUD).out
    assert command("accept", *CLOUD).code == 0
    busy.force_down("a")
    exporter.until(lambda: exporter.api("hosts")["a"]["landing"] == "c")

    metrics = exporter.metrics()
    requests = metrics.series("sparehost_openstack_requests_total")
    assert {sample.labels["method"] for sample in requests} == {"GET"}
    for service in ("compute", "placement"):
        assert metrics.total("sparehost_openstack_requests_total", service=service, status="200") > 5
        assert metrics.total("sparehost_openstack_request_duration_seconds_sum", service=service) > 0


def test_a_capture_replays_the_cloud_and_an_anonymous_one_has_none_of_its_names(busy, cloud, tmp_path):
    busy.disable("c", HOLD_REASON)
    (moved,) = busy.boot("a", "ledger", group=busy.group("anti-affinity", 2), availability_zone="harbour")
    busy.act(moved, "migrate", {"host": "b"})
    filters = f"{FILTERS},AcmeFilter"
    live = plan(*CLOUD, "--nova-filters", filters)
    assert "The built-in rules do not check AcmeFilter." in live["hosts"]["a"]["caveats"]

    path = capture(tmp_path / "capture.json", *CLOUD, "--nova-filters", filters)
    fleet = read(cloud, nova_filters=[filters])
    without_metadata = {host: tuple(replace(vm, metadata=()) for vm in vms) for host, vms in fleet.vms.items()}
    assert read_fleet([path]) == replace(fleet, vms=without_metadata)
    assert plan(path)["hosts"] == live["hosts"]

    path = capture(tmp_path / "anonymous.json", *CLOUD, "--nova-filters", filters, "--anonymize")
    assert list(statuses(plan(path)).values()) == list(statuses(live).values())
    names = (
        "payroll",
        "harbour",
        "tier",
        "gold",
        "ledger",
        "Acme",
        "large",
        moved,
        busy.projects["admin"],
        busy.password,
    )
    assert [name for name in names if name in path.read_text()] == []


def test_doctor_names_what_is_wrong_with_the_credential_or_the_rules(busy):
    checks = outcomes(*CLOUD, "--nova-filters", FILTERS)
    assert {check["outcome"] for check in checks.values()} == {"ok"}
    assert checks.keys() >= {"keystone", "nova", "placement", "inventory", "nova-rules"}
    strict = ("limit_tenants_to_placement_aggregate=true", "placement_aggregate_required_for_tenants=true")
    assert "where it runs" in outcomes(*CLOUD, "--nova-options", ",".join(strict))["nova-rules"]["detail"]
    checks = outcomes("--os-cloud", "alice")
    found = [checks[name]["outcome"] for name in ("keystone", "nova", "placement", "inventory")]
    assert found == ["ok", "failed", "failed", "skipped"]
