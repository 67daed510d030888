"""The WSGI application."""

import gzip
import hmac
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from urllib.parse import unquote

import flask
import msgspec
from werkzeug.exceptions import (
    BadGateway,
    BadRequest,
    Conflict,
    Forbidden,
    HTTPException,
    NotFound,
    ServiceUnavailable,
    Unauthorized,
)

from sparehost.api.adviser import Adviser
from sparehost.api.call import Call, Route, no_report
from sparehost.api.forwarding import Forwarder
from sparehost.api.openapi import describe_api
from sparehost.api.routes import EVACUATIONS_PATH, FAULTS_PATH, PREFIX, ROUTES
from sparehost.api.whatif_cache import WhatIfCache
from sparehost.control.controller import Controller
from sparehost.errors import InputError, RefusalError, SparehostError
from sparehost.metrics.gauges import CONTENT_TYPE
from sparehost.moves.dispatch import Dispatcher
from sparehost.reading.documents import read_token
from sparehost.report.activity import Failure, Fault, FaultResult
from sparehost.report.evacuation import Evacuation, EvacuationRequest
from sparehost.text import shortened, suggestion

LARGEST_REQUEST = 64 << 10

_JSON = "application/json"
_TEXT = "text/plain; charset=utf-8"


FaultInjector = Callable[[Fault], FaultResult]


def create_app(
    controller: Controller,
    is_alive: Callable[[], bool],
    token_file: Path | None = None,
    inject: FaultInjector | None = None,
    forwarder: Forwarder | None = None,
    dispatcher: Dispatcher | None = None,
    adviser: Adviser | None = None,
) -> flask.Flask:
    """With `inject`, as in the demo, the token guards that alone. Otherwise it guards the whole API."""
    if token_file is not None:
        read_token(token_file)
    app = flask.Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = LARGEST_REQUEST
    app.url_map.merge_slashes = False

    @app.before_request
    def authenticate() -> None:
        path = flask.request.path
        if dispatcher is not None and path == PREFIX + EVACUATIONS_PATH:
            _require_token(dispatcher.token_file, "--evacuation-token-file")
        elif path.startswith(PREFIX + FAULTS_PATH if inject else PREFIX) and (token_file or inject):
            _require_token(token_file, "--api-token-file")

    @app.before_request
    def ask_the_leader() -> flask.Response | None:
        request = flask.request
        if forwarder is None:
            return None
        if request.path == "/readyz":
            return forwarder.forward(request, _TEXT)
        return forwarder.forward(request, _JSON) if request.path.startswith(PREFIX) else None

    @app.get("/")
    def index() -> flask.Response:
        return _text(f"The sparehost exporter. See /metrics, /healthz, /readyz and {PREFIX}/openapi.json.")

    @app.get("/metrics")
    def metrics() -> flask.Response:
        return _scraped(controller.metrics(with_edges=flask.request.args.get("edges") != "false"))

    @app.get("/metrics/edges")
    def edges() -> flask.Response:
        return _scraped(controller.view.metrics.edges)

    @app.get("/healthz")
    def health() -> flask.Response:
        return _text("ok") if is_alive() else _text("a loop has stopped", 503)

    @app.get("/readyz")
    def readiness() -> flask.Response:
        view = controller.view
        return _text("ok") if view.judgement is not None else _text(no_report(controller, view), 503)

    @app.get(f"{PREFIX}/openapi.json")
    def openapi() -> flask.Response:
        return _json(describe_api())

    @app.post(PREFIX + EVACUATIONS_PATH)
    def evacuate() -> flask.Response:
        return _json(*_request_evacuation(dispatcher))

    @app.get(PREFIX + EVACUATIONS_PATH)
    def evacuation() -> flask.Response:
        return _json(_latest_evacuation(dispatcher))

    @app.errorhandler(HTTPException)
    def failure(error: HTTPException) -> flask.Response:
        return _json(Failure(error=error.description or error.name), error.code or 500)

    @app.after_request
    def keep_as_text(response: flask.Response) -> flask.Response:
        response.headers["X-Content-Type-Options"] = "nosniff"
        response.headers["Cache-Control"] = "no-store"
        return response

    what_if, adviser = WhatIfCache(), adviser or Adviser(controller)
    for route in ROUTES:
        rule = PREFIX + re.sub(r"{(\w+)}", r"<path:\1>", route.path)
        app.add_url_rule(rule, route.path, partial(_answer, controller, what_if, adviser, route))
    if inject is not None:
        app.add_url_rule(PREFIX + FAULTS_PATH, FAULTS_PATH, partial(_inject, inject), methods=["POST"])
    return app


def _answer(
    controller: Controller, what_if: WhatIfCache, adviser: Adviser, route: Route, **from_path: str
) -> flask.Response:
    for name in flask.request.args:
        if name not in route.query:
            raise BadRequest(f"unknown parameter {shortened(name, 40)!r}{suggestion(name, route.query)}")
    # The server leaves a quoted slash quoted, so only the raw path tells `a/b` from `a%2Fb`.
    raw_path = flask.request.environ["REQUEST_URI"].partition("?")[0]
    arguments = flask.request.args.copy()
    for name in from_path:
        arguments[name] = unquote(raw_path.partition(route.path.partition("{")[0])[2])
    return _json(route.answer(Call(controller, controller.view, arguments, what_if, adviser)))


def _require_token(token_file: Path | None, flag: str) -> None:
    """The file is read for each request, so that the token can be rotated."""
    scheme, _, offered = flask.request.headers.get("Authorization", "").partition(" ")
    try:
        expected = read_token(token_file) if token_file else None
    except InputError as error:
        raise ServiceUnavailable("the exporter cannot read its token file") from error
    if expected is None or scheme.lower() != "bearer" or not hmac.compare_digest(offered.encode(), expected.encode()):
        raise Unauthorized(f"this needs the bearer token in the exporter's {flag}")


def _inject(inject: FaultInjector) -> flask.Response:
    try:
        return _json(inject(msgspec.json.decode(flask.request.get_data(), type=Fault)))
    except (msgspec.DecodeError, UnicodeDecodeError, SparehostError) as error:
        raise BadRequest(str(error)) from error


def _json(value: object, status: int = 200) -> flask.Response:
    return flask.Response(msgspec.json.encode(value), status, content_type=_JSON)


def _scraped(metrics: bytes) -> flask.Response:
    headers = {"Vary": "Accept-Encoding"}
    if flask.request.accept_encodings["gzip"]:
        metrics, headers["Content-Encoding"] = gzip.compress(metrics, compresslevel=1), "gzip"
    return flask.Response(metrics, content_type=CONTENT_TYPE, headers=headers)


def _text(text: str, status: int = 200) -> flask.Response:
    return flask.Response(f"{text}\n", status, content_type=_TEXT)


def _request_evacuation(dispatcher: Dispatcher | None) -> tuple[Evacuation, int]:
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


def _latest_evacuation(dispatcher: Dispatcher | None) -> Evacuation:
    host = flask.request.args.get("host", "")
    if (evacuation := _enabled(dispatcher).latest(host)) is None:
        raise NotFound(f"this exporter has not evacuated {host!r} since it started; ask again to carry on")
    return evacuation


def _enabled(dispatcher: Dispatcher | None) -> Dispatcher:
    if dispatcher is None:
        raise Forbidden("evacuation through the API is off; start the exporter with --evacuation-token-file")
    return dispatcher
