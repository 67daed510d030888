"""A scrape target whose address stays, whatever stands behind it."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

from sparehost.metrics.families import CONTENT_TYPE


@contextmanager
def serving(metrics):
    """Yields its address. `metrics` gives the text for each scrape, or None while the exporter is away."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            text = metrics()
            self.send_response(503 if text is None else 200)
            self.send_header("Content-Type", CONTENT_TYPE)
            self.end_headers()
            self.wfile.write((text or "").encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as target:
        threading.Thread(target=target.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"127.0.0.1:{target.server_port}"
        finally:
            target.shutdown()
