"""The figures of advice as words, the same in a terminal and on a page."""

from sparehost.model.fleet import VMState
from sparehost.model.units import format_amount
from sparehost.report.advice import ActionCost, Figures, FlavorRoom, Goal, Purchase
from sparehost.text import counted, listed

HEADROOM = "How many more VMs fit before the failure of some host would leave more VMs down than now."
ALREADY_SHORT = "Some VMs would stay down already, so room that is left does not mean that a zone is safe."
INCOMPLETE = "The search was stopped early. These steps hold, but more may be needed, and cheaper ones may exist."
IN_ORDER = "Do the steps in this order. Each one helps, even if you stop after it."
NOT_VERIFIED = "Not verified: Cortex cannot be asked about a host that does not exist yet."
HOLD_THEM = "A spare stays empty only while Cortex or `sparehost run --hold all` keeps new VMs off it."
ASK_THE_OWNERS = "Ask the owners first."
COLD = "It is stopped and stays so."
VERBS = {
    VMState.PAUSED: "unpause",
    VMState.SUSPENDED: "resume",
    VMState.RESCUED: "unrescue",
    VMState.RESIZED: "confirm the resize of",
}
"""What brings a VM out of each state in which Nova would not evacuate it."""


def cost(own: ActionCost) -> str:
    parts = [
        own.settings and counted(own.settings, "changed setting"),
        own.resumes and f"{counted(own.resumes, 'VM')} to resume or confirm",
        own.migrations and counted(own.migrations, "migration"),
        own.hosts and counted(own.hosts, "new host"),
    ]
    return listed([part for part in parts if part], len(parts)) or "nothing"


def standing(figures: Figures, vms: int, goal: Goal) -> str:
    """As in `Afterwards, …`."""
    words = f"{figures.recoverable_vms:,} of {counted(vms, 'VM')} would come back"
    return f"{words}, and {figures.protected_vms:,} would be protected" if goal is Goal.PROTECTION else words


def hardware(purchase: Purchase) -> str:
    sizes = (format_amount(name, purchase.capacity.get(name, 0)) for name in ("memory", "cpu"))
    return ", ".join((*sizes, *purchase.traits))


def purchase(own: Purchase) -> str:
    line = f"{counted(own.count, 'host')} like {own.like} in zone {own.zone}: {hardware(own)}."
    return line if own.verified else f"{line} {NOT_VERIFIED}"


def limit(room: FlavorRoom) -> str:
    """What one more VM would do."""
    words = f"{room.limited_by} would lose more VMs" if room.limited_by else "no host has room"
    return words if room.verified else f"{words} (not verified, so fewer may fit)"
