"""The commands. Each imports what it needs when it runs, so that `plan` starts quickly."""

import sys
from pathlib import Path

import click

from sparehost import __version__
from sparehost.cli.book import book
from sparehost.cli.common import files_argument, print_json, with_files
from sparehost.cli.nova_commands import evacuate, release
from sparehost.cli.operator_tools import capture, doctor, mirror
from sparehost.cli.options import (
    CLUSTER,
    EXPORTER,
    LOGGING,
    ONE_PASS,
    POLICY,
    RUN,
    SERVING,
    STORE,
    with_settings,
)
from sparehost.cli.simulate import simulate
from sparehost.config.settings import Output, Settings
from sparehost.errors import InputError, SparehostError
from sparehost.report.report import AT_RISK
from sparehost.text import printable, suggestion

CHECK_FAILED = 3


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="sparehost")
def commands() -> None:
    """Keeps spare compute hosts reserved, and tells you which hosts are protected.

    \b
    Examples:
      sparehost demo
      sparehost plan fleet.yaml
      sparehost explain node042 fleet.yaml
      sparehost run --kubeconfig ~/.kube/config --scheduler-url http://cortex:8080
    """


@commands.command()
@files_argument
@click.option("--check", is_flag=True, help="Exit with 3 if a host with VMs is not protected, or a zone is frozen.")
@click.option("--all", "show_all", is_flag=True, help="List every host, not only the first that need attention.")
@with_settings(ONE_PASS)
def plan(settings: Settings, files: tuple[Path, ...], check: bool, show_all: bool) -> None:
    """Run one pass, write nothing, and print the result.

    Hosts are judged as if the plan's reservations were stored. FILE is a fleet file, a kubectl dump or a capture.

    \b
    Examples:
      sparehost plan fleet.yaml
      sparehost plan fleet.yaml --minimum 2 --failure-domain-label rack
      kubectl get hypervisors,virtualmachines,reservations -o json > dump.json
      sparehost plan dump.json --output json --check
      sparehost plan --kubeconfig ~/.kube/config --scheduler builtin
    """
    from sparehost.cli.once import plan_once

    report = plan_once(with_files(settings, files)).judgement.report
    if settings.output is Output.JSON:
        print_json(report)
    else:
        from sparehost.cli.plan_table import print_plan

        print_plan(report, show_all=show_all)
    if check and (report.frozen or any(v.vms and v.status in AT_RISK for v in report.hosts.values())):
        sys.exit(CHECK_FAILED)


@commands.command()
@click.argument("host")
@files_argument
@with_settings((*EXPORTER, *ONE_PASS))
def explain(settings: Settings, host: str, files: tuple[Path, ...]) -> None:
    """Tell one host's way through the five steps, and what would fix it.

    With --exporter, the answer is by what is really stored. Without, it is as `plan` would give it.

    \b
    Examples:
      sparehost explain node042 fleet.yaml
      sparehost explain node042 --exporter http://127.0.0.1:9760
    """
    from sparehost.cli.explanation import print_explanation

    if settings.exporter and not files:
        from sparehost.client import ExporterClient
        from sparehost.report.activity import ExporterStatus

        client = ExporterClient.of(settings)
        detail = client.host(host)
        notes = [problem.message for problem in client.get("status", ExporterStatus).problems]
    else:
        from sparehost.cli.once import plan_once
        from sparehost.verdict.story import tell

        once = plan_once(with_files(settings, files))
        if host not in once.judgement.report.hosts:
            raise InputError(f"there is no host named {host!r}{suggestion(host, once.judgement.report.hosts)}")
        detail = tell(once.judgement, host)
        notes = once.assumptions(host)
    if settings.output is Output.JSON:
        print_json(detail)
    else:
        print_explanation(detail, notes)


@commands.command()
@with_settings(RUN)
def run(settings: Settings) -> None:
    """Run the exporter: plan, reconcile, and serve metrics and the API.

    \b
    Examples:
      sparehost run --fleet fleet.yaml --state-dir ./state
      sparehost run --kubeconfig ~/.kube/config --scheduler-url http://cortex:8080
      sparehost run --kubeconfig ~/.kube/config --scheduler builtin --mode observe
    """
    from sparehost.cli.exporter import run_exporter

    run_exporter(settings)


@commands.command()
@with_settings((*STORE, *CLUSTER, "mode"))
def accept(settings: Settings) -> None:
    """Accept the fleet as it is now, and end a freeze.

    Give it the same store as the exporter. Hosts that are down now no longer count toward a freeze.

    \b
    Examples:
      sparehost accept --state-dir ./state
      sparehost accept --kubeconfig ~/.kube/config --namespace sparehost
    """
    from sparehost.cli.accept import accept_fleet

    for line in accept_fleet(settings):
        click.echo(printable(line))


@commands.command()
@click.option("--seed", type=int, default=1, show_default=True, help="The same seed gives the same cloud.")
@with_settings(("listen", "dashboard_listen", *POLICY, *LOGGING))
def demo(settings: Settings, seed: int) -> None:
    """Run the exporter and the dashboard over a made-up, living cloud. Needs nothing else.

    \b
    Examples:
      sparehost demo
      sparehost demo --dashboard-listen 127.0.0.1:9000 --minimum 2
    """
    from sparehost.cli.demo import run_demo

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


for tool in (simulate, book, evacuate, release, doctor, capture, mirror):
    commands.add_command(tool)


def main() -> None:
    try:
        commands(prog_name="sparehost")
    except SparehostError as error:
        click.echo(f"sparehost: {printable(str(error))}", err=True)
        sys.exit(1)
