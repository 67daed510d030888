"""The routes for fencing agents."""

import flask
import msgspec
from werkzeug.exceptions import BadGateway, BadRequest, Conflict, Forbidden, NotFound

from sparehost.errors import RefusalError, SparehostError
from sparehost.moves.dispatch import Dispatcher
from sparehost.report.evacuation import Evacuation, EvacuationRequest

EVACUATIONS_PATH = "/evacuations"


def request_evacuation(dispatcher: Dispatcher | None) -> tuple[Evacuation, int]:
    try:
        request = msgspec.json.decode(flask.request.get_data(), type=EvacuationRequest)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise BadRequest(str(error)) from error
    try:
        return _enabled(dispatcher).request(request), 200 if request.dry_run else 202
    except RefusalError as error:
        raise Conflict(str(error)) from error
    except SparehostError as error:
        raise BadGateway(str(error)) from error


def latest_evacuation(dispatcher: Dispatcher | None) -> Evacuation:
    host = flask.request.args.get("host", "")
    if (evacuation := _enabled(dispatcher).latest(host)) is None:
        raise NotFound(f"this exporter has not evacuated {host!r} since it started; ask again to carry on")
    return evacuation


def _enabled(dispatcher: Dispatcher | None) -> Dispatcher:
    if dispatcher is None:
        raise Forbidden("evacuation through the API is off; start the exporter with --evacuation-token-file")
    return dispatcher
