"""The what-if routes. They only read."""

from werkzeug.exceptions import BadRequest, NotFound

from sparehost.api.calls import Call, Route
from sparehost.errors import InputError
from sparehost.report.whatif import Simulation, Sizing, WorstCases
from sparehost.whatif.sizing import parse_proposal

WHAT_IF_PATH = "/whatif"


def _simulation(call: Call) -> Simulation:
    try:
        return call.what_if.simulator(call.judgement).fail(*map(call.arguments.getlist, ("fail", "domain")))
    except InputError as error:
        raise NotFound(str(error)) from error


def _sizing(call: Call) -> Sizing:
    try:
        proposal = parse_proposal(call.arguments)
    except InputError as error:
        raise BadRequest(str(error)) from error
    return call.what_if.sizing(call.judgement, *proposal)


WHAT_IF_ROUTES = (
    Route(
        WHAT_IF_PATH,
        "Who would land where, and who would be stranded, if these hosts failed now",
        Simulation,
        _simulation,
        {"fail": "A host that fails.", "domain": "A failure domain whose hosts all fail."},
        repeatable=("fail", "domain"),
    ),
    Route(
        f"{WHAT_IF_PATH}/worst",
        "The single host and the failure domain whose failure would hurt most",
        WorstCases,
        lambda call: call.what_if.worst(call.judgement),
    ),
    Route(
        f"{WHAT_IF_PATH}/sizing",
        "What another ratio or minimum would cost and tolerate, beside today's",
        Sizing,
        _sizing,
        {"ratio": "From 0 to 1. Today's, if left out.", "minimum": "Today's, if left out."},
    ),
)
