"""The surface of the code as it is now. Most of it is read from a running exporter and from what commands print."""

import functools
import gzip
import json
import operator
import re
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path
from unittest import mock

import click
import httpx
import msgspec
import yaml

from sparehost.cli.main import commands
from sparehost.client import ExporterClient
from sparehost.config.settings import OPTIONS, Settings
from sparehost_dashboard import pages
from sparehost_dashboard.app import create_app
from sparehost_dashboard.feed import Feed
from sparehost_dashboard.urls import View
from tests.support.commands import command
from tests.support.exported import TROUBLED_FLEET, exported_families, exposition
from tests.support.fleets import write
from tests.support.processes import Metrics, Service
from tests.support.tools import ROOT
from tests.surface.shapes import paths, paths_of, sources, structs_with

FIXED_LABELS = re.compile("method|op|outcome|phase|reason|result|scope|service|state|status|step|symptom|use")
"""The labels whose values come from the code, and not from the fleet."""


def surface():
    with tempfile.TemporaryDirectory() as folder:
        fleet, state = write(Path(folder, "fleet.json"), TROUBLED_FLEET), Path(folder, "state")
        # With a scope, the exporter stores that too.
        settings = "--state-dir", state, "--zones", "az1,az2,az3"
        exporter = Service(Path(folder, "log"), "run", "--fleet", fleet, *settings)
        try:
            exporter.ready().until(lambda: {"memory", "events", "scope"} <= _documents(state).keys())
            api = exporter.api("openapi.json")
            served = {*_routes(exporter.url, api), *_dashboard(exporter.url)}
        finally:
            exporter.stop()
        printed = {*_outputs(fleet, state, api)}
        return {*served, *printed, *_stored(state), *_commands(), *_settings(), *_metrics(), *_deployment()}


def _commands():
    for name, each in {"sparehost": commands, **commands.commands}.items():
        yield f"command {name}"
        parameters = each.get_params(click.Context(each, **commands.context_settings))
        for position, argument in enumerate((p for p in parameters if isinstance(p, click.Argument)), 1):
            yield f"command {name} argument {position}"
            if not argument.required:
                yield f"command {name} argument {position} may be left out"
            if argument.nargs == -1:
                yield f"command {name} argument {position} may be repeated"
        for option in parameters:
            if isinstance(option, click.Option):
                yield from (f"command {name} {flag}" for flag in _flags(option))


def _flags(option):
    return [f"flag {flag}{'' if option.is_flag else ' VALUE'}" for flag in (*option.opts, *option.secondary_opts)]


def _settings():
    options = {flag: option for option in commands.commands["run"].params for flag in option.opts}
    for name, setting in OPTIONS.items():
        default = getattr(Settings(), name)
        facts = [f"variable {setting.variable}", f"default {json.dumps(default, default=str)}"]
        facts += _flags(options[setting.flag]) if setting.flag in options else []
        facts += [f"choice {choice}" for choice in setting.metavar.split("|") if "|" in setting.metavar]
        facts += [f"default address {address}" for address in re.findall(r"[\d.]+:\d+", setting.shown_default)]
        yield f"setting {setting.key}"
        yield from (f"setting {setting.key} {fact}" for fact in facts)


def _routes(url, api):
    with httpx.Client(base_url=url, trust_env=False) as client:
        for path in ("/", "/metrics", "/metrics/edges", "/healthz", "/readyz", "/api/v1/openapi.json"):
            if client.get(path).is_success:
                yield f"route GET {path}"
        for path, operations in api["paths"].items():
            allowed = client.options(path).headers.get("Allow", "")
            for method, operation in operations.items():
                if method.upper() in allowed or "/demo/" in path:  # Only the demo serves its route.
                    yield f"route {method.upper()} {path}"
                    yield from (f"route {method.upper()} {path} {fact}" for fact in _operation(operation, api))


def _operation(operation, api):
    for parameter in operation.get("parameters", ()):
        if parameter["in"] == "query":
            yield f"query {parameter['name']}"
            if parameter["schema"]["type"] == "array":
                yield f"query {parameter['name']} may be repeated"
    if "requestBody" in operation:
        yield from (f"body {line}" for line in paths(_schema(operation["requestBody"]), api, is_input=True))
    for status, reply in operation["responses"].items():
        yield from (f"{status.replace('default', 'error')} {line}" for line in paths(_schema(reply), api))


def _schema(body):
    return body["content"]["application/json"]["schema"]


def _outputs(fleet, state, api):
    """What each command prints with `--output json`."""
    assert command("accept", "--state-dir", state).code == 0
    shapes = {
        "plan": [type(_printed("plan", fleet))],
        "explain": [type(_printed("explain", "a1", fleet))],
        "doctor": [type(_printed("doctor", "--fleet", fleet, "--state-dir", state, "--listen", "127.0.0.1:0"))],
        "book": [type(_printed("book", "a1", "--for", "1h", "--state-dir", state))],
        "book --list": [list[type(_printed("book", "--list", "--state-dir", state)[0])]],
        # These need a cloud or a cluster to run, so their types are looked up by their keys.
        "evacuate": structs_with("vms", "host", "spare", "state"),
        "mirror": structs_with("kinds", "target"),
        "capture": structs_with("capturedAt"),
    }
    for name, found in shapes.items():
        path = ".capture" if name == "capture" else ""
        yield from (f"output {name} {line}" for shape in found for line in paths_of(shape, path))
    yield from (f"output simulate {line}" for line in _simulation(fleet, api))
    for literal in re.findall(r'\{[^{}]*"unconfirmed":[^{}]*\}', "".join(sources().values())):
        yield from (f"output release .{key}" for key in re.findall(r'"(\w+)":', literal))


