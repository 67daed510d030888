"""The targets that are not timings, on fewer and smaller fleets than `make bench` takes."""

import pytest

from tests.benchmarks import advice, placement, recovery, steadiness
from tests.benchmarks.explosions import check_soundness
from tests.benchmarks.tangles import EXPLOSIVE, SETUPS, explosive_fleet
from tests.support.planning import plan


def missed(figures):
    return [figure for figure in figures if not figure.met]


def test_tangled_fleets_are_placed_nearly_as_well_as_can_be_and_never_worse_than_by_the_baseline():
    assert not missed(placement.figures(fleet_count=240))


def test_the_drains_protect_most_vms_of_full_private_clouds():
    assert recovery.protected_after_drains(cloud_count=4).met


@pytest.mark.long
def test_the_advice_makes_private_clouds_safe_with_few_new_hosts():
    assert not missed(advice.reach(sizes=(24, 96), seeds=range(2)))


def test_without_a_cause_nothing_is_written_and_no_spare_moves():
    assert not missed(steadiness.figures(host_count=300))


@pytest.mark.parametrize(("family", "setup"), list(zip(EXPLOSIVE, 2 * list(SETUPS), strict=False)))
def test_a_fleet_built_to_explode_the_number_of_cliques_gets_a_sound_plan(family, setup):
    document = explosive_fleet(family, setup)
    check_soundness(document, plan(document))
