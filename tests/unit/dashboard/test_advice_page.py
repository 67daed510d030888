from contextlib import closing
from unittest import mock

import pytest

from sparehost_dashboard.feed import Feed
from tests.support.advised import Advised, crowded
from tests.support.fleets import vm, with_vms
from tests.support.pages import plainly

COMMAND = "openstack server migrate"


@pytest.fixture
def site(tmp_path):
    with closing(Advised(tmp_path, crowded())) as site:
        feed = Feed(site)
        site.says = lambda link: plainly(feed.read(), link)
        yield site


def test_the_commands_are_shown_only_while_they_are_current(site):
    assert "Searching" in site.says("advice")
    site.adviser.catch_up()
    assert all(words in site.says("advice") for words in ("Step 1", "Cost: 1 migration", COMMAND, "m224"))
    site.rig.change(with_vms(crowded(), vm("big", "-2")))
    assert "out of date" in (text := site.says("advice")) and "Step 1" in text and COMMAND not in text


def test_a_host_page_gets_its_commands_without_a_new_report_and_loses_them_when_stale(site):
    assert COMMAND not in site.says("host?name=big")
    site.adviser.catch_up()
    assert COMMAND in site.says("host?name=big")
    site.rig.inventory.fleet = None
    site.rig.poll()
    assert COMMAND not in site.says("host?name=big")


def test_an_older_exporter_and_a_wrong_goal_are_explained(site):
    def older(method, path, query=None, exchange=site.exchange):
        return exchange(method, path.replace("advice", "unknown"), query)

    assert "did you mean 'protection'" in site.says("advice?goal=protect")
    with mock.patch.object(site, "exchange", older):
        assert "too old" in site.says("advice")
