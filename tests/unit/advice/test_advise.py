"""Each kind of advice on the smallest fleet that needs it. The naive rules follow all of it."""

import pytest

from sparehost.advice.advise import Wish, advise
from sparehost.advice.scene import Ground, Scene
from sparehost.errors import InputError
from sparehost.model.plan import History
from sparehost.model.policy import Policy
from tests.support.advice_oracle import Cloud, actions_of, followed
from tests.support.fleets import host, reserved, simple, vm, with_state, with_vms
from tests.support.planning import as_json, judged

NO_SPARES = {"ratio": "0", "minimum": 0}


def fleet(zone="az1", **hosts):
    """For each host: its memory, then that of each VM, in GiB."""
    return {
        "hosts": [host(name, f"{size}Gi", zone=zone) for name, (size, *_) in hosts.items()],
        "vms": [
            vm(name, f"-{number}", memory_mb=size << 10)
            for name, (_, *sizes) in hosts.items()
            for number, size in enumerate(sizes)
        ],
    }


def joined(*documents):
    return {key: [entry for document in documents for entry in document[key]] for key in ("hosts", "vms")}


def changed_vm(document, name, **fields):
    return document | {"vms": [own | fields if own["id"] == name else own for own in document["vms"]]}


def checked(document, goal="recovery", models=(), options=NO_SPARES, **more):
    cloud = Cloud(document, options, **more)
    advice = cloud.advice(goal, models)
    followed(cloud, advice)
    return advice


def kinds(advice):
    return [action["kind"] for action in advice["actions"]]


SCATTERED = fleet(big=(512, 224), a=(256, 64), b=(256, 64))
FULL = fleet(a=(64, 48), b=(64, 48))


def test_scattered_room_is_gathered_for_a_large_vm():
    advice = checked(SCATTERED)
    assert kinds(advice) == ["migrate"]
    assert advice["groups"][0]["helps"] == ["big"]
    assert (advice["after"]["recoverableVMs"], advice["unfixed"]) == (3, [])


def test_migrations_that_help_only_together_are_one_group():
    advice = checked(fleet(a=(100, 10, 10), b=(100, 60, 40), c=(100, 30, 50)))
    assert [group["cost"]["migrations"] for group in advice["groups"]] == [2]
    assert advice["after"]["unplacedVMs"] == 0


def test_the_room_for_a_second_large_vm_is_not_made_by_filling_that_of_the_first(monkeypatch):
    monkeypatch.setattr("sparehost.advice.holes.MOST_BRANCHES", 0)  # As in a cell too large to try every way.
    decoys = {f"x{number}": (250, 130) for number in range(7)}
    advice = checked(fleet(big=(500, 240, 240), empty=(250,), y=(250, 35, 35, 35, 35), **decoys))
    assert kinds(advice) == ["migrate"] * 4


def test_room_is_made_for_a_host_that_is_down_and_its_vms_are_not_migrated():
    advice = checked(with_state(joined(SCATTERED, fleet(c=(256, 64))), "down", "big"))
    assert advice["groups"][0]["helps"] == ["big"]
    assert advice["groups"][0]["cost"] == {"settings": 0, "resumes": 0, "migrations": 1, "hosts": 0}


def test_a_stopped_vm_is_migrated_cold():
    document = changed_vm(changed_vm(SCATTERED, "vm-a-0", state="stopped"), "vm-b-0", state="stopped")
    assert [action["live"] for action in checked(document)["actions"]] == [False]


@pytest.mark.parametrize("state", ["paused", "suspended", "rescued", "resized"])
def test_a_vm_that_nova_would_not_evacuate_is_resumed(state):
    advice = checked(changed_vm(simple("ab"), "vm-a", state=state))
    assert [(action["kind"], action["state"]) for action in advice["actions"]] == [("resume", state)]
    assert "Ask the owners first" in advice["groups"][0]["summary"]


def test_what_no_room_can_mend_is_listed_and_buys_nothing():
    groups = [{"id": "together", "policy": "affinity"}]
    document = simple("bc", serverGroups=groups)
    document = with_vms(document, *(vm("b", suffix, serverGroup="together") for suffix in "12"))
    advice = checked(document)
    assert not advice["actions"]
    assert [(entry["hosts"], entry["vms"]) for entry in advice["unfixed"]] == [(["b"], 2)]
    assert "however much room" in advice["unfixed"][0]["reason"]


def test_new_hosts_get_names_that_no_host_has_in_any_zone():
    document = joined(fleet(**{"new-1": (64, 48), "b": (64, 48)}), fleet("az2", c=(64, 48), d=(64, 48)))
    advice = checked(document)
    assert [action["name"] for action in advice["actions"]] == ["new-2", "new-3"]
    assert {(line["zone"], line["count"]) for line in advice["shopping"]} == {("az1", 1), ("az2", 1)}


def test_one_host_with_a_rare_trait_also_serves_the_plain_ones():
    document = joined(FULL, {"hosts": [host("gpu", "64Gi", traits=["CUSTOM_GPU"])], "vms": []})
    advice = checked(with_vms(document, vm("gpu", needs=["CUSTOM_GPU"], memory_mb=48 << 10)))
    assert [(line["like"], line["count"], line["traits"]) for line in advice["shopping"]] == [
        ("gpu", 1, ["CUSTOM_GPU"])
    ]


def test_a_rare_host_without_a_peer_causes_no_purchase_for_the_others():
    rare = {"hosts": [host("gpu", "16Gi", traits=["CUSTOM_GPU"])], "vms": [vm("gpu", needs=["CUSTOM_GPU"])]}
    advice = checked(joined(SCATTERED, rare))
    assert kinds(advice) == ["migrate", "add-host"]
    assert advice["shopping"][0]["like"] == "gpu"


