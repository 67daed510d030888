"""What can be wrong with the exporter itself."""

from enum import StrEnum

from sparehost.report.reasons import Advice


class Symptom(StrEnum):
    NO_PLAN = "no-plan"
    STALLED = "stalled"
    ABORTING = "aborting"
    FROZEN = "frozen"
    SCHEDULER_ERRORS = "scheduler-errors"
    FAILING_WRITES = "failing-writes"
    FOREIGN_RESERVATIONS = "foreign-reservations"
    CONTESTED = "contested"
    SPARES_NOT_HELD = "spares-not-held"
    NOVA_ERRORS = "nova-errors"
    MONITOR_FAILING = "monitor-failing"
    INVENTORY_UNREADABLE = "inventory-unreadable"
    STORE_UNREADABLE = "store-unreadable"
    STANDBY = "standby"


NO_EXPORTER = Advice(
    None,
    "The exporter does not answer",
    "It has stopped, or the dashboard cannot reach it, or it refuses the dashboard's token. While it is stopped, "
    "the stored reservations and the holds stay, but nothing notices a failure or replaces a spare.",
    "Read the error. See whether the exporter runs, with `systemctl status sparehost` or `kubectl get pods`, "
    "and read the end of its log. `openstack compute service list` shows the hosts that are down.",
    "Start the exporter, or correct the dashboard's --exporter, --exporter-ca-file or --api-token-file. "
    "`sparehost evacuate` also works without the exporter.",
)
"""Only the dashboard can notice this, so it is no `Symptom`."""

SYMPTOMS = {
    Symptom.NO_PLAN: Advice(
        None,
        "There is no plan yet",
        "No pass has finished since the exporter started. Stored reservations stay as they are.",
        "See whether the first pass is still running, or why it aborted.",
        "Wait for the pass. If it aborted, fix the error that it reports.",
    ),
    Symptom.STALLED: Advice(
        None,
        "The plan is old",
        "No pass has finished for three intervals, or a call to the store or the inventory has hung for 30 seconds. "
        "So each host's status is based on old data.",
        "See whether a call hangs, whether passes abort, or whether one is taking very long.",
        "If a call hangs, check the state folder's disk or the API server. If passes abort, fix the error. "
        "If they are slow, raise --scheduler-concurrency or --interval.",
    ),
    Symptom.ABORTING: Advice(
        None,
        "Passes abort",
        "The inventory or the scheduler failed. sparehost keeps using the last plan.",
        "Read the error of the last pass.",
        "Fix the file, the cluster or the scheduler that the error names.",
    ),
    Symptom.FROZEN: Advice(
        None,
        "A zone is frozen",
        "More than half of its hosts are down, have disappeared, or would lose their spare. "
        "sparehost changes no reservation there.",
        "Find out whether this is a real outage, or a fault of the inventory or the scheduler.",
        "Fix the cause. If the cloud really has changed that much, run `sparehost accept`.",
    ),
    Symptom.SCHEDULER_ERRORS: Advice(
        None,
        "The scheduler fails to answer",
        "In the last pass, requests to the scheduler timed out or returned an error.",
        "Look at the scheduler's health and logs, and at cortex_failover_host_scheduler_requests_total.",
        "Fix the scheduler. If it is overloaded, lower --scheduler-concurrency.",
    ),
    Symptom.FAILING_WRITES: Advice(
        None,
        "Writes fail",
        "The store refuses to save reservations or state, so what is stored does not match the plan.",
        "Read the error. Usual causes are missing permissions, a full disk, or a Reservation CRD that is too old.",
        "Fix the store. The exporter keeps trying.",
    ),
    Symptom.FOREIGN_RESERVATIONS: Advice(
        None,
        "Another controller's reservations are in the way",
        "Some failover host reservations do not have sparehost's owner label, so sparehost writes no reservations.",
        "Find out whether Cortex's own failover host controller is still enabled.",
        "Switch the other controller off and restart sparehost with --adopt, or run sparehost with `--mode observe`.",
    ),
    Symptom.CONTESTED: Advice(
        None,
        "Something else keeps rewriting sparehost's reservations",
        "Another writer undid sparehost's repairs several times, "
        "so sparehost now repairs those reservations only every 10 minutes.",
        "Run `kubectl get reservation NAME --show-managed-fields -o yaml` to find the other writer.",
        "Switch the other controller off. Then restart the exporter, so that it repairs the reservations at once.",
    ),
    Symptom.SPARES_NOT_HELD: Advice(
        None,
        "Cortex does not hold the spares",
        "Cortex offers reserved hosts to new VMs, so a spare can fill up at any time. sparehost drains no spare.",
        "Look at the value kvm.failoverHostMatching.enabled in Cortex's Helm chart. It is off by default.",
        "Switch that value on. The next pass asks Cortex again.",
    ),
    Symptom.NOVA_ERRORS: Advice(
        None,
        "Spares cannot be held or drained",
        "Nova refuses sparehost's requests or cannot be reached, so spares may get new VMs or stay full.",
        "Read the error. Holding and draining need more permissions than reading does.",
        "Fix the connection to Nova, or the roles of sparehost's user. The exporter keeps trying.",
    ),
    Symptom.MONITOR_FAILING: Advice(
        None,
        "Nova's notifications do not arrive",
        "sparehost notices a host that is forced down or disabled only at the next poll. "
        "If polling is off, it notices at the next pass.",
        "Read the error, which names the broker or the exchange.",
        "Fix the connection to RabbitMQ, or Nova's notification settings. The exporter keeps trying.",
    ),
    Symptom.INVENTORY_UNREADABLE: Advice(
        None,
        "The inventory cannot be read",
        "Each host's status is based on the last inventory that sparehost could read. Hosts may have failed since.",
        "Read the error, which names the file or the cluster.",
        "Fix the file, or the connection to the cluster.",
    ),
    Symptom.STORE_UNREADABLE: Advice(
        None,
        "The store cannot be read",
        "Each host's status is based on the last reservations that sparehost could read. They may have changed since.",
        "Read the error, which names the file or the cluster.",
        "Fix the state folder, or the connection to the cluster.",
    ),
    Symptom.STANDBY: Advice(
        None,
        "This exporter is not the leader",
        "Another replica holds the Lease, or this one cannot renew it. Only the leader plans and writes.",
        "See which replica holds the Lease named sparehost.",
        "If there is a leader, check that its --advertise-url can be reached. "
        "If there is none, fix the connection to the cluster.",
    ),
}
