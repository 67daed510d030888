import random
import uuid

import pytest

from sparehost_dashboard.labels import MOST_LETTERS, short_labels


def labels(*names):
    found = short_labels(frozenset(names))
    return [found[name] for name in names]


@pytest.mark.parametrize(
    "expected",
    [
        {"az1-gen-05": "az1-gen-05", "az1-gen-06": "az1-gen-06"},
        {"compute-0.prod.example.org": "compute-0", "compute-1.prod.example.org": "compute-1"},
        {
            "overcloud-novacompute-9.localdomain": "novacompute-9",
            "overcloud-novacompute-10.localdomain": "novacompute-10",
            "overcloud-computehci-9.localdomain": "computehci-9",
            "cmp-fra1-prod-rack1-n01.example.org": "prod-rack1-n01",
            "cmp-fra1-prod-rack2-n01.example.org": "prod-rack2-n01",
            "lab": "lab",
        },
        {"overcloud-node-99": "node-99", "overcloud-node-100": "node-100"},
        {"compute-1.east.example.org": "compute-1.east", "compute-1.west.example.org": "compute-1.west"},
        {"overcloud-novacompute-1": "overc…vacompute-1", "overcloud-novacompute-2": "overc…vacompute-2", "x": "x"}
        | {"novacompute-1": "novacompute-1", "overcloud-1": "overcloud-1"},
        {"averylongstart7andaverylongend": "…7…", "averylongstart8andaverylongend": "…8…"},
    ],
)
def test_a_label_keeps_what_tells_hosts_apart(expected):
    assert dict(zip(expected, labels(*expected), strict=True)) == expected


def test_names_that_share_nothing_are_cut():
    rng = random.Random(1)
    names = [str(uuid.UUID(int=rng.getrandbits(128))) for _ in range(50)]
    assert {len(label) for label in labels(*names)} == {MOST_LETTERS}


def test_no_mix_of_names_gives_two_hosts_one_label():
    words = ["overcloud", "novacompute", "hci", "r1", "r2", "1", "01", "example", "…", "", "é", "(", "x" * 20]
    for seed in range(300):
        rng = random.Random(seed)
        parts = (rng.choices(words, k=rng.randint(1, 5)) for _ in range(25))
        names = {"".join(word + rng.choice("--._") for word in own)[:-1] or "a" for own in parts}
        found = labels(*names)
        assert all(found) and len(set(found)) == len(names), seed
