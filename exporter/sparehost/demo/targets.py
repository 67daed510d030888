"""The host on which a fault shows best, for when none is named."""

from collections.abc import Callable, Iterable

from sparehost.errors import InputError
from sparehost.model.fleet import HostState
from sparehost.report.activity import FaultKind
from sparehost.report.report import Report, Status


def _protected(report: Report) -> Iterable[str]:
    return (name for name, verdict in report.hosts.items() if verdict.status is Status.PROTECTED and verdict.vms)


def _down(report: Report) -> Iterable[str]:
    return (name for name, verdict in report.hosts.items() if verdict.state is HostState.DOWN)


def _ready_spares(report: Report) -> Iterable[str]:
    """Those of large partitions first, where a replacement can be emptied."""
    spares = [s for s in report.spares if s.ready and not (s.booking or s.surplus or s.misplaced)]
    return (spare.host for spare in sorted(spares, key=lambda spare: -spare.sources))


def _near_an_unavailable_domain(report: Report) -> Iterable[str]:
    zones = {report.hosts[host].zone for d in report.domains.values() if d.unavailable for host in d.hosts}
    return sorted(_ready_spares(report), key=lambda host: report.hosts[host].zone not in zones)


def draining(report: Report) -> Iterable[str]:
    return (drain.spare for drain in sorted(report.drains, key=lambda drain: not drain.fits))


def booked(report: Report) -> Iterable[str]:
    return (host for booking in sorted(report.bookings, key=lambda b: b.starts_at) for host in booking.hosts)


_TELLING: dict[FaultKind, tuple[str, Callable[[Report], Iterable[str]]]] = {
    FaultKind.FAIL_HOST: ("protected", _protected),
    FaultKind.PIN_HOST: ("protected", _protected),
    FaultKind.RECOVER_HOST: ("down", _down),
    FaultKind.DELETE_RESERVATION: ("a spare", _ready_spares),
    FaultKind.FAIL_SPARE: ("a ready spare", _ready_spares),
    FaultKind.FLAP_HOST: ("a ready spare", _ready_spares),
    FaultKind.RELABEL_HOST: ("a ready spare", _near_an_unavailable_domain),
    FaultKind.FAIL_DRAIN: ("being drained", draining),
    FaultKind.FAIL_BOOKED_HOST: ("booked", booked),
}


def telling_host(kind: FaultKind, report: Report | None) -> str:
    wanted, candidates = _TELLING[kind]
    for name in candidates(report) if report else ():
        return name
    raise InputError(f"no host is {wanted} right now")
