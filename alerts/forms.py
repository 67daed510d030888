"""Derives the PrometheusRule and the chart's rules from the plain rule file."""

import re
import textwrap
from pathlib import Path

RULE_FILE = Path(__file__).with_name("rules.yaml")

_GENERATED = "# Generated from alerts/rules.yaml by `make generate`.\n"
_RESOURCE = """\
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: sparehost
  labels:
    app.kubernetes.io/name: sparehost
spec:
"""
_ANY_TARGET = 'up{job=~".*sparehost.*"}'
# A query in an annotation needs no selector, because it looks for the alert's own labels.
_SELECTOR = re.compile(r'query "[^"]+"|(?<!record: )\b((?:sparehost[_:]|cortex_failover_)[\w:]+)(\{?)')


def alert_names() -> list[str]:
    return re.findall(r"- alert: (\w+)", _groups())


def prometheus_rule() -> str:
    return _GENERATED + _RESOURCE + textwrap.indent(_groups(), "  ")


def chart_rules() -> str:
    """With placeholders that the chart fills in, so that each release watches only itself."""
    scoped = _SELECTOR.sub(_scoped, _groups())
    return _GENERATED + (
        scoped.replace(_ANY_TARGET, "up{__SELECTOR__}")
        .replace("http://127.0.0.1:8050", "__DASHBOARD_URL__")
        .replace("docs/runbooks", "__RUNBOOK_URL__")
        .replace("offset 3m", "offset __DOWN_HOST_DELAY__")
    )


def _scoped(match: re.Match[str]) -> str:
    return f"{match[1]}{{__SELECTOR__{',' if match[2] else '}'}" if match[1] else match[0]


def _groups() -> str:
    text = RULE_FILE.read_text(encoding="utf-8")
    return text[text.index("\ngroups:") + 1 :]
