"""Cases that the lab cannot show, from replies in the form of Nova's and Placement's."""

import pytest

from sparehost.backends.openstack.fleet import assemble
from sparehost.backends.openstack.providers import Provider
from sparehost.backends.openstack.records import HOST
from sparehost.backends.openstack.servers import Surroundings, read_server
from sparehost.backends.openstack.survey import Survey
from sparehost.config.load import load_settings
from sparehost.config.settings import Settings
from sparehost.errors import InputError
from sparehost.fit.builtin import answer_by_rules
from sparehost.fit.links import Links
from sparehost.model.nova_config import DEFAULT_FILTERS, NovaConfig
from sparehost.model.request import Request
from sparehost.model.site import Site
from sparehost.verdict.pairs import explain_link

USUAL = {"VCPU": 16, "MEMORY_MB": 16384, "DISK_GB": 100}


def provider(uuid, root=None, traits=(), unit=None, **totals):
    row = {"reserved": 0, "allocation_ratio": 1.0, "min_unit": 1, "step_size": 1}
    inventories = {name: row | {"total": n, "max_unit": n} | (unit or {}) for name, n in totals.items()}
    return Provider(uuid, root or uuid, 1, inventories, frozenset(traits), {})


def flavor(specs=None):
    return {
        "original_name": "m",
        "vcpus": 4,
        "ram": 1024,
        "disk": 10,
        "ephemeral": 0,
        "swap": 0,
        "extra_specs": specs or {},
    }


def links(target=None, source=None, *, vms=1, specs=None, metadata=None, **settings):
    """Host a runs the VMs, and b is empty and in one aggregate."""
    trees = {"a": source or [provider("a", **USUAL)], "b": target or [provider("b", **USUAL)]}
    service = {"zone": "nova", "status": "enabled", "state": "up", "forced_down": False}
    server = {
        "tenant_id": "p",
        HOST: "a",
        "OS-EXT-STS:vm_state": "active",
        "flavor": flavor(specs),
        "image": {"id": "i"},
    }
    survey = Survey(
        services=[service | {"host": host} for host in trees],
        nodes={host: [{"id": host, "hypervisor_type": "QEMU"}] for host in trees},
        trees=trees,
        aggregates=[{"name": "one", "hosts": ["b"], "metadata": metadata}],
        unmirrored=frozenset(),
        servers={f"vm{n}": server | {"id": f"vm{n}"} for n in range(vms)},
        groups=[],
        guests={},
        images={"i": {"id": "i"}},
        glance_refusal=None,
    )
    fleet = Site(cell_label=settings.get("cell_label")).apply(assemble(survey, Settings(**settings)))
    return Links(fleet, answer_by_rules(fleet))


def obstacle(*arguments, **options):
    found = links(*arguments, **options)
    detail = explain_link(found, 0, 1)
    assert detail.linked == found.holds(0, 1)
    return " ".join(detail.obstacles)


def caveats(**options):
    return " ".join(caveat for own in links(**options).answers.caveats.values() for caveat in own)


def test_a_vm_takes_its_devices_from_one_nested_provider():
    def host(name, *cards):
        return [
            provider(name, **USUAL),
            *(provider(f"{name}{i}", name, ["CUSTOM_A"], VGPU=n) for i, n in enumerate(cards)),
        ]

    specs = {"resources:VGPU": "2", "trait:CUSTOM_A": "required"}
    assert obstacle(host("b", 2), host("a", 2), specs=specs) == ""
    assert "1 to 1 VGPU, not 2" in obstacle(host("b", 1, 1), host("a", 2), specs=specs)
    assert "lacks the trait CUSTOM_A" in obstacle(host("b", 2), specs={"trait:CUSTOM_A": "required"})


def test_pinned_cpus_are_no_room_for_shared_ones():
    mixed = [provider("b", **USUAL | {"VCPU": 8, "PCPU": 8})]
    assert "b has 8 VCPU" in obstacle(mixed, vms=3)


def test_a_step_size_is_kept_to():
    assert "in steps of 3" in obstacle([provider("b", unit={"step_size": 3}, **USUAL)])


def test_a_smaller_disk_will_do_while_the_vms_fit():
    smaller = [provider("b", **USUAL | {"DISK_GB": 25})]
    assert obstacle(smaller, vms=2) == ""
    assert "take 30 DISK_GB" in obstacle(smaller, vms=3)


def test_a_limit_of_vms_counts_the_whole_workload_if_its_filter_is_on():
    limit = {"max_instances_per_host": "2"}
    assert obstacle(vms=2, metadata=limit) == ""
    assert "take 3 VMS" in obstacle(vms=3, metadata=limit)
    assert obstacle(vms=3, metadata=limit, nova_filters=DEFAULT_FILTERS) == ""


def test_no_link_leaves_a_cell():
    assert "another cell" in obstacle(metadata={"cell": "two"}, cell_label="cell")
    assert obstacle(metadata={"cell": "two"}) == ""


def test_a_filter_that_is_off_refuses_nothing():
    assert "does not admit project p" in obstacle(metadata={"filter_tenant_id": "q"})
    assert obstacle(metadata={"filter_tenant_id": "q"}, nova_filters=DEFAULT_FILTERS) == ""


def test_an_unscoped_spec_that_no_aggregate_has_refuses_only_if_the_filter_is_known_to_be_on():
    known = ("AggregateInstanceExtraSpecsFilter",)
    assert "no aggregate with note=x" in obstacle(specs={"note": "x"}, nova_filters=known)
    assert obstacle(specs={"note": "x"}) == "" and "note" in caveats(specs={"note": "x"})


@pytest.mark.parametrize(
    ("key", "word"),
    [
        ("hw:numa_nodes", "NUMA"),
        ("pci_passthrough:alias", "PCI"),
        ("capabilities:free_ram_mb", "free_ram"),
        ("resources:VGPU", "devices"),
    ],
)
def test_what_cannot_be_judged_is_a_caveat(key, word):
    assert word in caveats(specs={key: "2"}) and caveats() == ""


@pytest.mark.parametrize(
    ("specs", "image", "cpus"),
    [
        ({"hw:cpu_policy": "dedicated", "hw:emulator_threads_policy": "isolate"}, {}, {"PCPU": 5}),
        ({}, {"hw_cpu_policy": "dedicated"}, {"PCPU": 4}),
        ({"hw:cpu_policy": "mixed", "hw:cpu_dedicated_mask": "^0"}, {}, {"VCPU": 1, "PCPU": 3}),
        ({"hw:cpu_policy": "mixed", "hw:cpu_dedicated_mask": "0-2,^1"}, {}, {"VCPU": 2, "PCPU": 2}),
    ],
)
def test_a_cpu_policy_asks_for_pinned_cpus(specs, image, cpus):
    assert Request(flavor(specs), image).amounts(volume_backed=True) == cpus | {"MEMORY_MB": 1024}


def test_the_allocation_shows_what_a_volumes_image_or_a_port_asks_for():
    allocated = {"PCPU": 4, "MEMORY_MB": 1024, "NET_BW_EGR_KILOBIT_PER_SEC": 1000}
    server = {"id": "vm", "tenant_id": "p", "flavor": flavor(), "image": ""}
    vm = read_server(server, None, None, Surroundings(NovaConfig(), {}, set(), counts_vms=False), allocated)
    assert dict(vm.kind.flavor.request) == allocated


def test_a_misspelled_option_of_nova_is_refused():
    with pytest.raises(InputError, match="did you mean 'image_metadata_prefilter'"):
        load_settings(None, {"nova_options": ["image_metadata_filter=true"]}, {})
