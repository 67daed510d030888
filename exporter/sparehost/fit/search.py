"""The best places for the VMs of one host, where room is so scarce that the choice matters.

Where it matters only whether the VMs fit, `first_fit` mostly shows that with little work. If it leaves some over,
only those and their rivals need `best_attempt`.

That makes two greedy tries. If both leave VMs over, simple sums often prove that they cannot all fit. Only otherwise
are the combinations tried one by one, up to a number of steps.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from sparehost.fit.packer import Packer, size_of
from sparehost.model.fleet import VM, Resources
from sparehost.model.hostset import HostSet, has, members, set_of, union
from sparehost.model.vms import total_needs

MOST_SEARCHED_VMS = 200
_MOST_SUMS = 6

Moves = Sequence[tuple[VM, int]]
Choices = Sequence[tuple[VM, HostSet]]
"""Each VM with hosts that accept it and have room for it."""
Finder = Callable[[VM, HostSet], int | None]
"""The first host to try for a VM, among some."""


class Attempt(NamedTuple):
    moves: Moves
    left: Sequence[VM]
    proven: bool = True
    """If any VM is left: no placement has them all."""


def targets_of(moves: Moves) -> HostSet:
    return set_of({target for _, target in moves})


def most_that_fit(packer: Packer, choices: Choices, room: HostSet, steps: int) -> tuple[Attempt, HostSet]:
    """Some place for as many VMs as can be, and the hosts that it took a search to share out.

    A VM's choices may be fewer than all its hosts in the `room`, or none. Those are tried first.
    """
    ordered = sorted(choices, key=lambda choice: size_of(choice[0]), reverse=True)
    ordered = [(vm, hosts & room or packer.candidates(vm, room)) for vm, hosts in ordered]
    best, contested = first_fit(packer, [choice for choice in ordered if choice[1]]), 0
    if best.left:
        rivals, contested = _rivals(packer, best, room)
        vms = [vm for vm, _ in ordered if vm.id in rivals]
        if len(best.left) == len(packer.too_wide(vms, contested)):
            best = best._replace(proven=True)
        else:
            other = best_attempt(packer, vms, [contested], steps)
            if len(best.left) < len(other.left):
                moves = [*best.moves, *places_beside(packer, best.moves, best.left, contested)]
            else:
                moves = [*(move for move in best.moves if move[0].id not in rivals), *other.moves]
            best = other._replace(moves=_repacked(packer, moves, vms, contested) if other.left else moves)
    if len(best.moves) == len(ordered):
        return Attempt(best.moves, ()), contested
    placed, is_hopeless = {vm.id for vm, _ in best.moves}, not all(hosts for _, hosts in ordered)
    return Attempt(best.moves, [vm for vm, _ in ordered if vm.id not in placed], best.proven or is_hopeless), contested


def places_beside(packer: Packer, moves: Moves, vms: Sequence[VM], room: HostSet) -> Moves:
    """For those of the VMs that still find one after the moves."""
    mark = packer.place_all(moves)
    found = _greedy(packer, vms, [room], tightest=True)
    packer.undo(mark)
    return found.moves


def _repacked(packer: Packer, moves: Moves, rivals: Sequence[VM], hosts: HostSet) -> Moves:
    """Those of the rivals that have a place are packed tightly, if that makes room for another."""
    placed = {vm.id for vm, _ in moves}
    winners, losers = [vm for vm in rivals if vm.id in placed], [vm for vm in rivals if vm.id not in placed]
    attempt = _greedy(packer, winners, [hosts], tightest=True)
    if attempt.left or not (more := places_beside(packer, attempt.moves, losers, hosts)):
        return moves
    return [*(move for move in moves if not has(hosts, move[1])), *attempt.moves, *more]


def _rivals(packer: Packer, attempt: Attempt, room: HostSet) -> tuple[set[str], HostSet]:
    """The VMs that are left, those in their way, and so on, with all their hosts. The others can stay as they are."""
    placed: dict[int, list[VM]] = {}
    for vm, host in attempt.moves:
        placed.setdefault(host, []).append(vm)
    rivals, hosts, found = set[str](), 0, attempt.left
    while found:
        rivals.update([vm.id for vm in found])
        hosts |= union([packer.candidates(vm, room) for vm in found])
        found = [vm for host in list(placed) if has(hosts, host) for vm in placed.pop(host)]
    return rivals, hosts


def first_fit(packer: Packer, choices: Choices) -> Attempt:
    """The first place that it finds for each VM. To keep its own account is much quicker than to use the packer's."""
    moves, left, unused = [], [], union([hosts for _, hosts in choices])
    taken: dict[int, Resources] = {}
    joined: set[tuple[str | None, int]] = set()
    for vm, hosts in sorted(choices, key=lambda choice: choice[1].bit_count()):
        needs = _needs(vm)
        while hosts:
            host = (hosts & unused or hosts).bit_length() - 1
            hosts ^= 1 << host
            if vm.group and ((vm.group, host) in joined or not packer.pools.nova_allows(vm, host)):
                continue
            if (before := taken.get(host)) is None:
                taken[host], unused = needs, unused ^ 1 << host
            elif packer.has_room(host, both := {r: amount + before.get(r, 0) for r, amount in needs.items()}):
                taken[host] = {**before, **both}
            else:
                continue
            joined.add((vm.group, host))
            moves.append((vm, host))
            break
        else:
            left.append(vm)
    return Attempt(moves, left, proven=not left)


