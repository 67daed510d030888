"""Every setting, declared once. Its flag, variable and key in the file all follow from its name."""

import dataclasses
import os
from collections.abc import Callable, Mapping, Sequence
from enum import StrEnum
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

from sparehost.config import parsers, rule_parsers
from sparehost.config.parsers import Address
from sparehost.model.fleet import RACK_LABEL
from sparehost.model.nova_config import NovaConfig
from sparehost.model.operator_rules import HostRule, VMRule
from sparehost.model.policy import CoverKind, DomainRule, Policy, PoolRule, SchedulerKind
from sparehost.model.treatment import InstanceStorage
from sparehost.model.units import parse_duration, parse_ratio
from sparehost.reading.fields import Fields, parse_choice, parse_count, parse_flag
from sparehost.report.activity import Mode


class InventoryKind(StrEnum):
    KUBERNETES = "kubernetes"
    OPENSTACK = "openstack"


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


EXPORTER_ADDRESS = Address("127.0.0.1", 9760)
DASHBOARD_ADDRESS = Address("127.0.0.1", 8050)

_T = TypeVar("_T")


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


def setting(default: _T, parse: Callable[[str], object], metavar: str, help_text: str, shown: str = "") -> _T:
    return dataclasses.field(default=default, metadata={"option": (parse, metavar, help_text, shown)})


def choice(default: _T, choices: type[StrEnum], help_text: str, shown: str = "") -> _T:
    return setting(default, partial(parse_choice, choices), "|".join(choices), help_text, shown or str(default))


def duration(default: str, help_text: str, parse: Callable[[str], float] = parse_duration) -> float:
    return setting(parse(default), parse, "DURATION", help_text, default)


def count(default: int, help_text: str, parse: Callable[[str], int] = parse_count) -> int:
    return setting(default, parse, "N", help_text, str(default))


def file(help_text: str) -> Path | None:
    return setting(None, parsers.path, "FILE", help_text)


def switch(help_text: str, *, default: bool = False) -> bool:
    return setting(default, parse_flag, "", help_text, "on" if default else "")


def entries(read: Callable[[Fields], _T], help_text: str) -> tuple[_T, ...]:
    return dataclasses.field(default=(), metadata={"option": (str, "MAPPING", help_text, "", read)})


def address(help_text: str, shown: str) -> Address | None:
    return setting(None, parsers.address, "HOST:PORT", help_text, shown)


