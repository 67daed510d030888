"""The WSGI application."""

from collections.abc import Iterable
from pathlib import Path
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

import flask
import pyvis
from dash import Dash

from sparehost.client import ExporterClient
from sparehost.errors import ExporterError, InputError
from sparehost_dashboard import frame, risks
from sparehost_dashboard.affected_vms import affected_vms_csv
from sparehost_dashboard.charts import plotly_script
from sparehost_dashboard.faults import add_fault_callback
from sparehost_dashboard.feed import Feed
from sparehost_dashboard.pages.unprotected import as_csv
from sparehost_dashboard.urls import View

_LARGEST_REQUEST = 256 << 10
_COMPRESSED = ("text/html", "text/css", "text/csv", "text/javascript", "application/javascript", "application/json")


class _PlotlyCache(dict[str, bytes]):
    """Plotly's script is over 4 MB, so it is compressed once. No other reply is kept."""

    def set(self, key: str, content: bytes) -> None:
        if key.partition(";")[2] == "/plotly.min.js":
            self[key] = content


def create_app(client: ExporterClient, background_client: ExporterClient, prefix: str = "/") -> WSGIApplication:
    server = flask.Flask(__name__, static_folder=None)
    server.config.update(
        MAX_CONTENT_LENGTH=_LARGEST_REQUEST,
        COMPRESS_MIMETYPES=_COMPRESSED,
        COMPRESS_LEVEL=4,
        COMPRESS_CACHE_BACKEND=_PlotlyCache,
        COMPRESS_CACHE_KEY=lambda request: request.path,
    )
    app = Dash(
        __name__,
        server=server,  # type: ignore[arg-type]
        index_string=Path(__file__).with_name("index.html").read_text("utf-8").replace("{%prefix%}", prefix),
        title="sparehost",
        update_title=None,
        routes_pathname_prefix="/",
        requests_pathname_prefix=prefix,
        compress=True,
        suppress_callback_exceptions=True,
        add_log_handler=False,
        shared_storage=None,
        enable_mcp=False,
    )
    feed = Feed(client, background_client)
    app.layout = frame.layout()
    frame.add_refresh_callback(app, feed, prefix)
    add_fault_callback(app, client)
    _add_routes(server, feed)
    scripts = " ".join(app.csp_hashes())
    policy = f"default-src 'self'; script-src 'self' {scripts}; style-src 'self' 'unsafe-inline'; img-src 'self' data:"

    @server.after_request
    def confine(response: flask.Response) -> flask.Response:
        response.headers["Content-Security-Policy"] = policy
        response.headers["X-Content-Type-Options"] = "nosniff"
        response.headers.setdefault("Cache-Control", "no-cache")
        return response

    return _with_or_without(prefix, server)


def _add_routes(server: flask.Flask, feed: Feed) -> None:
    vis_network = max(Path(pyvis.__file__).parent.glob("lib/vis-*/vis-network.min.js")).read_bytes()

    @server.get("/healthz")
    def health() -> flask.Response:
        return flask.Response("ok\n", mimetype="text/plain")

    @server.get("/vis-network.js")
    def graph_library() -> flask.Response:
        return flask.Response(vis_network, mimetype="text/javascript", headers={"Cache-Control": "max-age=86400"})

    @server.get("/plotly.min.js")
    def chart_library() -> flask.Response:
        return flask.Response(plotly_script(), mimetype="text/javascript", headers={"Cache-Control": "max-age=86400"})

    @server.get("/unprotected.csv")
    def export() -> flask.Response:
        reading, view = feed.read(), View("unprotected", flask.request.args.to_dict())
        if reading.snapshot is None:
            return flask.Response(f"{reading.error or 'There is no plan yet.'}\n", 503, mimetype="text/plain")
        try:
            entries = risks.in_order(risks.select(reading.snapshot, view), view)
        except InputError as error:
            return flask.Response(f"{error}\n", 400, mimetype="text/plain")
        headers = {"Content-Disposition": "attachment; filename=unprotected.csv"}
        return flask.Response(as_csv(entries, reading), mimetype="text/csv", headers=headers)

    @server.get("/incidents.csv")
    def export_affected_vms() -> flask.Response:
        try:
            rows = affected_vms_csv(feed.read(), View("incidents", flask.request.args.to_dict()))
        except InputError as error:
            return flask.Response(f"{error}\n", 400, mimetype="text/plain")
        except ExporterError as error:
            return flask.Response(f"{error}\n", 404 if error.status == 404 else 503, mimetype="text/plain")
        return flask.Response(rows, mimetype="text/csv", headers={"Content-Disposition": "attachment"})


def _with_or_without(prefix: str, app: WSGIApplication) -> WSGIApplication:
    """Some proxies strip the prefix, and some pass it on."""

    def stripping(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        path = environ.get("PATH_INFO", "")
        if f"{path}/".startswith(prefix):
            environ["PATH_INFO"] = "/" + path[len(prefix) :]
        return app(environ, start_response)

    return stripping
