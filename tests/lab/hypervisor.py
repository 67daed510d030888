"""Nova's fake hypervisor, with a size for each host, and faults that a server's metadata asks for.

`lab_delay=SECONDS` slows its evacuation or live migration. `lab_fail=evacuate` or `live-migration` fails it.
"""

import time

from nova import exception
from nova.virt import fake

from tests.lab.plumbing import LOOPBACK


class LabDriver(fake.FakeDriver):
    machines = None
    """What the layout says of each host."""

    def init_host(self, host):
        super().init_host(host)
        self._machine = machine = self.machines[host]
        self.vcpus, self.memory_mb, self.local_gb = machine["vcpus"], machine["memory_mb"], machine["disk_gb"]
        self.resources = fake.Resources(self.vcpus, self.memory_mb, self.local_gb)
        self.host_status_base["hypervisor_type"] = machine["hypervisor_type"]
        self.host_status_base["supported_instances"] = [("x86_64", name, "hvm") for name in ("qemu", "kvm")]
        self._set_nodes([machine["node"] or host])

    def update_provider_tree(self, provider_tree, nodename, allocations=None):
        super().update_provider_tree(provider_tree, nodename, allocations)
        inventory = provider_tree.data(nodename).inventory
        for resource_class, total in (self._machine["resources"] or {}).items():
            inventory[resource_class] = {"total": total, "max_unit": total}
        provider_tree.update_inventory(nodename, {name: row for name, row in inventory.items() if row["total"]})

    def get_host_ip_addr(self):
        return LOOPBACK

    def spawn(self, context, instance, *arguments, **options):
        if instance.task_state == "rebuild_spawning" and _fails(instance, "evacuate"):
            raise exception.NovaException("the lab failed this evacuation")
        super().spawn(context, instance, *arguments, **options)

    def live_migration(self, context, instance, dest, post, recover, block_migration=False, migrate_data=None):
        if _fails(instance, "live-migration"):
            recover(context, instance, dest, migrate_data)
        else:
            post(context, instance, dest, block_migration, migrate_data)

    def post_live_migration(self, context, instance, block_device_info, migrate_data=None):
        self.destroy(context, instance, None)  # The fake would keep the guest on its old host.


def _fails(instance, move):
    time.sleep(float(instance.metadata.get("lab_delay", 0)))
    return instance.metadata.get("lab_fail") == move
