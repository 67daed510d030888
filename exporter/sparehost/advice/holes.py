"""Migrations that make room for the VMs that would stay down.

To move a VM off a short host does not help that host: the VM takes the same room before and after a failure. What helps
is to gather scattered room into a hole, by moving a few VMs off one of the other hosts. One hole often serves many
hosts, because only one fails at a time.

Where that does not mend a small cell, all short sequences of migrations are tried. They find swaps too.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice

from sparehost.advice.scene import Scene
from sparehost.fit.assessment import Assessment
from sparehost.fit.hardware_needs import needs_more_than_sums
from sparehost.fit.packer import Packer, size_of
from sparehost.fit.search import Moves, search
from sparehost.model.fleet import VM, Resources
from sparehost.model.hostset import HostSet, has, members, union
from sparehost.model.policy import Policy

MOST_PATIENTS = 4
"""The short hosts that get holes proposed in one step, unless none of those helps."""
MOST_SITES = 24
"""The hosts on which one hole is worked out."""
MOST_TRIES = 6
"""The holes for one short host that are tried in a scene."""
MOST_ASSESSMENTS = 500
"""Each try assesses every short host anew. After this many, the best hole so far is good enough."""
DEPTH, MOST_BRANCHES, MOST_SCENES = 3, 150, 12_000
MOST_PROOFS, REPACK_STEPS = 8, 2_000


def mend(start: Scene) -> Scene:
    """After the migrations that save the most VMs for the fewest moves, for as long as any do."""
    scene, last = start, None
    while best := _best_hole(scene):
        after, patient = best
        scene, last = after.proposed(scene.unplaced - after.unplaced, merge=patient == last), patient
    moves = scene.cost[1] - start.cost[1]
    if (scene.short or moves > 1) and (shortest := _shortest(start, DEPTH if scene.short else min(DEPTH, moves - 1))):
        return shortest.proposed(start.unplaced - shortest.unplaced)
    return scene


def hopeless(scene: Scene) -> Iterator[int]:
    """Short hosts without which the others could not hold all the VMs, however those were arranged."""
    links, packer = scene.links, Packer(scene.links, Policy())
    movable: list[VM] = []
    for host in members(scene.hosts & links.measured) if scene.short else ():
        packer.remove(own := scene.movable(host), host)
        movable += own
    too_many: HostSet = 0  # The VMs of these are too many to search, and their sums have shown no shortage.
    for host in _patients(scene)[:MOST_PROOFS]:
        room, stuck = packer.reach(host), scene.short[host].stuck
        own = [vm for vm in links.vms_to_protect(host) if vm.id not in stuck and vm.kind in links.answers.accepted]
        # Only the VMs that compete for the same hosts matter, and another shortage must not be laid on this host.
        needed = union(packer.candidates(vm, room) for vm in own)
        if has(too_many, host) and needed and not needed & ~too_many:
            continue
        choices = {vm: packer.candidates(vm, room) for vm in own} | {
            vm: hosts
            for vm in movable
            # One that the scheduler would not put where it is may stay there all the same.
            if has(hosts := packer.candidates(vm, room), links.index.position[vm.host]) and hosts & needed
        }
        place = partial(_tightest, packer, room)
        if not all(choices.values()) or search(packer, choices, place, REPACK_STEPS) == (None, True):
            yield host
        elif len(choices) > REPACK_STEPS:
            too_many |= needed | 1 << host


def _tightest(packer: Packer, hosts: HostSet, vm: VM, only: HostSet) -> int | None:
    return packer.find(vm, [hosts], tightest=True, only=only)


def _patients(scene: Scene) -> list[int]:
    """Down hosts first, then those that would lose the most."""
    return sorted(scene.short, key=lambda host: (not has(scene.links.down, host), -len(scene.short[host].left)))


def _best_hole(scene: Scene) -> tuple[Scene, int] | None:
    best, best_yield, tried = None, (0.0, 0), set()
    for number, patient in enumerate(_patients(scene)):
        if (best and (number >= MOST_PATIENTS or has(scene.links.down, best[1]))) or not scene.ground.has_time():
            break
        holes = [hole for hole in _holes(scene, patient, scene.short[patient]) if tuple(hole) not in tried]
        for hole in sorted(holes, key=len)[:MOST_TRIES]:
            if best and len(tried) * len(scene.short) > MOST_ASSESSMENTS:
                return best
            tried.add(tuple(hole))
            after = scene.in_turn(hole) or scene.relocated([vm for vm, _ in hole], tightest=True)
            if after and (gain := scene.unplaced - after.unplaced) and (gain / len(hole), gain) > best_yield:
                best, best_yield = (after, patient), (gain / len(hole), gain)
    return best


def _holes(scene: Scene, patient: int, found: Assessment) -> list[Moves]:
    """Each makes room for one of the VMs that are left, beside the places of the patient's other VMs."""
    packer, holes = scene.packer, list[Moves]()
    shapes = list({size_of(vm): vm for vm in found.left if vm.kind}.values())
    wanted = list(dict.fromkeys([shapes[0], shapes[-1]]))
    for vm in wanted:
        # The smaller VMs may find other places. The large ones must keep theirs, or one hole would fill another.
        large = [(own, to) for own, to in found.scarce if size_of(own) >= size_of(vm)]
        for placed in (found.scarce, large) if len(large) < len(found.scarce) else (large,):
            # The packer has the VMs of a down host already.
            mark = packer.place_all(() if has(scene.links.down, patient) else placed)
            holes += _holes_for(scene, vm, patient)
            packer.undo(mark)
    return list({tuple(hole): hole for hole in holes}.values())


