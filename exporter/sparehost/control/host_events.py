"""Turns the differences between two reports into events about hosts and partitions.

Until the store has caught up and the report is *settled*, most changes would last only a moment. Only a host's death
and the changes in frozen zones are recorded then. The first report has nothing to differ from.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence

from sparehost.control.journal import Journal
from sparehost.control.state import ControllerState
from sparehost.model.fleet import HostState
from sparehost.report.activity import Event, EventKind
from sparehost.report.report import HostVerdict, Report, Status
from sparehost.text import counted, listed
from sparehost.verdict.hosts import PreviousVerdict

_PLAIN_CAUSES = {
    Status.PROTECTED: "A ready spare takes all its VMs.",
    Status.SPARE: "It is reserved as a spare.",
    Status.EXCLUDED: "It is left out on purpose.",
}


class HostEvents:
    def __init__(self, state: ControllerState, journal: Journal) -> None:
        self._state = state
        self._journal = journal
        self._members: Mapping[str, Sequence[str]] = {name: own.members for name, own in state.partitions.items()}
        self._only_samples = True
        self._partition_of = {host: name for name, hosts in self._members.items() for host in hosts}

    def partition_of(self, host: str) -> str | None:
        """A host that is down keeps the partition that it had, so that its story is part of that one's."""
        return self._partition_of.get(host)

    def record(self, now: float, report: Report, frozen: Collection[str], *, settled: bool) -> None:
        state, hosts, previous = self._state, report.hosts, self._state.standings
        is_down = {name for name, verdict in hosts.items() if verdict.is_down}
        was_down = set(state.down_hosts) if state.down_hosts is not None else _down_in_older_state(previous, hosts)
        standings = {name: before for name, before in previous.items() if name in hosts or not settled}
        deaths, changes, down = [], [], was_down & standings.keys()
        for name, verdict in hosts.items():
            before = previous.get(name)
            has_died = name in is_down and name not in was_down
            is_back = name in was_down and name not in is_down
            has_vms_again = verdict.status is Status.DOWN and (before is None or before.status is not Status.DOWN)
            if not (settled or (previous and (has_died or has_vms_again or verdict.zone in frozen))):
                continue
            differs = before is None or (before.status, before.reason) != (verdict.status, verdict.reason)
            if differs:
                standings[name] = PreviousVerdict(verdict.status, verdict.reason, verdict.since or now)
            if has_died or is_back:
                down ^= {name}
            if not previous:
                continue
            if has_died:
                deaths.append(self._event(now, name, verdict, before, was_down=False))
            elif is_back or (differs and (name not in is_down or _concerns_vms(verdict, before))):
                changes.append(self._event(now, name, verdict, before, was_down=name in was_down))
        gone = (self._gone(now, name, previous[name]) for name in sorted(previous.keys() - standings.keys()))
        self._journal.add([*deaths, *changes, *gone])
        state.standings = standings
        if standings:
            state.down_hosts = sorted(down | (is_down if settled else set()))
        if settled:
            self._note_partitions(now, report, is_down)

    def _event(
        self, now: float, name: str, verdict: HostVerdict, before: PreviousVerdict | None, *, was_down: bool
    ) -> Event:
        was = "down" if was_down else before.status if before else "new"
        shown = "down" if verdict.is_down else verdict.status
        state, cause = None, _cause(verdict)
        if verdict.is_down and not was_down:
            state, cause = HostState.DOWN, _cause_of_death(verdict, before)
        elif was_down and not verdict.is_down:
            state = verdict.state
            cause = f"The host is back{', but disabled' if state is HostState.DISABLED else ''}. {cause}"
        return Event(
            time=now,
            kind=EventKind.STATUS,
            host=name,
            zone=verdict.zone,
            change=f"still {was}" if was == shown else f"{was} → {shown}",
            cause=cause,
            partition=verdict.partition or self.partition_of(name),
            state=state,
        )

    def _gone(self, now: float, name: str, before: PreviousVerdict) -> Event:
        change, cause, partition = (
            f"{before.status} → gone",
            "It is no longer in the inventory.",
            self.partition_of(name),
        )
        return Event(
            time=now, kind=EventKind.STATUS, host=name, zone="", change=change, cause=cause, partition=partition
        )

    def _note_partitions(self, now: float, report: Report, down: Collection[str]) -> None:
        members = {partition.id: partition.hosts for partition in report.partitions}
        if members != self._members:
            self._journal.add(list(self._dissolved(now, report, members)))
        away = {host: self._partition_of[host] for host in down if host in self._partition_of}
        self._partition_of = away | {host: name for name, hosts in members.items() for host in hosts}
        self._members, self._only_samples = members, False

    def _dissolved(self, now: float, report: Report, remaining: Collection[str]) -> Iterator[Event]:
        for partition, hosts in self._members.items():
            if partition in remaining:
                continue
            went_to: dict[str, list[str]] = {}
            verdicts = [(host, report.hosts.get(host)) for host in hosts]
            for host, verdict in verdicts:
                went_to.setdefault((verdict.partition if verdict else None) or "", []).append(host)
            places = (
                f"{listed(own)} {'is' if len(own) == 1 else 'are'} now in {new or 'no partition'}."
                for new, own in went_to.items()
            )
            size = (
                "Only some of its hosts are known." if self._only_samples else f"It had {counted(len(hosts), 'host')}."
            )
            yield Event(
                time=now,
                kind=EventKind.STATUS,
                zone=next((verdict.zone for _, verdict in verdicts if verdict), ""),
                change=f"partition {partition} dissolved",
                cause=" ".join((size, *places)),
                partition=partition,
                hosts=tuple(hosts),
                went_to={new: tuple(own) for new, own in went_to.items()},
            )


def _down_in_older_state(previous: Mapping[str, PreviousVerdict], hosts: Mapping[str, HostVerdict]) -> set[str]:
    """It tells only of down hosts with VMs. Of an idle or excluded host, the death may be old news."""
    unclear = Status.IDLE, Status.EXCLUDED
    return {
        name
        for name, before in previous.items()
        if before.status is Status.DOWN or (before.status in unclear and name in hosts and hosts[name].is_down)
    }


def _concerns_vms(verdict: HostVerdict, before: PreviousVerdict | None) -> bool:
    """A dead spare that turns idle is no news."""
    return Status.DOWN in (verdict.status, before.status if before else None)


def _cause_of_death(verdict: HostVerdict, before: PreviousVerdict | None) -> str:
    if verdict.status is Status.DOWN:
        return _cause(verdict)
    count = verdict.vms + verdict.ignored_vms
    load = f"It has {counted(count, 'VM')}." if count else "No VM is on it."
    if verdict.status is Status.EXCLUDED:
        return f"The host is down. {load} It is excluded, so sparehost has kept no room for it."
    return f"The {'spare' if before and before.status is Status.SPARE else 'host'} is down. {load}"


def _cause(verdict: HostVerdict) -> str:
    if verdict.status is Status.DOWN:
        landing = f"Its VMs can go to the spare {verdict.landing}." if verdict.landing else "No spare is ready for it."
        return f"The host is down. {landing} {verdict.evidence or ''}"
    return verdict.evidence or _PLAIN_CAUSES.get(verdict.status, "")
