"""The shell lines that carry out a group of actions with the `openstack` client.

The client's exit code is not enough. `--wait` calls a live migration a success after Nova has rolled it back, and never
ends for a VM that stays paused or stopped. So each step waits until Nova has no task left for the VM, and checks the
result. The steps are joined by `&&`, so nothing runs after one that failed. No step bypasses Nova's scheduler.

An interactive zsh runs comments as commands. So they all come before the first step, and their names are quoted too.
"""

import re
import shlex
from collections.abc import Callable, Collection, Iterator, Sequence

from sparehost.model.fleet import Fleet, VMState
from sparehost.model.names import named
from sparehost.report.advice import Action, Add, Migrate, Resume, Set
from sparehost.report.advice_words import COLD, VERBS
from sparehost.text import printable

# From 2.56 on, both kinds of migration take a host that the scheduler checks, and Nova decides whether to copy disks.
_MIGRATE = "openstack server migrate --os-compute-api-version 2.56"
_HOST = "OS-EXT-SRV-ATTR:host"
_ENDING = "echo Done. || { echo 'A step failed. Run sparehost advise again.' >&2; false; }"


def commands(actions: Sequence[Action], fleet: Fleet, added: Collection[str] = ()) -> tuple[str, ...]:
    """`fleet` is the one before the actions. `added` names its hosts that earlier groups have added."""
    new = {*added, *(action.name for action in actions if isinstance(action, Add))}
    moves = [action for action in actions if isinstance(action, Migrate)]
    held = {n for move in moves for n in (move.source, move.to) if n in fleet.hosts and fleet.hosts[n].disabled_by_us}
    states = {vm.id: vm.state for source in {move.source for move in moves} for vm in fleet.vms.get(source, ())}
    targets = sorted({move.to for move in moves} & new)
    comments: list[str] = []
    steps = [f': "${{{_variable(name)}:?set it to the name of the new host}}"' for name in targets]
    for action in actions:
        comments.append(describe(action, _quoted))
        if isinstance(action, Resume):
            steps += _resume(action)
        elif isinstance(action, Migrate):
            if action.source in held:  # A drain may have moved it since.
                steps.append(_expect(action.vm, _HOST, _quoted(action.source)))
            to = f'"${_variable(action.to)}"' if action.to in new else _quoted(action.to)
            steps += _migrate(action, to, states.get(action.vm))
    comments += (f"First set {_variable(name)} to the real name of the host {_quoted(name)}." for name in targets)
    for name in sorted(held):
        if any(move.to == name for move in moves):
            comments.append(f"sparehost holds {_quoted(name)}. Nova sends no VM there until that hold has ended.")
        else:
            comments.append(f"sparehost holds {_quoted(name)}. With --drain it moves these VMs itself, so just wait.")
    return (*(f"# {text}" for text in comments), *(f"{step} &&" for step in steps), *([_ENDING] if steps else []))


def describe(action: Action, shown: Callable[[str], str] = str) -> str:
    """Every name passes through `shown`."""
    match action:
        case Set():
            return f"Run sparehost with {shown(action.flag)} {shown(action.value)} from now on."
        case Add():
            like, zone = shown(action.like), shown(action.zone)
            beside = f", in the cell and network of {shown(action.beside)}" if action.beside else ""
            return f"Add a host like {like} to zone {zone}{beside}. It is called {shown(action.name)} here."
        case Resume():
            verb = VERBS[action.state].capitalize()
            return f"{verb} {shown(named(action.vm, action.vm_name))} on {shown(action.host)}."
        case Migrate():
            way = f"{shown(named(action.vm, action.vm_name))} from {shown(action.source)} to {shown(action.to)}"
            return f"Migrate {way}." if action.live else f"Migrate {way}. {COLD}"


def _resume(action: Resume) -> Iterator[str]:
    if action.state is VMState.RESIZED:
        yield from _confirm(action.vm)
    else:
        yield f"openstack server {VERBS[action.state]} {_server(action.vm)}"
        yield _wait_for_task(action.vm)
        yield _expect(action.vm, "status", "ACTIVE")


def _migrate(move: Migrate, to: str, state: VMState | None) -> Iterator[str]:
    host = f"--host={to}" if move.to.startswith("-") else f"--host {to}"
    if not move.live:
        # Its owner may have started it since, and a cold migration would restart it.
        yield _expect(move.vm, "status", "SHUTOFF")
    if move.live and state is VMState.ACTIVE:
        yield f"{_MIGRATE} --live-migration --wait {host} {_server(move.vm)}"
    else:
        yield f"{_MIGRATE} {'--live-migration ' if move.live else ''}{host} {_server(move.vm)}"
        yield _wait_for_task(move.vm)
    yield _expect(move.vm, _HOST, to)
    if not move.live:
        yield from _confirm(move.vm)


def _confirm(vm: str) -> Iterator[str]:
    """Nova shows no task for this. Until it is done, the VM takes room on both hosts."""
    yield f"openstack server resize confirm {_server(vm)}"
    yield f"while {_show(vm, 'status')} | grep -qx VERIFY_RESIZE; do sleep 2; done"
    yield f"{_show(vm, 'status')} | grep -Ex 'ACTIVE|SHUTOFF'"


def _wait_for_task(vm: str) -> str:
    return f"while {_show(vm, 'OS-EXT-STS:task_state')} | grep -qvx None; do sleep 2; done"


def _expect(vm: str, field: str, word: str) -> str:
    return f"{_show(vm, field)} | grep -Fx -- {word}"


def _show(vm: str, field: str) -> str:
    return f"openstack server show -f value -c {field} {_server(vm)}"


def _server(vm: str) -> str:
    return f"-- {_quoted(vm)}" if vm.startswith("-") else _quoted(vm)


def _variable(host: str) -> str:
    return "HOST_" + re.sub(r"[^A-Z0-9]", "_", host.upper())


def _quoted(name: str) -> str:
    """A terminal acts on a pasted control character even between quotes. Nova allows none in an id or a host's name."""
    return shlex.quote(printable(name))
