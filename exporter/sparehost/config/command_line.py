"""Turns the settings back into the flags that `sparehost evacuate` needs."""

import getpass
import os
import shutil
import socket
import sys
from collections.abc import Iterator
from pathlib import Path

from sparehost.config.settings import OPTIONS, Settings
from sparehost.report.command_line import CommandLine
from sparehost.text import printable

_PASSED_ON = (
    *("os_cloud", "os_region", "inventory", "nova_filters", "nova_options", "move_timeout"),
    *("store", "shard", "zones", "host_selector", "kubeconfig", "kube_context", "namespace"),
    *("host_labels", "cell_label", "instance_storage", "host_rules", "vm_rules"),
    *(name for name in OPTIONS if name.startswith("scheduler")),
)
_CLOUD, _URL = "CLOUD", "URL"


def command_line(settings: Settings) -> CommandLine | None:
    """None with fleet files, whose settings `evacuate` refuses."""
    if settings.fleet:
        return None
    flags = tuple(map(printable, _flags(settings)))
    unknown = {_CLOUD: not settings.os_cloud, _URL: _url_is_secret(settings)}
    return CommandLine(
        program=_program(),
        flags=flags,
        placeholders=tuple(word for word, is_unknown in unknown.items() if is_unknown),
        cloud=settings.os_cloud,
        region=settings.os_region,
        machine=socket.gethostname(),
        in_pod=bool(os.environ.get("KUBERNETES_SERVICE_HOST")),
        user=_user(),
    )


def _flags(settings: Settings) -> Iterator[str]:
    """A variable becomes a flag too, because the person's shell lacks it."""
    if settings.config_file:
        yield from ("--config", str(settings.config_file.absolute()))
    if not settings.os_cloud:
        yield from ("--os-cloud", _CLOUD)
    for name in _PASSED_ON:
        for text in settings.overrides.get(name, ()):
            if isinstance(value := getattr(settings, name), Path):
                text = str(value.absolute())
            yield from (OPTIONS[name].flag, _URL if name == "scheduler_url" and _url_is_secret(settings) else text)
    # The default depends on the user and on the environment.
    if "state_dir" in settings.overrides or settings.state_dir is None:
        yield from ("--state-dir", str(settings.state_folder.absolute()))


def _url_is_secret(settings: Settings) -> bool:
    return any(mark in text for text in settings.overrides.get("scheduler_url", ()) for mark in "@?")


def _program() -> str:
    """A service is often started by a path that is in nobody's PATH."""
    started_as = Path(sys.argv[0])
    is_hidden = started_as.name == "sparehost" and not shutil.which("sparehost")
    return printable(str(started_as.absolute())) if is_hidden else "sparehost"


def _user() -> str | None:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return None
