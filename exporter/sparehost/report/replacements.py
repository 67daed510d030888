"""Which spare has taken the place of one that broke."""

from collections import defaultdict
from collections.abc import Iterable

from sparehost.model.reservation import Phase
from sparehost.report.activity import Event


def replacements(events: Iterable[Event]) -> dict[int, str]:
    """By the id of each breakage that has one. `events` are oldest first.

    A new spare replaces the one that its partition lost last, by a breakage or a claim. An earlier loss that is still
    open may not need a spare at all. A spare that recovers in time is its own replacement.
    """
    found: dict[int, str] = {}
    losses: dict[str, list[Event]] = defaultdict(list)
    for event in events:
        if event.host is None or event.partition is None:
            continue
        open_losses = losses[event.partition]
        if event.phase in (Phase.BROKEN, Phase.IN_USE):
            open_losses.append(event)
        elif open_losses and (event.created or event.phase):
            own = [loss for loss in open_losses if loss.host == event.host]
            if own or event.created:
                open_losses.remove(loss := (own or open_losses)[-1])
                if loss.phase is Phase.BROKEN:
                    found[loss.id] = event.host
    return found
