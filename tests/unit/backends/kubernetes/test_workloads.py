"""What is read from Hypervisors and VirtualMachines, and what Nova and Keystone add to it."""

import json

import pytest

from sparehost.backends.files.documents import fleet_of, nova_document
from sparehost.backends.kubernetes.from_nova import NOT_IN_NOVA
from sparehost.backends.kubernetes.workloads import GROUPS_UNKNOWN, IMAGES_UNKNOWN, POLICY_UNKNOWN
from sparehost.backends.openstack.beside_cluster import CloudBesideCluster
from sparehost.model.fleet import Aggregate, HostState
from sparehost.reading.fields import Fields
from tests.support.commands import capture, dump_of, plan
from tests.support.fleets import hypervisor, virtual_machine, write
from tests.support.replies import CannedCloud

GROUPS = [{"trait": {"name": "CUSTOM_ACME"}}, {"aggregate": {"name": "acme", "metadata": {"ssd": "true"}}}]
CLUSTER = (*map(hypervisor, "ab"), virtual_machine("v", "a"))


def read(*resources):
    return fleet_of([Fields(dump_of(*resources), "dump")])


def test_traits_and_aggregates_also_come_from_the_groups_in_the_spec():
    status = {"traits": ["HW_CPU_X86_AVX"], "aggregates": [{"name": "acme", "metadata": {"zone": "1"}}]}
    host = read(hypervisor("a", {"groups": GROUPS}, **status)).hosts["a"]
    assert host.traits == {"CUSTOM_ACME", "HW_CPU_X86_AVX"}
    assert host.aggregates == (Aggregate("acme", (("ssd", "true"), ("zone", "1"))),)


def test_the_trait_of_a_disabled_service_disables_a_host_wherever_it_is_listed():
    trait = "COMPUTE_STATUS_DISABLED"
    fleet = read(hypervisor("a", {"groups": [{"trait": {"name": trait}}]}), hypervisor("b", traits=[trait]))
    assert {host.state for host in fleet.hosts.values()} == {HostState.DISABLED}


def test_an_anonymized_capture_keeps_groups_the_architecture_and_numa_cells(tmp_path):
    own = hypervisor("a", {"groups": GROUPS}, capabilities={"cpuArch": "aarch64"}, cells=[{"cellID": 0}, {"cellID": 1}])
    saved = capture(tmp_path / "capture.json", write(tmp_path / "dump.json", dump_of(own)), "--anonymize").read_text()
    [host] = read(*json.loads(saved)["items"]).hosts.values()
    assert (len(host.traits), len(host.aggregates[0].metadata), host.architecture, host.numa_cells) == (
        1,
        1,
        "aarch64",
        2,
    )
    assert "acme" not in saved.lower()


@pytest.mark.parametrize(
    ("recorded", "warnings"),
    [
        ({}, {GROUPS_UNKNOWN, IMAGES_UNKNOWN}),
        ({"instanceGroup": {"uuid": "g", "policy": "affinity"}}, {IMAGES_UNKNOWN}),
        ({"image": {"properties": {"os_type": "linux"}}}, {GROUPS_UNKNOWN}),
    ],
)
def test_what_no_vm_records_is_unknown(recorded, warnings):
    assert set(read(*CLUSTER, virtual_machine("w", "a", **recorded)).warnings) == warnings


def test_a_group_without_a_policy_gives_a_caveat_and_an_image_means_a_local_disk():
    other = virtual_machine("w", "a", instanceGroup={"uuid": "g"}, image={"uuid": "i"})
    assert [(vm.caveats, vm.local_disks) for vm in read(*CLUSTER, other).vms["a"]] == [
        ((), False),
        ((POLICY_UNKNOWN,), True),
    ]


@pytest.fixture
def nova(tmp_path, monkeypatch):
    cloud = CannedCloud(tmp_path, monkeypatch)
    cloud.host("a"), cloud.host("b")
    cloud.cloud.config.config["identity_endpoint_override"] = cloud.cloud.compute.address.replace("compute", "identity")
    cloud.replies["/identity/v3/domains"] = {"domains": [{"id": "d", "name": "iaas-acme"}]}
    cloud.replies["/identity/v3/projects"] = {"projects": [{"id": "p1", "domain_id": "d"}]}
    cloud.beside = CloudBesideCluster(lambda: cloud.cloud, lambda _: cloud.read())
    return cloud


def beside(nova, *resources):
    return (*(resources or CLUSTER), nova_document(nova.beside.view(afresh=True)))


