"""`sparehost demo`: the real exporter and dashboard over a made-up cloud."""

import dataclasses
import logging
import secrets
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

import click

from sparehost.cli.dashboard import dashboard_process
from sparehost.cli.exporter import open_sqlite, running
from sparehost.config.settings import DASHBOARD_ADDRESS, LogLevel, Settings
from sparehost.control.controller import Controller
from sparehost.control.wiring import Wiring
from sparehost.demo.cloud import TICK_SECONDS, DemoCloud
from sparehost.demo.faults import Faults
from sparehost.demo.scheduler import DemoScheduler
from sparehost.errors import SparehostError
from sparehost.metrics.loop import LoopMetrics
from sparehost.report.activity import Mode
from sparehost.report.report import Report
from sparehost.serving import stop_signal
from sparehost.store.sqlite import SQLiteStore

_QUICK_TIMERS = {"interval": 5.0, "grace_period": 20.0, "release_delay": 120.0}


def run_demo(settings: Settings, seed: int) -> None:
    stop = stop_signal()
    if settings.log_level is LogLevel.INFO:
        # A line for every pass would soon push the dashboard's URL off the screen.
        logging.getLogger("sparehost.control").setLevel(logging.WARNING)
    with ExitStack() as stack:
        # Always a folder of its own: the demo must never touch real reservations.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="sparehost-demo-")))
        timers = {
            name: quick for name, quick in _QUICK_TIMERS.items() if getattr(settings, name) == getattr(Settings, name)
        }
        settings = dataclasses.replace(settings, state_dir=folder, mode=Mode.RESERVE, **timers)  # type: ignore[arg-type]
        store, metrics = open_sqlite(settings, stack), LoopMetrics()
        # The cloud has a connection of its own, as Cortex or an operator would.
        outside = stack.enter_context(closing(SQLiteStore(folder)))
        cloud, scheduler = DemoCloud(seed, outside), DemoScheduler(metrics.requested)
        wiring = Wiring(cloud, scheduler, store, store, store, metrics=metrics, held=True)
        controller = Controller(wiring, settings, demo=True)
        faults = Faults(cloud, scheduler, outside, lambda: _report(controller))
        if settings.api_token_file is None:
            (folder / "token").write_text(secrets.token_urlsafe())
            settings = dataclasses.replace(settings, api_token_file=folder / "token")
        url = stack.enter_context(running(controller, wiring, settings, faults.inject))
        address = settings.dashboard_listen or DASHBOARD_ADDRESS
        dashboard_url, dashboard = stack.enter_context(
            dashboard_process(dataclasses.replace(settings, exporter=url, dashboard_listen=address))
        )
        click.echo(
            f"\n  Open the dashboard:  {click.style(dashboard_url, bold=True, underline=True)}\n\n"
            f"  Metrics  {url}/metrics\n"
            f"  Plan     {url}/api/v1/plan\n"
            f"  Try      sparehost explain az1-fpga-01 --exporter {url}\n\n"
            f"The demo cloud has {len(cloud.snapshot().hosts)} hosts. Ctrl-C stops it."
        )
        while not stop.wait(TICK_SECONDS):
            if not dashboard.is_alive():
                raise SparehostError("the dashboard has stopped, so the demo stops too")
            cloud.tick(_report(controller))


def _report(controller: Controller) -> Report | None:
    judgement = controller.view.judgement
    return judgement.report if judgement else None
