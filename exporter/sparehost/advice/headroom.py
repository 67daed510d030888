"""How many more VMs of a flavor fit in a zone before some host would leave more VMs down than it does now.

Each new VM goes to the host with the most free memory, which is close to what Nova does by default. That includes a
spare that nothing holds. The hosts that are down have been evacuated before, and the spares stay where they are.

More VMs never make recovery easier. So a `_Filling` starts with the zone full, and takes VMs back until the first host
is unhurt, then until the second is, and so on. Most hosts are assessed only once.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence

from msgspec.structs import replace

from sparehost.errors import InputError
from sparehost.fit.carry_over import carry_over
from sparehost.fit.hardware_needs import has_numa_needs, needs_more_than_sums
from sparehost.fit.links import Links, comparable
from sparehost.fit.recovery import Room
from sparehost.fit.rules import FIT_ONLY
from sparehost.model.fleet import VM, Kind
from sparehost.model.hostset import first, members
from sparehost.model.plan import FreezeCause
from sparehost.model.policy import Policy, SchedulerKind
from sparehost.report.advice import FlavorRoom
from sparehost.text import suggestion
from sparehost.verdict.cover import spares_by_source
from sparehost.verdict.judge import Judgement

MOST_USED, LARGEST = 2, 2
"""How many flavors are chosen for each zone if none is named."""


def headroom(
    today: Judgement, flavors: Sequence[str] = (), go_on: Callable[[], bool] = lambda: True
) -> tuple[FlavorRoom, ...]:
    """By zone, and then in the order of `flavors`. Raises InputError for a flavor that no VM has.

    `go_on` is asked often. Once it says False, the result has only the figures that are finished.
    """
    usual = _usual_kinds(today.links)
    kinds = _named(today.links, usual, flavors) if flavors else [k for own in usual.values() for k in _telling(own)]
    cloud = _Cloud(today, _with_answers_for(today.links, kinds))
    return tuple(cloud.room_for(kinds, go_on))


def _usual_kinds(links: Links) -> dict[str, dict[str, Kind]]:
    """For each zone and flavor, the most used first: a kind that the same hosts accept as most of those VMs."""
    accepted = links.answers.accepted
    used = Counter([vm.kind for vms in links.fleet.vms.values() for vm in vms if not vm.shadow])
    flavors: Counter[tuple[str, str]] = Counter()
    alike: Counter[Kind] = Counter()
    examples: dict[object, Kind] = {}
    for kind, count in used.items():
        if kind and kind in accepted and kind.zone in links.zones:
            flavors[kind.zone, kind.flavor.name] += count
            alike[examples.setdefault((kind.zone, kind.flavor, id(accepted[kind])), kind)] += count
    commonest = {(kind.zone, kind.flavor.name): kind for kind, _ in reversed(alike.most_common())}
    usual: dict[str, dict[str, Kind]] = {zone: {} for zone in sorted(links.zones)}
    for (zone, flavor), _ in flavors.most_common():
        usual[zone][flavor] = commonest[zone, flavor]
    return usual


def _telling(usual: Mapping[str, Kind]) -> list[Kind]:
    by_use = list(usual.values())
    by_size = sorted(by_use, key=lambda kind: kind.flavor.size)
    chosen = {*by_use[:MOST_USED], *by_size[-LARGEST:]}
    return [kind for kind in by_size if kind in chosen]


def _named(links: Links, usual: Mapping[str, Mapping[str, Kind]], flavors: Sequence[str]) -> list[Kind]:
    anywhere = {name: kind for own in usual.values() for name, kind in own.items()}
    for name in flavors:
        if name not in anywhere:
            raise InputError(f"no VM has the flavor {name!r}, so its size is unknown{suggestion(name, anywhere)}")
    return [
        own.get(name) or replace(anywhere[name], zone=zone)
        for zone, own in usual.items()
        if links.zones[zone] & links.up
        for name in dict.fromkeys(flavors)
    ]


def _with_answers_for(links: Links, kinds: Sequence[Kind]) -> Links:
    """The scheduler has not been asked about a flavor in a zone that runs none of it."""
    fleet, answers = links.fleet, links.answers
    if not (unasked := [kind for kind in kinds if kind not in answers.accepted]):
        return links
    host = links.index.names_of(links.up)[0]
    asking = replace(fleet, vms={**fleet.vms, host: (*fleet.vms[host], *(VM("", host, kind) for kind in unasked))})
    accepted = carry_over(answers, asking).accepted
    return Links(fleet, replace(answers, accepted={**answers.accepted, **{k: accepted.get(k, 0) for k in unasked}}))


class _Cloud:
    """The fleet once its down hosts have been evacuated."""

    def __init__(self, today: Judgement, links: Links) -> None:
        self._today = today
        self.links = links
        self._roles = roles = today.recoveries().roles
        self._untouched = room = Room(links, roles, Policy())
        self._lost_today: dict[int, int] = {}
        self.packer = Room(links, roles, Policy()).packer
        self.evacuees: dict[int, list[VM]] = defaultdict(list)
        for host, outlook in room.down.items():
            for vm in links.vms_to_protect(host):
                if vm.id in outlook.placements:
                    self.evacuees[links.index.position[outlook.placements[vm.id]]].append(vm)
        self.spares_of = spares_by_source(today.cover.protects)
        self.open = links.measured & ~links.index.set_of(spare.host for spare in today.report.spares if spare.held)
        self.open &= ~links.index.set_of(host.name for host in links.hosts if host.disabled_by_us)

    def room(self) -> Room:
        """It holds for as long as the packer stays as it is now."""
        return Room(self.links, self._roles, Policy(), self.packer)

    def lost_today(self, host: int) -> int:
        if host not in self._lost_today:
            evacuees, spares = self.evacuees.get(host), self.spares_of.get(host)
            self._untouched.arrivals = {host: evacuees} if evacuees else {}
            found = self._untouched.assess(host, first(spares) if spares and not evacuees else None)
            self._lost_today[host] = len(found.left)
        return self._lost_today[host]

    def room_for(self, kinds: Sequence[Kind], go_on: Callable[[], bool]) -> Iterator[FlavorRoom]:
        for kind in kinds:
            filling, limited_by = _Filling(self, kind), None
            for host in filling.likeliest_victims_first():
                if not go_on():
                    return
                if filling.spare_the(host):
                    limited_by = self.links.index.names[host]
            zone, flavor, verified = kind.zone, kind.flavor.name, self._is_verified(kind)
            yield FlavorRoom(zone=zone, flavor=flavor, vms=filling.total, limited_by=limited_by, verified=verified)
            filling.go_to(0)

    def _is_verified(self, kind: Kind) -> bool:
        answers = self._today.links.answers
        freeze = self._today.context.freezes.get(kind.zone)
        in_doubt = freeze is not None and freeze.cause is not FreezeCause.HOSTS_DOWN
        unasked = answers.scheduler is SchedulerKind.CORTEX and kind not in answers.accepted
        return not (in_doubt or unasked or needs_more_than_sums(kind))


class _Filling:
    """New VMs of one kind, spread over their zone.

    That goes in rounds. In each, every host gets a turn, and takes a VM if it has room and as much free memory as the
    best, counted in whole VMs. So the VMs of a host follow from the number of turns, and none is placed one by one.
    """

    def __init__(self, cloud: _Cloud, kind: Kind) -> None:
        self._cloud, self._links, self._kind = cloud, cloud.links, kind
        self._needs = needs = {resource: amount for resource, amount in kind.flavor.needs.items() if amount}
        self._accepted = self._links.answers.accepted[kind]
        self._zone = self._links.zones[kind.zone]
        free, size = cloud.packer.free, needs.get("memory", 1)
        hosts = members(cloud.packer.with_room(needs, self._accepted & self._zone & cloud.open))
        self._hosts = sorted(hosts, key=lambda host: -(free(host, "memory") % size))
        levels = [free(host, "memory") // size for host in self._hosts]
        top = max(levels, default=0)
        self._first_round = [top - level for level in levels]
        self._most = [min([free(host, r) // n for r, n in needs.items()], default=0) for host in self._hosts]
        self._vms = [VM(f"new {number}", "", kind) for number in range(max(self._most, default=0))]
        self._counts = dict.fromkeys(members(self._zone), 0)
        self._turns = 0
        self._room = cloud.room()
        self._end = top * len(hosts)

    @property
    def total(self) -> int:
        return sum(self._counts.values())

    def likeliest_victims_first(self) -> list[int]:
        self.go_to(self._end)
        links, size = self._links, self._needs.get("memory", 0)
        hosts = [h for h in members(self._zone & ~links.down) if not links.hosts[h].excluded]
        return sorted(hosts, key=lambda host: -links.workloads[host].load["memory"] - size * self._counts[host])

    def spare_the(self, host: int) -> bool:
        """Take back the fewest VMs with which the host is unhurt. False if that is none."""
        if not self._hurts(host):
            return False

        def hurt_after(turns: int) -> bool:
            self.go_to(turns)
            return self._hurts(host)

        # The answer is mostly near, and a short way back changes few hosts.
        high, back = self._turns, 1
        while hurt_after(low := max(high - back, 0)):
            high, back = low, back * 8
        self.go_to(bisect_left(range(high), True, low + 1, key=hurt_after) - 1)
        return True

    def go_to(self, turns: int) -> None:
        (low, high), size = sorted((self._turns, turns)), len(self._hosts)
        for turn in range(low, min(high, low + size)):
            rank = turn % size
            host, rounds = self._hosts[rank], (turns - rank + size - 1) // size
            count = min(max(rounds - self._first_round[rank], 0), self._most[rank])
            if more := count - self._counts[host]:
                self._counts[host] = count
                self._cloud.packer.occupy(host, {resource: more * n for resource, n in self._needs.items()})
        self._turns, self._room = turns, self._cloud.room()

    def _hurts(self, host: int) -> bool:
        if not self._turns:
            return False
        arrivals = [*self._cloud.evacuees.get(host, ()), *self._vms[: self._counts[host]]]
        self._room.arrivals = {host: arrivals} if arrivals else {}
        left = self._room.assess(host, self._spare_for(host)).left
        return bool(left) and len(left) > self._cloud.lost_today(host)

    def _spare_for(self, host: int) -> int | None:
        """One that is still empty, and would take the host's new VMs too."""
        links, spares = self._links, self._cloud.spares_of.get(host, 0)
        if not spares or host in self._cloud.evacuees:
            return None
        if count := self._counts[host]:
            spares &= self._accepted & links.within_reach(links.hosts[host])
            spares &= links.boundaries.twins(host) if has_numa_needs(self._kind) else -1
            load = {r: links.workloads[host].load.get(r, 0) + count * n for r, n in self._needs.items()}
            sizes = {r: comparable(links.hosts[host], r) for r in load if r not in FIT_ONLY}
            spares &= links.room.with_room_for(load) & links.sizes.with_room_for(sizes)
        return next((spare for spare in members(spares) if not self._counts[spare]), None)
