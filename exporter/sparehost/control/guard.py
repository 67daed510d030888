"""Make before break, checked against the real store just before a write takes cover away."""

from collections.abc import Sequence

from sparehost.model.hostset import HostSet, union
from sparehost.model.plan import Plan
from sparehost.model.reservation import Reservation
from sparehost.planner.links import Links
from sparehost.verdict.cover import Cover


class Guard:
    """The plan counts on spares that may not be stored yet, or may have failed since."""

    def __init__(self, links: Links, plan: Plan, stored: Sequence[Reservation]) -> None:
        self._links = links
        self._cover = cover = Cover(links, stored)
        index = links.index
        planned = {r.target: index.source_set(r.target, r.sources) for r in plan.reservations}
        lasting = union(hosts & planned.get(index.names[spare], 0) for spare, hosts in cover.protects.items())
        unwanted = index.set_of(host for p in plan.partitions if not p.wanted for host in p.hosts)
        self._exposed = links.occupied & ~lasting & ~unwanted & ~index.set_of(cover.landings)

    def dependents(self, reservation: Reservation) -> tuple[str, ...]:
        """The sources that have nothing else yet."""
        links, cover = self._links, self._cover
        spare = links.index.position.get(reservation.target)
        if spare not in cover.active:
            return ()
        landing: HostSet = links.index.set_of([cover.needed_by.get(reservation.target, "")])
        return links.index.names_of(cover.sources[reservation.name] & (links.into[spare] & self._exposed | landing))
