"""The chart with the OpenStack inventory, on a real API server and a real Nova."""

import httpx

from sparehost.backends.kubernetes.kinds import RESERVATIONS
from tests.integration.openstack.moves.helpers import fence, held, whereabouts
from tests.support.helm import Helm
from tests.support.pods import Pod, assert_doctor_is_content


def test_two_replicas_hold_a_spare_and_either_takes_an_evacuation(cloud, apiserver, start, tmp_path):
    ids = cloud.boot_all(["n1", "n2", "n3"], "small")
    apiserver.reset({})
    apiserver.kubectl("create", "namespace", namespace := "plain-openstack")
    secrets = {"clouds": f"--from-file={cloud.folder / 'clouds.yaml'}", "fencing": "--from-literal=token=s3cret"}
    for name, source in secrets.items():
        apiserver.kubectl("create", "secret", "generic", name, source, "--namespace", namespace)
    Helm(tmp_path, apiserver.kubeconfig, namespace).install(
        {
            "config": {"osCloud": "admin", "hold": ["all"], "drain": "all", "pollInterval": "1s"},
            "secrets": {"clouds": "clouds", "evacuationToken": "fencing"},
            "crd": {"install": True},
        }
    )
    pods = [Pod(apiserver, namespace, "sparehost", tmp_path / name) for name in ("leader", "standby")]
    for pod in pods:
        pod.environment["OS_CLIENT_SECURE_FILE"] = cloud.env["OS_CLIENT_SECURE_FILE"]
    assert_doctor_is_content(pods[0])
    leader, standby = (pod.start(start).ready() for pod in pods)
    leader.until(lambda: held(cloud) == {"n4"})
    assert list(apiserver.items(RESERVATIONS)) == ["failover-host-n4"]

    fence(cloud, "n1")
    with httpx.Client(base_url=standby.url, headers={"Authorization": "Bearer s3cret"}, timeout=60) as agent:
        assert agent.post("/api/v1/evacuations", json={"host": "n1"}).status_code == 202
        leader.until(lambda: agent.get("/api/v1/evacuations", params={"host": "n1"}).json()["state"] == "done")
    assert whereabouts(cloud, ids[:1]) == [("n4", "ACTIVE")]
    assert leader.metrics().total("sparehost_evacuated_vms_total", outcome="on-spare") == 1
