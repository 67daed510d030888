"""Migrations that give hosts a ready spare.

The host that would cover the most VMs is emptied first, because a spare for fewer hosts may then not be needed.
One ready spare is enough for a host. The further spares of the plan protect no more VMs, so they are left to the plan.
"""

from collections.abc import Iterator, Sequence

from sparehost.advice.scene import Scene
from sparehost.model.fleet import VM
from sparehost.model.hostset import HostSet, has, members, set_of
from sparehost.model.reservation import Phase

MOST_ALIKE = 4
"""Of the hosts that would cover the same others, this many are tried."""


def protect(scene: Scene) -> Scene:
    """After all the migrations that were found to protect more VMs."""
    failed: set[tuple[str, ...]] = set()
    while scene.unprotected and scene.ground.has_time():
        for host, vms, barred in _ideas(scene):
            if (ids := tuple(vm.id for vm in vms)) in failed:
                continue
            after = _carried_out(scene, host, vms, barred)
            if after and after.unprotected < scene.unprotected:
                scene = after.proposed(scene.unprotected - after.unprotected)
                break
            failed.add(ids)
        else:
            break
    return scene


def _carried_out(scene: Scene, host: int, vms: Sequence[VM], barred: HostSet) -> Scene | None:
    links = scene.links
    under_way = [(vm, links.bound_for[vm.id]) for vm in vms if vm.id in links.bound_for]
    begun = scene.after(under_way) if under_way else scene
    after = begun.relocated([vm for vm in vms if vm.id not in links.bound_for], tightest=False, barred=barred)
    if after is None:
        return None
    renewed = [
        links.index.names[spare] for spare in members((scene.cover.ready | 1 << host) & after.links.empty & scene.hosts)
    ]
    for name in renewed:
        after = after.with_spare(name)
    return after


def _ideas(scene: Scene) -> Iterator[tuple[int, Sequence[VM], HostSet]]:
    """Each has a host, the VMs that must leave it, and the hosts that they must not go to. The best come first."""
    ideas = [*_drains(scene), *_odd_ones(scene)]
    for _, host, vms, barred in sorted(ideas, key=lambda idea: (-idea[0], len(idea[2]))):
        yield host, vms, barred


def _drains(scene: Scene) -> Iterator[tuple[int, int, Sequence[VM], HostSet]]:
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
            yield gain + has(designated, host), host, links.own_vms(host), ~(covered | scene.would_cover(host))
            if not has(covered, host) and scene.would_cover(host) & scene.exposed:
                yield gain - links.workloads[host].protect_count, host, links.own_vms(host)[::-1], 0


def _can_be_emptied(scene: Scene, host: int) -> bool:
    links = scene.links
    under_way = sum(vm.id in links.bound_for for vm in links.own_vms(host))
    return len(scene.movable(host)) + under_way == links.vm_count(host)


def _odd_ones(scene: Scene) -> Iterator[tuple[int, int, Sequence[VM], HostSet]]:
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
            yield scene.worth(set_of([host])), host, odd, 0