def test_only_the_models_that_are_sold_are_bought_even_if_it_takes_more():
    document = fleet(old=(64, 16, 16, 16, 16), older=(64, 16, 16, 16, 16), new=(32, 16, 16))
    assert [(line["like"], line["count"]) for line in checked(document, models=["new"])["shopping"]] == [("new", 2)]
    assert [line["count"] for line in checked(document)["shopping"]] == [1]


def test_a_model_that_would_not_help_is_not_bought():
    advice = checked(joined(FULL, fleet(tiny=(16, 8))), models=["tiny"])
    assert not advice["shopping"]
    assert "none of the models would help" in advice["unfixed"][0]["reason"]


def test_a_model_of_another_zone_is_put_where_it_is_needed():
    advice = Cloud(joined(FULL, fleet("az2", far=(96, 8), away=(96, 8))), NO_SPARES).advice(models=["far"])
    assert [(action["like"], action["zone"]) for action in advice["actions"]] == [("far", "az1")]
    assert advice["after"]["unplacedVMs"] == 0


def test_an_unknown_model_is_refused_with_a_suggestion():
    with pytest.raises(InputError, match=r"no host 'bigg'.*big"):
        Cloud(SCATTERED).advice(models=["bigg"])


def test_without_new_hosts_the_rest_is_listed():
    advice = as_json(advise(Cloud(FULL).judgement, Wish(buy=False)))
    assert not advice["actions"]
    assert "new hosts were ruled out" in advice["unfixed"][0]["reason"]


def test_with_cortex_a_new_host_is_not_verified():
    assert [line["verified"] for line in checked(FULL, cortex=True)["shopping"]] == [False]


def test_the_host_with_the_fewest_vms_becomes_the_spare():
    advice = checked(fleet(a=(64, 8, 8), b=(64, 8), c=(64, 8, 8)), "protection", options={})
    assert [action["from"] for action in advice["actions"]] == ["b"]
    assert advice["after"]["protectedVMs"] == 5


def test_a_host_is_not_emptied_onto_one_that_then_outgrows_it():
    document = fleet(a=(96, 32, 24), b=(96, 24, 16), c=(96, 32, 16, 8, 16), d=(96, 24, 8, 48))
    document["hosts"][0] = host("a", "98004Mi", zone="az1")
    assert kinds(checked(document, "protection", options={})) == ["migrate"] * 2


def test_no_vm_leaves_an_excluded_host():
    document = simple("bc", serverGroups=[{"id": "web", "policy": "anti-affinity"}])
    document["hosts"].append(host("a", excluded=True))
    advice = checked(with_vms(document, *(vm("a", n, serverGroup="web") for n in "12")))
    assert not advice["actions"] and [entry["pool"] for entry in advice["unfixed"]] == ["web"]


def test_a_spare_that_is_stored_is_emptied_rather_than_another_host():
    document = fleet(a=(64, 8, 8), b=(64, 8), c=(64, 8, 8)) | {"reservations": [reserved("a", "bc", "designated")]}
    assert {action["from"] for action in checked(document, "protection", options={})["actions"]} == {"a"}


def test_a_setting_that_saves_a_host_says_what_it_gives_up():
    advice = checked(fleet(a=(128, 100), b=(128,), c=(64, 60), d=(64, 60)), "protection", options={})
    assert [(action["flag"], action["value"]) for action in advice["actions"]] == [("--cover", "one-way")]
    assert "one failure can leave several" in advice["actions"][0]["givesUp"]


def test_the_excess_member_of_a_pool_is_named_and_moved():
    document = simple("abc", serverGroups=[{"id": "web", "policy": "soft-anti-affinity"}])
    advice = checked(with_vms(document, *(vm("a", n, serverGroup="web", name=f"web{n}") for n in "12")), k=1)
    assert [group["pools"] for group in advice["groups"]] == [["web"]]
    assert actions_of(advice, "migrate")[0]["vmName"] in advice["groups"][0]["summary"]


def test_a_pool_with_more_members_than_hosts_is_listed():
    document = simple("ab", serverGroups=[{"id": "web", "policy": "soft-anti-affinity"}])
    advice = checked(with_vms(document, *(vm("a", n, serverGroup="web") for n in "123")), k=1)
    assert [entry["pool"] for entry in advice["unfixed"]] == ["web"]


def test_the_time_limit_keeps_what_was_found():
    zones = [fleet(z, **{f"big{z}": (512, 224), f"a{z}": (256, 64), f"b{z}": (256, 64)}) for z in "123"]
    cloud = Cloud(joined(*zones), NO_SPARES)
    advice = cloud.advice(go_on=lambda so_far: not so_far.groups)
    followed(cloud, advice)
    assert advice["groups"]
    never = cloud.advice(go_on=lambda _: False)
    assert (never["complete"], never["unfixed"][0]["reason"][-32:]) == (False, "The time limit ended the search.")


def test_a_frozen_zone_gets_no_advice():
    document = with_state(fleet(**dict.fromkeys("abcdefghij", (64, 48))), "down", *"abcdefg")
    advice = Cloud(document).advice()
    assert not advice["actions"]
    assert "frozen" in advice["unfixed"][0]["reason"]


def test_no_migration_takes_the_only_place_of_another_hosts_vm():
    today = judged(fleet(a=(64, 60), b=(80, 16), c=(64, 8, 8), d=(64, 8)), observing=True)
    links = today.links
    ground = Ground(next(iter(links.cells)), Policy(), History(), today.context, frozenset(), lambda: True)
    scene = Scene(ground, links, ())
    small, b, d = links.own_vms(2)[0], 1, 3
    assert scene.unplaced == 0 and scene.migrated(small, b) is None and scene.migrated(small, d)
