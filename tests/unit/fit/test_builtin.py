import random

import pytest

from sparehost.fit.builtin import answer_by_rules
from sparehost.fit.operators import satisfies
from sparehost.fit.rules import Rules
from sparehost.model.hostset import has
from sparehost.model.nova_config import AGGREGATE_FILTERS, DEFAULT_FILTERS
from tests.support.fleets import as_fleet, host, numbered, vm
from tests.support.planning import plan

AGGREGATES = [
    {"name": "ours", "metadata": {"filter_tenant_id": "p0", "filter_tenant_id2": "p3, p1"}},
    {"name": "theirs", "metadata": {"filter_tenant_id": "p2,p11"}},
    {"name": "fast", "metadata": {"disk": "ssd,nvme", "speed": "10"}},
]


def verdict(target, **vm_fields):
    document = {"aggregates": AGGREGATES, "hosts": [host("a"), host("e", **target)], "vms": [vm("a", **vm_fields)]}
    return plan(document)["hosts"]["a"]


@pytest.mark.parametrize(
    ("vm_fields", "accepting", "refusing", "objection"),
    [
        ({"needs": ["X"]}, {"traits": ["X"]}, {}, "lacks the trait X"),
        ({"specs": {"trait1:X": "required"}}, {"traits": ["X"]}, {}, "lacks the trait X"),
        ({"specs": {"trait:X": "forbidden"}}, {}, {"traits": ["X"]}, "forbidden trait X"),
        ({"imageProperties": {"trait:X": "required"}}, {"traits": ["X"]}, {}, "lacks the trait X"),
        ({}, {"allowedProjects": ["p1"]}, {"allowedProjects": ["p2"]}, "does not admit project p1"),
        ({}, {"aggregates": ["ours", "theirs"]}, {"aggregates": ["theirs"]}, "does not admit project p1"),
        ({}, {"aggregates": ["ours"]}, {"aggregates": ["ours"], "allowedProjects": ["p0"]}, "does not admit"),
        ({"specs": {"aggregate_instance_extra_specs:disk": "nvme"}}, {"aggregates": ["fast"]}, {}, "disk=nvme"),
        ({"specs": {"aggregate_instance_extra_specs:speed": ">= 9"}}, {"aggregates": ["fast"]}, {}, "speed=>= 9"),
        ({}, {"hypervisorType": "kvm"}, {"hypervisorType": "CH"}, "not run the hypervisor QEMU"),
        ({"imageProperties": {"img_hv_type": "kvm"}}, {}, {"hypervisorType": "CH"}, "not run the hypervisor kvm"),
        ({}, {}, {"state": "disabled"}, "is up"),
        ({}, {}, {"memory": "4Gi"}, "No other host accepts"),
    ],
)
def test_each_rule_lets_one_host_through_and_stops_another(vm_fields, accepting, refusing, objection):
    assert verdict(accepting, **vm_fields)["status"] == "protected"
    refused = verdict(refusing, **vm_fields)
    assert (refused["reason"], refused["blockingVMs"]) == ("vm-has-no-target", ["vm-a"])
    assert objection in refused["evidence"]


@pytest.mark.parametrize(
    ("specs", "word"),
    [
        ({"hw:numa_nodes": "2"}, "NUMA"),
        ({"hw:cpu_policy": "dedicated"}, "NUMA"),
        ({"pci_passthrough:alias": "gpu:1"}, "PCI"),
        ({"resources:VGPU": "1"}, "VGPU"),
        ({"capabilities:cpu_info:arch": "x86_64"}, "capabilities"),
        ({"hw:mem_encryption": "true"}, "MEM_ENCRYPTION_CONTEXT"),
        ({"os:secure_boot": "required"}, "SECURE_BOOT"),
        ({"hw:maxphysaddr_bits": "46"}, "maxphysaddr"),
        ({"hw:cpu_realtime": "On"}, "NUMA"),
        ({"gpu": "true"}, "gpu"),
    ],
)
def test_what_the_rules_cannot_check_is_a_caveat(specs, word):
    assert word in " ".join(verdict({}, specs=specs)["caveats"])
    assert word not in " ".join(verdict({})["caveats"])


SEV = {"capacity": {"cpu": 128, "memory": "1Ti", "MEM_ENCRYPTION_CONTEXT": 1}, "traits": ["HW_CPU_X86_AMD_SEV"]}
PINNING = {"capacity": {"cpu": 128, "memory": "1Ti", "PCPU": 64}}
PINNED = {"hw:cpu_policy": "dedicated"}


def having(resource):
    return {"capacity": {"cpu": 128, "memory": "1Ti", resource: 1}}


def in_aggregate(**metadata):
    return {"metadata": metadata}


