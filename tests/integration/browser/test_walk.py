"""Every page in a real browser. A visitor fails its test on any console error or outside request."""

import csv
from collections import Counter
from itertools import pairwise
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect
from werkzeug.exceptions import NotFound
from werkzeug.middleware.http_proxy import ProxyMiddleware

from sparehost.config.parsers import Address
from sparehost.config.settings import Settings
from sparehost.report.reasons import REASONS, STEPS
from sparehost.report.report import AT_RISK, Status
from sparehost.report.symptoms import SYMPTOMS
from sparehost.serving import serving
from tests.support.browser import Visitor
from tests.support.services import MARKUP


@pytest.fixture
def visitor(browser, dashboard):
    with Visitor(browser, dashboard.url) as visitor:
        yield visitor


def walk(visitor):
    """Through all six pages by clicking alone, yielding on each."""
    page = visitor.open()
    expect(page.locator("h1")).to_contain_text("2 hosts are down with 2 VMs, and 1 of them would stay down")
    page.locator("[data-chart]").first.scroll_into_view_if_needed()
    expect(page.locator("#pass-times .point")).to_be_visible()
    yield
    page.get_by_role("link", name="Troubleshooting").click()
    expect(page.locator(".advice tbody tr")).to_have_count(len(REASONS) + len(SYMPTOMS) + 1)
    expect(page.locator(".stage")).to_have_count(7)
    yield
    page.locator("tr", has_text="vm-not-evacuable").get_by_role("link", name="1 host").click()
    expect(page.locator("h1")).to_have_text("Unprotected hosts")
    yield
    page.get_by_role("link", name="n007", exact=True).click()
    expect(page.locator(".blocking")).to_contain_text("vm-n007-paused")
    yield
    page.locator(".facts a").click()
    expect(page.locator(".eyebrow")).to_have_text("Partition")
    yield
    page.get_by_role("link", name="Show in the graph").click()
    assert any(node["title"].startswith("n007\npartial") for node in visitor.scene()["nodes"])
    yield


def test_every_page_fits_a_phone_in_the_dark(browser, dashboard):
    with Visitor(browser, dashboard.url, width=375, color_scheme="dark") as visitor:
        widths = [visitor.page.evaluate("document.documentElement.scrollWidth") for _ in walk(visitor)]
        assert widths == [375] * 6
        assert visitor.scene()["width"] < 450


def test_every_page_works_behind_a_proxy_that_strips_the_prefix_or_keeps_it(browser, start, exporter):
    dashboard = start("dashboard", "--exporter", exporter.url, "--path-prefix", "/ops/spare/")
    assert [dashboard.get(path).text for path in ("/healthz", "/ops/spare/healthz")] == ["ok\n"] * 2
    for strips in (True, False):
        proxy = ProxyMiddleware(NotFound(), {"/ops/spare/": {"target": f"{dashboard.url}/", "remove_prefix": strips}})
        with (
            serving(proxy, Address("127.0.0.1", 0), Settings()) as url,
            Visitor(browser, f"{url}/ops/spare") as visitor,
        ):
            assert all(visitor.page.url.startswith(f"{url}/ops/spare/") for _ in walk(visitor))


def test_the_counts_on_the_pages_in_the_metrics_and_in_the_api_agree(visitor, exporter):
    metrics, total = exporter.metrics(), exporter.api("status")["total"]
    hosts = {status.value: metrics.total("sparehost_hosts", status=status) for status in Status}
    assert all(hosts.values())
    assert hosts == total["hosts"] == {status: len(exporter.api("hosts", status=status)) for status in hosts}

    def chips(page):
        texts = page.get_by_label("Filter by status").locator(".mark").all_inner_texts()
        return {status: int(count) for status, count in map(str.split, texts)}

    page = visitor.open()
    assert page.locator(".total a").all_inner_texts() == [f"{count:g}" for count in hosts.values()]
    protected, judged = metrics.total("sparehost_protected_vms"), metrics.total("sparehost_vms")
    assert protected == total["protectedVMs"]
    expect(page.locator(".tile", has_text="VMs protected")).to_contain_text(f"{protected:g} of {judged:g}")
    for phase, count in total["spares"].items():
        assert count == metrics.total("sparehost_spares", phase=phase)
        assert not count or f"{count}\xa0{phase}" in page.locator(".tile", has_text="Spares ready").text_content()
    assert chips(visitor.open("graph")) == hosts
    assert chips(visitor.open("unprotected")) == {status: hosts[status] for status in AT_RISK} | {"spare": 1}
    page = visitor.open("troubleshooting")
    steps = Counter(verdict["step"] for verdict in exporter.api("hosts").values() if verdict["state"] != "down")
    steps[5] += 1  # The spare that still runs a VM.
    left = [int(count) for count in page.locator(".stage").all_inner_texts()]
    assert left[0] == sum(hosts.values()) - hosts["excluded"]
    assert [before - after for before, after in pairwise(left)] == [hosts["down"], *map(steps.__getitem__, STEPS)]
    for reason in REASONS:
        listed = exporter.api("hosts", reason=reason)
        shown = page.locator("tr", has_text=f"· {reason}").locator("[data-label=Now]").inner_text()
        assert shown.split()[0] == str(len(listed) or "none")
        exported = metrics.series("sparehost_unprotected_host", reason=reason)
        assert {s.labels["host"] for s in exported} == {n for n, v in listed.items() if v["status"] in AT_RISK[1:]}


