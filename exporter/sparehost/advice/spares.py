"""Migrations that give hosts a ready spare.

The host that would cover the most VMs is emptied first, because a spare for fewer hosts may then not be needed.
One ready spare is enough for a host. The further spares of the plan protect no more VMs, so they are left to the plan.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sparehost.advice.scene import Scene
from sparehost.model.fleet import VM
from sparehost.model.hostset import HostSet, has, members
from sparehost.model.reservation import Phase

MOST_ALIKE = 4
"""Of the hosts that would cover the same others, this many are tried."""


class _Idea(NamedTuple):
    gain: int
    vms: Sequence[VM]
    """They must leave their host."""
    barred: HostSet = 0


def protect(scene: Scene) -> Scene:
    """After all the migrations that were found to protect more VMs."""
    failed: set[tuple[object, ...]] = set()
    while scene.unprotected and scene.ground.has_time():
        ideas = sorted([*_drains(scene), *_odd_ones(scene)], key=lambda idea: (-idea.gain, len(idea.vms)))
        best, best_gain, worked = None, 0, 0
        for gain, vms, barred in ideas:
            # An idea gains less than it promised if its VMs make their new host too large for the spare.
            if gain <= best_gain or worked == MOST_ALIKE:
                break
            if (ids := (bool(barred), *(vm.id for vm in vms))) in failed:
                continue
            after = _carried_out(scene, vms, barred)
            if not after or after.unprotected >= scene.unprotected:
                failed.add(ids)
                continue
            worked += 1
            if (found := scene.unprotected - after.unprotected) > best_gain:
                best, best_gain = after, found
        if best is None:
            break
        scene = best.proposed(best_gain)
    return scene


def _carried_out(scene: Scene, vms: Sequence[VM], barred: HostSet) -> Scene | None:
    links = scene.links
    under_way = [(vm, links.bound_for[vm.id]) for vm in vms if vm.id in links.bound_for]
    begun = scene.after(under_way) if under_way else scene
    after = begun.relocated([vm for vm in vms if vm.id not in links.bound_for], tightest=False, barred=barred)
    return after and after.with_spares_renewed(scene)


def _drains(scene: Scene) -> Iterator[_Idea]:
    links, covered = scene.links, scene.cover.protected
    designated = links.index.set_of(r.target for r in scene.spares if r.phase is Phase.DESIGNATED)
    in_use = links.index.set_of(r.target for r in scene.spares) & ~designated
    by_cover: dict[HostSet, list[int]] = {}
    for host in members(scene.hosts & links.loaded & ~in_use):
        if gained := (scene.would_cover(host) | 1 << host) & scene.exposed:
            by_cover.setdefault(gained, []).append(host)
    for gained, hosts in by_cover.items():
        hosts.sort(key=links.vm_count)
        drainable = [host for host in hosts[: 8 * MOST_ALIKE] if _can_be_emptied(scene, host)]
        lightest = sorted(drainable, key=lambda host: links.workloads[host].load["memory"])[:1]
        stored = [host for host in hosts if has(designated, host) and _can_be_emptied(scene, host)]
        gain = scene.worth(gained)
        for host in dict.fromkeys([*stored, *drainable[:MOST_ALIKE], *lightest]):
            # A spare that is stored will be drained anyway, so it is tried first.
            yield _Idea(gain + has(designated, host), links.own_vms(host), ~(covered | scene.would_cover(host)))
            if not has(covered, host) and scene.would_cover(host) & scene.exposed:
                yield _Idea(gain - links.workloads[host].protect_count, links.own_vms(host))


def _can_be_emptied(scene: Scene, host: int) -> bool:
    links = scene.links
    under_way = sum(vm.id in links.bound_for for vm in links.own_vms(host))
    return len(scene.movable(host)) + under_way == links.vm_count(host)


def _odd_ones(scene: Scene) -> Iterator[_Idea]:
    """A ready spare would take the host, but for a few of its VMs."""
    links = scene.links
    for host in members(scene.exposed & links.loaded) if scene.cover.ready & scene.hosts else ():
        large_enough = links.sizes.with_room_for(links.workloads[host].needs) & links.within_reach(links.hosts[host])
        refused = [
            [vm for vm in links.deciding_vms(host) if vm.kind and not has(links.answers.accepted[vm.kind], spare)]
            for spare in members(scene.cover.ready & large_enough)
        ]
        odd = min(filter(None, refused), key=len, default=[])
        if 0 < len(odd) < links.vm_count(host) and set(odd) <= set(scene.movable(host)):
            yield _Idea(scene.worth(1 << host), odd)
