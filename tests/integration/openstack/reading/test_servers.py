"""Boots, shares and hints on a real Nova."""

import sqlite3
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from sparehost.backends.openstack.fleet import assemble
from sparehost.backends.openstack.survey import Surveyor
from sparehost.config.settings import Settings
from sparehost.model.fleet import Obstacle, VMState
from tests.integration.openstack.reading.clouds import every_vm, read
from tests.lab.configuration import IMAGE
from tests.support.replies import judged
from tests.support.waiting import until

pytestmark = pytest.mark.long


def test_steady_boots_and_deletes_leave_a_host_protected(openstack, cloud):
    openstack.boot("a", openstack.flavor("m"))
    surveyor, done, statuses, booting = Surveyor(cloud), threading.Event(), [], []

    def churn():
        while not done.is_set():
            openstack.delete(openstack.boot("a", "m"))

    def enough():
        fleet = assemble(surveyor.poll() if len(statuses) % 3 else surveyor.survey(), Settings())
        verdict = judged(fleet).hosts["a"]
        statuses.append((verdict.status, verdict.evidence))
        booting.extend(vm for vm in fleet.vms["a"] if vm.state is VMState.BUILDING)
        return len(statuses) >= 15 and len(booting) >= 5

    with ThreadPoolExecutor() as pool:
        churners = [pool.submit(churn) for _ in range(3)]
        try:
            until(enough, "readings with boots under way", timeout=240)
        finally:
            done.set()
    assert not any(churner.result() for churner in churners)
    assert set(statuses) == {("protected", None)}


def test_nova_refuses_the_vm_whose_share_we_see(openstack, cloud):
    openstack.change_traits("a", ["COMPUTE_STORAGE_VIRTIO_FS", "COMPUTE_MEM_BACKING_FILE"])
    shared, plain = openstack.boot("a", openstack.flavor("m"), 2)
    # The lab has no Manila, so this writes Nova's record of an attachment.
    with closing(sqlite3.connect(openstack.folder / "cell1.db", timeout=30, isolation_level=None)) as database:
        columns = "id, uuid, instance_uuid, share_id, status, tag, export_location, share_proto"
        row = (str(uuid.uuid4()), shared, str(uuid.uuid4()))
        database.execute(f"INSERT INTO share_mapping ({columns}) VALUES (1, ?, ?, ?, 'active', 't', 'x', 'NFS')", row)
        try:
            vms = every_vm(read(cloud))
            assert (vms[shared].obstacles, vms[plain].obstacles, vms[plain].caveats) == ((Obstacle.SHARE,), (), ())
            openstack.force_down("a")
            with pytest.raises(AssertionError, match=r"409.*share"):
                openstack.act(shared, "evacuate", {})
        finally:
            database.execute("DELETE FROM share_mapping")


def test_hints_are_read_as_nova_shows_them(openstack, cloud):
    (other,) = openstack.boot("a", openstack.flavor("m"))
    server = {"name": "db", "flavorRef": "m", "imageRef": IMAGE, "networks": "none", "metadata": {"tier": "gold"}}
    hints = {"same_host": other, "different_host": [other], "build_near_host_ip": "127.0.0.5", "cidr": "/8"}
    body = {"server": server | {"host": "a"}, "os:scheduler_hints": hints}
    hinted = openstack.settled(openstack.nova("POST", "/servers", body)["server"]["id"])["id"]
    fleet = read(cloud)
    vm = every_vm(fleet)[hinted]
    assert (vm.name, vm.metadata, vm.obstacles) == ("db", (("tier", "gold"),), (Obstacle.SAME_HOST_HINT,))
    assert ["different_host" in caveat for caveat in vm.caveats] == [True]
    assert "HINT_NEAR_127.0.0.0/8" in dict(vm.kind.implied_traits).keys() & fleet.hosts["b"].traits