def _simulation(fleet, api):
    """`simulate` prints the reply of the what-if route, with a few more keys."""
    answers = _printed("simulate", fleet), _printed("simulate", fleet, "--try-minimum", 2)
    reply = list(paths(_schema(api["paths"]["/api/v1/whatif"]["get"]["responses"]["200"]), api))
    for key in answers[0]:
        shared = [line for line in reply if re.match(rf"\.{key}\b", line)]
        yield from shared or paths_of(functools.reduce(operator.or_, (type(a[key]) for a in answers)), f".{key}")


def _printed(*arguments):
    """The value that a command encodes last. Its type also has the keys that this fleet leaves empty."""
    encoder = mock.Mock(wraps=msgspec.json.Encoder())
    with mock.patch("msgspec.json.Encoder", return_value=encoder):
        result = command(*arguments, "--output", "json")
    assert result.out, result.err
    value = encoder.encode_into.call_args.args[0]
    assert json.loads(result.out) == json.loads(msgspec.json.encode(value))
    return value


def _documents(state):
    with closing(sqlite3.connect(state / "sparehost.db")) as database:
        return {key: json.loads(gzip.decompress(value)) for key, value in database.execute("SELECT * FROM state")}


def _stored(state):
    """Each document that was written, with all the keys of the type that wrote it."""
    shapes = {
        key: [list[struct] for struct in structs_with(*value[0])] if isinstance(value, list) else structs_with(*value)
        for key, value in _documents(state).items()
    }
    # Only a drain and an evacuation write these two, and both need a cloud.
    code = "".join(sources().values())
    if 'KEY = "drains"' in code:
        shapes["drains"] = structs_with("flights")
    if 'f"evacuation-{' in code:
        yield "stored evacuation-*"
    for key, found in shapes.items():
        yield from (f"stored {key} {line}" for shape in found for line in paths_of(shape))
    with closing(sqlite3.connect(state / "sparehost.db")) as database:
        columns = "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table'"
        yield from (f"sqlite {table}.{column}" for table, column in database.execute(columns))


def _dashboard(url):
    with closing(ExporterClient(url)) as client:
        transport = httpx.WSGITransport(create_app(client, client))
        with httpx.Client(transport=transport, base_url="http://127.0.0.1") as browser:
            # Dash answers any other path with its page.
            if browser.get("/healthz").text == "ok\n":
                yield "dashboard /healthz"
            if "text/csv" in (export := browser.get("/unprotected.csv")).headers["Content-Type"]:
                yield "dashboard /unprotected.csv"
                yield from (f"dashboard /unprotected.csv column {c}" for c in export.text.splitlines()[0].split(","))
        reading = Feed(client).read()
        queries = "", "name=a1", "name=r1", "view=list", "view=ratio", f"id={reading.snapshot.hosts['a1'].partition}"
        for page in {*pages._PAGES_OF_A_PLAN, "troubleshooting"}:
            yield f"dashboard /{page}"
            with (
                mock.patch.object(View, "__getitem__", autospec=True, side_effect=View.__getitem__) as one,
                mock.patch.object(View, "every", autospec=True, side_effect=View.every) as repeated,
            ):
                for query in queries:
                    pages.render(reading, View.parse(page, query))
            given = {"name", "view", "id"}  # Each link that a page makes reads all the parameters that were given.
            read = {c.args[1] for c in one.call_args_list} | {c.args[1] for c in repeated.call_args_list} - given
            yield from (f"dashboard /{page} query {name}" for name in read)


def _metrics():
    families = exported_families()
    for name, family in families.items():
        yield f"metric {name} type {family.type}"
        yield from (f"metric {name} label {label}" for label in family.labels)
    for sample in Metrics(exposition()).samples:
        # Which series that one has depends on the fleet. The API's enums pin its values.
        if sample.name in families and sample.name != "sparehost_unprotected_host":
            for label in filter(FIXED_LABELS.fullmatch, sample.labels):
                yield f"metric {sample.name} label {label} = {sample.labels[label]}"


def _deployment():
    for group in yaml.safe_load((ROOT / "alerts/rules.yaml").read_text())["groups"]:
        for rule in group["rules"]:
            yield f"alert {rule['alert']}" if "alert" in rule else f"recording rule {rule['record']}"
    values = json.loads((ROOT / "deploy/helm/sparehost/values.schema.json").read_text())
    yield from (f"helm {line}" for line in paths(values, is_input=True))
    for version in yaml.safe_load((ROOT / "deploy/crds/reservations.yaml").read_text())["spec"]["versions"]:
        schema = version["schema"]["openAPIV3Schema"]
        yield from (f"crd {version['name']} {line}" for line in paths(schema, is_input=True))
