"""The tables in docs/reference. Each fills a marked part of a page; the text around it is written by hand."""

import inspect
import re

import click
import yaml

from alerts.forms import RULE_FILE
from sparehost.api.openapi import describe_api
from sparehost.cli.main import commands
from sparehost.config.settings import OPTIONS
from sparehost.metrics.counters import Method, Result
from sparehost.model.plan import Step
from sparehost.model.reservation import Phase
from sparehost.report.activity import AbortReason
from sparehost.report.reasons import REASONS, STEPS, Reason
from sparehost.report.report import Recovery, Status
from sparehost.report.symptoms import SYMPTOMS, Symptom
from tests.support.exported import exported_families
from tests.support.tools import ROOT


def files():
    families = exported_families()
    pages = {
        "alerts": {"alerts": _alerts()},
        "api": {"routes": _routes()},
        "commands": {"commands": "\n\n".join(_command(c) for _, c in sorted(commands.commands.items()))},
        "metrics": {
            "own": _metrics(families, "sparehost_"),
            "cortex": _metrics(families, "cortex_"),
            "values": _label_values(),
        },
        "reasons": {"reasons": _reasons(), "symptoms": _advice("Symptom", SYMPTOMS)},
        "settings": {"settings": _settings()},
    }
    return dict(_filled(f"docs/reference/{name}.md", parts) for name, parts in pages.items())


def _filled(path, parts):
    page = (ROOT / path).read_text("utf-8")
    for name, text in parts.items():
        start, end = f"<!-- Written by `make generate`: {name} -->", "<!-- End of the generated part -->"
        head, rest = page.split(start)
        page = f"{head}{start}\n\n{text}\n\n{rest[rest.index(end) :]}"
    return path, page


def _table(headings, rows):
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in (headings, *rows)]
    return "\n".join([lines[0], "|---" * len(headings) + "|", *lines[1:]])


def _code(words):
    return ", ".join(f"`{word}`" for word in words)


def _prose(text):
    """Flags and names with an underscore become code, unless they stand in code already."""
    return re.sub(r"`[^`]+`|(--[a-z][a-z-]*|[\w:]+_\w+)", lambda m: f"`{m[1]}`" if m[1] else m[0], text)


def _alerts():
    rules = [rule for rule in yaml.safe_load(RULE_FILE.read_text("utf-8"))["groups"][0]["rules"] if "alert" in rule]
    rows = [
        (
            f"[{rule['alert']}](../runbooks/{rule['alert']}.md)",
            rule["labels"]["severity"],
            _summary(rule["annotations"]["summary"]),
        )
        for rule in rules
    ]
    return _table(("Alert", "Severity", "Summary"), sorted(rows, key=lambda row: (row[1], row[0])))


def _summary(template):
    text = re.sub(r"{{ \$labels\.(\w+) }}", lambda m: m[1].upper(), template).replace("{{ $value }}", "N")
    return re.sub(r"{{.*}}", "HOSTS", text)  # Only the list of hosts needs more of a template.


def _routes():
    rows = [
        (
            f"`{method.upper()} {path}`",
            route["summary"],
            "<br>".join(_parameter(p) for p in route.get("parameters", ()) if p["in"] == "query"),
        )
        for path, methods in describe_api()["paths"].items()
        for method, route in methods.items()
    ]
    return _table(("Route", "What it gives or does", "Parameters"), rows)


def _parameter(parameter):
    name = f"**`{parameter['name']}`**" if parameter["required"] else f"`{parameter['name']}`"
    about = f": {parameter['description']}" if "description" in parameter else ""
    return name + about + (" May be repeated." if parameter["schema"]["type"] == "array" else "")


def _command(command):
    context = click.Context(command, **commands.context_settings)  # Click keeps the first help option that it makes.
    about, _, examples = inspect.cleandoc(command.help).partition("\b\nExamples:\n")
    usage = " ".join(["sparehost", command.name, *command.collect_usage_pieces(context)])
    own = [p for p in command.params if isinstance(p, click.Option) and not p.hidden and p.name != "config"]
    records = [p.get_help_record(context) for p in own if not _is_setting(p)]
    parts = [f"## {command.name}", f"Usage: `{usage}`", _prose(about.strip())]
    if records:
        parts.append(_table(("Flag", "Meaning"), [(f"`{flag}`", _prose(" ".join(t.split()))) for flag, t in records]))
    if examples:
        parts.append("```sh\n" + inspect.cleandoc("\n" + examples) + "\n```")
    return "\n\n".join(parts)


def _is_setting(option):
    """`mirror` has a --kubeconfig of its own, with its own help."""
    return option.name in OPTIONS and option.help.startswith(OPTIONS[option.name].help)


def _metrics(families, prefix):
    rows = [
        (f"`{name}`", family.type, _code(family.labels), _prose(family.help))
        for name, family in sorted(families.items())
        if name.startswith(prefix)
    ]
    return _table(("Metric", "Type", "Labels", "Meaning"), rows)


def _label_values():
    labels = (
        ("status", "hosts and VMs", Status),
        ("recovery", "hosts", Recovery),
        ("phase", "spares", Phase),
        ("reason", "unprotected hosts", Reason),
        ("step", "unprotected hosts", STEPS),
        ("step", "durations", Step),
        ("reason", "aborts", AbortReason),
        ("symptom", "problems", Symptom),
        ("method", "the [monitor](healing.md#how-failures-are-noticed)", Method),
        ("result", "notifications", Result),
    )
    return _table(("Label", "On", "Values"), [(f"`{label}`", on, _code(values)) for label, on, values in labels])


def _reasons():
    return "\n\n".join(
        f"### Step {step}: {title}\n\n" + _advice("Reason", {name: a for name, a in REASONS.items() if a.step == step})
        for step, title in STEPS.items()
    )


def _advice(heading, entries):
    rows = [
        (f'<a id="{name}"></a>**{a.title}**<br>`{name}`', _prose(a.cause), _prose(a.check), _prose(a.remedy))
        for name, a in entries.items()
    ]
    return _table((heading, "Cause", "Check", "Fix"), rows)


def _settings():
    rows = [
        (f"`{f'{o.flag} {o.metavar}'.strip()}`", f"`{o.key}`", _prose(o.shown_default), _prose(o.help))
        for o in OPTIONS.values()
    ]
    return _table(("Flag", "Key in the file", "Default", "Meaning"), rows)
