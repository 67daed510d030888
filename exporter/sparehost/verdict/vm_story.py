"""Whether one VM would come back, and where. The answer is its row in the story of its host, so the two agree."""

from sparehost.model.fleet import VM, VMState
from sparehost.report.details import Fate, HostDetail, VMDetail, VMStory
from sparehost.text import listed
from sparehost.verdict.judge import Judgement
from sparehost.verdict.story import tell


def tell_vm(judgement: Judgement, vm: VM) -> VMStory:
    fleet, host = judgement.links.fleet, tell(judgement, vm.host)
    own = next(row for row in host.vms if row.id == vm.id and row.passing == vm.shadow)
    ends = (other.host for vms in fleet.vms.values() for other in vms if other.shadow and other.id == vm.id)
    also_on = tuple(name for name in ends if name != vm.host)
    fate = _fate(judgement, host, own)
    of_vms = {caveat for row in host.vms for caveat in row.caveats}
    of_spare = [caveat for caveat in host.verdict.caveats if caveat not in of_vms] if fate is Fate.SPARE else []
    headline, why = _answer(host, own, fate)
    rivals = host.room_warning if fate is Fate.ROOM else None
    return VMStory(
        vm=own,
        host=vm.host,
        host_verdict=host.verdict,
        fate=fate,
        headline=headline,
        notes=tuple(filter(None, (why, rivals, _on_its_way(host, own, also_on), _state_after(own, fate)))),
        caveats=(*own.caveats, *of_spare),
        also_on=also_on,
        evacuated_from=fleet.evacuated.get(vm.id),
        masakari=host.masakari,
    )


def _fate(judgement: Judgement, host: HostDetail, vm: VMDetail) -> Fate:
    if not vm.protect:
        return Fate.IGNORED
    if vm.unplaced:
        return Fate.SHORT
    if vm.unchecked or vm.destination is None:
        return Fate.UNKNOWN
    verdict, index = host.verdict, judgement.links.index
    has_spare = verdict.ready_spares or verdict.landing
    spare = judgement.recoveries().spare_for(index.position[host.name]) if has_spare else None
    return Fate.SPARE if spare == index.position[vm.destination] else Fate.ROOM


def _answer(host: HostDetail, vm: VMDetail, fate: Fate) -> tuple[str, str | None]:
    """The headline, and the reason for it."""
    if vm.passing:
        why = f"It takes room on {host.name}, but no host that sparehost sees runs it. It may be booting or leaving."
        return "It is not known whether this VM would come back.", why
    down = host.verdict.is_down
    when = f"Its host {host.name} is down. If you evacuate the host" if down else f"If {host.name} fails now"
    match fate:
        case Fate.IGNORED if vm.abandoned:
            return f"Its host {host.name} is down, and this VM will not come back.", "Its owner was deleting it."
        case Fate.IGNORED:
            why = "A rule gives it `protect: false`, so no place is kept for it, and no count includes it."
            return f"{when}, sparehost would leave this VM where it is.", why
        case Fate.SHORT:
            return f"{when}, this VM would stay down.", _as_sentence(vm.unplaced or "")
        case Fate.UNKNOWN:
            why = _as_sentence(vm.unchecked or "its host is excluded, so sparehost keeps no spare and plans no place")
            why += f" By the sums it fits on {vm.destination}." if vm.destination else ""
            return f"{when}, it is not known whether this VM would come back.", why
        case Fate.ROOM:
            return f"{when}, this VM would come back in the free room of {vm.destination}.", "Nothing holds that room."
        case Fate.SPARE:
            return f"{when}, this VM would come back on the spare {vm.destination}.", None


def _on_its_way(host: HostDetail, vm: VMDetail, also_on: tuple[str, ...]) -> str | None:
    if vm.rebuilding:
        doing = "evacuating" if host.verdict.is_down or also_on else "rebuilding"
        return f"Nova is {doing} it{f' to {listed(also_on)}' if also_on else ''}. It does not run until that has ended."
    if also_on:
        return f"It is moving, and also takes room on {listed(also_on)}. The answer may change when the move has ended."
    return None


def _state_after(vm: VMDetail, fate: Fate) -> str | None:
    comes_back = fate in (Fate.SPARE, Fate.ROOM)
    return "It is stopped, and would be stopped afterwards." if comes_back and vm.state is VMState.STOPPED else None


def _as_sentence(reason: str) -> str:
    return f"{reason[:1].upper()}{reason[1:]}."
