"""Fail some hosts, and see what becomes of their VMs.

The failures are applied to a copy of the fleet. `Cover` gives out the stored spares, and `Recoveries` the free room,
just as they would for the next report. The rest of that report is not built, because a page waits for the answer.
"""

from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

from msgspec.structs import replace

from sparehost.errors import InputError
from sparehost.fit.claims import sound_claims
from sparehost.fit.links import Links
from sparehost.model.fleet import VM, FailHost, HostState
from sparehost.model.hostset import HostSet, has, members, set_of, union
from sparehost.model.vms import not_evacuable
from sparehost.report.reasons import Reason
from sparehost.report.report import Pool
from sparehost.report.whatif import EXCLUDED, PoolLoss, Simulation, Stranding
from sparehost.text import counted, listed, shortened, suggestion
from sparehost.verdict.cover import Cover, spares_by_source
from sparehost.verdict.hosts import UNHELD
from sparehost.verdict.judge import Judgement

ROUTING = "Cortex picks the first active spare by name, so a host may take the only spare that another could use."
NOT_ASKED = "its host is excluded, so the scheduler was not asked about it"


class _Fates(NamedTuple):
    """Of the VMs that reach no spare, by their ids."""

    placements: dict[str, str]
    unplaced: dict[str, str]
    unchecked: dict[str, str]
    in_doubt: list[str]
    """The hosts for whose VMs the search ended early."""


