"""What several commands take and print."""

import dataclasses
import os
from pathlib import Path

import click
import msgspec

from sparehost.config.settings import Settings

files_argument = click.argument("files", nargs=-1, type=Path, metavar="[FILE]...")


def with_files(settings: Settings, files: tuple[Path, ...]) -> Settings:
    return dataclasses.replace(settings, fleet=files) if files else settings


def print_json(value: object) -> None:
    content = msgspec.json.encode(value)
    # To add the line break itself, click would copy all of a large report.
    click.echo(msgspec.json.format(content) if os.isatty(1) else content, nl=False)
    click.echo(b"")
