"""The commands of the checklist, filled in for one deployment. Each is safe to paste, whatever a name holds."""

import shlex
from collections.abc import Sequence
from typing import NamedTuple

from sparehost.report.command_line import CommandLine
from sparehost.text import listed, printable

_UNKNOWN = CommandLine(flags=("--os-cloud", "CLOUD", "--config", "SETTINGS"), placeholders=("CLOUD", "SETTINGS"))
_MEANINGS = {
    "CLOUD": "the cloud's name in clouds.yaml",
    "SETTINGS": "the exporter's configuration file",
    "URL": "the exporter's --scheduler-url",
}


class Commands(NamedTuple):
    """A command for several hosts is a loop, so that a question of one command cannot take the next as its answer."""

    line: CommandLine

    @classmethod
    def of(cls, line: CommandLine | None) -> "Commands":
        return cls(line or _UNKNOWN)

    def set_service(self, flag: str, hosts: Sequence[str]) -> str:
        return _for_each(hosts, [*self._openstack, "compute", "service", "set", flag], ["nova-compute"])

    def evacuate(self, hosts: Sequence[str], *, without_spare: bool) -> str:
        flags = [*(["--without-spare"] if without_spare else ()), *self.line.flags]
        return _for_each(hosts, [self.line.program, "evacuate"], flags=flags)

    def clear_on_maintenance(self, segment: str, host: str) -> str:
        dashes = ["--"] if segment.startswith("-") or host.startswith("-") else []
        words = ["segment", "host", "update", "--on_maintenance", "False", *dashes, segment, host]
        return _joined([*self._openstack, *words])

    def list_notifications(self) -> str:
        return _joined([*self._openstack, "notification", "list"])

    @property
    def where(self) -> str:
        """How to run a command of sparehost."""
        line = self.line
        if line.in_pod:
            place = f"Run it in the exporter's pod {line.machine}, with `kubectl exec -it`."
        else:
            place = f"Run it on the exporter's machine {line.machine or ''}".rstrip()
            place += f", as the user {line.user}." if line.user else "."
        unknown = listed([f"{word} with {_MEANINGS.get(word, 'its value')}" for word in line.placeholders])
        return f"{place} Replace {unknown}." if unknown else place

    @property
    def _openstack(self) -> list[str]:
        options = (("--os-cloud", self.line.cloud), ("--os-region-name", self.line.region))
        return ["openstack", *(word for flag, value in options if value for word in (flag, value))]


def _for_each(hosts: Sequence[str], verb: list[str], after: Sequence[str] = (), flags: Sequence[str] = ()) -> str:
    host = _joined(hosts) if len(hosts) == 1 else '"$host"'
    if any(name.startswith("-") for name in hosts):
        parts = [_joined([*verb, *flags, "--"]), host, _joined(after)]
    else:
        parts = [_joined(verb), host, _joined([*after, *flags])]
    command = " ".join(filter(None, parts))
    return command if len(hosts) == 1 else f"for host in {_joined(hosts)}; do {command}; done"


def _joined(words: Sequence[str]) -> str:
    """A terminal acts on a control character even between quotes."""
    return shlex.join(map(printable, words))
