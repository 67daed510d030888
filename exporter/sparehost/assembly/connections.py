"""Opens the back ends of a deployment, each when it is first needed.

The imports are inside the methods because kubernetes, openstacksdk and httpx take a long time to load, and `plan` on a
fleet file needs none of them.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sparehost.assembly.cluster_and_cloud import commitments_beside_cloud, nova_beside_cluster
from sparehost.assembly.deployment import Deployment, FleetSource
from sparehost.assembly.site import read_site
from sparehost.assembly.stores import OPENERS
from sparehost.backends.files.documents import Contents
from sparehost.backends.files.inventory import read_contents
from sparehost.backends.kubernetes.kinds import CustomKind
from sparehost.errors import StoreError
from sparehost.fit.builtin import BuiltinScheduler
from sparehost.model.fleet import Fleet
from sparehost.model.policy import SchedulerKind
from sparehost.ports.scheduler import Scheduler

if TYPE_CHECKING:
    from sparehost.backends.kubernetes.client import Cluster
    from sparehost.backends.openstack.client import Cloud, Observer, Service
    from sparehost.backends.rabbitmq.broker import OwnQueue
    from sparehost.backends.rabbitmq.subscription import BrokerAddress, Subscription
    from sparehost.backends.sqlite.store import SQLiteStore


class Connections(ExitStack):
    """Use it in a `with` block, which closes everything that was opened."""

    def __init__(self, deployment: Deployment) -> None:
        super().__init__()
        self.deployment, self.settings = deployment, deployment.settings
        self.store = OPENERS[deployment.store](self)

    def read_fleet(self) -> Fleet:
        """The whole fleet, whatever the scope, with what the operator has said about it."""
        site = read_site(self.settings)
        return site.apply(self.read_inventory())

    def read_inventory(self) -> Fleet:
        self.deployment.require_inventory()
        if self.deployment.inventory is FleetSource.OPENSTACK:
            return self.read_cloud()
        if self.deployment.inventory is FleetSource.KUBERNETES:
            from sparehost.backends.kubernetes.inventory import read_cluster

            return read_cluster(self.cluster, nova_beside_cluster(self))
        return self.read_files().fleet

    def read_files(self) -> Contents:
        return read_contents(self.settings.fleet)

    def open_scheduler(self, observe: Callable[[str, float], None] | None = None) -> Scheduler:
        self.deployment.require_scheduler()
        if self.deployment.scheduler is SchedulerKind.BUILTIN:
            return BuiltinScheduler()
        from sparehost.backends.cortex.scheduler import CortexScheduler

        return CortexScheduler(self.settings, observe)

    # The state folder

    @property
    def database_and_lock(self) -> tuple[Path, Path]:
        from sparehost.backends.sqlite.locks import LOCK_NAME
        from sparehost.backends.sqlite.store import FILE_NAME

        return self.settings.state_folder / FILE_NAME, self.settings.state_folder / LOCK_NAME

    def open_sqlite(self, *, read_only: bool = False) -> "SQLiteStore | None":
        """The store of an exporter that may be running. None if no exporter has made one."""
        from sparehost.backends.sqlite.store import FILE_NAME, SQLiteStore

        folder = self.settings.state_folder
        try:
            exists = (folder / FILE_NAME).exists()
        except OSError as error:
            raise StoreError(f"{folder}: cannot be read: {error.strerror}") from error
        return self.enter_context(closing(SQLiteStore(folder, read_only=read_only))) if exists else None

    # Kubernetes

    @cached_property
    def cluster(self) -> "Cluster":
        from sparehost.backends.kubernetes.client import Cluster

        settings = self.settings
        cluster = Cluster(settings.kubeconfig, settings.kube_context, settings.namespace, settings.shard or "")
        return self.enter_context(closing(cluster))

    @property
    def config_map_and_lease(self) -> tuple[str, str]:
        from sparehost.backends.kubernetes.lease import lease_name
        from sparehost.backends.kubernetes.store import config_map_name

        return config_map_name(self.cluster.shard), lease_name(self.cluster.shard)

    def list_resources(self, kind: CustomKind) -> Iterator[dict[str, Any]]:
        from sparehost.backends.kubernetes.watch import list_resources

        return list_resources(self.cluster, kind)

    def check_crd(self, *, install: bool = False) -> None:
        """Raises SetupError if the Reservation CRD is missing or too old."""
        from sparehost.backends.kubernetes.crd import check_crd

        check_crd(self.cluster, install=install)

    # OpenStack

    @cached_property
    def cloud(self) -> "Cloud":
        return self.open_cloud()

    def open_cloud(self, observe: "Observer | None" = None) -> "Cloud":
        name = self.deployment.require_cloud()
        from sparehost.backends.openstack.client import Cloud

        return self.enter_context(closing(Cloud(name, self.settings.os_region, observe)))

    def read_cloud(self) -> Fleet:
        from sparehost.backends.openstack.inventory import read_cloud
        from sparehost.backends.openstack.masakari import MasakariClient
        from sparehost.backends.openstack.masakari_watch import read_with_masakari

        fleet = read_with_masakari(lambda: read_cloud(self.cloud, self.settings), MasakariClient(self.cloud))
        return commitments_beside_cloud(self, fleet)

    def check_nova(self) -> "Service":
        """Raises CloudError unless Nova is new enough and lets us read as an administrator."""
        from sparehost.backends.openstack.survey import OLDEST, check_access

        check_access(self.cloud)
        self.cloud.compute.request("GET", "/os-hypervisors", query={"limit": 1}, version=OLDEST)
        return self.cloud.compute

    def check_placement(self) -> "Service":
        from sparehost.backends.openstack.providers import PLACEMENT_VERSION

        placement = self.cloud.placement
        placement.request("GET", "/resource_providers", query={"name": "sparehost"}, version=PLACEMENT_VERSION)
        return placement

    @cached_property
    def subscription(self) -> "Subscription":
        from sparehost.backends.rabbitmq.subscription import subscription_of

        return subscription_of(self.settings, reads_nova=self.deployment.inventory is FleetSource.OPENSTACK)

    def open_queue(self, address: "BrokerAddress") -> "AbstractContextManager[OwnQueue]":
        from sparehost.backends.rabbitmq.broker import own_queue

        return own_queue(address, self.subscription)
