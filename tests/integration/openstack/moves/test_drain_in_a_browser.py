"""The page of a partition while the real drainer empties its spare."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import Visitor, chromium


@pytest.mark.long
def test_a_partition_shows_each_migration_as_it_runs_and_once_it_has_ended(cloud, operator, start):
    slow = cloud.boot("n1", "small", 3, metadata={"lab_delay": "5"})
    cloud.boot_all(["n2", "n3", "n4"], "large")
    with chromium() as browser:
        exporter = operator.exporter("--hold", "all", "--drain", "all", "--drain-concurrency", "1")
        partition = exporter.until(lambda: exporter.api("hosts")["n1"]["partition"])
        with Visitor(browser, start("dashboard", "--exporter", exporter.url).url) as visitor:
            page = visitor.open(f"partition?id={partition}")
            expect(page.locator("[data-label=Progress]")).to_contain_text("migrating VM")

            def has_ended():
                drains = exporter.api("drains")
                assert all(drain["progress"] for drain in drains)
                return not drains

            exporter.until(has_ended)
            expect(page.locator("[data-label=Progress]")).to_have_count(0)
            expect(page.locator(".events")).to_contain_text("n1 reservation designated → active")
            moved = [event["cause"] for event in exporter.api("events", partition=partition, kind="move")]
            assert all(any(server in cause for cause in moved) for server in slow)
            expect(page.locator(".events")).to_contain_text("n1 VM migrated")
