"""The faults that a user can inject into the demo, and the host that each hits if the user names none."""

from collections.abc import Callable, Iterable

from msgspec.structs import replace

from sparehost.demo.cloud import FLAPS, DemoCloud
from sparehost.demo.scenario import flavor
from sparehost.errors import InputError, SchedulerError
from sparehost.fit.builtin import BuiltinScheduler
from sparehost.model.fleet import RACK_LABEL, Fleet, HostState
from sparehost.model.names import named_vm
from sparehost.ports.scheduler import Answers, Progress
from sparehost.ports.store import ReservationStore
from sparehost.report.activity import Fault, FaultKind, FaultResult
from sparehost.report.report import Report, Status
from sparehost.text import suggestion


class DemoScheduler(BuiltinScheduler):
    """The built-in rules, with a switch that breaks them."""

    def __init__(self, observe: Callable[[str, float], None]) -> None:
        self._observe = observe
        self.broken = False

    def ask(self, fleet: Fleet, progress: Progress | None = None) -> Answers:
        if self.broken:
            self._observe("503", 0)
            raise SchedulerError("the demo's scheduler answered 503: it was broken on purpose")
        return super().ask(fleet, progress)


class Faults:
    def __init__(
        self,
        cloud: DemoCloud,
        scheduler: DemoScheduler,
        store: ReservationStore,
        report: Callable[[], Report | None],
    ) -> None:
        self._cloud = cloud
        self._scheduler = scheduler
        self._store = store
        self._report = report
        self._on_a_host: dict[FaultKind, Callable[[str], str]] = {
            FaultKind.FAIL_HOST: lambda host: self._set_state(host, HostState.DOWN),
            FaultKind.RECOVER_HOST: lambda host: self._set_state(host, HostState.UP),
            FaultKind.PIN_HOST: self._pin,
            FaultKind.DELETE_RESERVATION: self._delete_reservation,
            FaultKind.FAIL_SPARE: self._fail_spare,
            FaultKind.FLAP_HOST: self._flap,
            FaultKind.FAIL_DRAIN: self._fail_drain,
            FaultKind.FAIL_BOOKED_HOST: self._fail_booked_host,
            FaultKind.RELABEL_HOST: self._relabel,
        }

    def inject(self, fault: Fault) -> FaultResult:
        if fault.kind in (FaultKind.BREAK_SCHEDULER, FaultKind.MEND_SCHEDULER):
            broken = self._scheduler.broken = fault.kind is FaultKind.BREAK_SCHEDULER
            return FaultResult(message=f"The scheduler {'now fails every request' if broken else 'answers again'}.")
        host, hosts = fault.host or _pick_host(fault.kind, self._report()), self._cloud.snapshot().hosts
        if host not in hosts:
            raise InputError(f"there is no host named {host!r}{suggestion(host, hosts)}")
        return FaultResult(message=self._on_a_host[fault.kind](host), host=host)

    def _require(self, host: str, what: str, those: Callable[[Report], Iterable[str]]) -> None:
        report = self._report()
        if report is None or host not in those(report):
            raise InputError(f"the host {host} is not {what}")

    def _set_state(self, host: str, state: HostState) -> str:
        self._cloud.set_state(host, state)
        return f"{host} is {state}."

    def _fail_spare(self, host: str) -> str:
        self._require(host, "a spare", lambda report: (spare.host for spare in report.spares))
        self._cloud.set_state(host, HostState.DOWN)
        return f"The spare {host} is down. Watch the Spares page for its replacement."

    def _fail_booked_host(self, host: str) -> str:
        self._require(host, "booked", _booked)
        self._cloud.set_state(host, HostState.DOWN)
        return f"The booked host {host} is down. Its booking gets another host, or is degraded if none is left."

    def _flap(self, host: str) -> str:
        self._cloud.flap(host)
        return f"{host} goes down and comes back {FLAPS} times. Then sparehost avoids it as a spare for a while."

    def _fail_drain(self, host: str) -> str:
        self._require(host, "being drained", _draining)
        self._cloud.fail_drain(host)
        return f"The drain of {host} has failed permanently, so that spare is broken."

    def _relabel(self, host: str) -> str:
        """Moves it to the worst rack for a spare: an unavailable one, or else the one with the most spares."""
        report = self._report()
        domains = report.domains if report else {}
        with self._cloud.changing() as layout:
            old = layout.hosts[host]
            racks = {other.labels[RACK_LABEL] for other in layout.hosts.values() if other.zone == old.zone}
            rack = max(
                sorted(racks - {old.labels[RACK_LABEL]}),
                key=lambda name: (bool(d.unavailable), len(d.spares)) if (d := domains.get(name)) else (False, 0),
                default=old.labels[RACK_LABEL],
            )
            layout.hosts[host] = replace(old, labels={RACK_LABEL: rack})
        return f"{host} is now in rack {rack}. A misplaced spare stays until its replacement is ready."

    def _pin(self, host: str) -> str:
        trait = f"CUSTOM_DONGLE_{host.upper().replace('-', '_')}"
        with self._cloud.changing() as layout:
            if layout.hosts[host].state is not HostState.UP or not layout.hosts[host].has_capacity:
                raise InputError(f"no VM can boot on {host} right now")
            layout.hosts[host] = replace(layout.hosts[host], traits=layout.hosts[host].traits | {trait})
            vm = layout.boot(host, flavor("dongle.small", 2, 8, trait))
        return f"VM {named_vm(vm)} has booted on {host}, and needs a device that only this host has."

    def _delete_reservation(self, host: str) -> str:
        for reservation in self._store.reservations():
            if reservation.target == host:
                self._store.delete(reservation)
                return f"The reservation of {host} was deleted directly in the store."
        raise InputError(f"{host} has no reservation")


