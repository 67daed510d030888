"""The demo's domains, pools and bookings, and the faults that the exporter heals without a pass."""

from sparehost.config.settings import Settings
from sparehost.demo.cloud import FLAPS
from sparehost.demo.scenario import configured
from sparehost.model.policy import PoolRule
from sparehost.report.activity import FaultKind
from sparehost.report.report import BookingState
from sparehost.verdict.story import tell


def in_partition(demo, partition):
    return {host: spare for host, spare in demo.spares.items() if spare.partition == partition}


def test_it_shows_domains_pools_and_bookings_from_the_start_and_goes_on_doing_so(demo):
    for _ in range(2):
        domains, (active, later) = demo.report.domains, demo.report.bookings
        assert [(name, d.spares) for name, d in domains.items() if d.unavailable] == [("az3-r4", ())]
        assert [name for name, domain in domains.items() if domain.weight] == ["az1-r2"]
        assert [pool.name for pool in demo.report.pools.values() if pool.violated] == ["orders-db"]
        assert (active.state, active.ready) == (BookingState.ACTIVE, 1)
        assert (later.state, len(later.hosts)) == (BookingState.SCHEDULED, 2)
        demo.live(60)


def test_the_users_own_rules_stand():
    own = (PoolRule("web-az1", k=1),)
    assert configured(Settings(pools=own)).pools == own != configured(Settings()).pools


def test_a_failed_spare_is_replaced(demo):
    demo.live(30)
    before = demo.spares
    host = demo.heal_from(FaultKind.FAIL_SPARE)
    [successor] = demo.spares.keys() - before.keys()
    assert host not in demo.spares
    assert "active → broken" in demo.changes(host)
    assert demo.spares[successor].partition == before[host].partition
    demo.live(30)
    assert demo.spares[successor].ready


def test_a_flapping_spare_is_not_taken_back(demo):
    host, seen = demo.heal_from(FaultKind.FLAP_HOST), []
    for _ in range(2 * FLAPS + 2):
        demo.step()
        seen.append(demo.report.hosts[host].state)
    assert seen == ["down", "up"] * FLAPS + ["up", "up"]
    assert demo.report.flapping == (host,)
    assert host not in demo.spares
    assert tell(demo.controller.view.judgement, host).flapping


def test_recovering_a_host_ends_its_flapping(demo):
    host = demo.heal_from(FaultKind.FLAP_HOST)
    demo.step()
    demo.step()
    demo.heal_from(FaultKind.RECOVER_HOST, host)
    demo.step()
    assert demo.report.hosts[host].state == "up"


def test_a_failed_drain_breaks_its_spare_once_and_another_host_takes_over(demo):
    before = demo.spares
    host = demo.heal_from(FaultKind.FAIL_DRAIN)
    for _ in range(3):
        demo.step()
    partition = before[host].partition
    assert demo.changes(host).count("designated → broken") == 1
    assert host not in demo.spares
    assert in_partition(demo, partition).keys() - before.keys()
    assert demo.controller.view.terminal_failures == {partition: 1}


def test_the_active_booking_heals_then_degrades_and_recovers(demo):
    first = demo.heal_from(FaultKind.FAIL_BOOKED_HOST)
    healed = demo.report.bookings[0]
    assert (healed.state, len(healed.hosts)) == (BookingState.ACTIVE, 1)
    second = demo.heal_from(FaultKind.FAIL_BOOKED_HOST)
    assert second == healed.hosts[0] != first
    assert demo.report.bookings[0].state is BookingState.DEGRADED
    demo.heal_from(FaultKind.RECOVER_HOST, second)
    assert demo.report.bookings[0].state is BookingState.ACTIVE


def test_a_relabelled_spare_stays_until_its_successor_is_ready(demo):
    demo.live(30)
    host = demo.heal_from(FaultKind.RELABEL_HOST)
    spare = demo.spares[host]
    assert "az3-r4 is unavailable" in spare.misplaced
    assert "misplaced" in tell(demo.controller.view.judgement, host).domain_notes[-1]
    [successor] = [other for other, own in in_partition(demo, spare.partition).items() if not own.ready]
    for _ in range(30):
        if demo.spares[successor].ready:
            break
        assert demo.spares[host].ready
        demo.step()
    demo.live(1)
    assert demo.spares[successor].ready
    assert host not in demo.spares or demo.spares[host].surplus
