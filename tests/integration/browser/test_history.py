"""Incidents and events in a browser. A real exporter starts on the state that an earlier one has left."""

import csv
import time
from contextlib import closing

import pytest
from playwright.sync_api import expect

from tests.support import bad_week as week
from tests.support.browser import Visitor
from tests.support.fleets import with_vm, write
from tests.support.processes import Service
from tests.support.services import MARKUP, run_arguments, settled


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("week")
    (folder / "state").mkdir()
    with closing((rig := week.live_through_the_week(folder / "state", time.time() - 6.5 * week.DAY)).store):
        exporter = Service(folder / "exporter.log", *run_arguments(folder, rig.document))
    try:
        dashboard = Service(folder / "dashboard.log", "dashboard", "--exporter", settled(exporter).url)
        yield dashboard, folder / "fleet.json", rig.document
        dashboard.stop()
    finally:
        exporter.stop()


@pytest.mark.long
def test_clicks_lead_from_the_list_to_the_vms_of_one_project_as_a_file(browser, site):
    with Visitor(browser, site[0].url) as visitor:
        page = visitor.open("incidents")
        page.get_by_label("From (UTC)").fill("4d")
        page.get_by_label("Until (UTC)").fill("2d")
        page.keyboard.press("Enter")
        expect(page.locator("tbody tr")).to_have_count(1)
        page.get_by_role("link", name="Incident 2").click()
        expect(page.locator(".verdict")).to_contain_text("Some VMs were not seen running again.")
        expect(page.locator(".affected")).to_contain_text(MARKUP)
        assert page.locator("img, a[href^='//']").count() == 0
        page.locator("tr", has_text="shop").get_by_role("link", name="1 VM").click()
        expect(page.locator(".affected tbody tr")).to_have_count(1)
        with page.expect_download() as download:
            page.get_by_role("link", name="Export the VMs as CSV").click()
        rows = csv.DictReader(download.value.path().read_text().splitlines())
        assert [(row["vm_name"], row["outcome"]) for row in rows] == [(f"'{week.FORMULA}", "not-started")]
        assert download.value.suggested_filename == "incident-2.csv"

        page.get_by_role("link", name="Events of that time").click()
        expect(page.locator("tr", has_text="protected → down")).to_contain_text([week.INCOMPLETE])
        page.get_by_role("link", name="last 7 days").click()
        expect(page.locator("tr", has_text="protected → down")).to_have_count(3)
        expect(page.get_by_label("Until (UTC)")).to_have_value("")


def test_the_pages_fit_a_phone_in_the_dark_and_an_incident_closes_while_one_looks(browser, site):
    dashboard, fleet_file, document = site
    with Visitor(browser, dashboard.url, width=390, color_scheme="dark") as visitor:
        for path in ("incidents", "events", "incident?id=1", "incident?id=3"):
            page = visitor.open(path)
            expect(page.locator("tbody tr").first).to_be_visible()
            assert page.evaluate("document.documentElement.scrollWidth") == 390, path
        expect(page.locator(".verdict")).to_contain_text("1 of 2 VMs is not back.")
        write(fleet_file, with_vm(document, week.WAITING, host=week.SPARE))
        expect(page.locator(".verdict")).to_contain_text("Its VMs were evacuated.")
        expect(page.locator("tr", has_text="mail-1")).to_contain_text(week.SPARE)
