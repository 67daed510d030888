"""Things to do to the demo's cloud."""

from collections.abc import Callable

from msgspec.structs import replace

from sparehost.demo.cloud import DemoCloud
from sparehost.demo.layout import flavor
from sparehost.demo.scheduler import DemoScheduler
from sparehost.errors import InputError
from sparehost.model.fleet import HostState
from sparehost.report.activity import Fault, FaultKind, FaultResult
from sparehost.report.report import HostVerdict, Report, Status
from sparehost.store.base import ReservationStore
from sparehost.text import suggestion

_TELLING: dict[FaultKind, tuple[str, Callable[[HostVerdict], bool]]] = {
    FaultKind.FAIL_HOST: ("protected", lambda v: v.status is Status.PROTECTED and v.vms > 0),
    FaultKind.PIN_HOST: ("protected", lambda v: v.status is Status.PROTECTED and v.vms > 0),
    FaultKind.RECOVER_HOST: ("down", lambda v: v.state is HostState.DOWN),
    FaultKind.DELETE_RESERVATION: ("a spare", lambda v: v.status is Status.SPARE and not v.vms),
}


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

    def inject(self, fault: Fault) -> FaultResult:
        if fault.kind not in _TELLING:
            broken = self._scheduler.broken = fault.kind is FaultKind.BREAK_SCHEDULER
            return FaultResult(message=f"The scheduler {'now fails every question' if broken else 'answers again'}.")
        host = self._host(fault)
        match fault.kind:
            case FaultKind.FAIL_HOST:
                message = self._set_state(host, HostState.DOWN)
            case FaultKind.RECOVER_HOST:
                message = self._set_state(host, HostState.UP)
            case FaultKind.PIN_HOST:
                message = self._pin(host)
            case _:
                message = self._delete_reservation(host)
        return FaultResult(message=message, host=host)

    def _host(self, fault: Fault) -> str:
        hosts, report = self._cloud.snapshot().hosts, self._report()
        if fault.host:
            if fault.host not in hosts:
                raise InputError(f"there is no host named {fault.host!r}{suggestion(fault.host, hosts)}")
            return fault.host
        wanted, is_telling = _TELLING[fault.kind]
        for name, verdict in report.hosts.items() if report else ():
            if is_telling(verdict):
                return name
        raise InputError(f"no host is {wanted} right now")

    def _set_state(self, host: str, state: HostState) -> str:
        with self._cloud.changing() as layout:
            layout.hosts[host] = replace(layout.hosts[host], state=state)
        return f"{host} is {state}."

    def _pin(self, host: str) -> str:
        trait = f"CUSTOM_DONGLE_{host.upper().replace('-', '_')}"
        with self._cloud.changing() as layout:
            if layout.hosts[host].state is not HostState.UP or not layout.hosts[host].has_capacity:
                raise InputError(f"no VM can boot on {host} right now")
            layout.hosts[host] = replace(layout.hosts[host], traits=layout.hosts[host].traits | {trait})
            vm = layout.boot(host, flavor("dongle.small", 2, 8, trait))
        return f"VM {vm.id} has booted on {host}, and needs a device that only this host has."

    def _delete_reservation(self, host: str) -> str:
        for reservation in self._store.reservations():
            if reservation.target == host:
                self._store.delete(reservation)
                return f"The reservation of {host} was deleted behind the exporter's back."
        raise InputError(f"{host} has no reservation")
