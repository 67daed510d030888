"""What the pages say of domains, pools, bookings and simulated failures, with no browser."""

from contextlib import closing
from dataclasses import replace

import msgspec
import pytest

from sparehost.client import ExporterClient
from sparehost.errors import ExporterError
from sparehost.report.activity import Setbacks
from sparehost.report.report import BookingState
from sparehost_dashboard.feed import Feed
from sparehost_dashboard.urls import url
from tests.support.fleets import simple, with_state, write
from tests.support.pages import classes, plainly, said
from tests.support.processes import sparehost
from tests.support.services import MARKUP, run_arguments, settled
from tests.support.waiting import until


@pytest.fixture(scope="module")
def reading(racked):
    with closing(ExporterClient(racked.url)) as client:
        yield Feed(client).read()


def with_snapshot(reading, **changes):
    return replace(reading, snapshot=replace(reading.snapshot, **changes))


@pytest.mark.parametrize(
    ("link", "words"),
    [
        ("", "1 violated pool db Domain r1 holds 2 of its 3 members"),
        ("", f"1 degraded booking {MARKUP} It has 0 of 1 spare"),
        ("", "1 misplaced spare c-spare"),
        ("domains", "r1 3 2 1 by host count No ready spare outside it: a1 , a2"),
        ("domains", "r2 2 3 0 2.5"),
        ("domains", "unavailable Flooded. What to do 1 misplaced spare"),
        ("domains?q=mars", "No domain matches 'mars'"),
        ("domain?name=r11", "Did you mean r1 ?"),
        ("domain?name=r1", "1 , all in this domain"),
        ("pools", "1 of 3 pools would lose too many members in one failure"),
        ("pools", "loses too many 3 1 , limit 1 a1 2 , limit 1 r1"),
        ("pools?q=db", "vm-a1 2 , limit 1 r1 1 , limit 1 a1"),
        ("pools?q=misspelt", "no such group"),
        ("pools?q=mars", "No pool matches 'mars'"),
        ("spares?only=misplaced", "is unavailable: Flooded."),
        ("spares?only=borken", "did you mean 'broken'?"),
        ("host?name=a1", "It is in r1, and so are all its ready spares"),
        ("host?name=b1", "It has a ready spare in another domain: a-spare"),
        ("what-if", "The worst domain to lose is r1"),
        ("what-if?fail=b1", "b1 1 0 0 a-spare"),
        ("what-if?fail=b2", "1 VM left behind vm-b2-paused (paused)"),
        ("what-if?fail=a1&fail=b2", "b2 2 1 0 some to free room No spare would be left for it A spare takes one host"),
        ("what-if?q=a1,+b2", "With 2 hosts failed"),
        ("what-if?domain=r1", "db 3 2 0 2 1 over its limit"),
        ("what-if?domain=r1", "Spares that fail: a-spare Left without a ready spare: b1 , b2"),
        ("what-if?fail=b1&fail=b11", "There is no host named 'b11'; did you mean 'b1'?"),
        ("what-if?domain=r9", "There is no failure domain named 'r9'"),
        ("what-if?q=a1+nowhere", "No host or domain matches 'nowhere', so nothing was added. The worst host"),
        ("what-if?ratio=0.4", "Spares 3 Today's settings: 2"),
        ("what-if?ratio=2", "Ratio: must be a number from 0 to 1"),
    ],
)
def test_a_page_says(reading, link, words):
    until(lambda: words in plainly(reading, link), lambda: plainly(reading, link))


def test_the_worst_come_first(reading):
    for link, names in (
        ("pools", ("db", "misspelt", "web")),
        ("domains", ("Flooded", "No ready spare outside it: a1", "2.5")),
        ("spares", ("degraded", "scheduled", "c-spare", "a-spare")),
        ("what-if?domain=r2", ("b2 2 1 0", "b1 1 0 0", "vm-b2-paused b2 stays down", "vm-b2 b2")),
    ):
        places = [plainly(reading, link).index(name) for name in names]
        assert places == sorted(places), link


def test_a_partition_shows_its_own_bookings_and_the_domains_of_its_spares(reading):
    page = plainly(reading, url("partition", id=reading.snapshot.hosts["b1"].partition))
    assert "a-spare r1 active ready" in page
    assert "Tomorrow scheduled" in page
    assert "degraded" not in page


def test_a_booked_spare_counts_beside_those_that_the_partition_wants(reading):
    regular = reading.snapshot.spares["a-spare"]
    spares = {"a-spare": regular, "b1": msgspec.structs.replace(regular, host="b1", booking="night")}
    page = plainly(with_snapshot(reading, spares=spares), url("partition", id=regular.partition))
    assert "Spares ready 2 of 2" in page
    assert "For the booking night" in page


