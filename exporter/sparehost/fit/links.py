"""Step 1: which host could take over all the VMs of which other."""

from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import compress
from typing import Any, TypeVar, cast

from msgspec import Struct
from msgspec.structs import replace

from sparehost.fit.boundaries import Boundaries
from sparehost.fit.hardware_needs import has_numa_needs
from sparehost.fit.quota import Quotas
from sparehost.fit.rules import FIT_ONLY, Rules
from sparehost.model.fleet import VM, Fleet, Host, HostState, Obstacle, Resources, VMState
from sparehost.model.hostset import MEMORY_SLACK, HostIndex, HostSet, Sizes, fold, has, members, set_of, union
from sparehost.model.policy import DomainRule, Domains, Policy
from sparehost.model.vms import never_evacuated, not_evacuable, not_migratable, total_needs
from sparehost.ports.scheduler import Answers

BOOTING = "Some VMs are still building. Nova can evacuate them only once they have started."

_MOST_RESULTS = 64
_PASSING_OBSTACLES = (Obstacle.LOCAL_DISKS, Obstacle.BUILDING)
_T = TypeVar("_T")


class Workload(Struct, frozen=True):
    """The VMs of one host, summed up. Reading every VM is the slow part of a pass, so it is done only here."""

    total: Resources
    load: Resources
    """The same, without the resources that its host does not count."""
    needs: Resources
    """The least capacity that a target must have."""
    accepted: HostSet
    """The hosts within its reach that accept every deciding VM that the scheduler answered for."""
    fitting: HostSet
    """Those of them that are large enough and could be its spare, whether or not they are up."""
    unanswered: tuple[VM, ...]
    """VMs whose details are unknown, or whose question was rejected."""
    own_count: int
    """Without the shadows."""
    not_evacuable: Mapping[str, str]
    protect_count: int
    """Its own VMs, without those that have `protect: false`."""
    caveats: Mapping[str, tuple[str, ...]] = {}
    """What could not be checked for those VMs, by id."""


