"""Which hosts to buy where migrations cannot reach the goal.

A new host often makes earlier migrations needless. So after each purchase the migrations are sought anew, from the
start, with the new hosts in place.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import count
from typing import NamedTuple

from sparehost.advice.holes import hopeless
from sparehost.advice.scene import Scene
from sparehost.errors import InputError
from sparehost.fit.links import Links
from sparehost.model.fleet import Host
from sparehost.model.hostset import HostSet, first, fold, has, members, set_of
from sparehost.model.policy import CoverKind, SchedulerKind
from sparehost.model.vms import total_needs
from sparehost.report.advice import Add
from sparehost.text import shortened, suggestion

MOST_TRIES = 3
"""Models that are tried for one purchase."""


class Method(NamedTuple):
    """How one goal is pursued."""

    migrate: Callable[[Scene], Scene]
    lack: Callable[[Scene], int]
    """In VMs."""
    promise: Callable[[Scene, int], int]
    """Roughly how much less would be lacking with an empty host like this one."""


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
    names, bought = (name for n in count(1) if (name := f"new-{n}") not in taken), start
    name = next(names)
    while larger := _unavoidable(bought, method, models, name):
        bought, name = larger, next(names)
    end = method.migrate(bought)
    while method.lack(end) and start.ground.has_time():
        for action in _offers(bought, end, method, models, name)[:MOST_TRIES]:
            if method.lack(better := method.migrate(larger := _with(bought, action, method))) < method.lack(end):
                bought, end, name = larger, better, next(names)
                break
        else:
            break
    taken.update(end.links.fleet.hosts)
    return end


def _unavoidable(scene: Scene, method: Method, models: Sequence[str], name: str) -> Scene | None:
    """With a host that gives room to a short one which no migrations could mend. That saves a long search."""
    patients = scene.links.index.names_of(set_of(hopeless(scene))) if scene.ground.has_time() else ()
    offers = _offers(scene, scene, method, models, name) if patients else []
    position = scene.links.index.position
    for action in offers:
        if action.beside or saved_by(scene, position[action.like], scene.links.index.set_of(patients)):
            larger = _with(scene, action, method)
            if _left(larger, patients) < _left(scene, patients):
                return larger
    return None


def _left(scene: Scene, hosts: Sequence[str]) -> int:
    return sum(len(found.left) for host, found in scene.short.items() if scene.links.index.names[host] in hosts)


def _with(scene: Scene, action: Add, method: Method) -> Scene:
    larger = scene.with_host(action)
    gain = method.lack(scene) - method.lack(larger)
    return larger.proposed(gain) if gain > 0 else larger


def _offers(bought: Scene, end: Scene, method: Method, models: Sequence[str], name: str) -> list[Add]:
    """What helps most at the `end` of the migrations comes first, then what saves most of those, then the smallest."""
    links, verified = bought.links, bought.links.answers.scheduler is SchedulerKind.BUILTIN
    new = links.index.set_of([*(a.name for a in bought.actions if isinstance(a, Add)), *bought.ground.banned])
    # Cortex has said no to every host that was not up.
    usable = bought.hosts & ~new & (links.sizes.with_room_for({}) if verified else links.targets)
    local = [i for i in members(usable) if not links.hosts[i].excluded]
    if not local:
        return []
    named = [links.index.position[model] for model in models]
    on_sale = [i for i in local if not named or any(_is_like(links, i, model) for model in named)]
    abroad = [m for m in named if not has(new, m) and not any(_is_like(links, i, m) for i in on_sale)]

    def offer(model: int, beside: str | None = None) -> Add:
        zone = bought.ground.place[0]
        return Add(like=links.index.names[model], name=name, zone=zone, verified=verified, beside=beside)

    def rank(model: int) -> tuple[int, ...]:
        promise, capacity = method.promise(end, model), links.hosts[model].capacity
        size = capacity["memory"], capacity["cpu"]
        # A host that helps only together with migrations had better be large.
        return -promise, -method.promise(bought, model), *(size if promise else [-amount for amount in size])

    offers = [offer(model) for model in sorted(_one_of_each(links, on_sale, set_of(named)), key=rank)]
    if not abroad:
        return offers
    # The scheduler has said nothing about such a host in this zone, so it must be tried.
    offers += [offer(model, links.index.names[max(local, key=partial(has, links.up))]) for model in abroad]
    return sorted(offers, key=lambda action: method.lack(end.with_host(action)))


def _is_like(links: Links, host: int, model: int) -> bool:
    return has(links.sizes.same_as(model), host) and _hardware(links.hosts[host]) == _hardware(links.hosts[model])


def _hardware(host: Host) -> object:
    return host.traits, host.device_traits, host.architecture, host.numa_cells, frozenset(host.capacity)


def _one_of_each(links: Links, hosts: Sequence[int], named: HostSet) -> Iterator[int]:
    """One host for those that are alike: one that the user named, or else the largest that is up."""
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
        yield max(members(own), key=lambda i: (has(named, i), has(links.up, i), links.hosts[i].capacity["memory"]))


def saved_by(scene: Scene, model: int, among: HostSet = -1) -> int:
    """The VMs without room that would fit on an empty host like the model."""
    links, saved = scene.links, 0
    for host, found in scene.short.items():
        free = dict(links.hosts[model].capacity)
        for vm in (
            reversed(found.left) if has(among, host) and has(links.within_reach(links.hosts[host]), model) else ()
        ):
            needs = total_needs([vm])
            accepted = vm.kind and (model == host or has(links.answers.accepted[vm.kind], model))
            if accepted and all(amount <= free.get(r, amount) for r, amount in needs.items()):
                free |= {r: free[r] - amount for r, amount in needs.items() if r in free}
                saved += 1
    doubted = (found for host, found in scene.assessments.items() if has(among, host) and has(links.onto[host], model))
    return saved + sum(len(found.unchecked) for found in doubted)


def covered_by(scene: Scene, model: int) -> int:
    """The unprotected VMs that a spare like the model would take."""
    hosts: HostSet = scene.links.into[model] | 1 << model
    if scene.ground.policy.cover is CoverKind.MUTUAL:
        hosts &= scene.links.sizes.same_as(model)
    return scene.worth(hosts & scene.exposed)
