"""`sparehost demo`: the real exporter over a made-up cloud."""

import dataclasses
import secrets
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

import click

from sparehost.cli.exporter import open_sqlite, running
from sparehost.config.settings import Settings
from sparehost.control.controller import Controller
from sparehost.control.wiring import Wiring
from sparehost.demo.cloud import TICK_SECONDS, DemoCloud
from sparehost.demo.faults import Faults
from sparehost.demo.scheduler import DemoScheduler
from sparehost.metrics.loop import LoopMetrics
from sparehost.report.activity import Mode
from sparehost.report.report import Report
from sparehost.serving import stop_signal
from sparehost.store.sqlite import SQLiteStore

_QUICK_TIMERS = {"interval": 5.0, "grace_period": 20.0, "release_delay": 120.0}


def run_demo(settings: Settings, seed: int) -> None:
    stop = stop_signal()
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
        click.echo(
            f"The demo cloud has {len(cloud.snapshot().hosts)} hosts. Ctrl-C stops it.\n"
            f"  Metrics  {url}/metrics\n"
            f"  Plan     {url}/api/v1/plan\n"
            f"  Try      sparehost explain az1-fpga-01 --exporter {url}"
        )
        while not stop.wait(TICK_SECONDS):
            cloud.tick(_report(controller))


def _report(controller: Controller) -> Report | None:
    judgement = controller.view.judgement
    return judgement.report if judgement else None
