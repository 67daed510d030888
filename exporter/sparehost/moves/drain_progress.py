"""The sentences that say how a drain is going."""

from sparehost.text import counted

CATCHING_UP = "sparehost drains it, and goes on once it has caught up with the latest changes."


def draining(vms: int, doing: str) -> str:
    return f"Draining, {counted(vms, 'VM')} left: {doing}."


def paused(cause: str) -> str:
    return f"The drain is paused because {cause}."