def test_a_booking_that_has_begun_without_its_spares_ready_is_not_green(reading):
    begun = msgspec.structs.replace(reading.snapshot.bookings[0], state=BookingState.ACTIVE)
    late, served = (
        with_snapshot(reading, bookings=[msgspec.structs.replace(begun, ready=n)], spares={}) for n in (0, 1)
    )
    assert ["badge mark protected" in classes(own, "spares") for own in (late, served)] == [False, True]
    assert ["1 unready booking" in plainly(own, "") for own in (late, served)] == [True, False]


def test_a_simulation_is_green_only_if_it_harms_nothing_and_the_data_is_fresh(reading):
    stale = replace(reading, status=msgspec.structs.replace(reading.status, stale=True))
    cases = [(reading, "c1"), (stale, "c1"), (reading, "b1"), (reading, "b2"), (reading, "c1&fail=c-spare")]
    verdicts = [kind for own, q in cases for kind in classes(own, f"what-if?fail={q}") if kind.startswith("verdict")]
    assert [kind.split()[-1] for kind in verdicts] == ["protected", "idle", "partial", "short", "short"]
    assert "3 other hosts would be left without a ready spare" in said(reading, "what-if?fail=b1")
    for link in ("what-if", "what-if?fail=b1", "what-if?ratio=0.4", "spares", "pools", "domains"):
        until(lambda link=link: "Last known" in said(stale, link))
        assert "Last known" not in said(reading, link)


def test_without_the_exporter_violated_pools_still_show_and_nothing_is_simulated(reading):
    cut_off = replace(reading, error="cannot reach the exporter", answers={})
    assert "Only the violated pools are shown" in said(cut_off, "pools")
    assert "has not answered" in said(cut_off, "what-if?fail=b1")
    assert "Where the VMs go" not in said(cut_off, "what-if?fail=b1")


def test_the_pages_stay_small_however_much_is_wrong(reading):
    def grown(count):
        snapshot, names = reading.snapshot, [f"many-{number}" for number in range(count)]
        spare, pools = snapshot.spares["c-spare"], dict.fromkeys(names, snapshot.violated_pools["db"])
        domain = msgspec.structs.replace(snapshot.domains["r1"], hosts=names, spares=names, self_reliant=names)
        return with_snapshot(
            replace(reading, answers={("pools",): pools}),
            hosts=snapshot.hosts | dict.fromkeys(names, snapshot.hosts["a1"]),
            spares={name: msgspec.structs.replace(spare, host=name) for name in names},
            domains=dict.fromkeys(names, domain),
            bookings=snapshot.bookings * count,
            violated_pools=pools,
            setbacks=Setbacks(flapping=tuple(names)),
        )

    few, many = grown(200), grown(2000)
    for link in ("", "spares", "pools", "domains", "domain?name=many-1", "what-if?q=many&fail=b1"):
        assert "many-" in said(many, link)
        assert len(classes(many, link)) == len(classes(few, link)), link


def test_an_exporter_from_before_these_routes_still_shows_its_verdicts(racked):
    class Older(ExporterClient):
        def get(self, path, shape, **query):
            if path in ("domains", "bookings", "pools", "setbacks"):
                raise ExporterError("no such route", 404)
            return super().get(path, shape, **query)

    with closing(Older(racked.url)) as client:
        reading = Feed(client).read()
        assert not reading.stale
        assert "a1 is protected" in said(reading, "host?name=a1")


def test_a_spare_that_keeps_failing_shows_as_broken_and_then_as_flapping(start, tmp_path, feed_of):
    fleet = simple("ab", "cd")
    exporter = settled(start(*run_arguments(tmp_path, fleet)))
    spare, feed = exporter.api("spares")[0]["host"], feed_of(exporter.url)
    assert "Also needs attention" not in said(feed.read(), "")
    for state in ("down", "up", "down"):
        write(tmp_path / "fleet.json", with_state(fleet, state, spare))
        exporter.until(lambda state=state: exporter.api("hosts")[spare]["state"] == state)
    exporter.until(lambda: f"1 flapping host {spare}" in plainly(feed.read(), ""))
    assert "Spares that broke recently" in (page := plainly(feed.read(), "spares"))
    assert f"Replacement {spare} down" in page and "ago The host is down." in page
    assert "It keeps failing" in said(feed.read(), url("host", name=spare))


def test_explain_tells_the_domain_and_that_the_spares_share_it(racked):
    text = sparehost("explain", "a1", "--exporter", racked.url).stdout
    assert "It is in r1, and so are all its ready spares." in text.partition("Failure domain")[2]