class Links:
    """The link graph, and the classes of host that the later steps tell apart.

    A host is `doubtful` if data about it is missing. A link from it only means that nothing known rules it out.
    """

    def __init__(self, fleet: Fleet, answers: Answers, earlier: "Links | None" = None) -> None:
        """If `fleet` came from the fleet of `earlier` by `Fleet.apply`, most of that work is used again."""
        self.fleet = fleet
        self.answers = answers
        self.hosts = tuple(fleet.hosts.values())
        if earlier and (earlier.answers is not answers or len(earlier.hosts) != len(self.hosts)):
            earlier = None
        self.rules: Rules = earlier.rules if earlier else fleet.derived(Rules)
        self.index: HostIndex = earlier.index if earlier else HostIndex(fleet.hosts)
        self.sizes: Sizes = earlier.sizes if earlier else fleet.derived(Sizes.of)
        self.zones = fold((host.zone, i) for i, host in enumerate(self.hosts))
        self.boundaries: Boundaries = earlier.boundaries if earlier else Boundaries(fleet)
        self._domains: dict[tuple[str, tuple[DomainRule, ...]], Domains] = {}
        self._not_migratable: dict[int, Mapping[str, str]] = {}
        self._results: deque[tuple[object, Any]] = deque(maxlen=_MOST_RESULTS)

        included = [(i, host) for i, host in enumerate(self.hosts) if not host.excluded]
        states = fold((host.state, i) for i, host in included)
        self.up = states.get(HostState.UP, 0)
        self.occupied = set_of(i for i, host in included if fleet.vms[host.name])
        self.down = states.get(HostState.DOWN, 0) & self.occupied
        sized = self.sizes.with_room_for({})
        self.targets = self.up & sized
        self.empty = self.targets & ~self.occupied
        self.room: Sizes = earlier.room if earlier else _room(self.hosts) or self.sizes
        """The hosts by what VMs can use of them, which is less than their size where room is committed."""

        self._shared: dict[HostSet, HostSet] = {}
        self.workloads: list[Workload] = [
            earlier.workloads[i] if earlier and earlier.fleet.vms[name] is fleet.vms[name] else self._workload(host)
            for i, (name, host) in enumerate(fleet.hosts.items())
        ]
        self.doubtful = set_of(i for i, _ in included if self.workloads[i].unanswered) | (
            union(states.values()) & ~sized
        )
        self.loaded = self.up & self.occupied & ~self.doubtful
        """The hosts that step 2 groups."""
        unknown = (i for i in members(self.doubtful) if any(vm.kind is None for vm in self.workloads[i].unanswered))
        self.measured = self.targets & ~set_of(unknown)
        """The targets whose whole load is known, and so also their free room."""

        self.onto = [self._share(workload.fitting & self.targets) for workload in self.workloads]
        """Where each host can move. It may include the host itself, so that equal hosts have equal sets."""
        self.into = _transposed(self.onto)
        """Which hosts can move onto each host."""
        self.mutual = [0] * len(self.hosts)
        """For each loaded host: itself, and the loaded hosts that it is linked with both ways."""
        for i in members(self.loaded):
            self.mutual[i] = self._share(self.onto[i] & self.into[i] & self.loaded | 1 << i)

    def holds(self, source: int, target: int) -> bool:
        return source != target and has(self.onto[source], target)

    def within_reach(self, host: Host) -> HostSet:
        """Where its VMs may go at all: within its zone and its cell, and across no other boundary."""
        return self.boundaries.reach(self.index.position[host.name])

    def cell_of(self, host: Host) -> HostSet:
        """All the hosts whose VMs may compete with its own for room."""
        return self.cells[host.zone, host.cell]

    @cached_property
    def cells(self) -> dict[tuple[str, str], HostSet]:
        """By zone and cell."""
        return fold(((host.zone, host.cell), i) for i, host in enumerate(self.hosts))

    def deciding_vms(self, position: int) -> Sequence[VM]:
        """Those that a spare must accept."""
        vms = [vm for vm in self.fleet.vms[self.hosts[position].name] if vm.protect]
        return self._without_the_immovable(vms, self.workloads[position].not_evacuable)

    def domains(self, policy: Policy) -> Domains:
        """The failure domain of each host, built once for the planner, the verdicts and the drains."""
        key = policy.failure_domain_label, policy.domain_rules
        return self._domains.get(key) or self._domains.setdefault(key, policy.domains(self.hosts))

    def remember(self, question: object, answer: Callable[[], _T]) -> _T:
        """The planner and the verdicts ask the same slow questions. An answer must never be changed."""
        for known, result in list(self._results):
            if known == question:
                return cast(_T, result)
        self._results.append((question, result := answer()))
        return result

    def own_vms(self, position: int) -> Sequence[VM]:
        """Without the shadows."""
        vms = self.fleet.vms[self.hosts[position].name]
        return vms if len(vms) == self.workloads[position].own_count else [vm for vm in vms if not vm.shadow]

    def vms_to_protect(self, position: int) -> Sequence[VM]:
        vms = self.own_vms(position)
        return vms if len(vms) == self.workloads[position].protect_count else [vm for vm in vms if vm.protect]

    def not_migratable(self, position: int) -> Mapping[str, str]:
        if position not in self._not_migratable:
            self._not_migratable[position] = not_migratable(self.own_vms(position), self.fleet.groups)
        return self._not_migratable[position]

    @cached_property
    def quotas(self) -> Quotas:
        return Quotas(self.hosts)

    @cached_property
    def group_members(self) -> dict[str, list[tuple[VM, int]]]:
        """Those of each server group, with their hosts."""
        found: dict[str, list[tuple[VM, int]]] = {group: [] for group in self.fleet.groups}
        for position, vms in enumerate(self.fleet.vms.values()):
            for vm in vms:
                if vm.group is not None:
                    found[vm.group].append((vm, position))
        return found

    @cached_property
    def stuck(self) -> dict[int, int]:
        """For each host with VMs that Nova would not evacuate anywhere: how many."""
        suspects = (i for i, workload in enumerate(self.workloads) if workload.not_evacuable)
        return {i: len(own) for i in suspects if (own := never_evacuated(self.vms_to_protect(i), self.fleet.groups))}

    @property
    def waiting(self) -> HostSet:
        """The down hosts that have a VM to evacuate."""
        stuck = self.stuck if self.down else {}
        return set_of(i for i in members(self.down) if stuck.get(i, 0) < self.workloads[i].protect_count)

    @cached_property
    def overcrowded(self) -> HostSet:
        """The hosts that run more members of a server group than one spare may take."""
        suspects = (i for i, workload in enumerate(self.workloads) if workload.not_evacuable)
        blocked = {i: sum(vm.id in self.workloads[i].not_evacuable for vm in self.own_vms(i)) for i in suspects}
        return set_of(i for i, count in blocked.items() if count > self.stuck.get(i, 0))

    @cached_property
    def bound_for(self) -> dict[str, int]:
        """The VMs that are on their way to a running host, and take room there already."""
        hosts = (i for i in members(self.targets) if self.workloads[i].own_count < self.vm_count(i))
        return {vm.id: i for i in hosts for vm in self.fleet.vms[self.hosts[i].name] if vm.shadow}

    def vm_count(self, position: int) -> int:
        return len(self.fleet.vms[self.hosts[position].name])

    def busiest_first(self, hosts: HostSet) -> list[int]:
        return sorted(members(hosts), key=lambda position: -self.vm_count(position))

    def _share(self, hosts: HostSet) -> HostSet:
        return self._shared.setdefault(hosts, hosts)

    def _workload(self, host: Host) -> Workload:
        vms = self.fleet.vms[host.name]
        counted = self.rules.counted_on(host)
        load = total = total_needs(vms)
        if uncounted := total.keys() - counted - {"cpu", "memory"}:
            load = {r: amount for r, amount in total.items() if r not in uncounted}
        own_count = protect_count = len([vm for vm in vms if not vm.shadow])
        if [vm for vm in vms if not vm.protect]:  # These count in the load, but veto no link.
            vms = tuple(vm for vm in vms if vm.protect)
            protect_count = len([vm for vm in vms if not vm.shadow])
        stuck = not_evacuable(vms, self.fleet.groups)
        if not self.fleet.vms[host.name] or host.excluded:
            return Workload(total, load, {}, 0, 0, (), own_count, stuck, protect_count)
        accepted, previous, unanswered = self.within_reach(host), None, []
        answer_to = self.answers.accepted.get
        deciding = self._without_the_immovable(vms, stuck)
        for vm in deciding:
            answer = None if vm.kind is None else answer_to(vm.kind)
            if answer is None:
                unanswered.append(vm)
            elif answer is not previous:
                accepted &= answer
                previous = answer
        compared = load
        if len(deciding) < len(vms):
            unanswered = [vm for vm in vms if vm.kind not in self.answers.accepted]
            compared = {r: load[r] for r in total_needs(deciding) if r in load}
        needs = {r: amount if r in FIT_ONLY else max(amount, comparable(host, r)) for r, amount in compared.items()}
        fitting = accepted & self.sizes.with_room_for(needs) & ~self.boundaries.leased
        twins = self.boundaries.twins(self.index.position[host.name])
        if fitting & twins != fitting and any(vm.kind and has_numa_needs(vm.kind) for vm in deciding):
            fitting &= twins
        if self.room is not self.sizes:
            fitting &= self.room.with_room_for(compared) | 1 << self.index.position[host.name]
        fitting = self._share(fitting)
        accepted, caveats = self._share(accepted), self._caveats(vms)
        unknown = tuple(unanswered)
        return Workload(total, load, needs, accepted, fitting, unknown, own_count, stuck, protect_count, caveats)

    def _caveats(self, vms: Sequence[VM]) -> dict[str, tuple[str, ...]]:
        by_kind, building = self.answers.caveats, VMState.BUILDING
        suspects = [vm for vm in vms if vm.caveats or vm.state is building or (by_kind and vm.kind in by_kind)]
        return {
            vm.id: vm.caveats + (by_kind.get(vm.kind, ()) if vm.kind else ()) + (BOOTING,) * (vm.state is building)
            for vm in suspects
            if not vm.shadow
        }

    def _without_the_immovable(self, vms: Sequence[VM], stuck: Mapping[str, str]) -> Sequence[VM]:
        """A VM that no spare would ever get rules none out. But a state can change, and local disks can be given up."""
        if not stuck:
            return vms
        at_best = [
            replace(vm, state=VMState.ACTIVE, obstacles=tuple(o for o in vm.obstacles if o not in _PASSING_OBSTACLES))
            for vm in vms
            if vm.id in stuck
        ]
        immovable = never_evacuated(at_best, self.fleet.groups)
        return [vm for vm in vms if vm.id not in immovable]


