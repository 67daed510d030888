"""The commands in a real shell, with a stand-in for `openstack` that records its arguments."""

import os
import subprocess

import pytest

from sparehost.advice.commands import commands
from sparehost.cli.folding import folded
from sparehost.model.fleet import VM, Fleet, Host, VMState
from sparehost.report.advice import Add, Migrate, Resume, Set
from sparehost.text import printable

CLIENT = """
openstack() {
  printf '%s\\0' "$@" >> calls; printf '\\n' >> calls
  case "$2 $6" in
    "show status") echo "${STATUS:-ACTIVE}";;
    "show OS-EXT-STS:task_state") echo None;;
    "show OS-EXT-SRV-ATTR:host") printf '%s\\n' "$ARRIVES_ON";;
  esac
}
"""
NAMES = [
    "a b",
    "it's",
    'a "b',
    "$(touch oops)",
    "`touch oops`",
    "a; touch oops",
    "a\ntouch oops",
    "\x1b[201~",
    "-x",
    "*",
]


@pytest.fixture
def paste(tmp_path):
    def run(lines, **variables):
        """The exit code, and the calls that would change the cloud."""
        (tmp_path / "calls").write_text("")
        env = {"PATH": os.defpath, **variables}
        script = CLIENT + "\n".join(lines)
        result = subprocess.run(["sh"], input=script, cwd=tmp_path, env=env, text=True, capture_output=True, timeout=20)
        assert [path.name for path in tmp_path.iterdir()] == ["calls"]
        calls = [line.split("\0")[1:-1] for line in (tmp_path / "calls").read_text().splitlines()]
        return result.returncode, [call for call in calls if call[0] != "show"]

    return run


def fleet(source="a", vms=("v1", "v2"), state=VMState.ACTIVE, **host):
    return Fleet.of([Host(source, "az1", **host), Host("b", "az1")], [VM(vm, source, None, state) for vm in vms])


def move(vm, to="b", live=True):
    return Migrate(vm=vm, source="a", to=to, live=live)


def test_nothing_follows_a_migration_that_was_rolled_back(paste):
    lines = commands([move("v1"), move("v2")], fleet())
    for arrives_on, code, moved in (("b", 0, ["v1", "v2"]), ("a", 1, ["v1"]), ("bb", 1, ["v1"])):
        result, calls = paste(lines, ARRIVES_ON=arrives_on)
        assert (result, [call[-1] for call in calls]) == (code, moved)


@pytest.mark.parametrize("state", [VMState.STOPPED, VMState.PAUSED])
def test_the_client_does_not_wait_for_a_vm_that_never_gets_active(paste, state):
    live = state is VMState.PAUSED
    lines = commands([move("v1", live=live)], fleet(state=state))
    code, (migrate, *rest) = paste(lines, ARRIVES_ON="b", STATUS="PAUSED" if live else "SHUTOFF")
    assert code == 0 and "--wait" not in migrate and ("--live-migration" in migrate) == live
    assert rest == ([] if live else [["resize", "confirm", "v1"]])


def test_a_stopped_vm_that_has_been_started_since_is_not_restarted(paste):
    assert paste(commands([move("v1", live=False)], fleet(state=VMState.STOPPED)), ARRIVES_ON="b") == (1, [])


@pytest.mark.parametrize("width", [30, 1000])
@pytest.mark.parametrize("name", NAMES)
def test_a_name_stays_one_word_even_when_lines_are_folded(paste, name, width):
    actions = [
        Add(like=name, name="new-1", zone=name),
        Resume(vm=name, vm_name=name, host=name, state=VMState.PAUSED),
        Migrate(vm=name, vm_name=name, source="a", to=name, live=True),
    ]
    lines = [part for line in commands(actions, fleet(vms=[name])) for part in folded(line, width)]
    assert all(line.isprintable() for line in lines)
    # An interactive zsh runs a comment as a command.
    code, (unpause, migrate) = paste([line.replace("#", ":", 1) for line in lines], ARRIVES_ON=printable(name))
    assert code == 0 and unpause[-1] == migrate[-1] == printable(name)
    assert migrate[-3:-1] == (["--host=-x", "--"] if name == "-x" else ["--host", printable(name)])


def test_nothing_runs_until_the_new_host_has_its_real_name(paste):
    lines = commands([move("v1"), move("v2", "new-1")], fleet(), added=["new-1"])
    code, calls = paste(lines, ARRIVES_ON="b")
    assert code and not calls
    assert paste(lines, ARRIVES_ON="b", HOST_NEW_1="b")[1][-1][-3:] == ["--host", "b", "v2"]


def test_a_vm_that_a_drain_has_moved_is_not_moved_again(paste):
    lines = commands([move("v1")], fleet(disabled_by_us=True))
    assert any("--drain" in line for line in lines)
    assert paste(lines, ARRIVES_ON="elsewhere") == (1, [])


def test_settings_and_new_hosts_are_only_comments():
    actions = [Set(flag="--cover", value="one-way", gives_up=""), Add(like="a", name="new-1", zone="az1")]
    assert commands(actions, fleet()) == (
        "# Run sparehost with --cover one-way from now on.",
        "# Add a host like a to zone az1. It is called new-1 here.",
    )
