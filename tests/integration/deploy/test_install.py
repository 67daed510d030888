"""The chart on a real API server, and its pods as local processes."""

import json
import ssl
import uuid
from urllib.parse import urlsplit

import httpx
import pytest
import trustme

from sparehost.backends.kubernetes.kinds import HYPERVISORS, RESERVATIONS, VIRTUAL_MACHINES, CustomKind
from tests.support.apiserver import CRDS, open_crd, usual_crds
from tests.support.cortex import CortexStandIn
from tests.support.fleets import foreign_reservation, hypervisor, populate, simple
from tests.support.helm import BUILTIN, MONITORED, Helm
from tests.support.pods import Pod, assert_doctor_is_content, needs_ipv6
from tests.support.waiting import PATIENCE, until

RESERVATION_CRD = f"{CRDS}/{RESERVATIONS.crd_name}"
OPERATOR_KINDS = [
    CustomKind(kind, "monitoring.coreos.com", "v1", f"{kind.lower()}s", "")
    for kind in ("ServiceMonitor", "PrometheusRule")
]
OBSERVE = {"config": {"scheduler": "builtin", "mode": "observe"}}


@pytest.fixture
def namespace(cluster):
    name = f"chart-{uuid.uuid4().hex[:8]}"
    metadata = {"name": name, "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}
    cluster.http.post("/api/v1/namespaces", json={"metadata": metadata}).raise_for_status()
    return name


@pytest.fixture
def helm(cluster, namespace, tmp_path):
    return Helm(tmp_path, cluster.kubeconfig, namespace)


@pytest.fixture
def pod(cluster, namespace, tmp_path):
    return lambda name="sparehost", addresses=None: Pod(cluster, namespace, name, tmp_path / name, addresses)


def grants(cluster, namespace, account="sparehost"):
    """What the exporter's account may do, beyond what every account may."""

    def of(account):
        review = {"spec": {"namespace": namespace}}
        headers = {"Impersonate-User": f"system:serviceaccount:{namespace}:{account}"}
        path = "/apis/authorization.k8s.io/v1/selfsubjectrulesreviews"
        rules = cluster.http.post(path, json=review, headers=headers).raise_for_status().json()["status"]
        return {
            (verb, resource, name)
            for rule in rules["resourceRules"]
            for verb in rule["verbs"]
            for resource in rule["resources"]
            for name in rule.get("resourceNames", ["*"])
        }

    return of(account) - of("nobody")


def test_the_exporter_reserves_with_nothing_but_its_service_account(cluster, namespace, helm, pod, start):
    populate(cluster, "ab", "c")
    with CortexStandIn(simple("ab", "cd"), cluster=cluster) as cortex:
        helm.install({"config": {"schedulerUrl": cortex.url, "interval": "1s", "ratio": 0.1, "maxEdges": 2_000_000}})
        own = pod()
        exporter = own.start(start).ready()
        exporter.until(lambda: exporter.status_of("a") == "protected")
        assert set(cluster.items(RESERVATIONS)) == {"failover-host-c"}

        # An update and a deletion.
        cluster.create(HYPERVISORS, hypervisor("d"))
        exporter.until(lambda: "d" in json.dumps(cluster.items(RESERVATIONS)["failover-host-c"]["spec"]).split('"'))
        cluster.patch(HYPERVISORS, "c", spec={"maintenance": "ha"})
        exporter.until(lambda: set(cluster.items(RESERVATIONS)) == {"failover-host-d"})

        assert_doctor_is_content(own)
        assert exporter.metrics().total("cortex_failover_host_reservations_errors_total") == 0
        assert [httpx.get(url).status_code for url in own.probe_urls(exporter)] == [200] * 3
        assert exporter.stop() == 0
    assert "answered 403" not in exporter.log
    assert cluster.find(f"/api/v1/namespaces/{namespace}/configmaps/sparehost-state")["binaryData"]
    lease = cluster.find(f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases/sparehost")
    assert not lease["spec"].get("holderIdentity")

    helm.run("uninstall", "sparehost")
    assert set(cluster.items(RESERVATIONS)) == {"failover-host-d"}


def test_two_shards_are_two_releases_each_with_rights_to_its_own_state(cluster, namespace, helm, pod, start):
    populate(cluster, "ab", "c")
    for shard, zone in (("east", "az1"), ("west", "az2")):
        helm.install({"config": {"scheduler": "builtin", "shard": shard, "zones": [zone]}}, shard)
        named = {(resource, name) for _, resource, name in grants(cluster, namespace, f"sparehost-{shard}")}
        assert {pair for pair in named if pair[1].startswith("sparehost")} == {
            ("leases", f"sparehost-shard-{shard}"),
            ("configmaps", f"sparehost-state-{shard}"),
        }
    helm.run("uninstall", "west")
    own = pod("sparehost-east")
    exporter = own.start(start).ready()
    assert (exporter.status_of("a"), exporter.symptoms()) == ("protected", set())
    assert_doctor_is_content(own)


@pytest.mark.parametrize("keys", [["url"], ["url", "ca.crt"]])
def test_the_brokers_ca_is_used_if_its_secret_has_one(cluster, namespace, helm, keys):
    secret = {"metadata": {"name": "broker"}, "stringData": dict.fromkeys(keys, "x")}
    cluster.http.post(f"/api/v1/namespaces/{namespace}/secrets", json=secret).raise_for_status()
    helm.install(BUILTIN | {"secrets": {"notifications": "broker"}})
    config = cluster.find(f"/api/v1/namespaces/{namespace}/configmaps/sparehost-config")["data"]["config.json"]
    assert ("notificationCaFile" in config) == ("ca.crt" in keys)


def test_an_observer_may_only_read_until_it_is_upgraded(cluster, namespace, helm, pod, start):
    populate(cluster, "ab", "c")
    cluster.create(RESERVATIONS, foreign_reservation("c", "ab", "FailoverHostActive"))
    before = cluster.items(RESERVATIONS)
    helm.install(OBSERVE)
    own = pod()
    exporter = own.start(start).ready()
    assert exporter.status_of("a") == "protected"
    assert exporter.symptoms() == set()
    assert_doctor_is_content(own)
    exporter.stop()
    assert cluster.items(RESERVATIONS) == before

    deployment = f"/apis/apps/v1/namespaces/{namespace}/deployments/sparehost"
    kinds = (HYPERVISORS, VIRTUAL_MACHINES, RESERVATIONS)
    reading = {(verb, kind.plural, "*") for verb in ("list", "watch") for kind in kinds}
    reading.add(("get", "customresourcedefinitions", RESERVATIONS.crd_name))
    assert grants(cluster, namespace) == reading
    assert cluster.find(deployment)["spec"]["replicas"] == 1

    helm.install(BUILTIN)
    writing = {
        *((verb, "reservations", "*") for verb in ("get", "create", "update", "delete")),
        ("update", "reservations/status", "*"),
        *(("create", resource, "*") for resource in ("leases", "configmaps")),
        *((verb, "leases", "sparehost") for verb in ("get", "update")),
        *((verb, "configmaps", "sparehost-state") for verb in ("get", "update")),
    }
    until(lambda: grants(cluster, namespace) == reading | writing, lambda: grants(cluster, namespace))
    assert cluster.find(deployment)["spec"]["replicas"] == 2


def test_with_everything_on_the_pods_are_restricted_and_talk_over_tls(cluster, namespace, helm, pod, start):
    for kind in OPERATOR_KINDS:
        crd = open_crd(kind)
        crd["spec"]["scope"] = "Namespaced"
        assert cluster.http.post(CRDS, json=crd).status_code in (201, 409)
        until(lambda kind=kind: cluster.find(kind.path))
    authority = trustme.CA()
    certificate = authority.issue_cert("127.0.0.1")
    pems = {
        "ca.crt": authority.cert_pem,
        "tls.crt": certificate.cert_chain_pems[0],
        "tls.key": certificate.private_key_pem,
    }
    secrets = {"tls": {key: pem.bytes().decode() for key, pem in pems.items()}, "api": {"token": uuid.uuid4().hex}}
    for name, data in secrets.items():
        secret = {"metadata": {"name": name}, "stringData": data}
        cluster.http.post(f"/api/v1/namespaces/{namespace}/secrets", json=secret).raise_for_status()
    populate(cluster, "ab", "c")
    cluster.patch(HYPERVISORS, "b", status={"capacity": {"memory": "4Ti"}})
    values = {"secrets": {"tls": "tls", "apiToken": "api"}, "dashboard": {"pathPrefix": "/spares/"}}
    helm.install(BUILTIN | MONITORED | values)

    exporter_pod = pod()
    exporter = exporter_pod.start(start)
    dashboard_pod = pod("sparehost-dashboard", {f"https://sparehost.{namespace}.svc:9760": exporter.url})
    dashboard = dashboard_pod.start(start)
    trust = ssl.create_default_context()
    authority.configure_trust(trust)
    with httpx.Client(verify=trust, timeout=PATIENCE) as http:
        for url in (*exporter_pod.probe_urls(exporter), *dashboard_pod.probe_urls(dashboard)):
            assert http.get(url).status_code == 200, url
        assert http.get(f"{exporter.url}/api/v1/status").status_code == 401
        assert "sparehost_leader" in http.get(f"{exporter.url}/metrics").text
    dashboard.until(lambda: "targets-too-small" in dashboard.get("/spares/unprotected.csv").text)
    assert "KUBERNETES_SERVICE_HOST" not in dashboard_pod.environment

    for template in (exporter_pod.template, dashboard_pod.template):
        template["metadata"]["name"] = "admitted"
        response = cluster.http.post(f"/api/v1/namespaces/{namespace}/pods?dryRun=All", json=template)
        assert response.is_success, response.text
        assert template["spec"]["containers"][0]["securityContext"]["readOnlyRootFilesystem"]


@pytest.mark.parametrize("ip", ["127.0.0.1", pytest.param("::1", marks=needs_ipv6)])
def test_the_dashboard_reaches_the_leader_through_a_standby_in_either_address_family(
    cluster, namespace, helm, start, tmp_path, ip
):
    populate(cluster, "ab", "c")
    cluster.patch(HYPERVISORS, "b", status={"capacity": {"memory": "4Ti"}})
    helm.install(BUILTIN)
    leader, standby = (
        Pod(cluster, namespace, "sparehost", tmp_path / name, ip=ip).start(start).ready() for name in "ls"
    )
    service = {f"http://sparehost.{namespace}.svc:9760": standby.url}
    dashboard = Pod(cluster, namespace, "sparehost-dashboard", tmp_path / "d", service, ip).start(start)
    assert {urlsplit(pod.url).hostname for pod in (leader, standby, dashboard)} == {ip}
    [lease] = cluster.find(f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases")["items"]
    assert leader.url in lease["metadata"]["annotations"].values()
    assert standby.metrics().total("sparehost_leader") == 0
    dashboard.until(lambda: "targets-too-small" in dashboard.get("/unprotected.csv").text)


def test_a_missing_crd_is_created_and_outlives_upgrade_and_uninstall(cluster, helm):
    cluster.reset({kind: crd for kind, crd in usual_crds().items() if kind != RESERVATIONS})
    values = BUILTIN | {"crd": {"install": True}}
    helm.install(values)
    assert cluster.find(RESERVATION_CRD)["spec"]["versions"] == usual_crds()[RESERVATIONS]["spec"]["versions"]
    until(lambda: cluster.find(RESERVATIONS.path))
    cluster.create(RESERVATIONS, foreign_reservation("c", "ab"))

    helm.install(values)
    helm.run("rollback", "sparehost", "1")
    helm.install(BUILTIN)
    helm.run("uninstall", "sparehost")
    assert "deletionTimestamp" not in cluster.find(RESERVATION_CRD)["metadata"]
    assert set(cluster.items(RESERVATIONS)) == {"failover-host-c"}


def test_another_projects_crd_is_never_touched(cluster, helm):
    cluster.reset(usual_crds() | {RESERVATIONS: open_crd(RESERVATIONS)})
    before = cluster.find(RESERVATION_CRD)
    helm.install(BUILTIN | {"crd": {"install": True}})
    helm.run("uninstall", "sparehost")
    assert cluster.find(RESERVATION_CRD) == before
