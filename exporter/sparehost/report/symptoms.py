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
    NOVA_ERRORS = "nova-errors"
    MONITOR_FAILING = "monitor-failing"
    INVENTORY_UNREADABLE = "inventory-unreadable"
    STORE_UNREADABLE = "store-unreadable"
    STANDBY = "standby"


SYMPTOMS = {
    Symptom.NO_PLAN: Advice(
        None,
        "There is no plan yet",
        "No pass has finished since the exporter started. Stored reservations stay as they are.",
        "See whether the first pass is still running, or why it aborted.",
        "Wait for the pass, or mend what aborts it.",
    ),
    Symptom.STALLED: Advice(
        None,
        "The plan is old",
        "No pass has finished for three intervals, so verdicts rest on old answers.",
        "See whether passes abort, or one is taking very long.",
        "Mend what aborts the passes. If they are slow, raise --scheduler-concurrency or --interval.",
    ),
    Symptom.ABORTING: Advice(
        None,
        "Passes abort",
        "The inventory or the scheduler failed. The last plan stays in force.",
        "Read the error of the last pass.",
        "Mend the file, the cluster or the scheduler that the error names.",
    ),
    Symptom.FROZEN: Advice(
        None,
        "A zone is frozen",
        "Over half of its hosts are down, have vanished, or would lose their spare. Plans change nothing there.",
        "Find out whether this is a real outage, or a fault of the inventory or the scheduler.",
        "Mend the cause. If the fleet really is as reported, run `sparehost accept`.",
    ),
    Symptom.SCHEDULER_ERRORS: Advice(
        None,
        "The scheduler fails to answer",
        "Requests in the last pass timed out or were answered with an error.",
        "Look at the scheduler's health and logs, and at cortex_failover_host_scheduler_requests_total.",
        "Restore the scheduler. If it is overloaded, lower --scheduler-concurrency.",
    ),
    Symptom.FAILING_WRITES: Advice(
        None,
        "Writes fail",
        "The store refuses reservations or state, so it lags behind the plan.",
        "Read the error: permissions, a full disk, or a Reservation CRD that is too old.",
        "Mend the store. The exporter keeps trying.",
    ),
    Symptom.FOREIGN_RESERVATIONS: Advice(
        None,
        "Another controller's reservations are in the way",
        "Some failover host reservations lack sparehost's owner label, so sparehost writes none at all.",
        "Find out whether Cortex's own failover host controller is still enabled.",
        "Switch the other controller off and restart with --adopt, or run with --mode observe.",
    ),
    Symptom.CONTESTED: Advice(
        None,
        "Something else keeps rewriting our reservations",
        "Our repairs were undone again and again, so sparehost now repairs those reservations only every 10 minutes.",
        "Find the other writer: `kubectl get reservation NAME --show-managed-fields -o yaml` names it.",
        "Switch the other controller off. Restart the exporter to have it repair at once.",
    ),
    Symptom.NOVA_ERRORS: Advice(
        None,
        "Spares cannot be held or drained",
        "Nova refuses our requests or cannot be reached, so spares may fill up or stay full.",
        "Read the error. Holding and draining need more rights than reading does.",
        "Mend the connection to Nova, or the roles of sparehost's user. The exporter keeps trying.",
    ),
    Symptom.MONITOR_FAILING: Advice(
        None,
        "Nova's notifications do not arrive",
        "A host that is forced down or disabled is noticed only at the next poll, or without polling at the next pass.",
        "Read the error, which names the broker or the exchange.",
        "Mend the connection to RabbitMQ, or Nova's notification settings. The exporter keeps trying.",
    ),
    Symptom.INVENTORY_UNREADABLE: Advice(
        None,
        "The inventory cannot be read",
        "Verdicts rest on the last fleet that could be read. Hosts may have failed since.",
        "Read the error, which names the file or the cluster.",
        "Mend the file, or the connection to the cluster.",
    ),
    Symptom.STORE_UNREADABLE: Advice(
        None,
        "The store cannot be read",
        "Verdicts rest on the last reservations that could be read. They may have changed since.",
        "Read the error, which names the file or the cluster.",
        "Mend the state folder, or the connection to the cluster.",
    ),
    Symptom.STANDBY: Advice(
        None,
        "This exporter is not the leader",
        "Another replica holds the lease, or the lease cannot be renewed. Only the leader plans and writes.",
        "See who holds the Lease named sparehost.",
        "If there is a leader, check that its --advertise-url can be reached. "
        "If not, mend the connection to the cluster.",
    ),
}