def status(own, target, vm_fields, count=1, **sections):
    """`metadata` puts a host into an aggregate of its own."""
    hosts = [host("a", **own), host("e", **target)]
    aggregates = [{"name": entry["name"], "metadata": entry.pop("metadata", {})} for entry in hosts]
    hosts = [entry | {"aggregates": [entry["name"]]} for entry in hosts]
    vms = [vm("a", str(number), **vm_fields) for number in range(count)]
    return plan({"hosts": hosts, "aggregates": aggregates, "vms": vms, **sections})["hosts"]["a"]["status"]


@pytest.mark.parametrize(
    ("suited", "vm_fields"),
    [
        *((SEV, {"specs": {"hw:mem_encryption": yes}}) for yes in ("true", "True", "1", "on", "y", "t", "YES")),
        (SEV, {"imageProperties": {"hw_mem_encryption": "on"}}),
        (PINNING, {"specs": PINNED}),
        (PINNING, {"imageProperties": {"hw_cpu_policy": "dedicated"}}),
        (having("CUSTOM_PMEM_NAMESPACE_4GB"), {"specs": {"hw:pmem": "4GB"}}),
        ({"traits": ["COMPUTE_SECURITY_UEFI_SECURE_BOOT"]}, {"specs": {"os:secure_boot": "required"}}),
        ({"traits": ["COMPUTE_SECURITY_UEFI_SECURE_BOOT"]}, {"imageProperties": {"os_secure_boot": "required"}}),
        ({"traits": ["COMPUTE_NET_VIRTIO_PACKED"]}, {"specs": {"hw:virtio_packed_ring": "1"}}),
        ({"traits": ["COMPUTE_STORAGE_BUS_SCSI"]}, {"imageProperties": {"hw_disk_bus": "SCSI"}}),
        ({"traits": ["COMPUTE_IMAGE_TYPE_QCOW2"]}, {"imageProperties": {"disk_format": "qcow2"}}),
        ({"traits": ["X"]}, {"impliedTraits": {"X": "required"}}),
        ({"capabilities": {"cpu_info:vendor": "AMD"}}, {"specs": {"capabilities:cpu_info:vendor": "AMD"}}),
        (in_aggregate(ssd="true"), {"specs": {"ssd": "true"}}),
        (in_aggregate(filter_tenant_id="p1"), {}),
    ],
)
def test_a_need_in_a_file_is_heeded_as_in_nova(suited, vm_fields):
    assert status(suited, suited, vm_fields) == "protected"
    assert status(suited, {}, vm_fields) == "unprotected"


@pytest.mark.parametrize(
    ("closed", "vm_fields"),
    [
        (in_aggregate(**{"trait:CUSTOM_X": "required"}), {}),
        (in_aggregate(instance_type="other"), {}),
        (in_aggregate(os_distro="windows"), {"imageProperties": {"vmware_ostype": "linux"}}),
        (in_aggregate(hw_pmu="1"), {"imageProperties": {"hw_pmu": "1"}}),
        (in_aggregate(max_instances_per_host="1"), {}),
        ({"capacity": {"cpu": 128, "memory": "1Ti", "PCPU": 128}}, {}),
        ({"traits": ["COMPUTE_STATUS_DISABLED"]}, {}),
        ({"numaCells": 1}, {"specs": {"hw:numa_nodes": "2"}}),
        ({"allowedProjects": ["p2"]}, {}),
    ],
)
def test_a_host_in_a_file_refuses_what_it_would_in_nova(closed, vm_fields):
    assert status({}, {}, vm_fields, count=2) == "protected"
    assert status({}, closed, vm_fields, count=2) == "unprotected"


IMAGE_PROPERTIES = {
    "os_distro": "windows",
    "os_version": "11",
    "os_type": "Linux",
    "os_secure_boot": "required",
    "vmware_ostype": "other",
    "architecture": "arm64",
    "hypervisor_type": "lxc",
    "vm_mode": "xen",
    "img_hv_type": "ch",
    "img_hv_requested_version": ">=6.0",
    "img_config_drive": "mandatory",
    "disk_format": "qcow2",
    "description": "Ours",
    "hw_cpu_policy": "dedicated",
    "hw_numa_nodes": "2",
    "hw_disk_bus": "scsi",
    "hw_mem_encryption": "true",
    "trait:X": "required",
    "trait:Y": "forbidden",
}


