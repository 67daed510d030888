"""The flags with which a person reaches an exporter's cloud and store."""

from pathlib import Path

import click

from sparehost.cli.nova_commands import evacuate
from sparehost.config.command_line import _PASSED_ON, command_line
from sparehost.config.load import load_settings
from sparehost.config.settings import OPTIONS


def test_the_file_the_flags_and_the_variables_hold_in_any_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("config.yaml").write_text("osCloud: prod\n")
    flags = {"state_dir": ["state"], "zones": ["az1"], "hold": ["all"]}
    line = command_line(load_settings(Path("config.yaml"), flags, {"SPAREHOST_INSTANCE_STORAGE": "local"}))
    assert dict(zip(line.flags[::2], line.flags[1::2], strict=True)) == {
        "--config": str(tmp_path / "config.yaml"),
        "--zones": "az1",
        "--instance-storage": "local",
        "--state-dir": str(tmp_path / "state"),
    }
    assert (line.cloud, line.placeholders) == ("prod", ())


def test_a_password_and_an_unknown_cloud_become_placeholders():
    line = command_line(load_settings(None, {"scheduler_url": ["http://me:hunter2@cortex"]}, {}))
    assert "hunter2" not in repr(line)
    assert line.flags[:4] == ("--os-cloud", "CLOUD", "--scheduler-url", "URL")
    assert line.placeholders == ("CLOUD", "URL")


def test_every_setting_in_the_help_of_evacuate_is_passed_on():
    shown = {own.name for own in evacuate.params if isinstance(own, click.Option) and not own.hidden} & OPTIONS.keys()
    assert shown - set(_PASSED_ON) == {"state_dir", "output", "log_format", "log_level"}
