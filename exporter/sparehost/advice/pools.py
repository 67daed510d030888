"""Migrations that end a pool's violation."""

from collections import Counter
from collections.abc import Mapping

from sparehost.advice.scene import Scene
from sparehost.fit.packer import size_of
from sparehost.model.fleet import VM
from sparehost.model.hostset import HostSet, has
from sparehost.model.policy import NO_DOMAIN
from sparehost.report.report import Pool

MOST_GROUPS = 8
"""With more violated pools than this, several share a group."""


def spread(scene: Scene, violated: Mapping[str, Pool]) -> Scene:
    """After the excess members in this cell have moved, for each pool where all of them can."""
    per_group, mended = -(-len(violated) // MOST_GROUPS), 0
    for name, pool in violated.items():
        after: Scene | None = scene
        while after and (excess := _excess(after, name, pool)):
            vms, barred = excess
            after = next(filter(None, (after.relocated([vm], tightest=False, barred=barred) for vm in vms)), None)
        if after and after.pending != scene.pending:
            scene, mended = after.proposed(0, merge=mended % per_group > 0), mended + 1
    return scene


def _excess(scene: Scene, name: str, pool: Pool) -> tuple[list[VM], HostSet] | None:
    """The members of which one must move next, the best first, and where it must not go."""
    links, domains = scene.links, scene.links.domains(scene.ground.policy)
    homes = [(vm, host) for vm, host in links.group_members[name] if not vm.shadow]
    on_host, in_domain = Counter(host for _, host in homes), Counter(domains.of[host] for _, host in homes)
    homes = [(vm, host) for vm, host in homes if has(scene.hosts, host)]
    homes.sort(key=lambda home: (-on_host[home[1]], size_of(home[0])))
    for _, host in homes:
        domain = domains.of[host]
        if pool.domain_limit is not None and domain != NO_DOMAIN and in_domain[domain] > pool.domain_limit:
            crowded = domains.members[domain]
        elif pool.host_limit is not None and on_host[host] > pool.host_limit:
            crowded = 1 << host
        else:
            continue
        vms = [vm for vm, home in homes if has(crowded, home) and vm in scene.movable(home)]
        # With a limit of 0, no place is good enough.
        return vms if pool.host_limit else [], crowded
    return None