def _room(hosts: Sequence[Host]) -> Sizes | None:
    if not any(host.committed for host in hosts):
        return None
    return Sizes([replace(host, capacity={r: host.room(r) for r in host.capacity}) for host in hosts])


def comparable(host: Host, resource: str) -> int:
    """The least capacity of a host that counts as no smaller than this one."""
    return host.capacity.get(resource, 0) - (MEMORY_SLACK if resource == "memory" else 0)


def _transposed(rows: Sequence[HostSet]) -> list[HostSet]:
    """Turn "where can each go" into "who can come here", working on distinct rows and columns only."""
    owners = fold((row, i) for i, row in enumerate(rows) if row)
    if not owners:
        return [0] * len(rows)
    if 3 * len(owners) > len(rows):  # So few are equal that it is quicker to take them all.
        return [int(column, 2) for column in _columns(rows[::-1], len(rows))]
    columns = _columns(owners, len(rows))
    known = {column: union(compress(owners.values(), column.replace(b"0", b"\0"))) for column in set(columns)}
    return [known[column] for column in columns]


def _columns(rows: Iterable[HostSet], width: int) -> list[bytes]:
    """Each as binary digits."""
    digits = b"".join([format(row, f"0{width}b").encode() for row in rows])
    return [digits[i::width] for i in reversed(range(width))]
