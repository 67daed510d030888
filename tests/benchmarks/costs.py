"""What a whole Python process costs, from its start to its exit."""

import json
import os
import signal
import subprocess
import sys
from typing import NamedTuple

# A child's peak memory starts at its parent's, so a small process in between does the measuring.
_MEASURE = """
import os, resource, subprocess, sys, time
output, limit, *command = sys.argv[1:]
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_CPU, (int(limit), 2 * int(limit)))
started = time.monotonic()
with open(output, "w") as file:
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=file).pid, 0)
print([time.monotonic() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6, status])
"""


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float

    def __str__(self):
        return f"{self.cpu:.2f} s, {self.megabytes:,.0f} MB"


class Bench:
    """Runs commands on one fleet at a time. They keep their bytecode, as an installed package has it."""

    def __init__(self, folder):
        self._fleet, self._output = folder / "fleet.json", folder / "output.json"
        self._environment = os.environ | {"PYTHONPYCACHEPREFIX": str(folder / "bytecode")}
        self._environment.pop("PYTHONDONTWRITEBYTECODE", None)
        self.parse = ("-c", "import json, sys; json.load(open(sys.argv[1]))", self._fleet)
        self.plan = ("-m", "sparehost", "plan", self._fleet, "--output", "json")
        self.advise = ("-m", "sparehost", "advise", self._fleet, "--output", "json")
        self.baseline = ("-m", "tests.benchmarks.baseline", self._fleet)

    def load(self, document):
        self._fleet.write_text(json.dumps(document))

    def run(self, command, most_seconds=600):
        """None if it was stopped for taking more CPU time than that."""
        measuring = [sys.executable, "-c", _MEASURE, self._output, str(most_seconds), sys.executable, *command]
        *figures, status = json.loads(subprocess.check_output(measuring, env=self._environment))
        if os.waitstatus_to_exitcode(status) == -signal.SIGXCPU:
            return None
        assert status == 0, f"{command} ended with status {status}"
        return Cost(*figures)

    def least(self, *commands, rounds):
        """The least cost of each. They take turns, so that a slow spell of the machine hits them all."""
        turns = [[self.run(command) for command in commands] for _ in range(rounds)]
        return [Cost(*map(min, zip(*runs, strict=True))) for runs in zip(*turns, strict=True)]

    @property
    def result(self):
        """What the last command printed."""
        return json.loads(self._output.read_bytes())
