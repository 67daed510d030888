"""The overview during a failure, and the frame around every page."""

import csv
import re
import secrets

import pytest
from playwright.sync_api import expect

from sparehost.client import ExporterClient
from sparehost.report.activity import Fault, FaultKind
from tests.support.browser import Visitor
from tests.support.fleets import simple, vm, with_state, write
from tests.support.services import dashboard_of, run_arguments, settled, start_demo

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def token_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("token") / "token"
    path.write_text(secrets.token_urlsafe())
    return path


@pytest.fixture(scope="module")
def demo(tmp_path_factory, token_file):
    service = start_demo(tmp_path_factory.mktemp("demo"), "--api-token-file", token_file)
    yield service.ready()
    service.stop()


@pytest.fixture
def visitor(browser, demo):
    with Visitor(browser, dashboard_of(demo), width=1280) as visitor:
        yield visitor


@pytest.fixture
def fail(demo, token_file):
    client, failed = ExporterClient(demo.url, token_file), []

    def fail_host(name):
        client.inject(Fault(kind=FaultKind.FAIL_HOST, host=name))
        failed.append(name)
        demo.until(lambda: demo.api("hosts")[name]["state"] == "down")

    yield fail_host
    for name in failed:
        client.inject(Fault(kind=FaultKind.RECOVER_HOST, host=name))
    demo.until(lambda: all(demo.api("hosts")[name]["state"] != "down" for name in failed))
    client.close()


def test_an_excluded_host_is_named_as_down_with_an_event(visitor, fail):
    fail("az3-lab-01")
    page = visitor.open()
    expect(page.locator("h1")).to_contain_text("1 host is down with 10 VMs")
    expect(page.locator(".urgent h2")).to_contain_text("az3-lab-01 is down")
    expect(page.locator(".events li", has_text="az3-lab-01").first).to_contain_text("down")
    page.locator(".urgent h2").get_by_role("link").click()
    expect(page.locator(".eyebrow")).to_have_text("Host")
    expect(page.locator(".checklist")).to_contain_text("sparehost evacuate az3-lab-01 --without-spare")


def test_a_dead_spare_is_down_on_every_page(visitor, fail, demo):
    fail("az3-gen-21")
    demo.until(lambda: demo.api("hosts")["az3-gen-21"]["status"] == "idle")
    expect(visitor.open().locator(".checklist", has_text="az3-gen-21 is down")).to_contain_text("It was a spare until")
    for path in ("host?name=az3-gen-21", "unprotected?status=down&view=list", "search?q=az3-gen-2"):
        page = visitor.open(path)
        expect(page.locator(":is(h1, tr)", has_text="az3-gen-21").locator(".badge").first).to_have_text("down")
        expect(page.locator("main")).not_to_contain_text(re.compile("nothing is at risk|give it the size", re.I))


def test_a_dead_host_that_has_been_evacuated_stays_down_and_tells_what_happened(browser, start, tmp_path):
    exporter = settled(start(*run_arguments(tmp_path, fleet := simple("ab", "c"), "1s")))
    write(tmp_path / "fleet.json", fleet := with_state(fleet, "down", "a"))
    with Visitor(browser, start("dashboard", "--exporter", exporter.url).url) as visitor:
        page = visitor.open("host?name=a")
        expect(page.locator(".next")).to_contain_text("Power the host off")
        write(tmp_path / "fleet.json", fleet | {"vms": [vm("a") | {"host": "c"}, vm("b")]})
        expect(page.locator(".next")).to_contain_text("Repair the host")
        assert exporter.status_of("a") == "idle"
        expect(page.locator("h1 .badge")).to_have_text("down")
        for path in ("host?name=a", ""):
            expect(visitor.open(path).locator(".checklist")).to_contain_text("It failed with 1 VM: 1 running again.")


def test_a_failure_is_not_pushed_out_of_the_events_by_its_neighbours(browser, start, tmp_path):
    fleet = simple([f"n{number:02}" for number in range(30)], ["spare"])
    exporter = settled(start(*run_arguments(tmp_path, fleet, "1s"), "--ratio", 0))
    write(tmp_path / "fleet.json", with_state(fleet, "down", "n07"))
    exporter.until(lambda: exporter.status_of("n07") == "down")
    exporter.more_passes()
    with Visitor(browser, start("dashboard", "--exporter", exporter.url).url) as visitor:
        events = visitor.open().locator(".events")
        expect(events).to_contain_text("n07 protected → down")
        expect(events).to_contain_text(re.compile(r"and 2\d more protected → "))


def test_the_total_of_vms_at_risk_is_the_same_everywhere(browser, dashboard):
    with Visitor(browser, dashboard.url) as visitor:
        page = visitor.open()
        link = page.locator(".verdict").get_by_role("link", name="VMs at risk")
        total = int(link.inner_text().split()[0])
        link.click()
        expect(page.locator(".lead")).to_contain_text(f"with {total} VMs at risk")
        with page.expect_download() as download:
            page.get_by_role("link", name="Export CSV").click()
        rows = csv.DictReader(download.value.path().read_text().splitlines())
        assert sum(int(row["vms_at_risk"]) for row in rows) == total
        page.get_by_role("link", name="Troubleshooting").click()
        expect(page.locator(".steps .total td").last).to_have_text(str(total))
        page.locator("tr", has_text="Is not down").get_by_role("link", name="2 hosts").click()
        expect(page.locator(".lead")).to_contain_text("2 hosts are down")


def test_a_command_is_copied_whole_and_the_runbook_opens_without_the_internet(browser, dashboard):
    with Visitor(browser, dashboard.url, permissions=["clipboard-read"]) as visitor:
        page = visitor.open("?zone=az4")
        page.locator(".checklist").first.get_by_role("button", name="Copy").first.click()
        copied = page.evaluate("navigator.clipboard.readText()")
        assert copied == "openstack compute service set --down stranded nova-compute"
        page.get_by_role("link", name="Runbook").first.click()
        page.locator("a[href$='evacuate.md#vms-that-need-a-decision']").first.click()
        expect(page.get_by_role("heading", name="VMs that need a decision")).to_be_in_viewport()


def test_the_navigation_is_one_line_on_a_laptop_and_leads_to_every_page(visitor):
    page, reached = visitor.open(), set()
    groups = page.locator("#navigation a")
    assert len({link.bounding_box()["y"] for link in groups.all()}) == 1
    assert page.locator(".top").bounding_box()["height"] < 60
    for group in groups.all():
        group.click()
        expect(group).to_have_attribute("aria-current", "true")
        reached |= {link.get_attribute("href") for link in (group, *page.locator("#pages a").all())}
    assert reached >= {"./advice", "./incidents", "./events", "./unprotected", "./graph", "./spares", "./pools"}
