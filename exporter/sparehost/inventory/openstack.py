"""A fleet from Nova and Placement, which tell nobody of a change and so are polled."""

import logging
import threading
from pathlib import Path

from sparehost.config.settings import Settings
from sparehost.errors import CloudError, SparehostError
from sparehost.model.fleet import Fleet
from sparehost.openstack.assembly import Labelling, assemble
from sparehost.openstack.client import Cloud
from sparehost.openstack.survey import Surveyor
from sparehost.reading.documents import read_documents
from sparehost.reading.fields import Fields
from sparehost.text import shortened

log = logging.getLogger(__name__)

FIRST_WAIT = 5.0
"""Spares most clouds a moment of "unreadable" at each start."""


class OpenStackInventory:
    name = "openstack"

    def __init__(self, cloud: Cloud, settings: Settings | None = None) -> None:
        """Polling starts with the first snapshot, so a standby sends nothing until it leads."""
        self._settings = settings or Settings()
        self._surveyor = Surveyor(cloud)
        self._result: Fleet | SparehostError = CloudError("the first reading of the cloud is still under way")
        self._last_good: Fleet | None = None
        self._reading = threading.RLock()
        self._first_call = threading.Lock()
        self._polled = threading.Event()
        self._wanted = threading.Event()
        self._closed = False
        self._poller = threading.Thread(target=self._keep_polling, name="openstack-poll", daemon=True)

    def snapshot(self, *, afresh: bool = False) -> Fleet:
        """Without `afresh`, only the very first call waits for the cloud, and not for long."""
        if afresh:
            self._poll()
        if self._first_call.acquire(blocking=False):
            self._poller.start()
            self._polled.wait(FIRST_WAIT)
        result = self._result
        if isinstance(result, SparehostError):
            raise result.with_traceback(None)
        return result

    def poll_soon(self) -> None:
        self._wanted.set()

    def close(self) -> None:
        self._closed = True
        self._wanted.set()

    def _keep_polling(self) -> None:
        with self._reading:
            if not self._polled.is_set():
                self._poll()
        while not self._closed:
            self._wanted.wait(self._settings.poll_interval)
            self._wanted.clear()
            if not self._closed:
                self._poll()

    def _poll(self) -> None:
        with self._reading:
            result: Fleet | SparehostError
            try:
                fleet = _read(self._surveyor, self._settings)
                result = self._last_good = self._last_good if self._last_good and fleet == self._last_good else fleet
            except SparehostError as error:
                result = error
            except Exception as error:  # Were this thread to die, an old fleet would pass for a current one.
                log.exception("Reading the cloud failed")
                result = CloudError(f"reading the cloud failed: {type(error).__name__}")
            self._result = result
            self._polled.set()


def read_cloud(cloud: Cloud, settings: Settings) -> Fleet:
    """One look, without polling."""
    return _read(Surveyor(cloud), settings)


def _read(surveyor: Surveyor, settings: Settings) -> Fleet:
    given = _read_labels(settings.host_labels) if settings.host_labels else {}
    labelling = Labelling(settings.failure_domain_label, settings.cell_label, given)
    try:
        return assemble(surveyor.survey(), settings.nova_config, labelling)
    except (KeyError, TypeError, ValueError) as error:
        raise CloudError(f"the cloud's answer is incomplete or malformed: {shortened(repr(error))}") from error


def _read_labels(path: Path) -> dict[str, dict[str, str]]:
    documents = [Fields(content, str(path)) for content in read_documents(path)]
    return {host: document.text_map(host) for document in documents for host in document.raw}