def best_attempt(packer: Packer, vms: Sequence[VM], tiers: Sequence[HostSet], steps: int) -> Attempt:
    """The VMs are placed in this order. The packer ends as it began."""
    # Spreading keeps the load even. Tight packing finds room where spreading leaves only small gaps.
    best = _greedy(packer, vms, tiers, tightest=False)
    if not best.left:
        return best
    room = union(tiers)
    choices = {vm: packer.candidates(vm, room) for vm in vms}
    choices = {vm: hosts for vm, hosts in choices.items() if hosts}
    homeless = [vm for vm in vms if vm not in choices]
    if len(best.left) > len(homeless):
        best = min(best, _greedy(packer, vms, tiers, tightest=True), key=lambda attempt: len(attempt.left))
    if len(best.left) == len(homeless):
        return best
    moves, exhaustive = search(packer, choices, partial(_find, packer, tiers), steps)
    return best._replace(proven=bool(homeless) or exhaustive) if moves is None else Attempt(moves, homeless)


def search(packer: Packer, choices: Mapping[VM, HostSet], find: Finder, steps: int) -> tuple[Moves | None, bool]:
    """A place for each VM among its `choices`. If none is found, also whether that proves that there is none."""
    narrowest = sorted(set(choices.values()), key=int.bit_count)
    if any(_overflows(packer, choices, hosts) for hosts in dict.fromkeys([union(narrowest), *narrowest[:_MOST_SUMS]])):
        return None, True
    if len(choices) > MOST_SEARCHED_VMS:
        return None, False
    trial, mark = _Search(packer, choices, find, steps), packer.mark()
    found = trial.extend()
    packer.undo(mark)
    return trial.moves if found else None, trial.steps >= 0


def _find(packer: Packer, tiers: Sequence[HostSet], vm: VM, only: HostSet) -> int | None:
    return packer.find(vm, tiers, tightest=True, only=only)


def _greedy(packer: Packer, vms: Sequence[VM], tiers: Sequence[HostSet], *, tightest: bool) -> Attempt:
    mark, moves, left = packer.mark(), [], []
    for vm in vms:
        if (host := packer.find(vm, tiers, tightest=tightest)) is None:
            left.append(vm)
        else:
            packer.place(vm, host)
            moves.append((vm, host))
    packer.undo(mark)
    return Attempt(moves, left)


def _needs(vm: VM) -> Resources:
    return vm.kind.flavor.needs if vm.kind else {}


def _overflows(packer: Packer, choices: Mapping[VM, HostSet], hosts: HostSet) -> bool:
    """Whether the VMs that can only go to these hosts are too much for them."""
    confined, listed = [vm for vm, own in choices.items() if not own & ~hosts], members(hosts)
    needs, slots = [_needs(vm) for vm in confined], [len(confined)] * len(listed)
    for resource, amount in total_needs(confined).items():
        free = [max(0, own) for own in packer.free_on(listed, resource)]
        if amount > sum(free):
            return True
        if least := min([own.get(resource, 0) for own in needs]):
            slots = list(map(min, slots, [own // least for own in free]))
    return len(confined) > sum(slots)


class _Search:
    """Depth first, starting with the VMs that have the fewest choices."""

    def __init__(self, packer: Packer, choices: Mapping[VM, HostSet], find: Finder, steps: int) -> None:
        self._packer = packer
        self._find = find
        self._likeness = {vm: (hosts, vm.kind and vm.kind.flavor, vm.group) for vm, hosts in choices.items()}
        rank = {likeness: number for number, likeness in enumerate(dict.fromkeys(self._likeness.values()))}
        self._order = sorted(choices, key=lambda vm: (choices[vm].bit_count(), rank[self._likeness[vm]]))
        self.moves: list[tuple[VM, int]] = []
        self.steps = steps
        """Below 0 once they have run out."""

    def extend(self, failed: HostSet = 0) -> bool:
        """`failed` are the hosts that were no use for the VM before this one. If the two are alike, they still are."""
        if len(self.moves) == len(self._order):
            return True
        packer, vm = self._packer, self._order[len(self.moves)]
        if not self.moves or self._likeness[vm] != self._likeness[self.moves[-1][0]]:
            failed = 0
        while (host := self._find(vm, ~failed)) is not None:
            self.steps -= 1
            if self.steps < 0:
                return False
            mark = packer.mark()
            packer.place(vm, host)
            self.moves.append((vm, host))
            if self.extend(failed):
                return True
            self.moves.pop()
            packer.undo(mark)
            failed |= 1 << host
        return False
