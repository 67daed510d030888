"""Whatever our parsers are given, a result or our own error comes out, also from planning what they accepted."""

import contextlib
import copy
import json
import os
import sys
from functools import cache

import msgspec
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from sparehost.assembly.connections import Connections
from sparehost.assembly.deployment import Deployment
from sparehost.assembly.one_pass import Inputs, read_inputs, run_pass
from sparehost.config.load import load_settings
from sparehost.config.settings import OPTIONS, Settings
from sparehost.control.state import ControllerState
from sparehost.errors import InputError
from sparehost.fit.builtin import BuiltinScheduler
from sparehost.fit.operators import satisfies
from sparehost.model.units import format_amount, format_duration, parse_duration, parse_quantity, parse_ratio
from sparehost.reading.documents import parse_json
from tests.support.commands import command
from tests.support.fleets import as_fleet, foreign_reservation, hypervisor, slot_reservation, virtual_machine

fuzz = settings(max_examples=int(os.environ.get("FUZZ_EXAMPLES", "100")))

SPECS = {
    "aggregate_instance_extra_specs:gen": ">= 2",
    "capabilities:hypervisor_type": "QEMU",
    "trait:CUSTOM_X": "required",
    "resources:VGPU": "1",
    "hw:numa_nodes": "1",
}
HOST = {
    "zone": "az1",
    "capacity": {"cpu": 128, "memory": "1Ti", "VGPU": 4},
    "traits": ["CUSTOM_X"],
    "aggregates": ["g"],
    "labels": {"rack": "r1"},
}
FLEET = {
    "version": 1,
    "flavors": [{"name": "f", "vcpus": 4, "memoryMB": 8192, "extraSpecs": SPECS}],
    "aggregates": [{"name": "g", "metadata": {"gen": "2", "filter_tenant_id": "p1", "max_instances_per_host": "9"}}],
    "serverGroups": [{"id": "web", "policy": "anti-affinity", "maxServerPerHost": 2}],
    "hosts": [{"name": "a", "state": "down", **HOST}, {"name": "b", **HOST}, {"name": "e", "excluded": False, **HOST}],
    "vms": [
        {"id": "1", "host": "a", "flavor": "f", "project": "p1", "serverGroup": "web", "state": "active"},
        {"id": "2", "host": "b", "flavor": {"vcpus": 1, "memoryMB": 1}, "imageProperties": {"img_hv_type": "kvm"}},
    ],
    "reservations": [{"targetHost": "e", "sourceHosts": ["a", "b"], "phase": "active", "sourceHost": "a", "name": "r"}],
}
FROM_NOVA = FLEET | {
    "nova": {"enabled_filters": ["AggregateNumInstancesFilter", "ImagePropertiesFilter"], "max_instances_per_host": 5},
    "flavors": [FLEET["flavors"][0] | {"request": {"VCPU": 4, "MEMORY_MB": 8192}}],
    "hosts": [host | {"units": [{"resource": "VCPU", "most": 8, "step": 2}], "cell": "c"} for host in FLEET["hosts"]],
    "occupants": [{"id": "2", "host": "a"}, {"id": "3", "host": "b", "shadow": True}],
}
DUMP = {
    "kind": "List",
    "items": [
        hypervisor("a", {"maintenance": "ha"}, instances=[{"id": "1"}], aggregates=[{"name": "g", "metadata": {}}]),
        hypervisor("e", {"highAvailability": True}),
        virtual_machine("1", "a", instanceGroup={"uuid": "web", "policy": "anti-affinity"}),
        foreign_reservation("e", "a", "FailoverHostActive"),
        slot_reservation("slot", "e"),
    ],
}
CONFIGURATION = {
    "ratio": 0.5,
    "minimum": 1,
    "releaseDelay": "1h",
    "failureDomainLabel": "rack",
    "failureDomains": [{"name": "r1", "weight": 1}, {"name": "east", "labels": {"row": 1}, "unavailable": "work"}],
    "pools": [{"id": "web", "k": 1, "maxShare": 0.5}],
    "conf": {"failover": {"hosts": {"generationInterval": "1m"}}, "enabledControllers": ["x"]},
}

EDGES = (
    *("", " ", "0", "-1", "0.0", "1e-99", "1e99", "1m", "7Ei", "9" * 15, "9" * 25, "9" * 5000, "nan", "inf", "٣", "²"),
    *("a", "b", "e", "f", "g", "1", "web", "down", "disabled", "in-use", "broken", "affinity", "deleted", "True", "\0"),
    *("0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59", "<or>", "~nobody/", "a=b", "{}", "[", "*x", "\n"),
    *(0, -1, 1 << 63, 10**400, 1e308, float("nan"), True, None),
)
JUNK = st.sampled_from(EDGES) | st.recursive(
    st.sampled_from(EDGES) | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=5), inner, max_size=2),
    max_leaves=3,
)


def places(value, path=()):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (*path, key)
            yield from places(value[key], (*path, key))


