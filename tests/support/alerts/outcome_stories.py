"""What the alerts on the fleet must do. The numbers are minutes."""

from tests.support.alerts.timeline import JOB

DOWN = "SparehostVMsOnDownHost"
FROZEN = "SparehostZoneFrozen"


def _down(exporter, host, vms, zone="az1", landing="spare"):
    """As an older exporter tells it, which does not know whether an evacuation has begun."""
    exporter.report("down_host_vms", vms, zone, host=host, landing=landing)


def _hosts(exporter, **counts):
    for status, count in counts.items():
        exporter.report("hosts", {0: count}, status=status)


def _partition(exporter, tolerates, wanted=1):
    exporter.report("partition_tolerated_failures", tolerates, partition="p1")
    exporter.report("partition_wanted_spares", {0: wanted}, partition="p1")


def _vms(exporter, covered, **counts):
    exporter.report("protected_vms", covered)
    for status, count in counts.items():
        exporter.report("vms", {0: count}, status=status)


def a_failed_rack_gives_one_page_for_its_zone(t):
    exporter = t.exporter()
    for host in ("h1", "h2", "h3"):
        _down(exporter, host, {10: 20, 40: None})
    t.fires(DOWN, 20, 40, zone="az1")


def an_evacuation_that_moves_is_quiet(t):
    _down(t.exporter(), "h1", {10: 5, 18: 4, 26: 3, 34: 2, 42: 1, 50: None})


def an_evacuation_that_stops_pages(t):
    _down(t.exporter(), "h1", {10: 5, 15: 3, 20: 1})
    t.fires(DOWN, 30, zone="az1")


def one_evacuation_does_not_hide_a_host_that_has_none(t):
    exporter = t.exporter()
    _down(exporter, "h1", {minute: 61 - minute for minute in range(10, 61)})
    _down(exporter, "h2", {10: 4}, landing="")
    t.fires(DOWN, 20, zone="az1")


def a_new_landing_is_no_progress(t):
    exporter = t.exporter()
    _down(exporter, "h1", {10: 4, 15: None}, landing="")
    _down(exporter, "h1", {15: 4})
    t.fires(DOWN, 20, zone="az1")


def hosts_that_reboot_one_after_another_are_quiet(t):
    exporter = t.exporter()
    for since in range(5, 40, 5):
        _down(exporter, f"h{since}", {since: 8, since + 7: None})


def an_empty_spare_that_reboots_is_quiet(t):
    exporter = t.exporter()
    _partition(exporter, {0: 1, 10: 0, 40: 1})
    _vms(exporter, {0: 50, 10: 0, 40: 50}, protected=50)


def a_change_of_leader_repeats_no_page(t):
    for exporter in (t.exporter("a", end=30), t.exporter("b", leads=31, took=8)):
        _down(exporter, "h1", {10: 4, 50: None})
        exporter.report("zone_frozen", {0: 0, 10: 1, 50: 0}, "az2")
    t.fires(DOWN, 20, 50, zone="az1")
    t.fires(FROZEN, 15, 50, zone="az2")


def a_restart_brings_back_nothing_that_had_ended(t):
    exporter = t.exporter(end=20)
    _down(exporter, "h1", {5: 4, 9: None})
    exporter.report("zone_frozen", {5: 1, 9: 0})
    t.exporter(start=21, took=14)


def a_host_stays_down_when_the_exporter_is_gone(t):
    _down(t.exporter(end=30), "h1", {10: 4})
    t.fires(DOWN, 20, zone="az1")
    t.fires("SparehostStalled", 35)


def a_zone_outage_gives_one_page_across_a_restart(t):
    t.minutes = 150
    for exporter in (t.exporter(end=40), t.exporter(start=43)):
        exporter.report("zone_frozen", {0: 0, 10: 1})
        _hosts(exporter, down=3, pending=1, spare=1, excluded=20)
        _partition(exporter, {0: 1, 10: 0})
        _vms(exporter, {0: 40, 10: 10}, down=30, pending=10)
        for host in ("h1", "h2", "h3"):
            _down(exporter, host, {10: 10})
    t.fires(FROZEN, 15, zone="az1")


def a_freeze_with_another_cause_does_not_hide_a_down_host(t):
    exporter = t.exporter()
    exporter.report("zone_frozen", {0: 1})
    _hosts(exporter, down=1, protected=30)
    _down(exporter, "h1", {30: 10})
    t.fires(FROZEN, 6, zone="az1")
    t.fires(DOWN, 40, zone="az1")


def an_outage_in_one_installation_hides_nothing_in_another(t):
    east, west = (t.exporter(target=JOB | {"region": region}) for region in ("east", "west"))
    east.report("zone_frozen", {0: 1})
    _hosts(east, down=3, pending=1)
    _down(east, "h1", {10: 10})
    _down(west, "h1", {10: 5})
    t.fires(FROZEN, 6, zone="az1", region="east")
    t.fires(DOWN, 20, zone="az1", region="west")


def a_short_freeze_is_quiet(t):
    t.exporter().report("zone_frozen", {0: 0, 10: 1, 14: 0})


def lasting_gaps_in_cover_warn_across_a_restart(t):
    t.minutes = 150
    for exporter in (t.exporter(end=40), t.exporter(start=43)):
        _partition(exporter, {0: 1, 10: 0, 100: 1})
        _vms(exporter, {0: 50, 10: 49}, protected=40, partial=10)
    t.fires("SparehostPartitionWithoutSpare", 70, 100, zone="az1", partition="p1")
    t.fires("SparehostVMsUnprotected", 130, zone="az1")


def what_is_left_out_on_purpose_is_quiet(t):
    t.minutes = 150
    exporter = t.exporter()
    _partition(exporter, {0: 0}, wanted=0)
    _vms(exporter, {0: 50}, protected=50, excluded=7)


def short_gaps_on_one_host_after_another_do_not_add_up_but_hide_no_lasting_one(t):
    t.minutes = 150
    exporter = t.exporter()
    for zone, lasting in (("az1", 0), ("az2", 1)):
        exporter.report("zone_vms_lacking_spare", {0: 1 + lasting}, zone)
        for turn in range(3):
            blips = {minute: 1 if minute // 10 % 3 == turn else None for minute in range(0, 151, 10)}
            exporter.report("vms_lacking_spare", blips, zone, host=f"h{turn}")
    exporter.report("vms_lacking_spare", {0: 1}, "az2", host="lasting")
    t.fires("SparehostVMsUnprotected", 121, zone="az2")


def a_lasting_gap_warns_once_across_an_upgrade_of_the_exporter_and_a_restart(t):
    t.minutes = 160
    old, *new = t.exporter(end=40), t.exporter(start=43, end=130), t.exporter(start=133)
    for exporter in (old, *new):
        _vms(exporter, {0: 49}, protected=40, partial=10)
    for exporter in new:
        exporter.report("zone_vms_lacking_spare", {0: 1})
        exporter.report("vms_lacking_spare", {0: 1}, host="h1")
    t.fires("SparehostVMsUnprotected", 121, zone="az1")
