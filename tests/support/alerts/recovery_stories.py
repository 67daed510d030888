"""What the alerts must do about VMs that would stay down, and where no spare is needed. The numbers are minutes."""

from tests.support.alerts.timeline import JOB

STAY_DOWN = "SparehostVMsWouldStayDown"


def _short(exporter, host, vms, zone="az1"):
    exporter.report("unplaced_vms", vms, zone, host=host)


def _without_spares(exporter, wants_spares):
    exporter.report("wants_spares", {0: wants_spares}, zone=None)
    exporter.report("protected_vms", {0: 0})
    exporter.report("vms", {0: 50}, status="unprotected")


def _partition(exporter, name, **gauges):
    for gauge, value in gauges.items():
        exporter.report(f"partition_{gauge}", {0: value}, partition=name)


def short_hosts_give_one_warning_for_their_zone_across_a_slow_restart(t):
    t.minutes = 120
    for exporter in (t.exporter(end=45), t.exporter(start=48, took=35)):
        _short(exporter, "h1", {10: 2, 25: None})
        _short(exporter, "h2", {20: 1, 85: None})
        _short(exporter, "h3", {30: 4, 85: None})
    t.fires(STAY_DOWN, 39, 115, zone="az1")
    t.fires("SparehostStalled", 64, 83)


def a_zone_that_is_short_only_now_and_then_is_quiet(t):
    t.minutes = 180
    _short(t.exporter(), "h1", {10: 1, 35: None, 80: 1, 90: None, 120: 1, 130: None})


def a_zone_that_is_short_most_of_the_time_warns_once(t):
    t.minutes = 180
    _short(t.exporter(), "h1", {minute: 1 if minute % 30 < 20 else None for minute in range(30, 181, 10)})
    t.fires(STAY_DOWN, 69, zone="az1")


def a_vm_that_nova_never_evacuates_has_its_own_warning_and_hides_no_lack_of_room(t):
    t.minutes = 150
    for exporter in (t.exporter(end=45), t.exporter(start=48)):
        _short(exporter, "h1", {10: 1, 60: 3, 100: 1})
        exporter.report("not_evacuable_vms", {10: 1}, host="h1")
    t.fires("SparehostVMsNotEvacuable", 40, zone="az1")
    t.fires(STAY_DOWN, 89, 130, zone="az1")


def _room(exporter, vms, zone="az1"):
    exporter.report("vms", {0: 200}, zone, status="protected")
    exporter.report("vms", {0: 900}, zone, status="excluded")
    exporter.report("headroom_vms", vms, zone, flavor="small")
    exporter.report("headroom_vms", {min(vms): 0}, zone, flavor="huge")


def room_that_runs_out_warns_once_while_it_wavers_and_across_a_restart(t):
    t.minutes = 150
    _room(t.exporter(end=90), {0: 30, 10: 9, 30: 11, 40: 8, 80: 12})
    _room(t.exporter(start=92), {100: 12, 130: 15})
    t.fires("SparehostRoomLow", 70, 130, zone="az1")


def room_that_a_maintenance_or_a_failure_takes_gives_no_warning_of_its_own(t):
    t.minutes = 100
    exporter = t.exporter()
    for zone in ("az1", "az2"):
        _room(exporter, {0: 30, 10: 0}, zone)
    exporter.report("maintenance_hosts", {0: 0, 10: 1})
    exporter.down("h1", {10: 5}, zone="az2")
    t.fires("SparehostVMsOnDownHost", 13, zone="az2", failed_at="600")


def a_short_host_that_is_down_already_gives_only_its_page(t):
    exporter = t.exporter()
    _short(exporter, "h1", {10: 2})
    exporter.report("not_evacuable_vms", {10: 1}, host="h1")
    exporter.report("down_host_vms", {10: 5}, host="h1", landing="")
    t.fires("SparehostVMsOnDownHost", 20, zone="az1")


def a_down_host_does_not_hide_that_the_next_failure_has_no_room(t):
    exporter = t.exporter()
    exporter.report("down_host_vms", {10: 5}, host="h1", landing="")
    _short(exporter, "h2", {10: 2})
    t.fires("SparehostVMsOnDownHost", 20, zone="az1")
    t.fires(STAY_DOWN, 39, zone="az1")


def short_hosts_add_nothing_to_a_freeze_or_to_its_end(t):
    t.minutes = 90
    exporter = t.exporter()
    exporter.report("zone_frozen", {0: 0, 10: 1, 60: 0})
    _short(exporter, "h1", {10: 2, 60: None})
    t.fires("SparehostZoneFrozen", 15, 60, zone="az1")


def an_installation_that_wants_no_spares_warns_only_of_vms_that_would_stay_down(t):
    t.minutes = 150
    east, west = (t.exporter(target=JOB | {"region": region}) for region in ("east", "west"))
    _without_spares(east, wants_spares=0)
    _partition(east, "p1", tolerated_failures=0, wanted_spares=0, vms=50)
    _short(east, "h1", {10: 2})
    _without_spares(west, wants_spares=1)
    t.fires(STAY_DOWN, 39, zone="az1", region="east")
    t.fires("SparehostVMsUnprotected", 121, zone="az1", region="west")


def a_standby_does_not_switch_off_the_wish_for_spares(t):
    t.minutes = 150
    _without_spares(t.exporter("a"), wants_spares=1)
    t.exporter("b", leads=None)
    t.put("sparehost_wants_spares", JOB | {"instance": "b"}, range(151), 0)
    t.fires("SparehostVMsUnprotected", 121, zone="az1")


def a_partition_needs_no_spare_of_its_own_if_it_borrows_a_ready_one_or_runs_no_vms(t):
    t.minutes = 70
    exporter = t.exporter()
    _partition(exporter, "borrows-a-ready-one", tolerated_failures=1, wanted_spares=1, borrowed_spares=1, vms=9)
    _partition(exporter, "borrows-a-busy-one", tolerated_failures=0, wanted_spares=1, borrowed_spares=1, vms=9)
    _partition(exporter, "empty", tolerated_failures=0, wanted_spares=1, borrowed_spares=0, vms=0)
    t.fires("SparehostPartitionWithoutSpare", 61, zone="az1", partition="borrows-a-busy-one")
