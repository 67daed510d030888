"""The checks of advice must fail on advice that is bad."""

import pytest

from tests.support.advice_oracle import Cloud, check_promise, harm
from tests.support.fleets import host, reserved, vm

NO_SPARES = {"ratio": "0", "minimum": 0}
GROUPS = [{"id": "apart", "policy": "anti-affinity"}, {"id": "pool", "policy": "soft-anti-affinity"}]


def fleet(moving=None, target=None, there=None):
    hosts = [host("a", "64Gi"), host("b", "64Gi") | (target or {}), host("c", "64Gi")]
    return {"hosts": hosts, "vms": [vm("a") | (moving or {}), vm("b") | (there or {}), vm("c")], "serverGroups": GROUPS}


def after_migration(cloud):
    return cloud.after({"kind": "migrate", "vm": "vm-a", "from": "a", "to": "b", "live": True})


@pytest.mark.parametrize(
    ("cloud", "fault"),
    [
        (Cloud(fleet({"state": "suspended"})), "does not migrate"),
        (Cloud(fleet({"state": "stopped"})), "wrong kind"),
        (Cloud(fleet(target=host("b", "12Gi"))), "does not take"),
        (Cloud(fleet(target={"state": "disabled"})), "does not take"),
        (Cloud(fleet(target={"allowedProjects": ["p2"]}), cortex=True), "does not take"),
        (Cloud(fleet(target={"held": True})), "held"),
        (Cloud(fleet({"serverGroup": "apart"}, there={"serverGroup": "apart"})), "does not take"),
        (Cloud(fleet({"serverGroup": "pool"}, there={"serverGroup": "pool"}), k=1), "pool's rule"),
    ],
)
def test_a_migration_that_is_not_allowed_is_refused(cloud, fault):
    with pytest.raises(AssertionError, match=fault):
        after_migration(cloud)


def test_harm_to_a_third_host_is_found():
    document = fleet()
    document["vms"][2] = vm("c", memory_mb=50 * 1024)
    document["hosts"][0] = host("a", "16Gi")
    cloud = Cloud(document, NO_SPARES)
    assert harm(cloud, after_migration(cloud)) == "more VMs of c would stay down"


def test_filling_a_spare_is_harm():
    cloud = Cloud(fleet() | {"vms": [vm("a"), vm("a", "2"), vm("c")], "reservations": [reserved("b", "ac")]})
    assert harm(cloud, after_migration(cloud)) == "a has lost its spare"


def test_a_broken_promise_is_found():
    cloud = Cloud(fleet())
    check_promise(cloud, cloud.figures)
    with pytest.raises(AssertionError, match="less than was promised"):
        check_promise(cloud, cloud.figures | {"protectedVMs": 1})