class Simulator:
    """Answers any number of questions about one report."""

    def __init__(self, judgement: Judgement) -> None:
        self.judgement = judgement
        report, links, cover = judgement.report, judgement.links, judgement.cover
        self._links, self._names = links, links.index.names
        self.domains = links.domains(judgement.plan.policy).members
        self.vm_counts = [verdict.vms for verdict in report.hosts.values()]
        self.dead = set_of(i for i, host in enumerate(links.hosts) if host.state is HostState.DOWN)
        """Unlike `links.down`, with the excluded hosts. Their VMs are members of pools too."""
        self.running_vms = set_of(i for i, count in enumerate(self.vm_counts) if count) & links.occupied
        # In a frozen zone the inventory is in doubt, so a spare that only seems ready is not promised.
        doubted = links.index.set_of(n for n, v in report.hosts.items() if v.reason is Reason.ZONE_FROZEN) & ~links.down
        names = set(links.index.names_of(doubted))
        self._stored = [
            replace(r, sources=tuple(s for s in r.sources if s not in names)) if names else r for r in cover.stored
        ]
        self.sources = {spare: own & ~doubted for spare, own in cover.active.items()}
        """Of each spare that is ready, or would be if no host were down."""
        self.ready_spares = spares_by_source({spare: own & links.into[spare] for spare, own in self.sources.items()})
        """For each host, the spares that would take it if no other host needed them."""
        self.claims = self._positions(sound_claims(links, cover.stored))
        waiting = (vm.id for host in members(links.down) for vm in links.own_vms(host))
        self._evacuations = {vm: links.bound_for[vm] for vm in waiting if vm in links.bound_for}

    def fail(self, hosts: Sequence[str] = (), domains: Sequence[str] = ()) -> Simulation:
        """Raises InputError for a name that the fleet does not have."""
        links, names, report = self._links, self._names, self.judgement.report
        failed = union([*map(self._host, hosts), *map(self._domain, domains)])
        after = Links(links.fleet.apply(*map(FailHost, links.index.names_of(failed))), links.answers, earlier=links)
        after.bound_for = self.bound_for(failed)
        cover = Cover(after, self._stored, now=self.judgement.context.now)
        given = self._positions(cover.landings)
        takers = {spare: host for host, spare in given.items() if has(after.down, host)}
        excluded = set_of(i for i in members(failed) if links.hosts[i].excluded and self.own_vms(i))
        needy = self.needy(failed) | excluded
        landings = {host: given[host] for host in members(needy & ~excluded) if host in given}
        stranded = {names[i]: self._stranding(i, failed, takers) for i in members(needy & ~set_of(landings))}
        fates = self._fates(after, cover, needy)
        elsewhere = {*fates.placements, *fates.unplaced}
        left_behind = {names[i]: stuck for i in landings if (stuck := self.stuck_vms(i, elsewhere))}
        unrecovered = {vm for own in stranded.values() for vm in own.vms}.union(*left_behind.values())
        vms = {names[i]: self.vm_counts[i] for i in members(needy)}
        mentioned = unrecovered | elsewhere | fates.unchecked.keys()
        return Simulation(
            landings={names[host]: names[spare] for host, spare in landings.items()},
            stranded=stranded,
            pools=self._pool_losses(failed, unrecovered),
            summary=_summary(failed, links.down & ~failed, vms, fates),
            failed=links.index.names_of(failed),
            domains=tuple(sorted(set(domains))),
            already_down=links.index.names_of(links.down),
            vms=vms,
            left_behind=left_behind,
            lost_spares=links.index.names_of(failed & links.index.set_of(spare.host for spare in report.spares)),
            uncovered=self._uncovered(failed, set_of(takers) | links.index.set_of(fates.placements.values())),
            caveats=(*self._caveats(failed, landings), *_not_proven(fates.in_doubt)),
            placements=fates.placements,
            unplaced=fates.unplaced,
            unchecked=fates.unchecked,
            shared=self._shared(landings.values()),
            names={vm.id: vm.name for i in members(needy) for vm in self.own_vms(i) if vm.name and vm.id in mentioned},
        )

    def needy(self, failed: HostSet) -> HostSet:
        """The hosts that would need a spare."""
        return failed & self.running_vms | self._links.down

    def bound_for(self, failed: HostSet) -> dict[str, int]:
        """The evacuations that go on. A migration ends when its source fails, so its VM needs a new place."""
        return {vm: host for vm, host in self._evacuations.items() if not has(failed, host)}

    def own_vms(self, host: int) -> list[VM]:
        """Those to protect."""
        return list(self._links.vms_to_protect(host))

    def stuck_vms(self, host: int, elsewhere: Container[str] = ()) -> dict[str, str]:
        """The VMs that would not reach a spare, or that could not be checked.

        If a spare takes only some members of a server group, it refuses those that are known to end `elsewhere`.
        """
        links, workload = self._links, self._links.workloads[host]
        if links.hosts[host].has_capacity and not workload.unanswered and not workload.not_evacuable:
            return {}
        vms = sorted(self.own_vms(host), key=lambda vm: vm.id in elsewhere)
        if links.hosts[host].has_capacity:
            unchecked = {vm.id: "could not be checked" for vm in workload.unanswered if not vm.shadow}
        else:
            unchecked = {vm.id: "could not be checked because its host reports no capacity" for vm in vms}
        return dict(sorted((unchecked | not_evacuable(vms, links.fleet.groups)).items()))

    def pool_members(self, hosts: Iterable[int]) -> Counter[str]:
        return Counter(group for group, _ in self._members_on(hosts))

    def _members_on(self, hosts: Iterable[int]) -> list[tuple[str, VM]]:
        """A member with `protect: false` goes down with its host like any other."""
        vms = (vm for host in hosts for vm in self._links.own_vms(host)) if self._links.fleet.groups else ()
        return [(vm.group, vm) for vm in vms if vm.group is not None and not vm.abandoned]

    def _fates(self, after: Links, cover: Cover, needy: HostSet) -> _Fates:
        context, fates = self.judgement.context, _Fates({}, {}, {}, [])
        recoveries = context.recoveries(after, cover)
        for host in members(needy):
            if after.hosts[host].excluded:
                fates.unchecked.update((vm.id, NOT_ASKED) for vm in self.own_vms(host))
                continue
            outlook, landing = recoveries.outlook(host), cover.landings.get(self._names[host])
            fates.placements.update((vm, target) for vm, target in outlook.placements.items() if target != landing)
            fates.unplaced.update(outlook.unplaced)
            fates.unchecked.update(outlook.unchecked)
            if outlook.unplaced and not outlook.proven:
                fates.in_doubt.append(self._names[host])
        return fates

    def _shared(self, spares: Iterable[int]) -> dict[str, tuple[str, ...]]:
        names = {self._names[spare] for spare in spares}
        return {
            spare.host: (*filter(None, [self.judgement.report.hosts[spare.host].partition]), *spare.lent_to)
            for spare in self.judgement.report.spares
            if spare.host in names and spare.lent_to
        }

    def _positions(self, landings: Mapping[str, str]) -> dict[int, int]:
        position = self._links.index.position
        return {position[host]: position[spare] for host, spare in landings.items() if host in position}

    def _spares_of(self, host: int) -> HostSet:
        return self.ready_spares.get(host, 0) | (1 << self.claims[host] if host in self.claims else 0)

    def _host(self, name: str) -> HostSet:
        if name not in self._links.index.position:
            raise InputError(f"there is no host named {shortened(name)!r}{suggestion(name, self._names)}")
        return 1 << self._links.index.position[name]

    def _domain(self, name: str) -> HostSet:
        if self.domains.get(name):
            return self.domains[name]
        if name in self.domains:
            raise InputError(f"the failure domain {shortened(name)!r} is defined, but no host is in it")
        if self.domains:
            hint = suggestion(name, self.domains) or f"; there are {listed(sorted(self.domains), 5)}"
        else:
            label = self.judgement.plan.policy.failure_domain_label
            hint = f"; no host has the label {label!r}, so name another with --failure-domain-label"
        raise InputError(f"there is no failure domain named {shortened(name)!r}{hint}")

    def _stranding(self, host: int, failed: HostSet, takers: Mapping[int, int]) -> Stranding:
        reason, evidence = self._why_stranded(host, failed, takers)
        return Stranding(reason=reason, vms=tuple(vm.id for vm in self.own_vms(host)), evidence=evidence)

    def _why_stranded(self, host: int, failed: HostSet, takers: Mapping[int, int]) -> tuple[str, str]:
        names, spares = self._names, self._spares_of(host)
        if self._links.hosts[host].excluded:
            return EXCLUDED, "It is excluded on purpose, so no spare is kept for it."
        lost = self._links.index.names_of(spares & failed)
        failing = f"Its spare {lost[0]} fails too." if len(lost) == 1 else f"Its spares {listed(lost)} fail too."
        if taken := [f"{names[spare]} takes {names[takers[spare]]}" for spare in members(spares & ~failed)]:
            evidence = f"A spare takes one host: {listed(taken)}."
            return Reason.SPARE_IN_USE.value, f"{evidence} {failing}" if lost else evidence
        if lost:
            return Reason.SPARE_BROKEN.value, failing
        verdict = self.judgement.report.hosts[names[host]]
        if verdict.reason is not None:
            return verdict.reason.value, verdict.evidence or ""
        # A spare has no reason of its own in the report.
        if waiting := self.judgement.cover.waiting(host):
            return waiting.reason.value, waiting.evidence
        return Reason.SPARE_NOT_EMPTY.value, "It is itself a spare that still runs VMs, and has no other spare."

    def _caveats(self, failed: HostSet, landings: Mapping[int, int]) -> tuple[str, ...]:
        verdicts = self.judgement.report.hosts
        caveats = {caveat for host in landings for caveat in verdicts[self._names[host]].caveats}
        if self.judgement.context.enforced_by_cortex:
            choices = {self._spares_of(host) & ~failed for host in landings}
            if any(one & other for one, other in combinations(choices, 2)):
                caveats.add(ROUTING)
        elif not all(self._links.hosts[spare].disabled_by_us for spare in landings.values()):
            caveats.add(UNHELD)
        return tuple(sorted(caveats))

    def _uncovered(self, failed: HostSet, taken: HostSet) -> tuple[str, ...]:
        links, cover, verdicts = self._links, self.judgement.cover, self.judgement.report.hosts
        left = union(own & links.into[s] for s, own in cover.active.items() if not has(failed | taken, s))
        exposed = links.index.names_of(cover.protected & links.occupied & ~left & ~failed & ~links.down)
        return tuple(name for name in exposed if verdicts[name].vms and verdicts[name].ready_spares)

    def _pool_losses(self, failed: HostSet, unrecovered: set[str]) -> dict[str, PoolLoss]:
        down = self.dead & ~failed
        lost, before = self.pool_members(members(failed)), self.pool_members(members(down))
        hit, hosts = self._members_on(members(failed | down)), self._links.fleet.hosts
        gone = Counter(group for group, vm in hit if vm.id in unrecovered or not vm.protect or hosts[vm.host].excluded)
        losses = {}
        for name, pool in self.judgement.report.pools.items():
            if pool.known:
                limit, exceeded = bearing(pool, failed, lost[name], before[name])
                losses[name] = PoolLoss(
                    members=pool.members,
                    lost=lost[name],
                    already_down=before[name],
                    unrecovered=gone[name],
                    limit=limit,
                    exceeded=exceeded,
                    name=pool.name,
                )
        return losses


