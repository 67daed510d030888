"""What one failure would take from each server group."""

from collections import Counter

from sparehost.model.domains import Domains
from sparehost.model.plan import Policy
from sparehost.planner.links import Links
from sparehost.report.pools import Pool


def judge_pools(links: Links, policy: Policy, domains: Domains) -> dict[str, Pool]:
    fleet = links.fleet
    spread: dict[str, Counter[str]] = {group: Counter() for group in fleet.groups}
    if spread:
        for vm in (vm for vms in fleet.vms.values() for vm in vms):
            if vm.group is not None and not vm.shadow:
                spread[vm.group][vm.host] += 1
    pools = {}
    for group in fleet.groups.values():
        most = max(spread[group.id].values(), default=0)
        pools[group.id] = Pool(
            members=spread[group.id].total(),
            max_on_one_host=most,
            max_server_per_host=group.limit,
            violated=group.limit is not None and most > group.limit,
        )
    return pools
