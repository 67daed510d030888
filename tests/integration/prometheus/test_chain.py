"""The exporter, Prometheus, Alertmanager and a webhook, with the shipped rules and example configurations."""

import contextlib
import re
import time
from datetime import datetime

import pytest

from alerts.forms import RULE_FILE
from sparehost.model.units import parse_duration
from tests.support.alerts.targets import serving
from tests.support.cortex import CortexStandIn
from tests.support.exported import TROUBLED_FLEET
from tests.support.fleets import numbered, simple, vm, with_state, without_vms, write
from tests.support.monitoring import alertmanager, prometheus, webhook
from tests.support.tools import ROOT
from tests.support.waiting import until

EXAMPLES = ROOT / "deploy" / "examples"


def sped_up(path, minute, addresses=None):
    """The file with so many seconds for each minute, and with the test's own addresses."""
    text = re.sub(r"\b\d+[smhd]\b", lambda m: f"{max(1, parse_duration(m[0]) * minute // 60):.0f}s", path.read_text())
    for shipped, own in (addresses or {}).items():
        assert shipped in text
        text = text.replace(shipped, own)
    return text


@contextlib.contextmanager
def watching(folder, *targets, minute=1):
    """Yields Prometheus, and a function that gives the alerts that have reached the pager.

    Each alert also has the key of its `group`, by which a pager tells pages apart.
    """
    rules = folder / "sparehost.rules.yaml"
    rules.write_text("groups: []")
    with contextlib.ExitStack() as stack:
        hook, received = stack.enter_context(webhook())
        routes = sped_up(EXAMPLES / "alertmanager.yaml", minute, {"127.0.0.1:5001": hook})
        manager = stack.enter_context(alertmanager(folder, routes))
        addresses = {
            "127.0.0.1:9093": manager.address,
            "127.0.0.1:9760": ", ".join(url.removeprefix("http://") for url in targets),
        }
        server = stack.enter_context(prometheus(folder, sped_up(EXAMPLES / "prometheus.yaml", minute, addresses)))
        # Prometheus takes five seconds to find a target, which at this speed would be a stall.
        until(lambda: server.query("sparehost_leader"), "the first scrape")
        rules.write_text(sped_up(RULE_FILE, minute))
        server.reload()

        def pages():
            messages = [message for message in received if message["receiver"] == "pager"]
            return [a | {"group": m["groupKey"]} for m in messages for a in m["alerts"]]

        yield server, pages
        assert {rule["health"] for group in server.api("rules")["groups"] for rule in group["rules"]} == {"ok"}


def alerts_in(server, state):
    return {(labels["alertname"], labels.get("zone")) for labels, _ in server.query(f'ALERTS{{alertstate="{state}"}}')}


def test_a_failing_scheduler_gives_one_page_which_resolves_once_it_is_back(tmp_path, start):
    fleet = simple("ab", "c")
    with CortexStandIn(fleet) as cortex:
        options = ("--interval", "2s", "--scheduler-url", cortex.url, "--state-dir", tmp_path / "state")
        exporter = start("run", "--fleet", write(tmp_path / "fleet.json", fleet), *options).ready()
        with watching(tmp_path, exporter.url) as (server, pages):
            cortex.fail()
            firing = {(name, None) for name in ("SparehostStalled", "SparehostAborting", "SparehostSchedulerErrors")}
            until(lambda: pages() and alerts_in(server, "firing") == firing, lambda: alerts_in(server, "firing"))
            [page] = pages()
            assert (page["labels"]["alertname"], page["status"]) == ("SparehostStalled", "firing")
            assert page["annotations"]["description"].startswith("No pass has completed")

            cortex.mend()
            until(lambda: len(pages()) > 1, "the page to resolve")
            assert [(alert["labels"], alert["status"]) for alert in pages()[1:]] == [(page["labels"], "resolved")]


