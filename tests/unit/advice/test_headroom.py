"""Headroom on fleets that can be worked out by hand, and on random ones against the naive rules."""

import random
from collections import Counter

import pytest

from sparehost.advice.headroom import headroom
from sparehost.errors import InputError
from tests.support import oracle, room_oracle
from tests.support.fleets import host, reserved, vm, with_state, with_vms
from tests.support.planning import applied, judged, plan
from tests.support.random_fleets import crowded_fleet, private_cloud

NO_SPARES = {"ratio": "0", "minimum": 0}


def sized(host_name, gib, suffix="", specs=None, **fields):
    own = vm(host_name, suffix, memory_mb=gib * 1024, specs=specs, **fields)
    return own | {"flavor": own["flavor"] | {"name": f"m{gib}"}}


def cloud(empty="", **sizes):
    """Hosts of 100 GiB, each with VMs of these sizes."""
    vms = [sized(name, gib, f"-{n}") for name, own in sizes.items() for n, gib in enumerate(own)]
    return {"hosts": [host(name, "100Gi") for name in (*sizes, *empty)], "vms": vms}


def room(document, flavor, **options):
    (found,) = headroom(judged(document, **options), [flavor])
    return found


def test_equal_hosts_keep_the_room_of_one():
    found = room(cloud(a=[10], b=[10], c=[10]), "m10", **NO_SPARES)
    assert (found.zone, found.flavor, found.vms, found.verified) == ("az1", "m10", 17, True)


def test_small_vms_use_up_the_gap_that_a_large_one_needs():
    found = room(cloud(a=[60], b=[10], c=[10]), "m10", **NO_SPARES)
    assert (found.vms, found.limited_by) == (7, "a")


def test_a_zone_that_is_short_already_has_room_until_more_vms_would_stay_down():
    document = cloud(a=[95], b=[10], c=[10])
    assert judged(document, **NO_SPARES).report.hosts["a"].recovery == "short"
    assert room(document, "m10", **NO_SPARES).vms == 8


def test_a_spare_gets_new_vms_only_if_nothing_holds_it():
    document = cloud("c", a=[60], b=[10]) | {"reservations": [reserved("c", "ab")]}
    held = room(document, "m10", held=True)
    assert (held.vms, held.limited_by) == (13, None)
    assert room(document, "m10").vms == 8
    document["hosts"][2]["held"] = True
    assert room(document, "m10").vms == 13


def test_a_down_host_is_evacuated_first():
    document = with_state(cloud(a=[10], b=[10], c=[10], d=[10, 10, 10]), "down", "d")
    assert room(document, "m10", **NO_SPARES).vms == 14


def test_a_named_flavor_is_counted_in_a_zone_that_runs_none_of_it():
    document = cloud(a=[20], b=[20], c=[10], d=[10])
    document["hosts"][2]["zone"] = document["hosts"][3]["zone"] = "az2"
    assert [(r.zone, r.vms) for r in headroom(judged(document, **NO_SPARES), ["m20"])] == [("az1", 3), ("az2", 4)]


def test_a_flavor_that_needs_more_than_sums_is_not_verified():
    document = with_vms(cloud("b", a=[10]), sized("a", 8, specs={"hw:mem_page_size": "large"}))
    assert not room(document, "m8", **NO_SPARES).verified


def test_an_unknown_flavor_is_an_error():
    with pytest.raises(InputError, match=r"no VM has the flavor 'M10'.*did you mean 'm10'"):
        room(cloud(a=[10]), "M10")


def test_without_names_the_most_used_and_the_largest_flavors_are_chosen():
    document = cloud(a=[1, 2, 2, 2, 3], b=[4, 4, 5, 6, 7])
    assert [found.flavor for found in headroom(judged(document))] == ["m2", "m4", "m6", "m7"]
    assert headroom(judged(cloud("a"))) == ()


def test_when_it_is_stopped_it_gives_only_finished_figures():
    today, answers = judged(cloud(a=[10], b=[20])), iter([True, True, True, False])
    assert headroom(today, go_on=lambda: next(answers)) == headroom(today)[:1]


def with_one_more(document, like, closed=()):
    """On the host with the most free memory. None if no host takes it."""
    zone = oracle.host_named(document, like["host"])["zone"]
    new = {key: like[key] for key in ("flavor", "project")} | {"id": f"new-{len(document['vms'])}"}
    hosts = [h for h in document["hosts"] if h["name"] not in closed and oracle.accepts(document, h, new, zone)]
    names = [h["name"] for h in hosts if room_oracle.has_room(document, h["name"], new)]
    best = max(names, key=lambda name: room_oracle.free_room(document, name)["memory"], default=None)
    return best and with_vms(document, new | {"host": best})


@pytest.mark.parametrize(
    "seeds", [range(40), pytest.param(range(40, 1500), marks=pytest.mark.long)], ids=["quick", "long"]
)
def test_that_many_vms_hurt_no_host_and_one_more_hurts_the_one_that_is_named(seeds):
    seen = Counter()
    for seed in seeds:
        rng = random.Random(seed)
        document = crowded_fleet(rng, most_hosts=6)
        document = with_state(document, "disabled", *(h["name"] for h in document["hosts"] if h["state"] == "down"))
        document["vms"] = [own for own in document["vms"] if rng.random() < 0.8]
        for own in document["vms"]:
            own["flavor"]["name"] = repr(sorted(own["flavor"].items()))
        options = {"ratio": "0", "minimum": seed % 3 and 1, "held": seed % 3 == 2}
        today = judged(document := applied(document, plan(document, **options)), **options)
        held = {r.target: r.sources for r in today.cover.stored if options["held"]}
        lost = {
            name: len({own["id"] for own in room_oracle.evacuable(document, name)} & set(verdict.unplaced_vms))
            for name, verdict in today.report.hosts.items()
        }
        for found in headroom(today):
            like, filled = next(own for own in document["vms"] if own["flavor"]["name"] == found.flavor), document
            for _ in range(found.vms):
                filled = with_one_more(filled, like, held)
                assert filled, seed
            assert all(room_oracle.left_down(filled, name, held) <= lost[name] for name in lost), seed
            fuller = with_one_more(filled, like, held)
            assert (fuller is None) == (found.limited_by is None), seed
            if fuller and room_oracle.left_down(fuller, name := found.limited_by, held) <= lost[name]:
                # Where some VM must stay down anyway, the report does not always find the fewest.
                then = judged(fuller, **options, observing=True).report.hosts[name]
                assert lost[name] and len(then.unplaced_vms) > len(today.report.hosts[name].unplaced_vms), seed
            seen["some"] += bool(found.vms)
            seen["some though short"] += bool(found.vms and any(lost.values()))
    assert seen["some"] > 30 and seen["some though short"] > 10, seen


@pytest.mark.long
@pytest.mark.parametrize("seed", range(6))
def test_the_report_agrees_once_a_private_cloud_has_that_many_more_vms(seed):
    document = private_cloud(random.Random(seed), 30, 0.6)
    today = judged(document, **NO_SPARES)
    for found in headroom(today):
        zone = {h["name"] for h in document["hosts"] if h["zone"] == found.zone}
        like, filled = next(v for v in document["vms"] if v["flavor"] == found.flavor and v["host"] in zone), document
        for _ in range(found.vms):
            filled = with_one_more(filled, like)
        after = judged(filled, **NO_SPARES).report
        assert all(len(after.hosts[name].unplaced_vms) <= len(today.report.hosts[name].unplaced_vms) for name in zone)
