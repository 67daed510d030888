"""Every setting, declared once. Its flag, variable and key in the file all follow from its name."""

import dataclasses
import os
import re
from collections.abc import Callable
from enum import StrEnum
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from sparehost.config.nova_options import parse_nova_option
from sparehost.config.rules import read_domain_rule, read_pool_rule
from sparehost.errors import InputError
from sparehost.model.domains import DomainRule
from sparehost.model.fleet import RACK_LABEL
from sparehost.model.nova_config import ASSUMED, DEFAULT_FILTERS, NovaConfig
from sparehost.model.plan import Policy
from sparehost.model.pools import PoolRule
from sparehost.model.units import parse_duration, parse_ratio
from sparehost.reading.fields import Fields, parse_choice, parse_count, parse_flag
from sparehost.report.activity import Mode
from sparehost.text import shortened

_T = TypeVar("_T")


class InventoryKind(StrEnum):
    KUBERNETES = "kubernetes"
    OPENSTACK = "openstack"


class SchedulerKind(StrEnum):
    BUILTIN = "builtin"
    CORTEX = "cortex"


class StoreKind(StrEnum):
    SQLITE = "sqlite"
    KUBERNETES = "kubernetes"


class Output(StrEnum):
    TABLE = "table"
    JSON = "json"


class LogFormat(StrEnum):
    TEXT = "text"
    JSON = "json"


class LogLevel(StrEnum):
    DEBUG = "debug"
    INFO = "info"
    WARNING = "warning"
    ERROR = "error"


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


EXPORTER_ADDRESS = Address("127.0.0.1", 9760)
DASHBOARD_ADDRESS = Address("127.0.0.1", 8050)


class Option(NamedTuple):
    name: str
    parse: Callable[[str], object]
    metavar: str
    """Empty for a switch."""
    help: str
    shown_default: str
    read_entry: Callable[[Fields], object] | None = None
    """Set if the value is a list of mappings. `parse` then goes unused."""

    @property
    def flag(self) -> str:
        return f"--{self.name.replace('_', '-')}"

    @property
    def variable(self) -> str:
        return f"SPAREHOST_{self.name.upper()}"

    @property
    def key(self) -> str:
        head, *rest = self.name.split("_")
        return head + "".join(word.title() for word in rest)


def parse_address(text: str) -> Address:
    host, _, port = text.strip().rpartition(":")
    if not (port.isascii() and port.isdigit() and len(port) < 6 and int(port) < 65536):
        raise InputError(f"must be HOST:PORT, such as 127.0.0.1:9760, not {text!r}")
    return Address(host.strip("[]") or "127.0.0.1", int(port))


def _path(text: str) -> Path:
    return Path(os.path.expanduser(text))  # noqa: PTH111  (Path.expanduser raises for an unknown user.)


def _path_prefix(text: str) -> str:
    """With a slash at each end."""
    if not re.fullmatch(r"[\w.~/-]*", text, re.ASCII):
        raise InputError(f"must be a path such as /sparehost/, not {text!r}")
    return "/" + "".join(f"{part}/" for part in text.split("/") if part)


def _period(text: str) -> float:
    if (seconds := parse_duration(text)) <= 0:
        raise InputError("must be longer than zero")
    return seconds


def _concurrency(text: str) -> int:
    if (count := parse_count(text, least=1)) > 256:
        raise InputError("must be at most 256")
    return count


def _setting(default: _T, parse: Callable[[str], object], metavar: str, help_text: str, shown: str = "") -> _T:
    return dataclasses.field(default=default, metadata={"option": (parse, metavar, help_text, shown)})


def _choice(default: _T, choices: type[StrEnum], help_text: str, shown: str = "") -> _T:
    return _setting(default, partial(parse_choice, choices), "|".join(choices), help_text, shown or str(default))


def _duration(default: str, help_text: str, parse: Callable[[str], float] = parse_duration) -> float:
    return _setting(parse(default), parse, "DURATION", help_text, default)


def _count(default: int, help_text: str, parse: Callable[[str], int] = parse_count) -> int:
    return _setting(default, parse, "N", help_text, str(default))


def _file(help_text: str) -> Path | None:
    return _setting(None, _path, "FILE", help_text)


def _switch(help_text: str, *, default: bool = False) -> bool:
    return _setting(default, parse_flag, "", help_text, "on" if default else "")


def _entries(read: Callable[[Fields], _T], help_text: str) -> tuple[_T, ...]:
    return dataclasses.field(default=(), metadata={"option": (str, "MAPPING", help_text, "", read)})


