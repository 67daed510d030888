"""Volumes, ports and shares."""

import pytest

from sparehost.backends.openstack import attachments, servers
from sparehost.backends.openstack.records import ROOT_DEVICE
from sparehost.fit.rules import IMAGE_UNKNOWN
from sparehost.model.fleet import HostState, Obstacle
from sparehost.model.vms import not_migratable

VOLUMES, PORTS = "/block_storage/v3/volumes/detail", "/network/v2.0/ports"
VIRTIO_FS = ["COMPUTE_STORAGE_VIRTIO_FS"]
FILE_BACKED = [*VIRTIO_FS, "COMPUTE_MEM_BACKING_FILE"]


def with_shares(canned, name, shares, host="c", **fields):
    canned.replies[f"/compute/servers/{name}/shares"] = shares if isinstance(shares, int) else {"shares": shares}
    return canned.server(name, host, **fields)


def asked_for_shares(canned):
    return sorted(path.split("/")[3] for path in canned.asked if path.endswith("/shares"))


@pytest.mark.parametrize(
    ("image", "status"),
    [
        ({"image_name": "x"}, "protected"),
        ({"hw_tpm_version": "2.0"}, "partial"),
        ({"trait:X": "required"}, "unprotected"),
    ],
)
def test_a_vm_has_the_needs_of_its_boot_volume_alone(canned, image, status):
    server = canned.server("vm", image="", **{ROOT_DEVICE: "/dev/vda"})
    canned.volume(server, "data", "/dev/vdb", volume_image_metadata={"trait:CUSTOM_OTHER": "required"})
    canned.volume(server, "root", volume_image_metadata=image)
    verdict = canned.verdict()
    assert verdict.status == status and IMAGE_UNKNOWN not in verdict.caveats


def test_a_boot_volume_that_cannot_be_told_or_shows_no_image_is_a_caveat(canned):
    canned.volume(canned.server("bare", image=""), "root")
    twice = canned.server("twice", image="")
    for name in "xy":
        canned.volume(twice, name, volume_image_metadata={"os_type": "linux"})
    assert [vm.kind.image_unknown for vm in canned.vms().values()] == [True, True]


def test_an_encrypted_volume_is_a_caveat(canned):
    canned.volume(canned.server("vm"), "data", "/dev/vdb", encrypted=True)
    assert canned.vms()["vm"].caveats == (servers.ENCRYPTED,)


def test_cinder_is_read_again_only_for_new_volumes_and_only_until_it_has_listed_them(canned):
    def page(query):
        start = int(query.get("marker", 0))
        links = [{"rel": "next", "href": f"?marker={start + 2}"}] if start + 2 < len(canned.volumes) else []
        return {"volumes": canned.volumes[start : start + 2], "volumes_links": links}

    def requests():
        canned.read()
        return canned.asked.count(VOLUMES)

    canned.replies[VOLUMES] = page
    assert requests() == 0
    for n in range(7):
        canned.volume(canned.server(f"vm{n}"), f"volume{n}")
    del canned.volumes[-1]
    assert (requests(), requests()) == (3, 0)
    canned.volume(canned.server("new"), "newest")
    assert requests() == 1
    assert [vm.id for vm in canned.vms().values() if vm.caveats == (servers.VOLUMES_UNREAD,)] == ["vm0"]


@pytest.mark.parametrize("reply", [401, 403, 404, 503, {}, {"volumes": [7]}])
def test_a_cinder_that_fails_costs_one_request_and_hides_no_dead_host(canned, reply):
    canned.volume(canned.server("vm", image=""), "root")
    canned.replies[VOLUMES] = reply
    assert {servers.VOLUMES_UNREAD, IMAGE_UNKNOWN} <= set(canned.verdict().caveats)
    assert canned.asked.count(VOLUMES) == 1
    canned.services[0]["state"] = "down"
    fleet = canned.read()
    assert fleet.hosts["a"].state is HostState.DOWN and VOLUMES not in canned.asked
    assert "volumes are unknown" in fleet.warnings[0]