def _holes_for(scene: Scene, vm: VM, patient: int) -> Iterator[Moves]:
    assert vm.kind is not None
    links, packer, needs = scene.links, scene.packer, vm.kind.flavor.needs
    sites = links.answers.accepted[vm.kind] & scene.recoveries.room.room_for(patient) & links.occupied
    sites &= links.room.with_room_for({r: needs[r] for r in ("cpu", "memory")})
    for site in sorted(members(sites), key=lambda host: _shortfall(packer, host, needs))[:MOST_SITES]:
        mark = packer.mark()
        moves = _evictions(scene, vm, site, patient)
        packer.undo(mark)
        if moves:
            yield moves


def _shortfall(packer: Packer, host: int, needs: Resources, freed: Resources | None = None) -> float:
    """How much of such a VM the host has no room for, summed over the resources."""
    lacking = ((amount - packer.free(host, r) - (freed or {}).get(r, 0), amount) for r, amount in needs.items())
    return sum([lack / amount for lack, amount in lacking if lack > 0 and amount])


def _evictions(scene: Scene, vm: VM, site: int, patient: int) -> Moves:
    """Few VMs that leave enough room on the site, each with a place elsewhere. The packer gets these moves."""
    assert vm.kind is not None
    packer, needs, moves = scene.packer, vm.kind.flavor.needs, []
    # Sums do not show whether a VM with NUMA needs fits beside others.
    candidates = [own for own in scene.movable(site) if own.kind and not needs_more_than_sums(own.kind)]

    def lack(leaving: VM | None = None) -> float:
        in_the_way = not packer.pools.nova_allows(vm, site) and not (leaving and leaving.group == vm.group)
        return in_the_way + _shortfall(
            packer, site, needs, leaving.kind.flavor.needs if leaving and leaving.kind else None
        )

    while before := lack():
        candidates.sort(key=lambda own: (lack(own), size_of(own), own.group is not None))
        while candidates and lack(own := candidates.pop(0)) < before:
            to = packer.find(own, scene.tiers, tightest=True, only=scene.destinations(own) & ~(1 << patient))
            if to is not None:
                packer.remove([own], site)
                packer.place(own, to)
                moves.append((own, to))
                break
        else:
            return ()
    return moves


def _shortest(start: Scene, depth: int) -> Scene | None:
    """Breadth first, for a scene with no short host. Only where there are few migrations to choose from."""
    if (
        len(list(islice(_branches(start), MOST_BRANCHES + 1))) > MOST_BRANCHES
        or next(hopeless(start), None) is not None
    ):
        return None
    level: Sequence[tuple[Scene, Counter[object]]] = [(start, Counter())]
    seen: set[frozenset[tuple[object, int]]] = {frozenset()}
    for remaining in reversed(range(depth)):
        following = []
        for scene, shifts in level:
            # The last migration must make room on a host that accepts a VM which has none.
            useful = _accepting(scene) if not remaining else -1
            for vm, to in _branches(scene, useful):
                counts = shifts.copy()
                counts[_likeness(scene, vm), to] += 1
                counts[_likeness(scene, vm), scene.links.index.position[vm.host]] -= 1
                if (key := frozenset(item for item in counts.items() if item[1])) in seen:
                    continue
                if len(seen) > MOST_SCENES or not scene.ground.has_time():
                    return None
                if after := scene.migrated(vm, to):
                    if not after.short:
                        return after
                    following += [(after, counts)] if remaining else []
                seen.add(key)
        level = sorted(following, key=lambda item: item[0].unplaced)
    return None


def _accepting(scene: Scene) -> HostSet:
    """The hosts on which more room could help every short host."""
    hosts = scene.hosts
    for host in scene.short:
        accepted = (scene.links.answers.accepted.get(vm.kind, 0) for vm in scene.links.vms_to_protect(host) if vm.kind)
        hosts &= union(accepted) | 1 << host
    return hosts


def _branches(scene: Scene, sources: HostSet = -1) -> Iterator[tuple[VM, int]]:
    packer = scene.vacancies
    for host in members(scene.hosts & scene.links.occupied & sources):
        for vm in {_likeness(scene, vm): vm for vm in scene.movable(host)}.values():
            if vm.kind and not needs_more_than_sums(vm.kind):
                yield from ((vm, to) for to in members(packer.candidates(vm, scene.destinations(vm))))


def _likeness(scene: Scene, vm: VM) -> object:
    assert vm.kind is not None
    return vm.kind.flavor, scene.links.answers.accepted[vm.kind], vm.group, vm.state, vm.protect, vm.obstacles
