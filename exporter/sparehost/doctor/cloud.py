"""Checks of an OpenStack cloud and of Nova's RabbitMQ. They only read, and bind a queue for a moment."""

from collections.abc import Iterator
from functools import partial

from sparehost.assembly.connections import Connections
from sparehost.backends.rabbitmq.subscription import BrokerAddress
from sparehost.config.settings import Settings
from sparehost.doctor.checks import Check, attempted, failed, passed, skipped, warned
from sparehost.errors import SparehostError
from sparehost.fit.rules import Rules
from sparehost.model.fleet import Fleet, HostState
from sparehost.model.names import named_vm
from sparehost.model.nova_config import KNOWN_FILTERS
from sparehost.text import counted, listed

_GUIDE = "docs/guides/notifications.md"
_SET_UP_NOVA = (
    f"Set up Nova as {_GUIDE} says, and compare --notification-exchange and --notification-topic with nova.conf. "
    "If the broker has just restarted, this check passes after Nova's next notification."
)


def check_cloud(connections: Connections) -> list[Check]:
    try:
        cloud = connections.cloud
        cloud.sign_in()
    except SparehostError as error:
        remedy = "Correct the cloud's entry in clouds.yaml, and check that Keystone can be reached from here."
        return [failed("keystone", error, remedy), skipped("nova", "a token"), skipped("placement", "a token")]

    def try_service(name: str) -> str:
        service = connections.check_nova() if name == "nova" else connections.check_placement()
        return f"{service.address} answers, with microversions up to {service.versions()[1]}"

    remedy = "Check the region, the endpoint in the catalog, and that the credential has the admin role."
    keystone = passed("keystone", f"signed in to the cloud {cloud.name!r}")
    return [keystone, *(attempted(name, partial(try_service, name), remedy) for name in ("nova", "placement"))]


def check_rules(settings: Settings, fleet: Fleet) -> Check:
    name, config = "nova-rules", settings.nova_config
    remedy = "Copy the scheduler's settings from nova.conf into --nova-filters and --nova-options."
    if refused := list(_refused_at_home(fleet)):
        return warned(
            name, f"the rules refuse {counted(len(refused), 'kind')} of VM where it runs: {refused[0]}", remedy
        )
    if config.assumed:
        return warned(name, "--nova-filters is not given, so the default and aggregate filters are assumed", remedy)
    if unknown := [entry for entry in config.enabled_filters if entry not in KNOWN_FILTERS]:
        remedy = "Check the spelling. If it is right, every host with VMs will show this as a caveat."
        return warned(name, f"the built-in rules do not know {listed(unknown)}", remedy)
    return passed(name, f"{counted(len(config.enabled_filters), 'filter')}, and each VM passes them where it runs")


def _refused_at_home(fleet: Fleet) -> Iterator[str]:
    """Nova placed each VM, so a rule that refuses a VM on its own host is probably not one of the cloud's."""
    rules = Rules(fleet)
    for kind, vm in fleet.kinds().items():
        host = fleet.hosts[vm.host]
        if host.state is HostState.UP and (objections := rules.objections(kind, host)):
            yield f"VM {named_vm(vm)} is on {host.name}, which {objections[0]}"


def check_broker(connections: Connections) -> list[Check]:
    notifications = skipped("notifications", "the broker")
    try:
        addresses = connections.subscription.addresses()
    except SparehostError as error:
        return [failed("broker", error, f"See {_GUIDE}."), notifications]
    errors = []
    for address in addresses:
        try:
            notifications = _check_notifications(connections, address)
        except SparehostError as error:
            errors.append(str(error).rstrip("."))
    if not errors:
        nodes = listed([str(address) for address in addresses])
        return [passed("broker", f"signed in and made a queue at {nodes}"), notifications]
    remedy = f"Check the URL, the CA bundle, and that the user has the permissions that {_GUIDE} lists."
    outcome = failed if len(errors) == len(addresses) else warned
    return [outcome("broker", ". ".join(errors), remedy), notifications]


def _check_notifications(connections: Connections, address: BrokerAddress) -> Check:
    """Binding works with any routing key. But where Nova publishes, it also declares a queue with the key's name."""
    name, key, exchange = "notifications", connections.subscription.routing_key, connections.subscription.exchange
    bound = f"bound to {key} on the exchange {exchange!r}"
    with connections.open_queue(address) as queue:
        if not queue.bind():
            return warned(name, connections.subscription.missing_exchange(address), _SET_UP_NOVA)
        try:
            consumers = queue.consumers_of(key)
        except SparehostError:
            return passed(name, f"{bound}. This user is not allowed to see whether Nova publishes there")
    if consumers is None:
        return warned(name, f"{bound}, but nothing shows that Nova has published there", _SET_UP_NOVA)
    if not consumers:
        detail = f"{bound}. Nova's own queue of that name has no consumer, so it grows unless a policy limits it"
        return warned(name, detail, f"Give that queue a policy with max-length, as {_GUIDE} shows.")
    return passed(name, f"{bound}, next to {counted(consumers, 'other consumer')}")