def test_what_cinder_showed_outlasts_an_outage_and_the_rest_is_read_after_it(canned, monkeypatch):
    monkeypatch.setattr("sparehost.backends.openstack.lookup.PAUSE_AFTER_FAILURE", 0)
    canned.volume(canned.server("old", image=""), "one", volume_image_metadata={"hw_tpm_version": "2.0"})
    before = canned.vms()["old"]
    canned.volume(canned.server("new"), "two")
    canned.replies[VOLUMES] = 503
    assert canned.vms()["old"] == before and canned.vms()["new"].caveats == (servers.VOLUMES_UNREAD,)
    canned.replies[VOLUMES] = {"volumes": canned.volumes}
    assert canned.vms()["new"].caveats == () == canned.read().warnings


@pytest.mark.parametrize(
    ("vnic_type", "status", "caveats"),
    [
        ("normal", "protected", ()),
        ("accelerator-direct", "partial", ()),
        ("direct", "protected", (servers.DEVICE_PORTS,)),
        ("remote-managed", "unprotected", (servers.DEVICE_PORTS,)),
    ],
)
def test_a_port_may_stop_an_evacuation_or_need_a_device(canned, vnic_type, status, caveats):
    server = canned.server("vm")
    canned.read()
    canned.ports.append({"device_id": "vm", "binding:vnic_type": vnic_type})
    server["addresses"] = {"net": [{"OS-EXT-IPS-MAC:mac_addr": "fa:16"}]}
    assert (canned.verdict().status, canned.vms()["vm"].caveats) == (status, caveats) and PORTS not in canned.asked


def test_unread_ports_are_one_warning_and_a_caveat_only_for_vms_with_devices(canned):
    canned.replies[PORTS] = 403
    for name in ("plain", "fpga"):
        canned.server(name, addresses={"net": [{"OS-EXT-IPS-MAC:mac_addr": "fa:16"}]})
    canned.allocations("a")["fpga"]["resources"]["FPGA"] = 1
    assert {vm.id: vm.caveats for vm in canned.vms().values()} == {"plain": (), "fpga": (servers.PORTS_UNREAD,)}
    assert ["ports" in warning for warning in canned.read().warnings] == [True]


@pytest.mark.parametrize("traits", [FILE_BACKED, VIRTIO_FS])
def test_a_share_keeps_a_vm_from_moving_and_only_hosts_that_can_have_one_cost_requests(canned, traits):
    canned.host("c", traits)
    canned.server("elsewhere")
    with_shares(canned, "with", [{"share_id": "s", "status": "inactive"}])
    with_shares(canned, "without", [])
    assert not_migratable(list(canned.vms().values()), {}) == {"with": Obstacle.SHARE}
    assert asked_for_shares(canned) == ["with", "without"]
    canned.offer("2.96")
    canned.read()
    assert asked_for_shares(canned) == []


def test_shares_are_read_again_only_if_the_vm_is_stopped_or_has_changed(canned):
    canned.host("c", FILE_BACKED)
    with_shares(canned, "same", [], updated="1")
    with_shares(canned, "stopped", [], updated="1", state="stopped")
    changed = with_shares(canned, "changed", [], updated="1")
    canned.read()
    changed["updated"] = "2"
    canned.read()
    assert asked_for_shares(canned) == ["changed", "stopped"]


def test_vms_that_could_not_get_a_share_today_are_asked_a_few_at_a_time(canned, monkeypatch):
    monkeypatch.setattr(attachments, "MOST_UNLIKELY", 1)
    canned.host("c", VIRTIO_FS)
    for name in "xy":
        with_shares(canned, name, [], updated="1")
    with_shares(canned, "huge", [], updated="1", flavor={"extra_specs": {"hw:mem_page_size": "large"}})
    assert not any(vm.caveats for vm in canned.vms().values()) and asked_for_shares(canned) == ["huge", "x"]
    assert canned.read().warnings == () and asked_for_shares(canned) == ["y"]


@pytest.mark.parametrize(("status", "requests"), [(401, 1), (500, 1), (404, 2)])
def test_shares_that_cannot_be_read_are_a_caveat(canned, status, requests):
    canned.host("c", FILE_BACKED)
    for name in "xy":
        with_shares(canned, name, status)
    assert {vm.caveats for vm in canned.vms().values()} == {(servers.SHARES_UNREAD,)}
    assert len(asked_for_shares(canned)) == requests


def test_free_room_is_no_proof_for_a_vm_with_an_sr_iov_port(canned):
    canned.server("vm")
    canned.server("other", "b")
    canned.ports.append({"device_id": "vm", "binding:vnic_type": "direct"})
    assert canned.verdict().recovery == "unknown"
