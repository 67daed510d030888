"""Which hosts to buy where migrations cannot reach the goal.

A new host often makes earlier migrations needless. So after each purchase the migrations are sought anew, from the
start, and the purchases come first in the result.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import count
from typing import NamedTuple

from sparehost.advice.scene import Scene
from sparehost.errors import InputError
from sparehost.fit.links import Links
from sparehost.model.fleet import Host
from sparehost.model.hostset import HostSet, first, fold, has, members
from sparehost.model.policy import CoverKind, SchedulerKind
from sparehost.model.vms import total_needs
from sparehost.report.advice import Add
from sparehost.text import shortened, suggestion

MOST_TRIES = 3
"""Models that are tried for one purchase, and purchases in a row that may gain nothing yet."""


class Method(NamedTuple):
    """How one goal is pursued."""

    migrate: Callable[[Scene], Scene]
    lack: Callable[[Scene], int]
    """In VMs."""
    promise: Callable[[Scene, int], int]
    """Roughly how much less would be lacking with an empty host like this one."""
    is_hopeless: Callable[[Scene], bool] = lambda scene: False
    """Whether migrations alone surely leave something lacking."""


def check_models(links: Links, models: Sequence[str]) -> None:
    for name in models:
        if name not in links.fleet.hosts:
            hint = suggestion(name, links.fleet.hosts)
            raise InputError(
                f"a model is named by a host of that model, and there is no host {shortened(name)!r}{hint}"
            )
        if links.fleet.hosts[name].excluded or not links.fleet.hosts[name].has_capacity:
            raise InputError(f"{shortened(name)!r} cannot be a model, because it is excluded or reports no capacity")


def with_purchases(start: Scene, method: Method, models: Sequence[str], taken: set[str]) -> Scene:
    """The best result with migrations and new hosts. `taken` has the names of hosts, and gets those of new ones."""

    def finished(scene: Scene) -> Scene:
        return scene if method.is_hopeless(scene) else method.migrate(scene)

    best = bought = start
    best_end = end = finished(start)
    while method.lack(end) and start.ground.has_time() and bought.cost[0] - best.cost[0] < MOST_TRIES:
        name = next(name for n in count(1) if (name := f"new-{n}") not in taken)
        tries = []
        for action in _candidates(bought, end, method, models, name)[:MOST_TRIES]:
            larger = bought.with_host(action)
            gain = method.lack(bought) - method.lack(larger)
            larger = larger.proposed(gain) if gain > 0 else larger
            tries.append((larger, finished(larger)))
            if method.lack(tries[-1][1]) < method.lack(end):
                break
        if not tries or not start.ground.has_time():
            break
        taken.add(name)
        bought, end = min(tries, key=lambda pair: method.lack(pair[1]))
        if method.lack(end) < method.lack(best_end):
            best, best_end = bought, end
        elif not method.is_hopeless(bought):
            break
    return method.migrate(best) if best_end is best else best_end


def _candidates(bought: Scene, end: Scene, method: Method, models: Sequence[str], name: str) -> list[Add]:
    """The most promising first, and among equals the smallest."""
    links, verified = bought.links, bought.links.answers.scheduler is SchedulerKind.BUILTIN
    zone, own = bought.ground.place[0], {a.name for a in bought.actions if isinstance(a, Add)}
    usable = bought.hosts & (links.sizes.with_room_for({}) if verified else links.targets)
    local = [i for i in members(usable) if not links.hosts[i].excluded and links.hosts[i].name not in own]
    abroad = []
    if models:
        named = [links.index.position[model] for model in models]
        abroad = [m for m in named if not any(_is_like(links, i, m) for i in local)] if local else []
        neighbour = links.index.names[max(local, key=lambda i: has(links.up, i))] if local else None
        local = [i for i in local if i in named] + [i for i in local if any(_is_like(links, i, m) for m in named)]
    local = [i for i in local if links.hosts[i].name not in bought.ground.banned]

    def rank(host: int) -> tuple[int, ...]:
        capacity, promise = links.hosts[host].capacity, method.promise(end, host)
        size = capacity["memory"], capacity["cpu"]
        return -promise, -method.promise(bought, host), *(size if promise else [-amount for amount in size])

    ranked = [
        Add(like=links.index.names[i], name=name, zone=zone, verified=verified)
        for i in sorted(_one_of_each(links, local), key=rank)
    ]
    foreign = [
        Add(like=links.index.names[i], name=name, zone=zone, verified=verified, beside=neighbour)
        for i in abroad
        if links.index.names[i] not in bought.ground.banned
    ]
    if not foreign:
        return ranked
    # The scheduler has said nothing about such a host in this zone yet.
    return sorted([*ranked[:MOST_TRIES], *foreign], key=lambda action: method.lack(end.with_host(action)))


def _is_like(links: Links, host: int, model: int) -> bool:
    return has(links.sizes.same_as(model), host) and _hardware(links.hosts[host]) == _hardware(links.hosts[model])


def _hardware(host: Host) -> object:
    return host.traits, host.device_traits, host.architecture, host.numa_cells, frozenset(host.capacity)


def _one_of_each(links: Links, hosts: Sequence[int]) -> Iterator[int]:
    """One host for those that are alike: one that is up, and has the most memory."""
    alike = fold(
        (
            (
                first(links.sizes.same_as(i)),
                _hardware(links.hosts[i]),
                links.hosts[i].aggregates,
                links.hosts[i].treatment,
            ),
            i,
        )
        for i in hosts
    )
    for own in alike.values():
        yield max(members(own), key=lambda i: (has(links.up, i), links.hosts[i].capacity["memory"]))


def saved_by(scene: Scene, model: int) -> int:
    """The VMs without room that would fit on an empty host like the model."""
    links, saved = scene.links, 0
    for host, found in scene.short.items():
        free = dict(links.hosts[model].capacity)
        for vm in reversed(found.left) if has(links.within_reach(links.hosts[host]), model) else ():
            needs = total_needs([vm])
            accepted = vm.kind and (model == host or has(links.answers.accepted[vm.kind], model))
            if accepted and all(amount <= free.get(r, amount) for r, amount in needs.items()):
                free |= {r: free[r] - amount for r, amount in needs.items() if r in free}
                saved += 1
    doubted = (found for host, found in scene.assessments.items() if has(links.onto[host], model) and found.unchecked)
    return saved + sum(len(found.unchecked) for found in doubted)


def covered_by(scene: Scene, model: int) -> int:
    """The unprotected VMs that a spare like the model would take."""
    hosts: HostSet = scene.links.into[model] | 1 << model
    if scene.ground.policy.cover is CoverKind.MUTUAL:
        hosts &= scene.links.sizes.same_as(model)
    return scene.worth(hosts & scene.exposed)
