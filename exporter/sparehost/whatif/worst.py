"""The single host, and the single failure domain, whose failure would hurt most.

The ranking counts what a failure adds to today's harm. For a host in a zone where nothing is down, the report has that
already. Beside a host that is down, the two compete for spares and room, and each such failure takes a trial. In a very
large zone only the likeliest get one, so the figures that are listed are exact, but a worse host may be missed.
"""

from sparehost.model.fleet import HostState
from sparehost.model.hostset import HostSet, has, members, set_of, union
from sparehost.report.whatif import Risk, WorstCases
from sparehost.whatif.failures import Simulator, bearing
from sparehost.whatif.harm import Harm, Trials

MOST_HOSTS = 10
MOST_TRIED_VMS = 20_000
"""In all the trials of single hosts together."""


def worst_cases(simulator: Simulator) -> WorstCases:
    ranking = _Ranking(simulator)
    hosts, domains = ranking.hosts()[:MOST_HOSTS], ranking.domains()
    return WorstCases(
        host=simulator.fail(hosts=[hosts[0].name]) if hosts else None,
        domain=simulator.fail(domains=[domains[0].name]) if domains else None,
        hosts=tuple(hosts),
        domains=tuple(domains),
    )


class _Ranking:
    def __init__(self, simulator: Simulator) -> None:
        self._simulator = simulator
        self._links = links = simulator.judgement.links
        self._trials = Trials(simulator)
        can_fail = (i for i, host in enumerate(links.hosts) if not host.excluded and host.state is not HostState.DOWN)
        self._stuck = {i: len(simulator.stuck_vms(i)) for i in can_fail}
        self._can_fail = set_of(self._stuck)
        self._members_down = simulator.pool_members(members(simulator.dead))

    def domains(self) -> list[Risk]:
        return sorted((self._tried(name, own) for name, own in self._simulator.domains.items() if own), key=_badness)

    def hosts(self) -> list[Risk]:
        simulator, links, names = self._simulator, self._links, self._links.index.names
        risks = {i: self._risk(names[i], 1 << i, self._reported_harm(i)) for i in members(self._can_fail)}
        troubled = union(hosts for hosts in links.zones.values() if hosts & links.down) | set_of(simulator.claims)
        rivals = sorted(members(troubled & self._can_fail), key=lambda host: _badness(risks[host]))
        settled = [risks[host] for host in members(self._can_fail & ~troubled)]
        vms_down = sum(simulator.vm_counts[host] for host in members(links.down))
        most = max(MOST_HOSTS, MOST_TRIED_VMS // (vms_down + max(simulator.vm_counts, default=0) + 1))
        # The report does not show what is lost with the landing of a host that is down.
        landings = links.index.set_of(simulator.judgement.cover.landings.values())
        tried = {*rivals[:most], *[host for host in rivals if has(landings, host)][:most]}
        return sorted([*settled, *(self._tried(names[host], 1 << host) for host in tried)], key=_badness)

    def _reported_harm(self, host: int) -> Harm:
        verdict = self._simulator.judgement.report.hosts[self._links.index.names[host]]
        stranded = verdict.vms > 0 and not self._simulator.ready_spares.get(host, 0)
        return Harm(len(verdict.unplaced_vms), verdict.vms * stranded, int(stranded))

    def _tried(self, name: str, failed: HostSet) -> Risk:
        return self._risk(name, failed, self._trials.added_harm(failed))

    def _risk(self, name: str, failed: HostSet, harm: Harm) -> Risk:
        simulator, pools = self._simulator, self._simulator.judgement.report.pools
        hosts = members(failed & self._can_fail)
        losses = simulator.pool_members(hosts).items()
        return Risk(
            name=name,
            hosts=failed.bit_count(),
            vms=sum(simulator.vm_counts[host] for host in hosts),
            unplaced_vms=harm.unplaced_vms,
            stranded_hosts=harm.stranded_hosts,
            stranded_vms=harm.stranded_vms,
            stuck_vms=sum(self._stuck[host] for host in hosts),
            exceeded_pools=sum(bearing(pools[id_], failed, lost, self._members_down[id_])[1] for id_, lost in losses),
        )


def _badness(risk: Risk) -> tuple[tuple[int, ...], str]:
    harm = risk.unplaced_vms, risk.stranded_vms, risk.stranded_hosts, risk.stuck_vms, risk.exceeded_pools, risk.vms
    return tuple(-count for count in harm), risk.name
