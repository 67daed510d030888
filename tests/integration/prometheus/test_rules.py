import re
import subprocess

import pytest
import yaml

from alerts.forms import RULE_FILE, alert_names
from sparehost.report.symptoms import Symptom
from tests.support.alerts.stories import STORIES
from tests.support.alerts.timeline import JOB, Timeline, assert_promtool_passes
from tests.support.tools import ROOT, tool

RULES = yaml.safe_load(RULE_FILE.read_text())
ALERTS = {rule["alert"]: rule for rule in RULES["groups"][0]["rules"] if "alert" in rule}
DASHBOARD = "http://127.0.0.1:8050"
WHAT_TO_DO = (
    "No evacuation has begun, or it is stuck. "
    "The VMs stay down until their host comes back, or until you power it off and evacuate it."
)


@pytest.mark.parametrize("story", STORIES)
def test_exactly_the_expected_alerts_fire(story, tmp_path):
    assert_promtool_passes(tmp_path, RULES, STORIES[story].as_test(story))


def test_promtool_finds_no_fault_in_the_rule_file():
    subprocess.run([tool("promtool"), "check", "rules", "--lint-fatal", RULE_FILE], check=True)


def test_the_prometheus_rule_has_the_same_rules():
    resource = yaml.safe_load((ROOT / "alerts" / "prometheusrule.yaml").read_text())
    assert (resource["kind"], resource["spec"]) == ("PrometheusRule", RULES)


def test_every_alert_fires_in_some_story():
    fired = {labels["alertname"] for timeline in STORIES.values() for labels, *_ in timeline.firings}
    assert fired == set(ALERTS) == set(alert_names())


@pytest.mark.parametrize("name", ALERTS)
def test_every_alert_has_a_runbook_and_is_listed_with_its_severity(name):
    runbook = (ROOT / ALERTS[name]["annotations"]["runbook_url"]).read_text()
    assert re.findall(r"^#{1,2} (.+)", runbook, re.MULTILINE) == [name, "Meaning", "Impact", "Diagnosis", "Mitigation"]
    row = f"| [{name}](../runbooks/{name}.md) | {ALERTS[name]['labels']['severity']} |"
    assert row in (ROOT / "docs" / "reference" / "alerts.md").read_text()


def test_every_runbook_belongs_to_an_alert():
    assert {path.stem for path in (ROOT / "docs" / "runbooks").iterdir()} == set(ALERTS)


def test_the_rules_name_only_symptoms_that_exist():
    named = re.findall(r'symptom=~?"?([a-z|-]+)', RULE_FILE.read_text())
    assert named
    assert {symptom for choices in named for symptom in choices.split("|")} <= set(Symptom)


def assert_annotation(folder, timeline, alert, minute, key, text):
    labels = next(labels for labels, *_ in timeline.firings if labels["alertname"] == alert)
    rule = ALERTS[alert] | {"annotations": {key: ALERTS[alert]["annotations"][key]}}
    records = [other for other in RULES["groups"][0]["rules"] if "record" in other]
    expected = {"exp_labels": labels | rule["labels"], "exp_annotations": {key: text}}
    check = {"eval_time": f"{minute}m", "alertname": alert, "exp_alerts": [expected]}
    test = {"interval": "1m", "input_series": timeline.inputs(), "alert_rule_test": [check]}
    assert_promtool_passes(folder, {"groups": [{"name": "one", "rules": [*records, rule]}]}, test)


@pytest.mark.parametrize(
    ("story", "cause"),
    [
        ("an exporter that is gone pages whatever its interval", "No exporter answers."),
        ("replicas without a leader give one page", "No replica holds the lease."),
        (
            "an unreadable inventory pages without waiting for the interval",
            "The exporter cannot read the inventory or the store.",
        ),
        (
            "an exporter that never completes a pass pages",
            "No pass has completed for three intervals, or the exporter hangs.",
        ),
    ],
)
def test_the_page_for_a_stall_names_its_cause(story, cause, tmp_path):
    text = f"{cause} The stored reservations stay, but a host that shows as protected may not be."
    assert_annotation(tmp_path, STORIES[story], "SparehostStalled", 30, "description", text)