@pytest.mark.parametrize("seed", range(40))
def test_the_answers_for_a_whole_fleet_are_those_for_each_kind_on_each_host(seed):
    rng = random.Random(seed)

    def some(choices, most):
        return rng.sample(list(choices), rng.randint(0, most))

    metadata = {"os_distro": "ubuntu", "os_type": "linux", "img_config_drive": "optional", "disk": "ssd"}
    metadata |= {"trait:X": "required", "instance_type": "other", "filter_tenant_id": "p1"}
    aggregates = [{"name": name, "metadata": dict(some(metadata.items(), 2))} for name in ("x", "y", "z", "freepool")]
    traits = ("X", "Y", "COMPUTE_IMAGE_TYPE_QCOW2", "COMPUTE_STORAGE_BUS_SCSI", "COMPUTE_SECURITY_UEFI_SECURE_BOOT")
    specs = {"aggregate_instance_extra_specs:disk": "ssd", "trait:X": "required", "os_type": "linux", "quota:x": "1"}
    names = numbered(12)
    hosts = [
        host(name, traits=some(traits, 4), aggregates=[own["name"] for own in some(aggregates, 2)])
        | rng.choice([{}, {}, {"numaCells": 1}, {"architecture": "aarch64"}, {"hypervisorType": "CH"}])
        for name in names
    ]
    vms = [
        vm(name, specs=dict(some(specs.items(), 1)), imageProperties=dict(some(IMAGE_PROPERTIES.items(), 2)))
        | {"id": f"vm{number}", "project": rng.choice(["p1", "p2"])}
        for number, name in enumerate(3 * names)
    ]
    fleet = as_fleet({"aggregates": aggregates, "hosts": hosts, "vms": vms})
    answers, rules = answer_by_rules(fleet), Rules(fleet)
    for kind in fleet.kinds():
        needs = rules.least_capacity(kind.flavor)
        suited = [
            not rules.objections(kind, own) and all(own.capacity.get(r, 0) >= n for r, n in needs.items())
            for own in fleet.hosts.values()
        ]
        assert [has(answers.accepted[kind], i) for i in range(len(names))] == suited
        assert answers.caveats.get(kind, ()) == rules.caveats(kind)


def test_an_image_is_read_by_the_old_names_of_its_properties_too():
    x86 = {"architecture": "x86_64"}
    assert status(x86, x86, {"imageProperties": {"architecture": "amd64", "hypervisor_type": "kvm"}}) == "protected"
    for properties in ({"architecture": "aarch64"}, {"hypervisor_type": "ch"}, {"vm_mode": "pv"}):
        assert status(x86, x86, {"imageProperties": properties}) == "unprotected"


@pytest.mark.parametrize("no", ["false", "0", "off", "n", "anything"])
def test_what_nova_reads_as_false_asks_for_nothing(no):
    specs = {"hw:mem_encryption": no, "hw:cpu_realtime": no}
    assert status(SEV, {}, {"specs": specs, "imageProperties": {"hw_mem_encryption": no}}) == "protected"
    assert verdict({}, specs=specs)["caveats"] == verdict({})["caveats"]


def test_a_resource_that_no_host_reports_is_missing_only_in_a_fleet_from_nova():
    vgpu = {"specs": {"resources:VGPU": "1"}}
    assert status({}, {}, vgpu) == "protected"
    assert status({}, {}, vgpu, nova={"enabled_filters": [*DEFAULT_FILTERS, *AGGREGATE_FILTERS]}) == "unprotected"


def test_allowed_projects_count_whichever_filters_are_on():
    assert status({}, {"allowedProjects": ["p2"]}, {}, nova={"enabled_filters": ["ComputeFilter"]}) == "unprotected"


def test_a_vm_that_is_never_evacuated_removes_no_link():
    needs = {"hw:mem_encryption": "true"}
    assert status(SEV, {}, {"specs": needs | {"hw:tpm_version": "2.0"}}) == "partial"
    assert status(SEV, {}, {"specs": needs, "obstacles": ["attached share"]}) == "partial"
    assert status(SEV, {}, {"specs": needs, "state": "paused"}) == "unprotected"
    assert status(SEV, {}, {"specs": needs, "obstacles": ["local disks"]}) == "unprotected"


@pytest.mark.parametrize(
    ("requirement", "yes", "no"),
    [
        ("ssd", "ssd", "SSD"),
        ("= 4", "5", "3"),
        ("== 4", "4.0", "5"),
        ("<= 4", "4", "many"),
        ("s!= a", "b", "a"),
        ("<in> avx", "sse avx2", "sse"),
        ("<all-in> a b", "b a", "a"),
        ("<or> a <or> b", "b", "<or>"),
    ],
)
def test_extra_spec_operators(requirement, yes, no):
    assert satisfies(yes, requirement) and not satisfies(no, requirement)


def test_a_spec_that_overrides_the_flavors_memory_counts_in_a_file():
    assert verdict({}, specs={"resources:MEMORY_MB": "2000000"})["status"] == "unprotected"


def test_a_vm_that_is_pinned_by_an_unseen_image_needs_a_spare_with_the_same_cells():
    flavor = {"vcpus": 2, "memoryMB": 512, "request": {"PCPU": 2, "MEMORY_MB": 512}}
    two, four = (PINNING | {"numaCells": cells} for cells in (2, 4))
    assert (status(two, two, {"flavor": flavor}), status(two, four, {"flavor": flavor})) == ("protected", "unprotected")