def test_a_down_host_and_a_zone_outage_give_one_page_each(tmp_path, start):
    exporter = start("run", "--fleet", write(tmp_path / "fleet.json", TROUBLED_FLEET), "--state-dir", tmp_path).ready()
    with watching(tmp_path, exporter.url) as (server, pages):
        until(lambda: len(pages()) > 1, pages)
        expected = {("SparehostVMsOnDownHost", "az2"), ("SparehostZoneFrozen", "az3")}
        assert {(alert["labels"]["alertname"], alert["labels"]["zone"]) for alert in pages()} == expected
        [down] = [alert for alert in pages() if alert["labels"]["zone"] == "az2"]
        assert down["annotations"]["description"].endswith("has a place for each of them.")
        assert [(labels["zone"], vms) for labels, vms in server.query("sparehost:unplaced_vms:held")] == [("az1", 1)]
        assert alerts_in(server, "pending") == {
            ("SparehostVMsUnprotected", "az1"),
            ("SparehostVMsUnprotected", "az2"),
            ("SparehostPartitionWithoutSpare", "az2"),
        }


@pytest.mark.long
def test_a_rack_pages_once_a_further_host_again_and_a_stuck_evacuation_late(tmp_path, start, minute=4):
    """At first two targets show the exporter, like replicas that both lead. Later a third shows its successor."""
    fleet = simple(numbered(12), numbered(4, "spare"))
    fleet["vms"] += [vm("h00", "-2"), vm("h05", "-2")]
    file = write(tmp_path / "fleet.json", fleet)
    command = ("run", "--fleet", file, "--state-dir", tmp_path / "state")
    exporter, successors = start(*command).ready(), []

    def fail(host):
        nonlocal fleet
        fleet, now = with_state(fleet, "down", host), time.time()
        write(file, fleet)
        until(lambda: server.query(f'sparehost:down_host_vms:held{{host="{host}"}}'), host, timeout=60 + minute)
        return now

    def page(number):
        until(lambda: len(pages()) >= number, pages, timeout=60 + 12 * minute)
        return pages()[number - 1]

    def minutes_until(alert, since):
        return (datetime.fromisoformat(alert["startsAt"]).timestamp() - since) / minute

    with (
        serving(lambda: successors[0].metrics().text if successors else None) as successor,
        watching(tmp_path, exporter.url, exporter.url.replace("127.0.0.1", "localhost"), successor, minute=minute) as (
            server,
            all_pages,
        ),
    ):

        def pages():
            """At this speed, a restart may last long enough to be a stall."""
            return [alert for alert in all_pages() if alert["labels"]["alertname"] != "SparehostStalled"]

        rack_failed = fail("h00")
        fail("h01")
        rack = page(1)
        assert rack["annotations"]["summary"] == "VMs on down hosts in az1: 3. Hosts: h00, h01"
        assert "By host: h00 (2), h01 (1)." in rack["annotations"]["description"]
        assert rack["annotations"]["dashboard_url"] == "http://127.0.0.1:8050/?zone=az1"
        assert 3 <= minutes_until(rack, rack_failed) < 10

        exporter.stop()
        successors.append(start(*command).ready())
        fleet["vms"] = [own | {"rebuilding": own["id"] == "vm-h05"} for own in fleet["vms"]]
        stuck_failed = fail("h05")
        until(
            lambda: server.query(f'sparehost:down_host_failed_at{{host="h05"}} offset {3 * minute}s'),
            timeout=60 + 3 * minute,
        )
        fail("h03")
        further, stuck = page(2), page(3)
        assert further["annotations"]["summary"] == "VMs on down hosts in az1: 1. Hosts: h03"
        assert stuck["annotations"]["summary"] == "VMs on down hosts in az1: 2. Hosts: h05"
        assert minutes_until(stuck, stuck_failed) >= 10
        assert len({alert["group"] for alert in (rack, further, stuck)}) == 3

        write(file, without_vms(fleet, "h00", "h01"))
        assert (page(4)["labels"], page(4)["status"]) == (rack["labels"], "resolved")
        assert [alert["status"] for alert in pages()] == ["firing", "firing", "firing", "resolved"]
