"""What the chart renders."""

import json
import re

import pytest
import yaml

from alerts.forms import RULE_FILE
from deploy.grafana.dashboard import dashboard_json
from sparehost import __version__
from tests.support.alerts.stories import promtool_tests
from tests.support.alerts.timeline import JOB, Timeline, assert_promtool_passes
from tests.support.helm import BUILTIN, CHART, MONITORED, Helm

SECRETS = {"secrets": {"apiToken": "token", "tls": "certificate", "scheduler": "cortex"}}


@pytest.fixture
def helm(tmp_path):
    return Helm(tmp_path)


def rules(helm, release="sparehost", **alerts):
    resources = helm.render(BUILTIN | MONITORED | {"alerts": alerts}, release)
    return next(resource["spec"] for (kind, _), resource in resources.items() if kind == "PrometheusRule")


@pytest.mark.parametrize("values", [{}, BUILTIN, BUILTIN | MONITORED | SECRETS])
def test_the_chart_passes_lint(helm, values):
    assert "0 chart(s) failed" in helm.run("lint", "--strict", CHART, values=values).stdout


def test_the_chart_has_the_programs_version():
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == __version__


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({}, "set config.schedulerUrl"),
        ({"config": {"scheduler": "builtin", "mode": "watch"}}, "/config/mode"),
        ({"config": {"scheduler": "builtin", "ratio": 10}}, "/config/ratio"),
        ({"config": {"scheduler": "builtin", "cover": "oneway"}}, "/config/cover"),
        ({"config": {"scheduler": "builtin", "interval": "soon"}}, "/config/interval"),
        ({"config": {"scheduler": "builtin", "store": "sqlite"}}, "store"),
        ({"config": {"scheduler": "builtin", "shard": "East, West"}}, "/config/shard"),
        ({"config": {"scheduler": "builtin", "monitorNotifications": True}}, "needs secrets.notifications"),
        (BUILTIN | {"kvm": {"enable": True}}, "enable"),
        (BUILTIN | {"alerts": {"disabled": ["SparehostStaled"]}}, "/alerts/disabled"),
        (BUILTIN | {"alerts": {"downHostDelay": "3"}}, "/alerts/downHostDelay"),
        (BUILTIN | {"alerts": {"downHostDelay": "0m"}}, "/alerts/downHostDelay"),
        (BUILTIN | {"crd": {"install": True}}, "must see the cluster"),
    ],
)
def test_values_that_cannot_work_are_refused(helm, values, message):
    result = helm.run("template", CHART, values=values, check=False)
    assert result.returncode != 0
    assert message in result.stderr


def test_the_alerts_are_behind_the_kvm_switch(helm):
    assert ("PrometheusRule", "sparehost") not in helm.render(BUILTIN)
    assert ("PrometheusRule", "sparehost") in helm.render(BUILTIN | {"kvm": {"enabled": True}})


def test_the_charts_rules_pass_the_same_stories(helm, tmp_path):
    # There, the chart's alert has the release's labels. The next test covers it.
    stories = [test for test in promtool_tests() if test["name"] != "no target at all pages"]
    assert_promtool_passes(tmp_path, rules(helm, targetLabels=JOB), *stories)


@pytest.mark.parametrize("own_end", [None, 30])
def test_a_release_alerts_on_itself_alone_even_if_it_was_never_scraped(helm, tmp_path, own_end):
    timeline, own = Timeline(), {"namespace": "ops", "job": "sparehost-east"}
    for other in (own | {"namespace": "other"}, own | {"job": "sparehost-west"}):
        timeline.exporter(target=other, passes_end=7).report("zone_frozen", {0: 1})
    if own_end:
        timeline.exporter(target=own, end=own_end)
    timeline.fires("SparehostStalled", (own_end or 0) + 5, target=own)
    assert_promtool_passes(tmp_path, rules(helm, "east"), timeline.as_test("scope"))


@pytest.mark.parametrize(("delay", "unattended", "stuck"), [("1m", 11, 20), (None, 13, 20), ("15m", 25, 25)])
def test_the_delay_of_the_page_for_a_down_host_can_be_set(helm, tmp_path, delay, unattended, stuck):
    timeline = Timeline(30)
    exporter = timeline.exporter()
    exporter.down("h1", {10: 5})
    exporter.down("h2", {10: 5}, {10: 1}, "az2")
    timeline.fires("SparehostVMsOnDownHost", unattended, zone="az1", failed_at="600")
    timeline.fires("SparehostVMsOnDownHost", stuck, zone="az2", failed_at="600")
    assert_promtool_passes(tmp_path, rules(helm, targetLabels=JOB, downHostDelay=delay), timeline.as_test("delay"))


