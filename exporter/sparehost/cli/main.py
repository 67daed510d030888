"""The commands. Each imports what it needs when it runs, so that `plan` starts quickly."""

import sys

import click

from sparehost import __version__
from sparehost.assembly.deployment import Deployment
from sparehost.cli.advise_command import advise
from sparehost.cli.hold_commands import release
from sparehost.cli.maintenance_commands import maintain
from sparehost.cli.nova_commands import evacuate
from sparehost.cli.operator_tools import capture, doctor, mirror
from sparehost.cli.options import EXPORTER, LOGGING, POLICY, RUN, SERVING, print_lines, with_settings
from sparehost.cli.plan_commands import explain, plan, simulate
from sparehost.cli.report_command import report
from sparehost.cli.store_commands import accept, book, pause, resume
from sparehost.config.settings import Settings
from sparehost.errors import SparehostError


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="sparehost")
def commands() -> None:
    """Keeps spare compute hosts reserved, and tells you which hosts are protected.

    \b
    Examples:
      sparehost demo
      sparehost plan --os-cloud prod
      sparehost explain node042 --os-cloud prod
      sparehost plan fleet.yaml
      sparehost run --kubeconfig ~/.kube/config --scheduler-url http://cortex:8080
    """


@commands.command()
@with_settings(RUN)
def run(settings: Settings) -> None:
    """Run the exporter, which keeps the spares reserved.

    It plans, stores the reservations, and serves metrics and the API until you stop it.

    \b
    Examples:
      sparehost run --fleet fleet.yaml --state-dir ./state
      sparehost run --os-cloud prod --state-dir ./state --hold all
      sparehost run --kubeconfig ~/.kube/config --scheduler-url http://cortex:8080
      sparehost run --kubeconfig ~/.kube/config --scheduler builtin --mode observe
    """
    from sparehost.assembly.exporter import run_exporter
    from sparehost.serving import StopSignal

    stop = StopSignal()
    # A scrape waits for the interpreter many times, each time behind every busy worker. The default turn is 5 ms.
    sys.setswitchinterval(0.001)
    with run_exporter(Deployment.of(settings)):
        stop.wait()


@commands.command()
@click.option("--seed", type=int, default=1, show_default=True, help="The same seed gives the same cloud.")
@with_settings(("listen", "dashboard_listen", *POLICY, *LOGGING))
def demo(settings: Settings, seed: int) -> None:
    """Try sparehost on a made-up cloud.

    This runs the exporter and the dashboard, and needs nothing else.

    \b
    Examples:
      sparehost demo
      sparehost demo --dashboard-listen 127.0.0.1:9000 --minimum 2
    """
    from sparehost.cli.dashboard import run_demo

    run_demo(settings, seed)


@commands.command()
@with_settings((*EXPORTER, *SERVING, "path_prefix", *LOGGING), listen="dashboard_listen")
def dashboard(settings: Settings) -> None:
    """Serve the on-call dashboard for a running exporter.

    \b
    Examples:
      sparehost dashboard --exporter http://127.0.0.1:9760
      sparehost dashboard --exporter http://sparehost:9760 --listen 0.0.0.0:8050 --path-prefix /sparehost/
    """
    from sparehost.cli.dashboard import run_dashboard

    run_dashboard(settings)


for command in (
    plan,
    explain,
    simulate,
    advise,
    report,
    accept,
    book,
    evacuate,
    maintain,
    pause,
    resume,
    release,
    doctor,
    capture,
    mirror,
):
    commands.add_command(command)


def main() -> None:
    try:
        commands(prog_name="sparehost")
        return
    except SparehostError as error:
        cause = str(error)
    except MemoryError:
        # Leaving this block frees the memory that printing needs.
        cause = "the cloud is too large for the memory that this process may use; see `ulimit -v`"
    print_lines(f"sparehost: {cause}", to_stderr=True)
    sys.exit(1)