def _shard_name(text: str) -> str:
    if not re.fullmatch(r"[a-z0-9]([-a-z0-9]{0,38}[a-z0-9])?", text):
        raise InputError(f"must be up to 40 small letters, digits and inner hyphens, not {shortened(text, 50)!r}")
    return text


def _label_pair(text: str) -> tuple[str, str]:
    key, _, value = (part.strip() for part in text.partition("="))
    if not key or not value or "=" in value or key.endswith("!"):
        raise InputError(f"must be LABEL=VALUE, not {shortened(text, 50)!r}")
    return key, value


def _address(help_text: str, shown: str) -> Address | None:
    return _setting(None, parse_address, "HOST:PORT", help_text, shown)


@dataclasses.dataclass(frozen=True)
class Settings:
    ratio: Fraction = _setting(Fraction(1, 10), parse_ratio, "0..1", "Share of each partition to reserve.", "0.1")
    minimum: int = _count(1, "Least number of spares in a partition.")
    interval: float = _duration("5m", "Time from one pass to the next.", _period)
    failure_domain_label: str = _setting(RACK_LABEL, str, "LABEL", "Spread spares over this label.", RACK_LABEL)
    failure_domains: tuple[DomainRule, ...] = _entries(
        read_domain_rule, "A domain's `name`, and its `labels`, `weight` or why it is `unavailable`. May be repeated."
    )
    pools: tuple[PoolRule, ...] = _entries(
        read_pool_rule, "A server group's `id`, and the `k` or `maxShare` that one failure may take. May be repeated."
    )
    grace_period: float = _duration("10m", "How long an in-use spare stays once its source is empty or up.")
    release_delay: float = _duration("6h", "How long a surplus ready spare stays reserved.")
    cooldown: float = _duration("1h", "How long a host is not picked after a failed drain.")
    max_concurrent: int = _setting(0, parse_count, "N", "Spares of one partition that drain at once.", "0, no limit")
    healing_interval: float = _duration("60m", "Heal at once the bookings that start this soon. 0 means all.")
    booking_lead: float = _duration("1h", "How long before its window a booking's spares are reserved.")
    flap_window: float = _duration("30m", "A host that fails twice in this time is picked last, for as long again.")

    shard: str | None = _setting(None, _shard_name, "NAME", "Names this exporter's part of a cloud that several share.")
    zones: tuple[str, ...] = _setting((), str, "ZONE,...", "Plan only these zones.", "all")
    host_selector: tuple[tuple[str, str], ...] = _setting(
        (), _label_pair, "LABEL=VALUE,...", "Plan only the hosts with these labels.", "all"
    )

    fleet: tuple[Path, ...] = _setting((), _path, "FILE", "Fleet file or kubectl dump. May be repeated.")
    kubeconfig: Path | None = _file("Use this cluster. Inside a pod, its own cluster is the default.")
    kube_context: str | None = _setting(None, str, "NAME", "Context in the kubeconfig.", "its current one")
    namespace: str | None = _setting(None, str, "NAME", "Holds the Lease and the ConfigMap.", "the pod's or context's")

    os_cloud: str | None = _setting(None, str, "NAME", "Use this cloud of clouds.yaml.")
    os_region: str | None = _setting(None, str, "NAME", "Region of that cloud.", "the one in clouds.yaml")
    inventory: InventoryKind | None = _choice(
        None, InventoryKind, "Which to read, given a cloud and a cluster.", "kubernetes with --kubeconfig or Cortex"
    )
    poll_interval: float = _duration("30s", "Time from one reading of the cloud to the next.", _period)
    host_labels: Path | None = _file("Labels for each host of the cloud, beside those from aggregates.")
    cell_label: str | None = _setting(None, str, "LABEL", "Names each host's cell, in a cloud with several.")
    nova_filters: tuple[str, ...] = _setting(
        (), str, "FILTER,...", "The cloud's `enabled_filters`.", "the default and the aggregate filters"
    )
    nova_options: tuple[tuple[str, int], ...] = _setting(
        (), parse_nova_option, "NAME=VALUE,...", "Other scheduler options of the cloud's nova.conf."
    )

    monitor_polling: bool = _switch("Detect failures by polling Nova, or by the Hypervisor watch.", default=True)
    monitor_notifications: bool = _switch("Detect failures by Nova's `service.update` notifications.")
    notification_url_file: Path | None = _file("Holds the URL of Nova's RabbitMQ, with its password.")
    notification_ca_file: Path | None = _file("CA bundle for that broker's certificate.")
    notification_exchange: str = _setting("nova", str, "NAME", "Nova's `control_exchange`.", "nova")
    notification_topic: str = _setting(
        "versioned_notifications", str, "NAME", "Nova's topic for versioned notifications.", "versioned_notifications"
    )

    scheduler: SchedulerKind | None = _choice(None, SchedulerKind, "Who answers.", "cortex if a URL is given")
    scheduler_url: str | None = _setting(None, str, "URL", "Cortex's external scheduler.")
    scheduler_pipeline: str = _setting("", str, "NAME", "Cortex pipeline.", "inferred from the flavor")
    scheduler_concurrency: int = _count(16, "Questions to ask at once.", _concurrency)
    scheduler_timeout: float = _duration("30s", "Limit for one request.", _period)
    scheduler_retries: int = _count(3, "Further tries of a failed request.")
    scheduler_ca_file: Path | None = _file("CA bundle to trust in place of the system's.")
    scheduler_cert_file: Path | None = _file("Client certificate.")
    scheduler_key_file: Path | None = _file("Key of the client certificate, unless that file holds it.")
    scheduler_token_file: Path | None = _file("Holds a bearer token for the scheduler.")

    store: StoreKind | None = _choice(
        None, StoreKind, "Where reservations go.", "kubernetes for a live cluster, else sqlite"
    )
    state_dir: Path | None = _setting(None, _path, "DIR", "Holds the SQLite file.", "~/.local/state/sparehost")
    mode: Mode = _choice(Mode.RESERVE, Mode, "`observe` writes no reservation, and judges those of others.")
    adopt: bool = _switch("Take over failover host reservations that another controller left.")
    install_crd: bool = _switch("Create sparehost's Reservation CRD if the cluster has none.")
    lease_duration: float = _duration("15s", "How long after a leader's death another takes over.", _period)

    hold: tuple[str, ...] = _setting(
        (), str, "ZONE,...", "Disable the spares' services in Nova, in these zones or `all`."
    )
    drain: tuple[str, ...] = _setting((), str, "ZONE,...", "Migrate VMs off held spares, in these zones or `all`.")
    drain_concurrency: int = _count(2, "Migrations under way at once.", _concurrency)
    drain_attempts: int = _count(3, "Failed migrations of one VM after which its drain has failed.", _concurrency)
    drain_deadline: float = _duration("12h", "Limit for a whole drain, from its first turn.", _period)
    evacuation_token_file: Path | None = _file("Let callers with this bearer token evacuate through the API.")
    move_timeout: float = _duration("1h", "Limit for one migration or evacuation.", _period)

    listen: Address | None = _address(
        "Address to serve on.", f"{EXPORTER_ADDRESS}; for the dashboard {DASHBOARD_ADDRESS}"
    )
    dashboard_listen: Address | None = _address("Address of the dashboard.", str(DASHBOARD_ADDRESS))
    tls_cert_file: Path | None = _file("Serve HTTPS with this certificate.")
    tls_key_file: Path | None = _file("Key of that certificate, unless its file holds it.")
    api_token_file: Path | None = _file("Holds the bearer token of the exporter's API.")
    advertise_url: str | None = _setting(None, str, "URL", "Where other replicas reach this one.", "from --listen")
    exporter: str | None = _setting(None, str, "URL", "A running exporter.")
    exporter_ca_file: Path | None = _file("CA bundle for that exporter's certificate.")
    path_prefix: str = _setting("/", _path_prefix, "PATH", "Where a proxy shows the dashboard.", "/")
    max_edges: int = _count(50_000, "Most edge series to export.")
    output: Output = _choice(Output.TABLE, Output, "Form of the result.")
    log_format: LogFormat = _choice(LogFormat.TEXT, LogFormat, "Form of the log on stderr.")
    log_level: LogLevel = _choice(LogLevel.INFO, LogLevel, "Least severity to log.")

    @property
    def policy(self) -> Policy:
        return Policy(
            self.ratio, self.minimum, self.failure_domain_label, self.failure_domains, self.pools, self.max_concurrent
        )

    @property
    def monitors(self) -> bool:
        """Whether a host's failure or recovery is acted on between passes."""
        return self.monitor_polling or self.monitor_notifications

    @property
    def nova_config(self) -> NovaConfig:
        if not (self.nova_filters or self.nova_options):
            return ASSUMED
        options: dict[str, Any] = dict(self.nova_options)
        return NovaConfig(enabled_filters=self.nova_filters or DEFAULT_FILTERS, **options)

    @property
    def state_folder(self) -> Path:
        return self.state_dir or _path(os.environ.get("XDG_STATE_HOME") or "~/.local/state") / "sparehost"


OPTIONS = {field.name: Option(field.name, *field.metadata["option"]) for field in dataclasses.fields(Settings)}