def test_alerts_take_the_operators_labels_and_links_and_can_be_left_out(helm):
    links = {"dashboardUrl": "https://ops.example/sparehost/", "runbookUrl": "https://docs.example/runbooks"}
    spec = rules(helm, labels={"support_group": "compute"}, disabled=["SparehostAborting"], **links)
    alerts = {rule["alert"]: rule for rule in spec["groups"][0]["rules"] if "alert" in rule}
    shipped = {rule.get("alert") for rule in yaml.safe_load(RULE_FILE.read_text())["groups"][0]["rules"]}
    assert set(alerts) == shipped - {None, "SparehostAborting"}
    stalled = alerts["SparehostStalled"]
    assert stalled["labels"] == {"severity": "critical", "support_group": "compute"}
    assert stalled["annotations"]["runbook_url"] == "https://docs.example/runbooks/SparehostStalled.md"
    assert '"https://ops.example/sparehost" }}/troubleshooting' in stalled["annotations"]["dashboard_url"]


def test_no_placeholder_is_left_in_the_rules(helm):
    assert not re.findall(r"__[A-Z_]+__", json.dumps(rules(helm)))


def test_one_way_cover_and_a_wish_for_no_spares_reach_the_exporter(helm):
    wanted = {"cover": "one-way", "ratio": 0, "minimum": 0}
    resources = helm.render({"config": {"scheduler": "builtin", **wanted}})
    assert wanted.items() <= json.loads(resources["ConfigMap", "sparehost-config"]["data"]["config.json"]).items()


def test_the_config_map_for_grafana_holds_the_dashboard(helm):
    config_map = helm.render(BUILTIN)["ConfigMap", "sparehost-grafana"]
    assert config_map["metadata"]["labels"]["grafana_dashboard"] == "1"
    assert json.loads(config_map["data"]["sparehost.json"]) == json.loads(dashboard_json())


def test_each_service_reaches_its_own_pods_and_only_the_exporter_is_scraped(helm):
    resources = helm.render(BUILTIN | MONITORED | SECRETS)
    names = ("sparehost", "sparehost-dashboard")
    pods = {name: resources["Deployment", name]["spec"]["template"] for name in names}
    for name in names:
        service, [container] = resources["Service", name]["spec"], pods[name]["spec"]["containers"]
        assert [n for n in names if service["selector"].items() <= pods[n]["metadata"]["labels"].items()] == [name]
        [port] = container["ports"]
        assert service["ports"] == [{"name": "http", "port": port["containerPort"], "targetPort": port["name"]}]
        assert f"[::]:{port['containerPort']}" in json.dumps(container)

    monitor = resources["ServiceMonitor", "sparehost"]["spec"]
    wanted = monitor["selector"]["matchLabels"].items()
    assert [name for name in names if wanted <= resources["Service", name]["metadata"]["labels"].items()] == [names[0]]
    secured = [(endpoint["scheme"], endpoint["tlsConfig"]["serverName"]) for endpoint in monitor["endpoints"]]
    assert secured == [("https", "sparehost.ops.svc")] * 2


def test_a_change_of_settings_replaces_the_pods(helm):
    before, after = (
        helm.render({"config": {"scheduler": "builtin", "minimum": minimum}})["Deployment", "sparehost"]
        for minimum in (1, 2)
    )
    assert before["spec"]["template"] != after["spec"]["template"]


@pytest.mark.parametrize("has_ca", [False, True])
def test_the_secret_for_notifications_is_mounted_where_the_settings_look(helm, has_ca):
    resources = helm.render(BUILTIN | {"secrets": {"notifications": "broker", "notificationsHasCa": has_ca}})
    config = json.loads(resources["ConfigMap", "sparehost-config"]["data"]["config.json"])
    pod = resources["Deployment", "sparehost"]["spec"]["template"]["spec"]
    [volume] = [v["name"] for v in pod["volumes"] if v.get("secret") == {"secretName": "broker"}]
    [folder] = [mount["mountPath"] for mount in pod["containers"][0]["volumeMounts"] if mount["name"] == volume]
    assert config["notificationUrlFile"] == f"{folder}/url"
    assert config.get("notificationCaFile") == (f"{folder}/ca.crt" if has_ca else None)
