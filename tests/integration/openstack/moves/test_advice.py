"""The commands of `sparehost advise`, pasted into a shell that has the real `openstack` client."""

import os
import re
import subprocess

import pytest

from sparehost.advice.commands import commands
from sparehost.model.fleet import VM, Fleet, Host, VMState
from sparehost.report.advice import Migrate, Resume
from tests.integration.openstack.moves.helpers import fence, moves_of, whereabouts
from tests.lab.launcher import VENV
from tests.support.waiting import PATIENCE

pytestmark = pytest.mark.long


def paste(cloud, lines, **variables):
    env = {"PATH": f"{VENV / 'bin'}:{os.defpath}", "HOME": str(cloud.folder), **cloud.env, **variables}
    shell = ["sh", "-e"]
    return subprocess.run(shell, input="\n".join(lines), env=env, text=True, capture_output=True, timeout=20 * PATIENCE)


def test_pasting_the_advice_lets_a_short_host_survive_being_killed(cloud, operator):
    """The large VM of x1 fits only on x2, once two small ones have left that."""
    for gib in (3, 5, 10):
        cloud.flavor(f"{gib}g", memory_mb=gib << 10)
    ours = [*cloud.boot("x1", "10g"), *cloud.boot("x1", "small", name="it's $(paused)")]
    cloud.boot("x2", "5g")
    running, stopped = cloud.boot("x2", "3g", 2)
    cloud.act(stopped, "os-stop")
    cloud.act(ours[1], "pause")
    no_spares = ("--ratio", "0", "--minimum", "0")
    assert operator.json("plan", *no_spares)["hosts"]["x1"]["unplacedVMs"] == sorted(ours)

    printed = operator.run("advise", *no_spares).stdout
    lines = [line for line in printed.splitlines() if re.match(r"(export|#|openstack|while|echo|    )", line)]
    result = paste(cloud, lines)
    assert result.returncode == 0, printed + result.stdout + result.stderr
    assert [moves_of(cloud, vm) for vm in (running, stopped)] == [
        [("live-migration", "completed")],
        [("migration", "confirmed")],
    ]
    assert cloud.server(stopped)["status"] == "SHUTOFF"
    assert len(operator.run("advise", *no_spares).stdout.splitlines()) == 1

    fence(cloud, "x1")
    operator.json("evacuate", "x1", "--without-spare", "--yes")
    assert all(host != "x1" and status == "ACTIVE" for host, status in whereabouts(cloud, ours))


def fleet_with(states):
    return Fleet.of([Host("n1", "nova")], [VM(vm, "n1", None, state) for vm, state in states.items()])


def test_each_state_is_mended_and_a_paused_vm_reaches_a_new_host(cloud):
    suspended, rescued, resized, paused = cloud.boot("n1", "small", 4)
    for vm, action in {suspended: "suspend", rescued: "rescue", resized: "migrate", paused: "pause"}.items():
        cloud.act(vm, action)
    states = {suspended: VMState.SUSPENDED, rescued: VMState.RESCUED, resized: VMState.RESIZED}
    actions = [
        *(Resume(vm=vm, host="n1", state=state) for vm, state in states.items()),
        Migrate(vm=paused, source="n1", to="new-1", live=True),
    ]
    lines = commands(actions, fleet_with({paused: VMState.PAUSED}), added=["new-1"])
    result = paste(cloud, lines, OS_CLOUD="admin", HOST_NEW_1="n4")
    assert result.returncode == 0, result.stdout + result.stderr
    assert [status for _, status in whereabouts(cloud, states)] == ["ACTIVE"] * 3
    assert whereabouts(cloud, [paused]) == [("n4", "PAUSED")]


@pytest.mark.parametrize("state", [VMState.ACTIVE, VMState.STOPPED])
def test_nothing_follows_a_migration_that_the_scheduler_refuses(cloud, state):
    first, second = cloud.boot("n1", "small", 2)
    if state is VMState.STOPPED:
        cloud.act(first, "os-stop")
    cloud.disable("n2")
    actions = [
        Migrate(vm=first, source="n1", to="n2", live=state is VMState.ACTIVE),
        Migrate(vm=second, source="n1", to="n3", live=True),
    ]
    result = paste(cloud, commands(actions, fleet_with({first: state, second: VMState.ACTIVE})), OS_CLOUD="admin")
    assert result.returncode == 1 and "A step failed" in result.stderr
    assert [status for _, status in moves_of(cloud, first)] == ["error"]
    assert [host for host, _ in whereabouts(cloud, [first, second])] == ["n1", "n1"]