def bearing(pool: Pool, failed: HostSet, lost: int, already_down: int) -> tuple[int | None, bool]:
    """The limit that applies, and whether it is exceeded. `max_server_per_host` speaks of one host only."""
    if pool.domain_limit is not None and lost + already_down > pool.domain_limit:
        return pool.domain_limit, True
    if failed.bit_count() == 1 and pool.host_limit is not None:
        return pool.host_limit, lost > pool.host_limit
    return pool.domain_limit, False


def _not_proven(hosts: Sequence[str]) -> list[str]:
    return [f"A longer search might find a place for every VM of {listed(hosts)}."] if hosts else []


def _summary(failed: HostSet, down: HostSet, vms: Mapping[str, int], fates: _Fates) -> str:
    cause = f"With {counted(failed.bit_count(), 'host')} failed" if failed else "As things stand"
    cause += f" and {counted(down.bit_count(), 'host')} down already" if failed and down else ""
    if not (total := sum(vms.values())):
        return f"{cause}, no VM needs a spare."
    if fates.unplaced:
        outcome = f"{len(fates.unplaced):,} of {counted(total, 'VM')} would stay down"
        outcome += f", and {len(fates.unchecked):,} more could not be checked" if fates.unchecked else ""
    elif fates.unchecked:
        outcome = f"{len(fates.unchecked):,} of {counted(total, 'VM')} could not be checked, and may stay down"
    else:
        outcome = "no VM would stay down"
    in_room = len(fates.placements.keys() - fates.unchecked.keys())
    on_spares = total - len(fates.unplaced) - len(fates.unchecked) - in_room
    places = [f"{count:,} {place}" for count, place in ((on_spares, "on spares"), (in_room, "in free room")) if count]
    return f"{cause}, {outcome}." + (f" VMs that would come back: {listed(places)}." if places else "")
