import json
import re
from pathlib import Path

import httpx
import pytest
from msgspec.structs import replace

from sparehost.backends.openstack.client import READ_TRIES, Cloud
from sparehost.backends.openstack.servers import SHARES_UNREAD
from sparehost.errors import CloudError
from tests.integration.openstack.reading.clouds import every_vm, read
from tests.support.commands import command
from tests.support.tools import ROOT
from tests.support.waiting import free_port

TRAITS_FOR_SHARES = ["COMPUTE_STORAGE_VIRTIO_FS", "COMPUTE_MEM_BACKING_FILE"]


def refusal(openstack, name):
    result = command("plan", "--os-cloud", name)
    assert openstack.password not in result.err and len(result.err.splitlines()) == 1
    return result.error()


def test_wrong_credentials_give_one_line_without_them(openstack):
    openstack.add_cloud("wrong", auth=openstack.login("admin") | {"password": "hunter2"})
    expected = f"sparehost: Keystone at {openstack.urls['keystone']} refused the credentials of cloud 'wrong' (401)"
    assert refusal(openstack, "wrong") == expected


def test_a_missing_role_gives_one_line(openstack):
    assert re.fullmatch(r"sparehost: Nova answered 403 .* may lack the admin role", refusal(openstack, "alice"))


@pytest.mark.parametrize("service", ["Keystone", "Nova", "Placement"])
def test_an_unreachable_endpoint_gives_one_line(openstack, service):
    address, auth = f"127.0.0.1:{free_port()}", openstack.login("admin")
    url = f"http://user:{openstack.password}@{address}"
    entries = {
        "Keystone": {"auth": auth | {"auth_url": url}},
        "Nova": {"auth": auth, "compute_endpoint_override": url},
        "Placement": {"auth": auth, "placement_endpoint_override": url},
    }
    openstack.add_cloud("far", **entries[service])
    assert refusal(openstack, "far") == f"sparehost: cannot reach {service} at http://{address}: Connection refused"


def test_a_wrong_name_or_region_or_a_malformed_file_gives_one_line(openstack, tmp_path, monkeypatch):
    assert "has no cloud 'prod'" in refusal(openstack, "prod")
    openstack.add_cloud("elsewhere", auth=openstack.login("admin"), region_name="Mars")
    assert "no public compute endpoint in region 'Mars'" in refusal(openstack, "elsewhere")
    (tmp_path / "clouds.yaml").write_text(f"clouds: {{admin: [{openstack.password}: }}")
    monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", str(tmp_path / "clouds.yaml"))
    assert "well-formed" in refusal(openstack, "admin")


def test_reads_are_tried_again_and_writes_are_not(openstack, sent):
    nowhere = f"http://127.0.0.1:{free_port()}"
    openstack.add_cloud("far", auth=openstack.login("admin"), compute_endpoint_override=nowhere)
    cloud = Cloud("far", observe=lambda *request: sent.append(request[1]))
    for method in ("GET", "PUT"):
        with pytest.raises(CloudError):
            cloud.compute.request(method, "/os-services")
    assert sent == ["GET"] * READ_TRIES + ["PUT"]


def test_a_token_that_is_no_longer_taken_is_renewed(cloud):
    cloud.sign_in()
    cloud.session.auth.auth_ref._auth_token = "revoked"
    assert cloud.compute.request("GET", "/os-aggregates") == {"aggregates": []}
    assert cloud.session.get_token() != "revoked"


def add_reader(openstack, name, rules):
    """A cloud of that name, whose credential has these access rules."""
    wanted = {"name": name, "roles": [{"name": "admin"}], "access_rules": json.loads(rules)}
    path = f"/users/{openstack.users['admin']}/application_credentials"
    made = openstack.keystone("POST", path, {"application_credential": wanted})["application_credential"]
    auth = {f"application_credential_{key}": made[key] for key in ("id", "secret")}
    auth["auth_url"] = openstack.urls["keystone"]
    openstack.add_cloud(name, auth_type="v3applicationcredential", auth=auth)
    return made


@pytest.mark.long
def test_a_credential_of_the_released_recipe_gets_a_caveat_for_what_it_may_not_read(openstack, cloud):
    add_reader(openstack, "released", Path(__file__).with_name("released_recipe.json").read_text())
    (vm,) = openstack.boot("a", openstack.flavor("m"))
    openstack.change_traits("a", remove=TRAITS_FOR_SHARES.__contains__)
    assert read(Cloud("released")) == replace(read(cloud), project_names={})
    openstack.change_traits("a", TRAITS_FOR_SHARES)
    assert every_vm(read(Cloud("released")))[vm].caveats == (SHARES_UNREAD,)
    assert json.loads(command("doctor", "--os-cloud", "released", "--output", "json").out)["ok"]


def test_the_recipes_credential_reads_all_and_writes_nothing(openstack, cloud):
    guide = (ROOT / "docs/guides/connect-openstack.md").read_text()
    made = add_reader(openstack, "reader", re.search(r"cat > read-only.json <<'EOF'\n(.*?)\nEOF", guide, re.DOTALL)[1])
    openstack.change_traits("b", TRAITS_FOR_SHARES)
    (vm,) = openstack.boot("a", openstack.flavor("m"), group=openstack.group("anti-affinity"))
    openstack.act(vm, "migrate", {"host": "b"})  # So that the migrations are read too.
    openstack.group("affinity", user="bob")

    reader = Cloud("reader")
    assert read(reader) == read(cloud) and vm in every_vm(fleet := read(reader))
    assert fleet.project_names[every_vm(fleet)[vm].kind.project]
    assert sorted(group.name for group in fleet.groups.values()) == ["affinity", "anti-affinity"]
    checks = json.loads(command("doctor", "--os-cloud", "reader", "--output", "json").out)
    assert checks["ok"], checks
    for service, method, path, body in (
        (reader.compute, "PUT", f"/os-services/{openstack.service('a')['id']}", {"status": "disabled"}),
        (reader.compute, "DELETE", f"/servers/{vm}", None),
        (reader.placement, "PUT", "/traits/CUSTOM_NEW", None),
    ):
        with pytest.raises(CloudError) as refused:
            service.request(method, path, body=body, version="2.53" if service is reader.compute else "1.6")
        assert refused.value.status == 401 and made["secret"] not in str(refused.value)
    token = {"X-Auth-Token": reader.session.get_token()}
    user = {"user": {"name": "intruder"}}
    assert httpx.post(f"{openstack.urls['keystone']}/users", json=user, headers=token).status_code == 401


@pytest.mark.long
def test_an_evacuation_and_a_deletion_on_a_dead_host_show_in_the_fleet(openstack, cloud):
    kept, deleted = openstack.boot("a", openstack.flavor("m"), count=2, metadata={"lab_delay": "3"})
    openstack.kill("a")
    openstack.nova("DELETE", f"/servers/{deleted}")
    openstack.force_down("a")
    openstack.nova("POST", f"/servers/{kept}/action", {"evacuate": {"host": "b"}})
    fleet = read(cloud)
    vms = {vm.id: vm for vm in fleet.vms["a"]}
    assert fleet.hosts["a"].forced_down and vms[kept].rebuilding and vms[deleted].abandoned
    openstack.settled(kept)
    assert [(vm.id, vm.rebuilding) for vm in read(cloud).vms["b"]] == [(kept, False)]
