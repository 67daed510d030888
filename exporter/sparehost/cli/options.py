"""Turns the settings into flags, and has what else several commands share."""

import dataclasses
import functools
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click
import msgspec

from sparehost.config.load import CONFIG_VARIABLE, load_settings
from sparehost.config.settings import OPTIONS, Option, Settings
from sparehost.logs import set_up_logging
from sparehost.text import printable

LOGGING = ("log_format", "log_level")
POLICY = ("ratio", "minimum", "cover", "failure_domain_label", "failure_domains", "pools", "max_concurrent")
CLUSTER = ("kubeconfig", "kube_context", "namespace")
CLOUD = ("os_cloud", "os_region", "inventory", "nova_filters", "nova_options")
SITE = ("host_labels", "cell_label", "instance_storage", "host_rules", "vm_rules")
CONNECTION = ("os_cloud", "os_region")
STORE = ("store", "state_dir", "shard")
SCOPE = ("zones", "host_selector")
SCHEDULER = tuple(name for name in OPTIONS if name.startswith("scheduler"))
PASS_INPUTS = (*POLICY, *SITE, *SCOPE, *CLOUD, *CLUSTER, *SCHEDULER, *STORE)
ONE_PASS = ("output", *PASS_INPUTS, *LOGGING)

SERVING = ("listen", "tls_cert_file", "tls_key_file")
EXPORTER = ("exporter", "exporter_ca_file", "api_token_file")
DASHBOARD_ONLY = ("exporter", "exporter_ca_file", "dashboard_listen", "path_prefix")
RUN = tuple(name for name in OPTIONS if name not in ("output", *DASHBOARD_ONLY))

Command = Callable[..., None]

files_argument = click.argument("files", nargs=-1, type=Path, metavar="[FILE]...")


def with_settings(
    shown: Sequence[str], *, listen: str = "listen", without: Sequence[str] = ()
) -> Callable[[Command], Command]:
    """Pass `settings` to a command. Every command takes every flag, but its help shows those that matter.

    `listen` names the setting that the flag --listen stands for. `without` names those whose flags the command
    declares itself.
    """

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(config: Path | None, flags: dict[str, Sequence[str]], **given: Any) -> None:
            flags[listen] = flags["listen"] or flags[listen]
            settings = load_settings(config, flags, os.environ)
            set_up_logging(settings)
            command(settings=settings, **given)

        return with_flags(shown, without)(run)

    return decorate


def with_flags(shown: Sequence[str], without: Sequence[str] = ()) -> Callable[[Command], Command]:
    """Pass `config` and the texts of the `flags` to a command that loads the settings itself."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(**given: Any) -> None:
            flags = {name: _texts(given.pop(name)) for name in OPTIONS if name not in without}
            command(flags=flags, **given)

        names = [*shown, *(name for name in OPTIONS if name not in (*shown, *without))]
        decorated: Command = run
        for name in reversed(names):
            decorated = _flag(OPTIONS[name], hidden=name not in shown)(decorated)
        about = f"YAML or JSON settings. Flags and SPAREHOST_* variables override it. [env: {CONFIG_VARIABLE}]"
        return click.option("--config", type=Path, metavar="FILE", help=about)(decorated)

    return decorate


def flagged_settings() -> frozenset[str]:
    """The settings that the running command got as flags, not from a variable or the file."""
    context = click.get_current_context(silent=True)
    return frozenset(name for name in OPTIONS if context and _texts(context.params.get(name)))


def _flag(option: Option, *, hidden: bool) -> Callable[[Command], Command]:
    about = option.help + (f" [default: {option.shown_default}]" if option.shown_default else "")
    if not option.metavar:
        return click.option(f"{option.flag}/--no-{option.flag[2:]}", default=None, help=about, hidden=hidden)
    spellings = (option.flag, "-o") if option.name == "output" else (option.flag,)
    return click.option(*spellings, metavar=option.metavar, multiple=True, help=about, hidden=hidden)


def _texts(value: Sequence[str] | bool | None) -> Sequence[str]:
    return [str(value)] if isinstance(value, bool) else value or ()


def with_files(settings: Settings, files: tuple[Path, ...]) -> Settings:
    return dataclasses.replace(settings, fleet=files) if files else settings


def print_json(value: object) -> None:
    # If memory runs out, `encode` crashes the process, and `encode_into` raises MemoryError.
    msgspec.json.Encoder().encode_into(value, content := bytearray())
    # To add the line break itself, click would copy all of a large report.
    click.echo(msgspec.json.format(content) if os.isatty(1) else content, nl=False)
    click.echo(b"")


def print_lines(*lines: str, to_stderr: bool = False) -> None:
    for line in lines:
        click.echo(printable(line), err=to_stderr)
