"""When a down host pages, and how often. The numbers are minutes."""

from tests.support.alerts.timeline import JOB

DOWN = "SparehostVMsOnDownHost"
FROZEN = "SparehostZoneFrozen"


def _pages(t, since, until=None, *, failed, zone="az1", **labels):
    t.fires(DOWN, since, until, zone=zone, failed_at=str(60 * failed), **labels)


def a_host_that_nobody_evacuates_pages_after_three_minutes(t):
    t.exporter().down("h1", {10: 5, 40: None})
    _pages(t, 13, 40, failed=10)


def a_host_that_is_back_within_three_minutes_is_quiet_even_if_it_fails_again(t):
    exporter = t.exporter()
    exporter.down("h1", {10: 5, 11: None})
    exporter.down("h1", {12: 5, 15: None})


def a_rack_gives_one_page_that_outlasts_its_first_host(t):
    exporter = t.exporter()
    for host, since, until in (("h1", 10, 20), ("h2", 11, 30), ("h3", 12, 40)):
        exporter.down(host, {since: 20, until: None})
    _pages(t, 13, 40, failed=10)


def each_further_failure_in_the_zone_pages_again(t):
    exporter = t.exporter()
    exporter.down("h1", {10: 5})
    exporter.down("h2", {13: 5, 31: None})
    exporter.down("h3", {14: 5, 31: None})
    exporter.down("h4", {32: 5})
    _pages(t, 13, failed=10)
    _pages(t, 16, 31, failed=13)
    _pages(t, 35, failed=32)


def a_recovery_that_runs_and_moves_vms_is_quiet(t):
    t.exporter().down("h1", {10: 5, 18: 4, 26: 3, 34: 2, 42: 1, 50: None}, begun={12: 1})


def a_recovery_that_runs_but_moves_nothing_pages_after_ten_minutes(t):
    t.exporter().down("h1", {10: 5}, begun={11: 1})
    _pages(t, 20, failed=10)


def an_evacuation_that_stalls_halfway_pages(t):
    t.exporter().down("h1", {10: 5, 15: 3, 20: 1}, begun={12: 1})
    _pages(t, 30, failed=10)


def a_recovery_that_fails_pages_early_and_its_retries_do_not_repeat_the_page(t):
    t.exporter().down("h1", {10: 5, 30: 2, 32: None}, begun={11: 1, 13: 0, 16: 1, 19: 0, 25: 1})
    _pages(t, 15, 30, failed=10)


def a_page_ends_when_vms_leave_and_not_when_the_evacuation_begins(t):
    t.exporter().down("h1", {10: 5, 17: 2, 19: None}, begun={15: 1})
    _pages(t, 13, 17, failed=10)


def vms_that_their_owners_delete_are_no_evacuation(t):
    t.exporter().down("h1", {10: 5, 12: 4, 20: 3})
    _pages(t, 13, failed=10)


def a_recovery_of_one_host_does_not_hide_the_rest_of_its_rack(t):
    exporter = t.exporter()
    exporter.down("h1", {minute: 61 - minute for minute in range(10, 61)}, begun={10: 1})
    exporter.down("h2", {10: 4})
    _pages(t, 13, failed=10)


def a_restart_neither_delays_a_page_nor_repeats_it_even_if_the_state_is_lost(t):
    t.exporter(end=12).down("h1", {10: 5})
    t.exporter(start=14, end=30).down("h1", {10: 5})
    t.exporter(start=32).down("h1", {33: 5})
    _pages(t, 13, failed=10)


def two_leaders_at_once_give_one_page(t):
    for exporter in (t.exporter("a", end=16), t.exporter("b", leads=11), t.exporter("c", leads=None)):
        exporter.down("h1", {10: 5})
    _pages(t, 13, failed=10)


def a_new_leader_that_has_yet_to_read_masakari_pages_nobody(t):
    t.exporter("a", end=13).down("h1", {10: 5}, begun={11: 1})
    t.exporter("b", leads=14).down("h1", {10: 5, 18: None}, begun={16: 1})


def each_shard_pages_for_its_own_hosts(t):
    east, west = (t.exporter(target=JOB | {"installation": name}) for name in ("east", "west"))
    east.down("h1", {10: 5})
    west.down("h2", {11: 5}, zone="az2")
    _pages(t, 13, failed=10, installation="east")
    _pages(t, 14, failed=11, zone="az2", installation="west")


def an_incident_on_an_excluded_host_pages_nobody_and_starts_no_failure(t):
    exporter = t.exporter()
    exporter.report("incident_start_timestamp_seconds", {9: 540}, host="lab")
    exporter.report("incident_evacuation_begun", {9: 0}, host="lab")
    exporter.down("h1", {10: 5})
    _pages(t, 13, failed=10)


def an_outage_pages_as_soon_as_one_host_would_and_its_end_pages_nobody(t):
    exporter = t.exporter()
    exporter.report("zone_frozen", {0: 0, 10: 1, 30: 0})
    exporter.report("hosts", {0: 0, 10: 3, 30: 1, 31: 0}, status="down")
    exporter.report("hosts", {0: 4, 10: 1, 30: 3, 31: 4}, status="protected")
    for host, until in (("h1", 30), ("h2", 30), ("h3", 31)):
        exporter.down(host, {10: 10, until: None})
    t.fires(FROZEN, 13, 30, zone="az1")
