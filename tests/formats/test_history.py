"""Incidents of their first version, and events with several hosts, open whole. The files here are never edited."""

import gzip
import json
import shutil
from contextlib import closing
from pathlib import Path

import yaml

from sparehost.backends.sqlite.store import FILE_NAME
from tests.support.fleets import with_vm
from tests.support.planning import as_json
from tests.support.rig import Rig

FOLDER = Path(__file__).parent / "incidents-1"


def has_all_of(read, stored):
    """A later release may add fields."""
    if isinstance(stored, dict):
        return all(name in read and has_all_of(read[name], value) for name, value in stored.items())
    if isinstance(stored, list):
        return len(read) == len(stored) and all(map(has_all_of, read, stored))
    return read == stored


def test_incidents_of_version_1_keep_every_field_and_the_open_one_goes_on(tmp_path):
    shutil.copy(FOLDER / FILE_NAME, tmp_path)
    rig = Rig(tmp_path, yaml.safe_load((FOLDER / "fleet.yaml").read_text()))
    with closing(rig.store):
        incidents, events = (json.loads(gzip.decompress(rig.store.load(key))) for key in ("incidents", "events"))
        rig.now = incidents["incidents"][0]["changedAt"] + 60
        rig.run_pass()
        assert [own.ending for own in rig.incidents] == [None, "incomplete", "evacuated"]
        assert has_all_of(as_json(rig.incidents), incidents["incidents"])
        assert has_all_of(as_json(rig.controller.view.events), events) and any(event["hosts"] for event in events)
        assert rig.metrics().total("sparehost_vm_recovery_seconds_sum") == 1500

        moved, waiting = rig.incidents[0].vms
        rig.change(with_vm(rig.document, waiting.id, host=moved.host))
        assert (rig.incidents[0].id, rig.incidents[0].ending) == (3, "evacuated")
        assert rig.metrics().total("sparehost_incidents_closed_total") == 3
