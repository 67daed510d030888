"""Answers from the built-in rules, for clouds without Cortex.

A large fleet has many thousands of kinds of VM and of hosts, but few that differ in a way that any one rule looks at.
So each rule is asked once for each different demand, about one host of each group that it cannot tell apart.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cache
from operator import attrgetter
from typing import TypeVar

from sparehost.fit.rules import AggregateDemands, Demands, Rules, named_projects
from sparehost.model.fleet import Flavor, Fleet, Host, HostState, Kind, Pairs
from sparehost.model.hostset import HostSet, Sizes, first, fold, union
from sparehost.model.policy import SchedulerKind
from sparehost.model.request import deciding_properties
from sparehost.ports.scheduler import Answers, Progress

_Groups = Sequence[HostSet]
_Wanted = TypeVar("_Wanted")


class BuiltinScheduler:
    name = SchedulerKind.BUILTIN

    def ask(self, fleet: Fleet, progress: Progress | None = None) -> Answers:
        return answer_by_rules(fleet)

    def carry_over(self, answers: Answers, fleet: Fleet) -> Answers:
        return answer_by_rules(fleet)

    def close(self) -> None:
        pass


def answer_by_rules(fleet: Fleet) -> Answers:
    rules, hosts = fleet.derived(Rules), tuple(fleet.hosts.values())
    accepting = _Accepting(rules, hosts, fleet.derived(Sizes.of))

    @cache
    def suited(flavor: Flavor, image: Pairs, implied: Pairs, unknown: bool) -> tuple[HostSet, tuple[str, ...]]:
        kind = Kind("", "", flavor, image_properties=image, implied_traits=implied, image_unknown=unknown)
        return accepting.shared(accepting.size(flavor) & accepting.demands(rules.demands(kind))), rules.caveats(kind)

    @cache
    def of_image(properties: Pairs) -> tuple[Pairs, HostSet]:
        """A property such as `os_distro` matters only to aggregates, so it need not be tried with each flavor."""
        return deciding_properties(properties), accepting.shared(accepting.aggregates(rules.image_demands(properties)))

    accepted: dict[Kind, HostSet] = {}
    caveats: dict[Kind, tuple[str, ...]] = {}
    # Equal answers become one object. Their parts are such objects too, and to hash a large set for each kind is slow.
    known: dict[tuple[int, int, int], HostSet] = {}
    owner, singled_out = accepting.owner, accepting.singled_out
    for kind in fleet.kinds():
        image, allowing = of_image(kind.image_properties)
        fitting, unchecked = suited(kind.flavor, image, kind.implied_traits, kind.image_unknown)
        admitting = owner(kind.zone, kind.project if kind.project in singled_out else "")
        if (answer := known.get(key := (id(fitting), id(allowing), id(admitting)))) is None:
            answer = known[key] = accepting.shared(fitting & allowing & admitting)
        accepted[kind] = answer
        if unchecked:
            caveats[kind] = unchecked
    return Answers(SchedulerKind.BUILTIN, hosts, accepted, caveats=caveats)


class _Accepting:
    """The hosts that accept each part of a kind."""

    def __init__(self, rules: Rules, hosts: Sequence[Host], sizes: Sizes) -> None:
        self._rules, self._hosts, self._sizes = rules, hosts, sizes
        up = [(i, host) for i, host in enumerate(hosts) if host.state is HostState.UP]

        def alike(profile: Callable[[Host], Hashable]) -> _Groups:
            return tuple(fold((profile(host), i) for i, host in up).values())

        self._zones = fold((host.zone, i) for i, host in up)
        self._by_units = alike(attrgetter("units"))
        self._by_traits = alike(attrgetter("traits", "device_traits"))
        self._by_hardware = alike(rules.hardware_profile)
        self._by_aggregates = alike(attrgetter("aggregates", "allowed_projects"))
        # A project can only be admitted by the hosts that are open to all, and by those that name it.
        self._open_to_all = self._among(self._by_aggregates, rules.against_project, None)
        self._naming: dict[str, list[HostSet]] = {}
        for group in self._by_aggregates:
            for project in named_projects(hosts[first(group)]):
                self._naming.setdefault(project, []).append(group)
        self.singled_out = self._naming.keys() | rules.confined
        """All other projects get the same answer."""
        self._shared: dict[HostSet, HostSet] = {}
        self._verdicts: dict[Hashable, HostSet] = {}
        self.size, self.owner, self._by_metadata = cache(self._size), cache(self._owner), cache(self._grouped_by)

    def shared(self, hosts: HostSet) -> HostSet:
        return self._shared.setdefault(hosts, hosts)

    def demands(self, wanted: Demands) -> HostSet:
        rules, once = self._rules, self._once
        return (
            once(self._by_traits, rules.against_traits, wanted.traits)
            & once(self._by_metadata(rules.isolating_keys), rules.against_isolation, wanted.traits.named)
            & once(self._by_hardware, rules.against_hardware, wanted.hardware)
            & self.aggregates(wanted.aggregates)
        )

    def aggregates(self, wanted: AggregateDemands) -> HostSet:
        return self._once(self._by_metadata(wanted.keys), self._rules.against_aggregates, wanted)

    def _size(self, flavor: Flavor) -> HostSet:
        with_room = self._sizes.with_room_for(self._rules.least_capacity(flavor))
        return with_room & self._among(self._by_units, self._rules.against_size, flavor)

    def _owner(self, zone: str, project: str) -> HostSet:
        named = self._among(self._naming.get(project, ()), self._rules.against_project, project)
        admitting = named if project in self._rules.confined else named | self._open_to_all
        return self.shared(admitting & self._zones.get(zone, 0))

    def _grouped_by(self, keys: frozenset[str]) -> _Groups:
        merged: defaultdict[Hashable, HostSet] = defaultdict(int)
        for group in self._by_aggregates:
            merged[self._rules.aggregate_profile(keys, self._hosts[first(group)])] |= group
        return tuple(merged.values())

    def _once(self, groups: _Groups, rule: Callable[[_Wanted, Host], Iterable[str]], wanted: _Wanted) -> HostSet:
        if wanted not in self._verdicts:
            self._verdicts[wanted] = self._among(groups, rule, wanted)
        return self._verdicts[wanted]

    def _among(self, groups: _Groups, rule: Callable[[_Wanted, Host], Iterable[str]], wanted: _Wanted) -> HostSet:
        """One host answers for its whole group."""
        return union(group for group in groups if not any(rule(wanted, self._hosts[first(group)])))