@pytest.mark.parametrize(
    ("story", "text"),
    [
        (
            "a masakari that goes away warns across a restart",
            "Masakari cannot be read. If it is down, it recovers no host.",
        ),
        (
            "segments that cannot be kept in step warn even if masakari was never readable",
            "Masakari's segments do not follow the plan, so it may send VMs to the wrong host.",
        ),
    ],
)
def test_the_warning_for_errors_of_masakari_names_its_cause(story, text, tmp_path):
    assert_annotation(tmp_path, STORIES[story], "SparehostMasakariErrors", 45, "description", text)


def beside_others_in_doubt(timeline):
    """The exporter to test. Another zone and another installation have figures that must not get into its texts."""
    own = timeline.exporter()
    for exporter, zone in ((own, "az2"), (timeline.exporter(target=JOB | {"region": "west"}), "az1")):
        exporter.report("zone_unplaced_vms", {0: 70}, zone)
        exporter.report("unchecked_vms", {0: 0}, zone)
        exporter.report("down_host_vms", {timeline.minutes - 2: 70}, zone, host="h1", landing="")
        exporter.report("down_host_recoverable_vms", {timeline.minutes - 2: 0}, zone, host="h1")
    return own


@pytest.mark.parametrize(
    ("recoverable", "stalls_at", "outlook"),
    [
        (5, 99, " The command sparehost evacuate has a place for each of them."),
        (3, 99, " Number of them that may find no place: 2."),
        (None, 99, ""),
        (5, 20, ""),
    ],
)
def test_the_page_for_a_down_host_says_whether_its_vms_have_a_place(recoverable, stalls_at, outlook, tmp_path):
    timeline = Timeline(30)
    exporter = beside_others_in_doubt(timeline)
    exporter.down("h1", {2: 5})
    exporter.report("down_host_recoverable_vms", {0: 0, 5: recoverable}, host="h1")
    exporter.problem("stalled", stalls_at)
    timeline.fires("SparehostVMsOnDownHost", 5, zone="az1", failed_at="120")
    text = f"Number of VMs on down hosts: 5. By host: h1 (5). {WHAT_TO_DO}{outlook}"
    assert_annotation(tmp_path, timeline, "SparehostVMsOnDownHost", 30, "description", text)


@pytest.mark.parametrize(
    ("hosts", "named"),
    [
        (["h2", "h1"], "h1, h2"),
        (list("abcde"), "a, b, c, d, e"),
        (list("abcdefg"), "a, b, c, d, e and more"),
        (['{{ $value }}"} or vector(1) %s <b>\\'], '{{ $value }}"} or vector(1) %s <b>\\'),
    ],
)
def test_the_page_names_the_hosts_of_its_own_failure_as_text(hosts, named, tmp_path):
    timeline = Timeline(20)
    exporter, other = timeline.exporter(), timeline.exporter(target=JOB | {"region": "west"})
    for host in hosts:
        exporter.down(host, {10: 3})
    for owner, zone, since in ((exporter, "az1", 5), (exporter, "az2", 10), (other, "az1", 10)):
        owner.down(f"other-{zone}", {since: 70, 15: 69}, {since: 1}, zone)
    timeline.fires("SparehostVMsOnDownHost", 13, zone="az1", failed_at="600")
    text = f"VMs on down hosts in az1: {3 * len(hosts)}. Hosts: {named}"
    assert_annotation(tmp_path, timeline, "SparehostVMsOnDownHost", 20, "summary", text)


@pytest.mark.parametrize(
    ("story", "ending"),
    [
        (
            "a zone outage gives one page across a restart",
            " Number of VMs on down hosts: 30. By host: h1 (10), h2 (10), h3 (10).",
        ),
        ("short hosts add nothing to a freeze or to its end", ""),
    ],
)
def test_the_page_for_a_frozen_zone_names_its_down_hosts(story, ending, tmp_path):
    text = ALERTS["SparehostZoneFrozen"]["annotations"]["description"].partition(" {{")[0] + ending
    assert_annotation(tmp_path, STORIES[story], "SparehostZoneFrozen", 30, "description", text)