def _protected(report: Report) -> Iterable[str]:
    return (name for name, verdict in report.hosts.items() if verdict.status is Status.PROTECTED and verdict.vms)


def _down(report: Report) -> Iterable[str]:
    return (name for name, verdict in report.hosts.items() if verdict.state is HostState.DOWN)


def _ready_spares(report: Report) -> Iterable[str]:
    """Large partitions come first, because they have room to empty a replacement."""
    spares = [s for s in report.spares if s.ready and not (s.booking or s.surplus or s.misplaced)]
    return (spare.host for spare in sorted(spares, key=lambda spare: -spare.sources))


def _near_an_unavailable_domain(report: Report) -> Iterable[str]:
    zones = {report.hosts[host].zone for d in report.domains.values() if d.unavailable for host in d.hosts}
    return sorted(_ready_spares(report), key=lambda host: report.hosts[host].zone not in zones)


def _draining(report: Report) -> Iterable[str]:
    return (drain.spare for drain in sorted(report.drains, key=lambda drain: not drain.fits))


def _booked(report: Report) -> Iterable[str]:
    return (host for booking in sorted(report.bookings, key=lambda b: b.starts_at) for host in booking.hosts)


_CANDIDATES: dict[FaultKind, tuple[str, Callable[[Report], Iterable[str]]]] = {
    FaultKind.FAIL_HOST: ("protected", _protected),
    FaultKind.PIN_HOST: ("protected", _protected),
    FaultKind.RECOVER_HOST: ("down", _down),
    FaultKind.DELETE_RESERVATION: ("a spare", _ready_spares),
    FaultKind.FAIL_SPARE: ("a ready spare", _ready_spares),
    FaultKind.FLAP_HOST: ("a ready spare", _ready_spares),
    FaultKind.RELABEL_HOST: ("a ready spare", _near_an_unavailable_domain),
    FaultKind.FAIL_DRAIN: ("being drained", _draining),
    FaultKind.FAIL_BOOKED_HOST: ("booked", _booked),
}


def _pick_host(kind: FaultKind, report: Report | None) -> str:
    wanted, candidates = _CANDIDATES[kind]
    for name in candidates(report) if report else ():
        return name
    raise InputError(f"no host is {wanted} right now")
