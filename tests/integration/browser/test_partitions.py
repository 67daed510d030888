"""A partition, its spares and a domain in the demo, while spares and drains fail."""

import pytest
from playwright.sync_api import expect

from tests.integration.browser.test_incidents import inject

pytestmark = pytest.mark.long


def card(page, title):
    return page.locator(".card", has=page.get_by_role("heading", name=title))


def test_a_failed_spare_leads_to_its_replacement_whose_drain_moves_and_then_fails(visitor, demo):
    partition = demo.api("hosts")["az3-gen-21"]["partition"]
    page = visitor.open("spares?only=broken")
    inject(page, "Fail a spare", "az3-gen-21")
    row = page.locator(".breakages tr", has_text="az3-gen-21")
    expect(row.locator(".badge.down")).to_be_visible()
    replacement = row.locator("[data-label=Replacement] a").inner_text()
    assert replacement in {spare["host"] for spare in demo.api("spares") if spare["partition"] == partition}

    row.get_by_role("link", name=partition).click()
    expect(card(page, "Down now")).to_contain_text("az3-gen-21")
    expect(card(page, "History")).to_contain_text("az3-gen-21 reservation active → broken")
    expect(card(page, "Spares to empty")).to_contain_text("has just moved to")
    expect(page.locator("main")).not_to_contain_text("does not drain")
    inject(page, "Fail a drain", replacement)
    expect(card(page, "History")).to_contain_text(f"{replacement} reservation designated → broken")
    expect(card(page, "History")).to_contain_text("could not be migrated")


def test_the_page_of_a_partition_that_dissolves_tells_where_its_hosts_are(visitor, demo):
    pair = next(partition for partition in demo.api("partitions") if len(partition["hosts"]) == 2)
    failing = pair["hosts"][0]
    page = visitor.open(f"partition?id={pair['id']}")
    inject(page, "Fail a host", failing)
    expect(page.locator(".lead")).to_contain_text("This partition no longer exists")
    expect(page.locator(".whereabouts [data-label=Host]")).to_have_count(2)
    expect(page.locator(".whereabouts tr", has_text=failing).locator(".badge.down")).to_be_visible()
    assert all(name in page.locator(".whereabouts").inner_text() for name in pair["hosts"])


def test_an_unavailable_domain_says_what_to_do_and_how_to_lift_it(visitor):
    page = visitor.open("domains")
    page.locator("tr", has_text="az3-r4").get_by_role("link", name="What to do").click()
    expect(page.locator(".facts")).to_contain_text("Nothing, while its hosts keep running.")
    expect(page.locator(".facts")).to_contain_text("Remove unavailable from the entry az3-r4 of failureDomains")