def test_a_large_fleet_shows_partitions_that_open_down_to_a_host(visitor, exporter):
    page, partition = visitor.open("graph"), exporter.api("hosts")["n007"]["partition"]
    assert len(visitor.scene()["nodes"]) < 10
    page.locator("#graph").click(position=visitor.point_at(partition))
    expect(page.get_by_role("link", name="All partitions")).to_be_visible()
    page.locator("#graph").click(position=visitor.point_at("n007"))
    expect(page.locator("h1")).to_contain_text("n007")


def test_names_from_the_cloud_stay_text(visitor, exporter):
    partition = exporter.api("hosts")["twin"]["partition"]
    for name, query in (("", {}), ("unprotected", {}), ("host", {"name": MARKUP}), ("partition", {"id": partition})):
        page = visitor.open(f"{name}?{urlencode(query)}")
        expect(page.locator("main")).to_contain_text(MARKUP)
        assert page.locator("img, a[href^='//']").count() == 0
    page = visitor.open(f"graph?{urlencode({'zone': MARKUP})}")
    page.locator("#graph").hover(position=visitor.point_at(MARKUP))
    expect(page.locator("[role=tooltip]")).to_contain_text(MARKUP)
    assert page.locator("img, a[href^='//']").count() == 0


def test_sorting_and_filtering_go_into_the_url_and_the_export(visitor):
    page = visitor.open("unprotected?zone=&status=&reason=")
    page.get_by_role("link", name="All 40 hosts with this problem").click()
    page.get_by_role("link", name="Host", exact=True).click()
    page.locator("th[aria-sort=ascending]", has_text="Host").get_by_role("link").click()
    expect(page.locator("tbody .name").first).to_have_text("dongle-39")
    page.get_by_placeholder("Filter by host name").fill("-1")
    page.keyboard.press("Enter")
    names = [f"dongle-{number}" for number in range(19, 9, -1)]
    expect(page.locator("tbody .name")).to_have_text(names)
    page.reload()
    expect(page.locator("tbody .name")).to_have_text(names)
    with page.expect_download() as download:
        page.get_by_role("link", name="Export CSV").click()
    assert [row["host"] for row in csv.DictReader(download.value.path().read_text().splitlines())] == names
    page.go_back()
    expect(page.locator("tbody .name").first).to_have_text("dongle-39")


def test_a_keyboard_alone_finds_a_vm_and_asks_about_a_pair(visitor):
    page = visitor.open("troubleshooting?symptom=store-unreadable")
    expect(page.locator(".highlight", has_text="The store cannot be read")).to_be_in_viewport()
    page.keyboard.press("/")
    page.keyboard.type("vm-dongle-03\n")
    expect(page.locator("h1")).to_contain_text("vm-dongle-03")
    expect(page.locator("main")).to_be_focused()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator(".found")).to_contain_text("vm-dongle-03")
    assert any(page.keyboard.press("Tab") or page.locator("[name=to]:focus").count() for _ in range(20))
    page.keyboard.type("n001\n")
    expect(page.locator(".answer")).to_contain_text("dongle-03 cannot fail over to n001")
    assert "to=n001" in page.url


def test_the_chosen_theme_outlasts_a_reload(visitor):
    page = visitor.open("unprotected")
    light = page.evaluate("getComputedStyle(document.body).color")
    page.get_by_label("Switch between light and dark").click()
    assert visitor.open("unprotected").evaluate("getComputedStyle(document.body).color") != light


def test_the_overview_refreshes_without_plotly_until_a_chart_comes_into_view(visitor):
    requests = []
    visitor.page.on("request", lambda request: requests.append(request.url))
    visitor.page.add_init_script("setInterval(() => dispatchEvent(new Event('pointermove')), 100)")
    page = visitor.open()
    expect(page.locator("[data-chart]")).to_have_count(2)
    for _ in range(2):
        with page.expect_response(lambda response: "_dash-update-component" in response.url):
            pass
    assert not [url for url in requests if "plotly.min.js" in url]
    page.locator("[data-chart]").first.scroll_into_view_if_needed()
    expect(page.locator("#pass-times .point")).to_be_visible()
