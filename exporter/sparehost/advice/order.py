"""The order of the groups: the best gain for its cost first."""

from collections.abc import Callable

from sparehost.advice.scene import Proposal, Scene
from sparehost.report.advice import Add, Migrate

HOST_PRICE = 1_000_000
"""In migrations."""
MOST_REORDERED = 12


def price(proposal: Proposal) -> float:
    """For each VM that it helps."""
    return sum(HOST_PRICE if isinstance(action, Add) else 1 for action in proposal.actions) / max(1, proposal.gain)


def in_best_order(start: Scene, end: Scene, lack: Callable[[Scene], int]) -> Scene:
    """A proposal moves ahead only if each of its steps is safe there too, and it gains something."""
    waiting, scene = sorted(end.proposals, key=price), start
    if tuple(waiting) == end.proposals or len(waiting) > MOST_REORDERED:
        return end
    while waiting:
        for proposal in waiting:
            if (after := _replayed(scene, proposal)) and (gain := lack(scene) - lack(after)) > 0:
                scene = after.proposed(gain)
                waiting.remove(proposal)
                break
        else:
            break
    return scene if lack(scene) <= lack(end) else end


def _replayed(before: Scene, proposal: Proposal) -> Scene | None:
    scene = before
    for action in proposal.actions:
        scene = scene.with_host(action) if isinstance(action, Add) else scene
    moves, links = [action for action in proposal.actions if isinstance(action, Migrate)], scene.links
    vms = {(vm.id, name): vm for name in {move.source for move in moves} for vm in links.fleet.vms.get(name, ())}
    if not all((move.vm, move.source) in vms and move.to in links.fleet.hosts for move in moves):
        return None
    after = scene.in_turn([(vms[move.vm, move.source], links.index.position[move.to]) for move in moves])
    return after and after.with_spares_renewed(scene)