@dataclasses.dataclass(frozen=True)
class Settings:
    ratio: Fraction = setting(
        Fraction(1, 10), parse_ratio, "0..1", "Share of each partition's hosts to reserve as spares.", "0.1"
    )
    minimum: int = count(1, "Reserve at least this many spares in each partition.")
    cover: CoverKind = choice(
        CoverKind.MUTUAL, CoverKind, "With one-way, a larger spare also covers smaller hosts outside its partition."
    )
    interval: float = duration("5m", "Time from one pass to the next.", parsers.period)
    failure_domain_label: str = setting(
        RACK_LABEL,
        str,
        "LABEL",
        "The host label that names its failure domain, such as its rack. Spares are spread over domains.",
        RACK_LABEL,
    )
    failure_domains: tuple[DomainRule, ...] = entries(
        parsers.domain_rule,
        "Define a domain by `name`, with `labels`, `weight` or `unavailable` (a reason). May be repeated.",
    )
    pools: tuple[PoolRule, ...] = entries(
        parsers.pool_rule,
        "For the server group `id`, one failure may hit at most `k` members or `maxShare`. May be repeated.",
    )
    host_rules: tuple[HostRule, ...] = entries(
        rule_parsers.host_rule,
        "For the hosts with these `names`, `zone`, `aggregate` or `labels`, set `ratio`, `minimum`, `spare`, "
        "`excluded` or `instanceStorage`. May be repeated.",
    )
    vm_rules: tuple[VMRule, ...] = entries(
        rule_parsers.vm_rule,
        "For the VMs with these `names`, `project`, `flavor` or `metadata`, set `protect` or `priority`. "
        "May be repeated.",
    )
    instance_storage: InstanceStorage | None = choice(
        None, InstanceStorage, "Whether the hosts share the storage for their VMs' disks.", "unknown, with a caveat"
    )
    grace_period: float = duration(
        "10m",
        "How long a spare stays in use after the failed host is evacuated or up. "
        "A spare that someone has enabled is not held again for this long.",
    )
    release_delay: float = duration("6h", "How long a ready spare stays reserved after it is no longer needed.")
    cooldown: float = duration(
        "1h", "How long a host is not picked as a spare after its drain has failed, or not held after it was blocked."
    )
    max_concurrent: int = setting(
        0, parse_count, "N", "How many spares of one partition may be drained at the same time.", "0, no limit"
    )
    healing_interval: float = duration(
        "60m", "Replace a booking's failed spare at once if the booking starts this soon. 0 means always."
    )
    booking_lead: float = duration("1h", "Reserve a booking's spares this long before it starts.")
    flap_window: float = duration(
        "30m", "A host that fails twice within this time is picked last as a spare, for the same time."
    )

    shard: str | None = setting(
        None,
        parsers.shard_name,
        "NAME",
        "The name of this exporter's part of the cloud, if several exporters share it.",
    )
    zones: tuple[str, ...] = setting((), str, "ZONE,...", "Plan only these zones.", "all")
    host_selector: tuple[tuple[str, str], ...] = setting(
        (), parsers.label_pair, "LABEL=VALUE,...", "Plan only the hosts with these labels.", "all"
    )

    fleet: tuple[Path, ...] = setting((), parsers.path, "FILE", "Fleet file or kubectl dump. May be repeated.")
    kubeconfig: Path | None = file("Use this cluster. Inside a pod, its own cluster is the default.")
    kube_context: str | None = setting(None, str, "NAME", "Context in the kubeconfig.", "its current one")
    namespace: str | None = setting(
        None, str, "NAME", "Namespace of the Lease and the ConfigMap.", "the pod's or context's"
    )

    os_cloud: str | None = setting(None, str, "NAME", "Use the cloud with this name in clouds.yaml.")
    os_region: str | None = setting(None, str, "NAME", "Region of that cloud.", "the one in clouds.yaml")
    inventory: InventoryKind | None = choice(
        None,
        InventoryKind,
        "Where to read hosts and VMs if both a cloud and a cluster are given.",
        "kubernetes with --kubeconfig or Cortex",
    )
    poll_interval: float = duration("30s", "How often to read the cloud.", parsers.period)
    host_labels: Path | None = file("File with labels for the hosts, in addition to those from the inventory.")
    cell_label: str | None = setting(
        None, str, "LABEL", "The host label that names its cell, if the cloud has several cells."
    )
    nova_filters: tuple[str, ...] = setting(
        (),
        str,
        "FILTER,...",
        "The value of `enabled_filters` in the cloud's nova.conf.",
        "the default and the aggregate filters",
    )
    nova_options: tuple[tuple[str, object], ...] = setting(
        (), parsers.nova_option, "NAME=VALUE,...", "Other scheduler options of the cloud's nova.conf."
    )

    monitor_polling: bool = switch(
        "Detect failed hosts by polling Nova or watching the Hypervisor resources.", default=True
    )
    monitor_notifications: bool = switch("Detect failed hosts from Nova's `service.update` notifications.")
    notification_url_file: Path | None = file("File with the URL of Nova's RabbitMQ, including the password.")
    notification_ca_file: Path | None = file("CA bundle for RabbitMQ's certificate.")
    notification_exchange: str = setting("nova", str, "NAME", "Nova's `control_exchange`.", "nova")
    notification_topic: str = setting(
        "versioned_notifications", str, "NAME", "Nova's topic for versioned notifications.", "versioned_notifications"
    )

    scheduler: SchedulerKind | None = choice(
        None, SchedulerKind, "Who decides whether a host accepts a VM.", "cortex if a URL is given"
    )
    scheduler_url: str | None = setting(None, str, "URL", "URL of Cortex's external scheduler.")
    scheduler_pipeline: str = setting("", str, "NAME", "The Cortex pipeline to use.", "inferred from the flavor")
    scheduler_concurrency: int = count(16, "How many requests to send to Cortex at the same time.", parsers.concurrency)
    scheduler_timeout: float = duration("30s", "Timeout for one request to Cortex.", parsers.period)
    scheduler_retries: int = count(3, "How often to retry a failed request to Cortex.")
    scheduler_ca_file: Path | None = file("CA bundle for Cortex's certificate, instead of the system's.")
    scheduler_cert_file: Path | None = file("Client certificate for Cortex.")
    scheduler_key_file: Path | None = file("Key of the client certificate, if it is in a separate file.")
    scheduler_token_file: Path | None = file("File with a bearer token for Cortex.")

    store: StoreKind | None = choice(
        None, StoreKind, "Where to store the reservations.", "kubernetes for a live cluster, else sqlite"
    )
    state_dir: Path | None = setting(
        None, parsers.path, "DIR", "Folder for the SQLite file.", "~/.local/state/sparehost"
    )
    mode: Mode = choice(
        Mode.RESERVE, Mode, "`observe` reserves nothing, and reports on another controller's reservations."
    )
    adopt: bool = switch(
        "Take over another controller's reservations, and with --masakari the hosts of other segments."
    )
    install_crd: bool = switch("Create sparehost's Reservation CRD if the cluster has none.")
    lease_duration: float = duration("15s", "How soon another replica takes over when the leader dies.", parsers.period)

    hold: tuple[str, ...] = setting(
        (), str, "ZONE,...", "Keep new VMs off spares by disabling them in Nova, in these zones or `all`."
    )
    drain: tuple[str, ...] = setting((), str, "ZONE,...", "Migrate VMs off held spares, in these zones or `all`.")
    drain_concurrency: int = count(2, "How many migrations may run at the same time.", parsers.concurrency)
    drain_attempts: int = count(3, "Give up a drain after this many failed migrations of one VM.", parsers.concurrency)
    drain_deadline: float = duration(
        "12h", "Give up a drain this long after it was first allowed to move VMs.", parsers.period
    )
    masakari: tuple[str, ...] = setting(
        (), str, "ZONE,...", "Keep Masakari's segments in step with the plan, in these zones or `all`."
    )
    maintenance_limit: float = duration(
        "24h", "How long a partition waits for a host in maintenance before it drains another spare.", parsers.period
    )
    evacuation_token_file: Path | None = file("File with the bearer token that allows evacuations through the API.")
    move_timeout: float = duration("1h", "Timeout for one migration or evacuation.", parsers.period)

    listen: Address | None = address(
        "Address to serve on. [::]:PORT is every address, IPv4 and IPv6.",
        f"{EXPORTER_ADDRESS}; for the dashboard {DASHBOARD_ADDRESS}",
    )
    dashboard_listen: Address | None = address("Address of the dashboard.", str(DASHBOARD_ADDRESS))
    tls_cert_file: Path | None = file("Serve HTTPS with this certificate.")
    tls_key_file: Path | None = file("Key of that certificate, if it is in a separate file.")
    api_token_file: Path | None = file("File with the bearer token for the exporter's API.")
    advertise_url: str | None = setting(
        None, parsers.own_url, "URL", "URL at which other replicas reach this one.", "from --listen"
    )
    exporter: str | None = setting(None, str, "URL", "URL of a running exporter.")
    exporter_ca_file: Path | None = file("CA bundle for that exporter's certificate.")
    path_prefix: str = setting(
        "/", parsers.path_prefix, "PATH", "URL path of the dashboard behind a reverse proxy.", "/"
    )
    max_edges: int = count(50_000, "Export at most this many series for the graph's edges.")
    output: Output = choice(Output.TABLE, Output, "Format of the result.")
    log_format: LogFormat = choice(LogFormat.TEXT, LogFormat, "Format of the log on stderr.")
    log_level: LogLevel = choice(LogLevel.INFO, LogLevel, "Log messages of this level and above.")

    # These two are no settings. They say where the settings came from.
    config_file: Path | None = dataclasses.field(default=None, compare=False)
    overrides: Mapping[str, Sequence[str]] = dataclasses.field(default_factory=dict, compare=False, repr=False)
    """The texts of the flags and variables, by the name of their setting."""

    @property
    def policy(self) -> Policy:
        return Policy(
            self.ratio,
            self.minimum,
            self.failure_domain_label,
            self.failure_domains,
            self.pools,
            self.max_concurrent,
            self.cover,
        )

    @property
    def monitors(self) -> bool:
        """Whether a host's failure or recovery is acted on between passes."""
        return self.monitor_polling or self.monitor_notifications

    @property
    def nova_config(self) -> NovaConfig:
        return parsers.nova_config(self.nova_filters, self.nova_options)

    @property
    def state_folder(self) -> Path:
        return self.state_dir or parsers.path(os.environ.get("XDG_STATE_HOME") or "~/.local/state") / "sparehost"


OPTIONS = {
    field.name: Option(field.name, *field.metadata["option"])
    for field in dataclasses.fields(Settings)
    if field.metadata
}
