"""Placement."""

import os

from tests.lab.plumbing import serve


def start(folder, layout, descriptor):
    os.environ["OS_PLACEMENT_CONFIG_DIR"] = str(folder)
    from placement import wsgi

    # One request at a time, so that it keeps its real transactions on SQLite.
    serve(wsgi.init_application(), descriptor, threaded=False)
