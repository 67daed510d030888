"""`sparehost report`, against the real API."""

from contextlib import closing

import pytest

from sparehost.cli import weekly_report
from sparehost.client import ExporterClient
from tests.support import bad_week as week
from tests.support.commands import command
from tests.support.markdown import blocks, markup
from tests.support.services import MARKUP


@pytest.fixture
def rig(tmp_path):
    with closing((rig := week.live_through_the_week(tmp_path)).store):
        yield rig


@pytest.fixture
def run(rig):
    with week.served(rig) as url:
        yield lambda *arguments: command("report", "--exporter", url, *arguments)


def lines(result):
    assert result.code == 0, result.err
    return [text for _, text in blocks(result.out)]


def test_it_has_coverage_cost_incidents_with_their_vms_and_what_to_do(run):
    result = run("--since", "7d")
    page = " | ".join(lines(result))
    sections = [text for tag, text in blocks(result.out) if tag == "h2"]
    assert sections == ["Coverage", "Cost", "Incidents", "What to do next"]
    for part in (
        "7 of 8 VMs would come back if their host alone failed. 1 would stay down.",
        "Protected | Come back, not protected | Not known | Would stay down | az1 | 8 | 6 | 1 | 0 | 1",
        "az1 | 6 | 2 | 2 TiB | 256 CPUs | 28.6%",
        "The records are complete only from 2027-01-15 08:00 UTC on.",
        "3 incidents on 3 hosts, 1 still open.",
        "measured for 4 VMs: 5m30s at the median, 10m at most.",
        "1 VM did not come back as promised.",
        f"web-1 ({week.WEB}) | shop ({week.SHOP}) | would come back | running again | {week.OTHER} | 4m",
        f"First bring back the VMs of {week.STILL_DOWN}.",
        f"Add 1 host like {week.BIG} to zone az1.",
    ):
        assert part in page
    assert f"{MARKUP} ({week.ODD_ONE})" in lines(result) and f"{week.FORMULA} ({week.LATE})" in lines(result)
    assert markup(result.out) == {"strong_open", "strong_close", "code_inline"}


def test_the_period_chooses_the_incidents(run):
    page = lines(run("--since", "2027-01-18", "--until", "2027-01-20"))
    assert page[0] == "sparehost report: 2027-01-18 00:00 to 2027-01-20 00:00 UTC"
    assert [line for line in page if line.startswith("Incident ")] == [f"Incident 2: {week.INCOMPLETE}"]
    assert not [line for line in page if "complete only" in line]
    assert "No incident is recorded for this time." in lines(run("--since", "2027-01-17", "--until", "2027-01-18"))


def test_it_says_what_it_leaves_out_and_all_lists_that(run, monkeypatch):
    monkeypatch.setattr(weekly_report, "MOST_INCIDENTS", 2)
    monkeypatch.setattr(weekly_report, "MOST_VMS", 1)
    short, whole = run().out, run("--all").out
    assert "And 1 more incident." in short and short.count("And 1 more VM.") == 2 and week.WAITING in short
    assert " more VM." not in whole.partition("What to do next")[0] and week.WEB in whole


def test_without_a_plan_it_still_lists_the_incidents_and_promises_nothing(rig):
    rig.restart()
    rig.scheduler.broken = True
    rig.run_pass()
    with week.served(rig) as url:
        page = " ".join(lines(command("report", "--exporter", url)))
    assert "Coverage and cost are not known" in page and "There is no advice" in page
    assert "3 incidents on 3 hosts" in page and "if their host" not in page


def test_old_figures_are_marked(run, rig):
    rig.inventory.fleet = None
    rig.advance(60)
    page = lines(run())
    assert page[1].startswith("Warning: The exporter's data is out of date.")
    assert any(line.startswith("This advice is from ") for line in page)


def test_an_exporter_without_incidents_or_advice_still_gives_coverage(run, monkeypatch):
    exchange = ExporterClient.exchange

    def older(client, method, path, query):
        return exchange(client, method, path if path.endswith("/status") else "/api/v1/nothing", query)

    monkeypatch.setattr(ExporterClient, "exchange", older)
    page = " ".join(lines(run()))
    assert "7 of 8 VMs" in page and "too old to record them" in page and "too old to give advice" in page


def test_bad_input_is_named(run):
    for arguments, message in (
        (("--since", "7"), "--since: '7' is neither"),
        (("--since", "2030-01-01"), "--since: must be between 1970 and now"),
        (("--until", "8d"), "--until: must not be before"),
        (("--ratio", "0.5"), "--ratio would do nothing"),
        (("-o", "json"), "always Markdown"),
    ):
        assert message in run(*arguments).error()