def in_a_group(nova, *members):
    group = {"id": "acme", "policy": "anti-affinity", "rules": {"max_server_per_host": 2}, "members": list(members)}
    group["name"] = "orders"
    nova.replies["/compute/os-server-groups"] = lambda query: {"server_groups": [] if "offset" in query else [group]}


def test_nova_and_keystone_tell_the_names(nova):
    nova.server("v", tenant_id="p1")["name"] = "db-1"
    nova.replies["/identity/v3/projects"]["projects"][0]["name"] = "shop"
    in_a_group(nova, "v")
    fleet = read(*beside(nova))
    assert (fleet.vms["a"][0].name, fleet.project_names, fleet.groups["acme"].name) == (
        "db-1",
        {"p1": "shop"},
        "orders",
    )


def test_nova_and_keystone_tell_what_the_cluster_does_not(nova):
    nova.server("v", metadata={"ha": "yes"})["name"] = "db-1"
    nova.replies["/image/v2/images"]["images"][0]["trait:CUSTOM_ACME"] = "required"
    in_a_group(nova, "v")
    fleet = read(*beside(nova))
    [vm] = fleet.vms["a"]
    assert (vm.name, vm.metadata, vm.local_disks, fleet.groups[vm.group].limit) == ("db-1", (("ha", "yes"),), True, 2)
    assert (vm.kind.domain, vm.kind.image_properties) == ("iaas-acme", (("trait:CUSTOM_ACME", "required"),))
    assert (vm.kind.flavor.name, fleet.warnings) == ("small", ())


def test_nova_can_make_a_hosts_state_worse_but_not_better(nova):
    nova.server("v")
    nova.services[0]["forced_down"] = True
    fleet = read(
        *beside(nova, hypervisor("a"), hypervisor("b", {"maintenance": "manual"}), hypervisor("c"), CLUSTER[2])
    )
    assert [host.state for host in fleet.hosts.values()] == ["down", "disabled", "up"]
    assert "no compute service named c" in fleet.warnings[0]


def test_nova_adds_the_aggregates_and_the_architecture_that_a_hypervisor_lacks(nova):
    nova.aggregates.append({"uuid": "u", "name": "Neutron segment id s1", "hosts": ["a"], "metadata": {}})
    nova.nodes[0]["cpu_info"] = {"arch": "aarch64"}
    host = read(*beside(nova, hypervisor("a", {"aggregates": ["own"]}))).hosts["a"]
    assert ([a.name for a in host.aggregates], host.architecture) == (["Neutron segment id s1", "own"], "aarch64")


def test_a_vm_that_only_one_side_knows_takes_room(nova):
    nova.server("newcomer", "b")
    fleet = read(*beside(nova))
    assert [vm.caveats for vm in fleet.vms["a"]] == [(NOT_IN_NOVA,)]
    assert [vm.kind.flavor.needs for vm in fleet.vms["b"]] == [{"cpu": 2, "memory": 2048 << 20}]


@pytest.mark.parametrize("failure", [403, 500, {"servers": [{}], "projects": [{}]}])
def test_a_failed_read_gives_a_warning_and_the_last_reading_stands(nova, failure):
    nova.server("v")
    in_a_group(nova, "v")
    good, broken = dict(nova.replies), dict.fromkeys(("/compute/servers/detail", "/identity/v3/projects"), failure)
    nova.replies |= broken
    warnings = read(*beside(nova)).warnings
    assert GROUPS_UNKNOWN in warnings and sum("cannot be read" in warning for warning in warnings) == 2
    nova.replies |= good
    beside(nova)
    nova.replies |= broken
    fleet = read(*beside(nova))
    assert [(vm.group, vm.kind.domain) for vm in fleet.vms["a"]] == [("acme", "iaas-acme")]
    assert len(fleet.warnings) == 2


@pytest.mark.parametrize("flags", [(), ("--anonymize",)], ids=["plain", "anonymized"])
def test_a_capture_keeps_what_nova_told_but_no_metadata(nova, flags, tmp_path):
    nova.server("v", metadata={"password": "s3cret"})
    nova.replies["/image/v2/images"]["images"][0]["trait:CUSTOM_ACME"] = "required"
    dump = write(tmp_path / "dump.json", dump_of(*beside(nova, hypervisor("a", {"groups": GROUPS}), *CLUSTER[1:])))
    saved = capture(tmp_path / "capture.json", dump, *flags)
    assert [host["status"] for host in plan(saved)["hosts"].values()] == ["unprotected", "idle"]
    assert "s3cret" not in saved.read_text() and ("acme" in saved.read_text().lower()) != bool(flags)