@pytest.mark.parametrize(
    ("unplaced", "unchecked", "outlook"),
    [
        (0, 0, "After one failure they would all come back in free room, but nothing holds that room."),
        (2, 1, "Number of them that may not come back in free room either: 3."),
    ],
)
def test_the_warning_for_unprotected_vms_says_whether_they_would_come_back(unplaced, unchecked, outlook, tmp_path):
    timeline = Timeline(130)
    exporter = beside_others_in_doubt(timeline)
    exporter.report("vms", {0: 50}, status="unprotected")
    for name, count in (("protected_vms", 0), ("zone_unplaced_vms", unplaced), ("unchecked_vms", unchecked)):
        exporter.report(name, {0: count})
    timeline.fires("SparehostVMsUnprotected", 121, zone="az1")
    text = f"For two hours there have been VMs that no ready spare would take. Number of VMs: 50. {outlook}"
    assert_annotation(tmp_path, timeline, "SparehostVMsUnprotected", 130, "description", text)


@pytest.mark.parametrize(
    ("alert", "minute", "view"),
    [
        ("SparehostStalled", 30, "/troubleshooting?symptom=stalled"),
        ("SparehostVMsOnDownHost", 30, "/?zone=az1"),
        ("SparehostZoneFrozen", 20, "/troubleshooting?symptom=frozen"),
        ("SparehostReconcileErrors", 30, "/troubleshooting?symptom=failing-writes"),
        ("SparehostSecondWriter", 26, "/troubleshooting?symptom=foreign-reservations"),
        ("SparehostSecondWriter", 40, "/troubleshooting?symptom=contested"),
        ("SparehostAborting", 30, "/troubleshooting?symptom=aborting"),
        ("SparehostSchedulerErrors", 30, "/troubleshooting?symptom=scheduler-errors"),
        ("SparehostPartitionWithoutSpare", 80, "/partition?id=p1"),
        ("SparehostVMsUnprotected", 140, "/unprotected?zone=az1"),
        ("SparehostVMsWouldStayDown", 40, "/unprotected?zone=az1&recovery=short"),
        ("SparehostVMsNotEvacuable", 40, "/unprotected?zone=az1&recovery=short"),
        ("SparehostRoomLow", 80, "/advice"),
        ("SparehostMonitorFailing", 30, "/troubleshooting?symptom=monitor-failing"),
        ("SparehostNovaErrors", 45, "/troubleshooting?symptom=nova-errors"),
        ("SparehostSparesNotHeld", 30, "/troubleshooting?symptom=spares-not-held"),
        ("SparehostMaintenanceOverdue", 30, "/host?name=h1"),
        ("SparehostMasakariWouldFail", 75, "/masakari"),
        ("SparehostMasakariHostsMissing", 95, "/masakari?outcome=ignored"),
        ("SparehostMasakariErrors", 45, "/masakari"),
        ("SparehostBookingShort", 30, "/spares"),
        ("SparehostDrainsFailing", 50, "/spares"),
        ("SparehostSparesMisplaced", 380, "/domains"),
        ("SparehostPoolsViolated", 80, "/pools"),
        ("SparehostSeveralLeaders", 20, "/"),
    ],
)
def test_an_alert_links_to_its_view(alert, minute, view, tmp_path):
    timeline = next(t for t in STORIES.values() if any(labels["alertname"] == alert for labels, *_ in t.firings))
    assert_annotation(tmp_path, timeline, alert, minute, "dashboard_url", DASHBOARD + view)


def test_a_link_leads_to_the_installations_own_dashboard_with_the_zone_escaped(tmp_path):
    timeline, target = Timeline(), JOB | {"dashboard_url": "https://west.example/sparehost"}
    timeline.exporter(target=target).report("down_host_vms", {0: 3}, "a&b c", host="h1")
    timeline.fires("SparehostVMsOnDownHost", 11, target=target, zone="a&b c")
    link = "https://west.example/sparehost/?zone=a%26b+c"
    assert_annotation(tmp_path, timeline, "SparehostVMsOnDownHost", 30, "dashboard_url", link)