@st.composite
def spoiled(draw, clean):
    """The document as a file, with values replaced, removed or repeated, and sometimes with some bytes changed."""
    document = json.loads(json.dumps(clean))
    for _ in range(draw(st.integers(1, 2))):
        *path, key = draw(st.sampled_from(list(places(document)) or [(None,)]))
        parent = document
        for step in path:
            parent = parent[step]
        how = draw(st.sampled_from(["replace"] * 4 + ["remove", "repeat"]))
        if how == "remove":
            del parent[key]
        elif how == "repeat" and isinstance(parent, list):
            parent.append(copy.deepcopy(parent[key]))
        else:
            parent[key] = draw(JUNK)
    as_yaml = draw(st.booleans())
    content = (yaml.dump(document, Dumper=yaml.CSafeDumper) if as_yaml else json.dumps(document)).encode()
    if draw(st.sampled_from([False] * 4 + [True])):
        start, length = draw(st.integers(0, len(content))), draw(st.sampled_from([0, 1, 9, len(content)]))
        noise = draw(st.binary(max_size=3) | st.text("&*!|>%@`'\"\\:-?[]{},#\n\t u", max_size=4).map(str.encode))
        content = content[:start] + noise + content[start + length :]
    return content


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz") / "input"


@cache
def capture(path):
    path.write_text(json.dumps(FLEET))
    return command("capture", path).json()


def plan_file(path, content):
    path.write_bytes(content)
    inputs = read_inputs(Connections(Deployment.of(Settings(fleet=(path,)))))
    return msgspec.json.encode(run_pass(inputs).report)


@pytest.mark.parametrize("name", ["fleet", "nova", "dump", "capture"])
def test_a_spoiled_fleet(path, name):
    clean = capture(path) if name == "capture" else {"fleet": FLEET, "nova": FROM_NOVA, "dump": DUMP}[name]
    plan_file(path, json.dumps(clean).encode())

    @fuzz
    @given(spoiled(clean))
    def check(content):
        with contextlib.suppress(InputError):
            plan_file(path, content)

    check()


@pytest.mark.parametrize("moment", ["0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59"])
def test_a_time_beyond_the_calendar(path, moment):
    document = copy.deepcopy(capture(path))
    document["capture"]["capturedAt"] = moment
    assert plan_file(path, json.dumps(document).encode())


def test_a_flavor_nested_just_short_of_what_the_parser_refuses(path):
    for depth in range(sys.getrecursionlimit() - 150, sys.getrecursionlimit()):
        with pytest.raises(InputError):
            plan_file(path, json.dumps(FLEET).replace('"vcpus": 1', f'"vcpus": {"[" * depth}{"]" * depth}').encode())


def plan_with(loaded):
    """With the built-in rules and no store, so that nothing that the settings name is ever opened."""
    fleet = as_fleet(FLEET)
    inputs = Inputs(fleet, fleet.reservations, (), ControllerState(), BuiltinScheduler(), Deployment.of(loaded), 0)
    msgspec.json.encode(run_pass(inputs).report)


@fuzz
@given(spoiled(CONFIGURATION))
def test_a_spoiled_configuration(path, content):
    path.write_bytes(content)
    with contextlib.suppress(InputError):
        plan_with(load_settings(path, {}, {}))


@fuzz
@given(st.sampled_from(list(OPTIONS)), JUNK.map(str) | st.text(st.characters(max_codepoint=0xDFFF), max_size=4))
def test_junk_in_any_flag_or_variable(name, text):
    for flags, variables in (({name: [text]}, {}), ({}, {OPTIONS[name].variable: text})):
        with contextlib.suppress(InputError):
            plan_with(load_settings(None, flags, variables))


def words(*choices):
    return st.lists(st.sampled_from(choices) | st.sampled_from(EDGES).map(str), max_size=4)


@fuzz
@given(words(*"0123456789.eE+-, dhms", "Ki", "GiB", "ms", "n").map("".join))
def test_numbers_are_never_negative_and_can_be_shown(text):
    with contextlib.suppress(InputError):
        assert not format_amount("memory", int(parse_quantity(text))).startswith("-")
    with contextlib.suppress(InputError):
        assert parse_duration(format_duration(parse_duration(text))) >= 0
    with contextlib.suppress(InputError):
        assert 0 <= parse_ratio(text) <= 1


@fuzz
@given(words("4", "ssd").map(" ".join), words("=", "==", ">=", "s<", "s!=", "<in>", "<all-in>", "<or>").map(" ".join))
def test_any_extra_spec_is_met_or_not(value, requirement):
    assert satisfies(value, requirement) in (True, False)


@fuzz
@given(
    st.lists(st.tuples(*[st.sampled_from(['"a"', '"\\u0061"', '":"', '"\\u003a"', '"b:"', '"\\\\"'])] * 2), max_size=4)
)
def test_a_duplicate_key_is_found_however_it_is_written(pairs):
    text = "{" + ",".join(f"{key}:{value}" for key, value in pairs) + "}"
    if len(json.loads(text)) == len(pairs):
        assert parse_json(text) == [json.loads(text)]
    else:
        with pytest.raises(InputError, match="appears twice"):
            parse_json(text)
