"""The pages for simulated failures, domains, pools and spares in a real browser."""

from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from tests.support.browser import Visitor
from tests.support.processes import Service
from tests.support.services import MARKUP


@pytest.fixture(scope="module")
def dashboard(racked, tmp_path_factory):
    service = Service(tmp_path_factory.mktemp("dashboard") / "log", "dashboard", "--exporter", racked.url)
    yield service
    service.stop()


def test_a_choice_is_made_by_typing_and_clicking_lives_in_the_url_and_changes_nothing(browser, dashboard, racked):
    before = racked.api("plan")
    with Visitor(browser, dashboard.url) as visitor:
        page = visitor.open("host?name=b1")
        verdict, chosen, field = page.locator(".verdict"), page.locator(".removable"), page.locator(".picker input")
        page.get_by_role("link", name="What if it fails?").click()
        expect(page.locator(".landings [data-label='Evacuate to']")).to_have_text("a-spare")
        field.fill("a1")
        field.press("Enter")
        expect(verdict).to_contain_text("1 on spares and 1 in free room")
        expect(field).to_have_value("")
        expect(field).to_be_focused()
        field.fill("spare")
        field.press("Enter")
        page.locator(".addable", has_text="a-spare").click()
        expect(verdict).to_contain_text("1 of 2 VMs would stay down")
        page.reload()
        expect(chosen).to_have_text(["b1", "a1", "a-spare"])
        chosen.first.click()
        expect(verdict).to_contain_text("With 2 hosts failed")
        page.get_by_role("link", name="Clear").click()
        page.locator(".worst-domains").get_by_role("link", name="r1").click()
        expect(page.locator(".losses")).to_contain_text("over its limit")
        page.get_by_role("link", name="Another ratio").click()
        page.get_by_label("Minimum").fill("2")
        page.get_by_role("button", name="Calculate").click()
        expect(page.locator(".costs")).to_contain_text("1 → 2")
        assert "minimum=2" in page.url
    assert racked.api("plan") == before


def test_the_pages_fit_a_phone_and_names_from_the_cloud_stay_text(browser, dashboard):
    with Visitor(browser, dashboard.url, width=375, color_scheme="dark") as visitor:
        page = visitor.open()

        def check(title):
            expect(page.locator("h1")).to_contain_text(title)
            expect(page.locator("main")).to_contain_text(MARKUP)
            assert page.locator("img, a[href^='//']").count() == 0
            assert page.evaluate("document.documentElement.scrollWidth") == 375, title

        ways = {
            "Spares": ["1 degraded booking"],
            "Pools": ["Fix risks", "Pools"],
            "Failure domains": ["Explore", "Domains"],
        }
        for title, links in ways.items():
            for link in links:
                page.get_by_role("link", name=link, exact=True).click()
            check(title)
        page.locator(".domains").get_by_role("link", name=MARKUP).click()
        check(MARKUP)
        page.get_by_role("link", name="What if it fails?").click()
        check("What if")
        expect(page.locator(".landings")).to_contain_text("c-spare fails too")
        assert page.url.endswith(urlencode({"domain": MARKUP}))
