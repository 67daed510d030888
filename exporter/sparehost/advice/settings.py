"""The changes of settings that may make a goal cheaper."""

from collections.abc import Iterator
from itertools import product

from sparehost.advice.stage import Stage
from sparehost.model.policy import CoverKind
from sparehost.report.advice import Goal, Set

_ONE_WAY = Set(flag="--cover", value=CoverKind.ONE_WAY, gives_up="")
_ONE_SPARE = Set(flag="--minimum", value="1", gives_up="")
_NO_RATIO = Set(flag="--ratio", value="0", gives_up="")


def settings_to_try(stage: Stage, goal: Goal) -> Iterator[tuple[Stage, bool]]:
    """The stage with other settings, and as it is. True where it has fewer spares, which must save more than moves."""
    report, _, _, plan, context, _ = stage.judgement
    policy, protecting = plan.policy, goal is Goal.PROTECTION
    # Without Cortex, any host is room for any other, whether or not it is a spare.
    if not (protecting or context.enforced_by_cortex):
        yield stage, False
        return
    needed = [_ONE_SPARE] if protecting and not policy.minimum else []
    covers = [[_ONE_WAY], []] if policy.cover is CoverKind.MUTUAL else [[]]
    fewer = [_NO_RATIO] * bool(policy.ratio) + [_ONE_SPARE] * (policy.minimum > 1)
    in_the_way = any(context.enforced_by_cortex or drain.spare not in context.unstored for drain in report.drains)
    for count, cover in product([[], fewer] if fewer and in_the_way else [[]], covers):
        if (settings := [*cover, *needed, *count]) and (after := stage.then(settings)):
            yield after, bool(count)
    yield stage, False
