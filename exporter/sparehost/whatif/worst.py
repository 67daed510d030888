"""The single host, and the single failure domain, whose failure would hurt most."""

from collections.abc import Sequence

from sparehost.model.fleet import HostState
from sparehost.model.hostset import HostSet, members, set_of
from sparehost.report.whatif import Risk, WorstCases
from sparehost.whatif.failures import Simulator, bearing

MOST_HOSTS = 10


def worst_cases(simulator: Simulator) -> WorstCases:
    links = simulator.judgement.links
    assessor = _Assessor(simulator)
    hosts = sorted((assessor.risk(links.index.names[i], 1 << i) for i in assessor.candidates), key=_badness)
    domains = sorted((assessor.risk(name, own) for name, own in simulator.domains.items() if own), key=_badness)
    return WorstCases(
        host=simulator.fail(hosts=[hosts[0].name]) if hosts else None,
        domain=simulator.fail(domains=[domains[0].name]) if domains else None,
        hosts=tuple(hosts[:MOST_HOSTS]),
        domains=tuple(domains),
    )


class _Assessor:
    def __init__(self, simulator: Simulator) -> None:
        links = simulator.judgement.links
        self._simulator = simulator
        self.candidates: Sequence[int] = [
            i for i, host in enumerate(links.hosts) if not host.excluded and host.state is not HostState.DOWN
        ]
        """The hosts that can still fail."""
        self._can_fail = set_of(self.candidates)
        self._stuck = {i: len(simulator.stuck_vms(i)) for i in self.candidates}
        self._members_down = simulator.pool_members(members(links.down))

    def risk(self, name: str, failed: HostSet) -> Risk:
        simulator, pools = self._simulator, self._simulator.judgement.report.pools
        hosts = members(failed & self._can_fail)
        stranded_vms, stranded_hosts = simulator.assigner.added_harm(failed)
        losses = simulator.pool_members(hosts).items()
        return Risk(
            name=name,
            hosts=failed.bit_count(),
            vms=sum(simulator.assigner.vm_counts[host] for host in hosts),
            stranded_hosts=stranded_hosts,
            stranded_vms=stranded_vms,
            stuck_vms=sum(self._stuck[host] for host in hosts),
            exceeded_pools=sum(bearing(pools[id_], failed, lost, self._members_down[id_])[1] for id_, lost in losses),
        )


def _badness(risk: Risk) -> tuple[int, int, int, int, int, str]:
    return -risk.stranded_vms, -risk.stranded_hosts, -risk.stuck_vms, -risk.exceeded_pools, -risk.vms, risk.name
