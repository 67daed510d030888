"""Writes promtool tests: what exporters report minute by minute, and exactly when which alerts fire."""

import itertools
import json
import subprocess
from collections import defaultdict

import yaml

from tests.support.tools import tool

JOB = {"job": "sparehost"}


class Timeline:
    def __init__(self, minutes=60):
        self.minutes = minutes
        self.series = defaultdict(dict)
        self.firings = []

    def exporter(self, instance="a", **options):
        return Exporter(self, instance, **options)

    def put(self, name, labels, minutes, value):
        """`value` is a number, or a function of the minute."""
        for minute in minutes:
            self.series[_selector(name, labels)][minute] = value(minute) if callable(value) else value

    def fires(self, alert, since, until=None, target=JOB, **labels):
        """Without a break, from one minute up to but not including another. No alert fires unless it is named so."""
        self.firings.append((target | labels | {"alertname": alert}, since, until or self.minutes + 1))

    def inputs(self):
        return [{"series": name, "values": self._values(values)} for name, values in self.series.items()]

    def as_test(self, name):
        firing = 'max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))'
        measures = {
            f"min_over_time({firing}[4h:1m]) / 60": lambda since, until: since,
            f"count_over_time({firing}[4h:1m])": lambda since, until: until - since,
        }
        checks = [
            {
                "expr": query,
                "eval_time": f"{self.minutes}m",
                "exp_samples": [{"labels": _selector("", own), "value": value(*span)} for own, *span in self.firings],
            }
            for query, value in measures.items()
        ]
        return {"name": name, "interval": "1m", "input_series": self.inputs(), "promql_expr_test": checks}

    def _values(self, values):
        """In promtool's notation. A series that ends goes stale, as after a real scrape."""
        each = [values.get(m, "stale" if m - 1 in values else "_") for m in range(max(values, default=0) + 2)]
        words = []
        for value, run in itertools.groupby(each):
            count = len(list(run))
            words.append(str(value) if count == 1 else f"_x{count}" if value == "_" else f"{value}x{count - 1}")
        return " ".join(words)


class Exporter:
    """One process. It runs from `start` up to `end`, and leads from `leads`, which is None for a standby."""

    def __init__(
        self,
        timeline,
        instance,
        *,
        start=0,
        end=None,
        leads=0,
        took=1,
        interval=5,
        passes_end=None,
        store="kubernetes",
        target=JOB,
    ):
        self._timeline, self._target = timeline, target | {"instance": instance}
        end = end or timeline.minutes + 1
        leads = end if leads is None else max(leads, start)
        passes = range(leads + took, min(end, end if passes_end is None else passes_end), max(interval, took))
        self._alive, self._planned = range(start, end), range(passes[0] if passes else end, end)

        timeline.put("up", self._target, range(start, timeline.minutes + 1), lambda minute: int(minute < end))
        self._put("sparehost_leader", lambda minute: int(minute >= leads))
        self._put("sparehost_exporter_info", 1, mode="reserve", store=store)
        self._put("sparehost_start_timestamp_seconds", 60 * start)
        self._put("sparehost_pass_interval_seconds", 60 * interval)
        self._put("sparehost_pass_step_duration_seconds", lambda m: 60 * took * (m in self._planned), step="discover")
        self._put(
            "sparehost_last_good_pass_timestamp_seconds", lambda m: 60 * max((p for p in passes if p <= m), default=0)
        )

    def problem(self, symptom, since, until=None):
        self._put("sparehost_problem", lambda minute: int(since <= minute < (until or minute + 1)), symptom=symptom)

    def count(self, name, per_minute, since=0, until=None, **labels):
        """A counter of Cortex's that rises between two minutes."""
        since = max(since, self._alive.start)
        self._put(
            f"cortex_failover_host_{name}", lambda m: per_minute * len(range(since, min(m, until or m))), **labels
        )

    def report(self, name, changes, zone="az1", **labels):
        """A gauge of the fleet, there only while there is a plan. `changes` maps minutes to values, or to None."""

        def value(minute):
            return changes.get(max((since for since in changes if since <= minute), default=None))

        minutes = [minute for minute in self._planned if value(minute) is not None]
        self._timeline.put(
            f"sparehost_{name}", self._target | labels | ({"zone": zone} if zone else {}), minutes, value
        )

    def down(self, host, vms, begun=None, zone="az1"):
        """A host with an open incident. `vms` and `begun` are changes, as for `report`."""
        since, end = min(vms), {minute: None for minute, count in vms.items() if count is None}
        self.report("down_host_vms", vms, zone, host=host, landing="")
        self.report("incident_start_timestamp_seconds", {since: 60 * since + 0.5} | end, zone, host=host)
        self.report("incident_evacuation_begun", {since: 0} | (begun or {}) | end, zone, host=host)

    def _put(self, name, value, **labels):
        self._timeline.put(name, self._target | labels, self._alive, value)


def promtool_file(rule_file, tests):
    document = {"rule_files": [str(rule_file)], "evaluation_interval": "1m", "tests": tests}
    return yaml.safe_dump(document, sort_keys=False, default_flow_style=None, width=10_000)


def assert_promtool_passes(folder, rules, *tests):
    (folder / "rules.yaml").write_text(yaml.safe_dump(rules))
    (folder / "test.yaml").write_text(promtool_file("rules.yaml", list(tests)))
    result = subprocess.run([tool("promtool"), "test", "rules", folder / "test.yaml"], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def _selector(name, labels):
    return name + "{" + ",".join(f"{label}={json.dumps(str(value))}" for label, value in sorted(labels.items())) + "}"
