import signal
from contextlib import closing
from unittest import mock

import pytest

from sparehost.cli import advise_command, terminal
from sparehost.client import ExporterClient
from tests.support.advised import Advised, crowded
from tests.support.commands import command
from tests.support.fleets import simple, vm, with_state, with_vms, write


@pytest.fixture
def run(tmp_path):
    def run(document, *arguments):
        return command(*arguments, write(tmp_path / "fleet.json", document), "--ratio", "0", "--minimum", "0")

    return run


def test_a_cloud_that_needs_nothing_gets_one_line(run):
    assert len(run(simple("ab"), "advise").out.splitlines()) == 1
    assert "Room that is left" in run(simple("ab"), "advise", "--all").out
    assert "sparehost advise" not in run(simple("ab"), "plan").out


def test_plan_points_to_the_advice_which_fits_80_columns(run):
    assert "`sparehost advise`" in run(crowded(), "plan").out
    with mock.patch.object(terminal, "_PIPE_WIDTH", 80):
        text = run(crowded(), "advise").out
    assert "Cost: 1 migration." in text and "3 of 3 VMs would come back" in text and "--live-migration" in text
    assert max(map(len, text.splitlines())) <= 80


def test_json_has_the_room_for_the_flavor_that_was_asked_for(run):
    advice = run(crowded(), "advise", "--flavor", "m64", "-o", "json").json()
    assert [action["kind"] for action in advice["actions"]] == ["migrate"]
    assert [room["flavor"] for room in advice["headroom"]] == ["m64"]


def test_a_vm_that_only_a_new_host_saves_is_on_the_shopping_list_or_unfixed(run):
    document = with_vms(crowded(), vm("big", "-2", memory_mb=270 << 10))
    assert "1 host like big in zone az: 512 GiB, 128 CPUs" in run(document, "advise").out
    text = run(document, "advise", "--no-new-hosts").out
    assert "What this does not fix" in text and "Shopping list" not in text


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--model", "bug"], "bug"),
        (["--flavor", "m65"], "did you mean 'm64'"),
        (["--time-limit", "soon"], "--time-limit: 'soon'"),
        (["--model", "big", "--no-new-hosts"], "cannot go with"),
    ],
)
def test_bad_input_is_named(run, arguments, cause):
    assert cause in run(crowded(), "advise", *arguments).error()


def test_the_time_limit_gives_the_best_so_far(run):
    result = run(crowded("1", "2"), "advise", "--time-limit", "0")
    assert result.code == 0 and "stopped early" in result.out and "Room that is left" not in result.out


def test_ctrl_c_at_the_first_line_of_progress_gives_the_best_so_far(run):
    def interrupt(*lines, to_stderr):
        if lines and not progress:
            progress.extend(lines)
            signal.raise_signal(signal.SIGINT)

    progress, before = [], signal.getsignal(signal.SIGINT)
    with mock.patch.multiple(advise_command, PROGRESS_SECONDS=0, print_lines=interrupt):
        advice = run(crowded("1", "2"), "advise", "-o", "json").json()
    assert not advice["complete"] and "of 6 VMs" in progress[0] and signal.getsignal(signal.SIGINT) is before


def test_a_down_host_comes_first(run):
    assert "`sparehost evacuate` first" in run(with_state(crowded(), "down", "a"), "advise").out.splitlines()[0]


def test_explain_gives_commands_only_if_no_other_step_must_come_first(run):
    first, second = (group["helps"][0] for group in run(crowded("1", "2"), "advise", "-o", "json").json()["groups"])
    assert "openstack server migrate" in run(crowded("1", "2"), "explain", first).out
    text = run(crowded("1", "2"), "explain", second).out
    assert "Do step 1 of `sparehost advise` first" in text and "openstack" not in text


def test_explain_starts_with_the_hosts_own_paused_vm_and_says_whom_to_ask(run):
    document = with_vms(simple("abcd"), *(vm(name, "-paused", state="paused") for name in "abcd"))
    remedy = run(document, "explain", "d", "-o", "json").json()["remedy"]
    assert remedy.startswith("Unpause vm-d-paused") and "Ask the owners first" in remedy


def test_an_exporter_is_asked_and_old_advice_has_no_commands(tmp_path):
    asking = ("advise", "--exporter", "http://127.0.0.1:1", "--time-limit", "0")
    with closing(Advised(tmp_path, crowded())) as site, mock.patch.object(ExporterClient, "of", return_value=site):
        assert "still searching" in command(*asking).error()
        site.adviser.catch_up()
        assert "openstack server migrate" in command(*asking).out
        site.rig.change(with_vms(crowded(), vm("big", "-2")))
        assert "out of date" in (text := command(*asking).out) and "openstack" not in text
        assert "--ratio would do nothing" in command(*asking, "--ratio", "0").error()
