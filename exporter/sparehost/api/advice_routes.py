"""The routes that tell what to do."""

from sparehost.api.call import Call, Route
from sparehost.report.advice import Goal
from sparehost.report.latest_advice import LatestAdvice, LatestHeadroom


def _advice(call: Call) -> LatestAdvice:
    call.check("goal", Goal)
    return call.adviser.advice(Goal(call.arguments.get("goal", Goal.RECOVERY)), call.view_with_report)


ROUTES = (
    Route(
        "/advice",
        "The cheapest way to make every VM safe. A request starts the search; ask again until `current` is true",
        LatestAdvice,
        _advice,
        {"goal": "`recovery`, the default, or `protection`."},
    ),
    Route(
        "/headroom",
        "How many more VMs fit in each zone before a failure would leave more VMs down",
        LatestHeadroom,
        lambda call: call.adviser.headroom(call.view_with_report),
    ),
)
