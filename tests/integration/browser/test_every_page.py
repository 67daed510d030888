"""Each page of the dashboard, on a full and uneven cloud whose names are long and look like markup."""

import random

import pytest

from sparehost_dashboard.navigation import DETAILS, PAGES
from sparehost_dashboard.urls import url
from tests.support.browser import Visitor
from tests.support.fleets import with_state
from tests.support.processes import Service
from tests.support.random_fleets import private_cloud
from tests.support.services import MARKUP, run_arguments, settled

pytestmark = pytest.mark.long

LONG = "customer_facing_payments_platform_production_worker"
SIDEWAYS = """[document.documentElement, ...document.querySelectorAll(".scroller")]
  .filter((part) => part.scrollWidth > part.clientWidth + 1).map((part) => part.innerText.slice(0, 80))"""


def fleet():
    cloud = private_cloud(random.Random(1), 12, 0.7, zones=2)
    names = {own["name"]: f"overcloud-nova{own['name']}.fra1.cloud.internal" for own in cloud["hosts"]}
    for number, own in enumerate(cloud["hosts"]):
        own |= {"name": names[own["name"]], "zone": f"eu-central-frankfurt-{own['zone']}"}
        own["labels"] = {"rack": f"frankfurt_hall_2_row_7_rack_{number % 4}"}
    for number, own in enumerate(cloud["vms"]):
        own |= {"host": names[own["host"]], "name": f"{LONG}_{number} {MARKUP}", "id": f"{number:032x}"}
    for own in cloud["vms"][::50]:
        own["serverGroup"] = "g1"
    cloud["projects"] = [{"id": "p1", "name": f"{LONG} {MARKUP}"}]
    cloud["serverGroups"] = [{"id": "g1", "name": f"{LONG} {MARKUP}", "policy": "soft-anti-affinity"}]
    return with_state(cloud, "down", cloud["hosts"][0]["name"])


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("uneven")
    exporter = Service(folder / "exporter.log", *run_arguments(folder, fleet()), "--failure-domain-label", "rack")
    try:
        dashboard = Service(folder / "dashboard.log", "dashboard", "--exporter", settled(exporter).url)
        yield exporter, dashboard
        dashboard.stop()
    finally:
        exporter.stop()


def links(exporter):
    cloud, incident = fleet(), exporter.until(lambda: exporter.api("incidents")["incidents"])[0]
    exporter.until(lambda: exporter.api("advice", goal="protection").get("advice"))
    down, running = (own["name"] for own in cloud["hosts"][:2])
    return [
        *((page, {}) for page in PAGES),
        ("advice", {"goal": "protection"}),
        ("domain", {"name": cloud["hosts"][0]["labels"]["rack"]}),
        ("host", {"name": down}),
        ("host", {"name": running, "to": down}),
        ("incident", {"id": incident["id"]}),
        ("partition", {"id": exporter.api("partitions")[0]["id"]}),
        ("pools", {"id": "g1"}),
        ("search", {"q": "payments"}),
        ("unprotected", {"view": "list"}),
        ("vm", {"id": cloud["vms"][0]["id"]}),
        ("what-if", {"fail": running}),
    ]


@pytest.mark.parametrize(("width", "scheme"), [(390, "dark"), (1280, "light")])
def test_no_page_scrolls_sideways_and_names_stay_text(browser, site, width, scheme):
    exporter, dashboard = site
    pages, too_wide = links(exporter), {}
    assert {name for name, _ in pages} == {*PAGES, *DETAILS}
    with Visitor(browser, dashboard.url, width=width, color_scheme=scheme) as visitor:
        for name, query in pages:
            page = visitor.open(link := url(name, **query))
            assert not page.locator("h1").first.inner_text().startswith(("This page", "This link", "No such")), link
            assert not page.locator("main :is(img[src=x], a[href^='//'])").count(), link
            too_wide[link] = page.evaluate(SIDEWAYS)
    assert not {link: parts for link, parts in too_wide.items() if parts}
