"""A failure on the real Nova, followed in a browser from the alert's link to the closed incident."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from playwright.sync_api import expect

from tests.integration.openstack.moves.helpers import held, whereabouts
from tests.lab.launcher import VENV
from tests.support.browser import Visitor, chromium
from tests.support.tools import ROOT
from tests.support.waiting import PATIENCE, until


def link_of_the_alert(zone):
    """Below the dashboard's address."""
    groups = yaml.safe_load((ROOT / "alerts" / "prometheusrule.yaml").read_text())["spec"]["groups"]
    rule = next(rule for group in groups for rule in group["rules"] if rule.get("alert") == "SparehostVMsOnDownHost")
    return rule["annotations"]["dashboard_url"].partition("}}/")[2].replace("{{ urlquery $labels.zone }}", zone)


def step(page, title):
    return page.locator(".checklist li", has=page.locator("h3", has_text=title))


def paste(page, title, cloud):
    """Runs a step's command as it stands on the page, in a shell that has only the cloud's credentials."""
    command = step(page, title).locator(".command code").inner_text()
    path = os.pathsep.join([str(Path(sys.executable).parent), str(VENV / "bin"), os.environ["PATH"]])
    environment = os.environ | cloud.env | {"PATH": path}
    options = {"capture_output": True, "text": True, "timeout": PATIENCE * 3, "cwd": "/"}
    result = subprocess.run(["sh", "-c", command], input="y\n", env=environment, check=False, **options)
    assert result.returncode == 0, (command, result.stdout, result.stderr)


def by_the_checklist(page, cloud, servers):
    paste(page, "Force it down", cloud)
    expect(step(page, "Force it down")).to_have_class("ticked")
    paste(page, "Evacuate its 2 VMs", cloud)


def by_plain_nova(page, cloud, servers):
    cloud.force_down("n1")
    expect(step(page, "Force it down")).to_have_class("ticked")
    for server in servers:
        cloud.act(server, "evacuate", {"host": "n2"})
        if server == servers[0]:
            expect(step(page, "Evacuate its 1 VM")).to_contain_text("An evacuation has begun")


@pytest.mark.long
@pytest.mark.parametrize(("evacuate", "target"), [(by_the_checklist, "n4"), (by_plain_nova, "n2")])
def test_the_overview_leads_from_the_alert_to_the_closed_incident_and_back(cloud, operator, start, evacuate, target):
    servers = [cloud.boot("n1", "small", name=name)[0] for name in ("web-1", "db-1")]
    cloud.boot_all(["n2", "n3"], "small")
    exporter = operator.exporter("--hold", "all")
    exporter.until(lambda: held(cloud) == {"n4"} and exporter.status_of("n1") == "protected")
    dashboard = start("dashboard", "--exporter", exporter.url)
    cloud.kill("n1")
    exporter.until(lambda: exporter.status_of("n1") == "down")

    with chromium() as browser, Visitor(browser, dashboard.url) as visitor:
        page = visitor.open(link_of_the_alert(exporter.api("hosts")["n1"]["zone"]))
        expect(page.locator("h1")).to_have_text("1 host is down with 2 VMs, and all of them can come back on a spare.")
        expect(page.locator(".next")).to_contain_text("Power the host off")
        expect(page.locator(".ticked")).to_have_count(0)
        page.get_by_role("link", name="Runbook").click()
        expect(page.get_by_role("heading", name="Mitigation")).to_be_visible()
        page.go_back()

        evacuate(page, cloud, servers)
        expect(step(page, "Check that every VM is back")).to_have_class("ticked")
        expect(step(page, "Power the host off")).not_to_have_class("ticked")
        assert whereabouts(cloud, servers) == [(target, "ACTIVE")] * 2

        page.locator(".checklist").get_by_role("link", name="Incident", exact=True).click()
        expect(page.locator("main")).to_contain_text("Its VMs were evacuated.")
        for name in ("web-1", "db-1"):
            expect(page.locator("tr", has_text=name)).to_contain_text(re.compile(f"running again.*{target}"))

        page.get_by_role("link", name="Overview").click()
        expect(page.locator(".next")).to_contain_text("Repair the host")
        (cloud.folder / "dead" / "n1").unlink()
        until(lambda: not (cloud.folder / "stopped" / "n1").exists())
        paste(page, "End the forced down", cloud)
        expect(page.locator(".checklist")).to_have_count(0)
