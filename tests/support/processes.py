"""Running sparehost as a user does."""

import json
import re
import signal
import subprocess
import sys

import httpx
from prometheus_client.parser import text_string_to_metric_families

from tests.support.waiting import PATIENCE, until

COMMAND = (sys.executable, "-m", "sparehost")


def sparehost(*arguments, **options):
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE * 2, **options)


def plan_json(*arguments):
    result = sparehost("plan", *arguments, "--output", "json")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


class Metrics:
    def __init__(self, text):
        self.text = text
        self.families = {family.name: family for family in text_string_to_metric_families(text)}
        self.samples = [sample for family in self.families.values() for sample in family.samples]

    def series(self, name, **labels):
        return [s for s in self.samples if s.name == name and labels.items() <= s.labels.items()]

    def total(self, name, **labels):
        series = self.series(name, **labels)
        assert series, f"no series {name}{labels}"
        return sum(sample.value for sample in series)


class Service:
    """A sparehost process that listens on a free port of 127.0.0.1. With `listen` None, it chooses for itself."""

    def __init__(self, log_path, *arguments, command=COMMAND, listen="127.0.0.1:0", **options):
        self._log_path = log_path
        arguments += ("--listen", listen) if listen else ()
        with log_path.open("w") as log:
            self.process = subprocess.Popen([*command, *map(str, arguments)], stdout=log, stderr=log, **options)
        self._client = httpx.Client(timeout=PATIENCE, trust_env=False)

    @property
    def log(self):
        return self._log_path.read_text()

    @property
    def url(self):
        def announced():
            assert self.process.poll() is None, self.log
            return re.search(r"listens on (https?://(127\.0\.0\.1|\[::1\]):\d+)", self.log)

        return until(announced, lambda: f"the address in {self.log}")[1]

    def get(self, path, **options):
        return self._client.get(self.url + path, **options)

    def api(self, path, **query):
        return self.get(f"/api/v1/{path}", params=query).raise_for_status().json()

    def metrics(self):
        return Metrics(self.get("/metrics").raise_for_status().text)

    def until(self, condition):
        return until(condition, lambda: f"{condition}; the log says:\n{self.log[-4000:]}")

    def ready(self):
        self.until(lambda: self.get("/readyz").status_code == 200)
        return self

    def status_of(self, host):
        return self.api("hosts")[host]["status"]

    def symptoms(self):
        return {problem["symptom"] for problem in self.api("status")["problems"]}

    def more_passes(self, count=2):
        """Waits until this many more passes have ended, completed or not."""
        latest = max((record["startedAt"] for record in self.api("passes")), default=0)
        self.until(lambda: sum(record["startedAt"] > latest for record in self.api("passes")) >= count)

    def stop(self, how=signal.SIGTERM):
        self._client.close()
        if self.process.poll() is None:
            self.process.send_signal(how)
        try:
            return self.process.wait(PATIENCE)
        finally:
            self.process.kill()
