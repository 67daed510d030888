"""Applies what the operator has said about the cloud to any inventory."""

import threading
from collections.abc import Collection
from typing import NamedTuple

from msgspec.structs import replace

from sparehost.backends.files.inventory import stamp_of
from sparehost.backends.files.labels import read_labels
from sparehost.config.settings import Settings
from sparehost.errors import InputError
from sparehost.model.fleet import Fleet
from sparehost.model.site import Site
from sparehost.ports.inventory import Inventory

SITE_SETTINGS = {
    "host_labels": ("labels", "labels_origin"),
    **dict.fromkeys(("nova_filters", "nova_options"), ("nova",)),
    **{name: (name,) for name in ("cell_label", "instance_storage", "host_rules", "vm_rules")},
}
"""The fields of a site that each setting gives."""


def overridden(site: Site, ours: Site, settings: Collection[str]) -> Site:
    fields = [field for name in settings for field in SITE_SETTINGS.get(name, ())]
    return replace(site, **{field: getattr(ours, field) for field in fields})


def read_site(settings: Settings) -> Site:
    return Site(
        labels=read_labels(settings.host_labels) if settings.host_labels else {},
        labels_origin=str(settings.host_labels or ""),
        cell_label=settings.cell_label,
        instance_storage=settings.instance_storage,
        host_rules=settings.host_rules,
        vm_rules=settings.vm_rules,
        nova=None if settings.nova_config.assumed else settings.nova_config,
    )


class _Applied(NamedTuple):
    given: Fleet
    stamp: object
    site: Site
    warnings: tuple[str, ...]
    fleet: Fleet


class SiteInventory:
    """A bad labels file aborts each pass. Between passes the last good one counts, so that a dead host still shows."""

    def __init__(self, inventory: Inventory, settings: Settings) -> None:
        self.name = inventory.name
        self._inventory = inventory
        self._settings = settings
        self._last: _Applied | None = None
        self._lock = threading.Lock()

    def snapshot(self, *, afresh: bool = False) -> Fleet:
        given, path = self._inventory.snapshot(afresh=afresh), self._settings.host_labels
        stamp, last = path and stamp_of(path), self._last
        if last and last.given is given and last.stamp == stamp and not afresh:
            return last.fleet
        try:
            return self._apply(given, stamp, read_site(self._settings))
        except InputError as error:
            if afresh or last is None:
                raise
            return self._apply(given, stamp, last.site, f"The labels from before still count. {error}")

    def _apply(self, given: Fleet, stamp: object, site: Site, *warnings: str) -> Fleet:
        with self._lock:  # Two threads that have waited for one read would otherwise both do the rest.
            last = self._last
            if last and last.given is given and (last.stamp, last.site, last.warnings) == (stamp, site, warnings):
                return last.fleet
            fleet = site.apply(given)
            fleet = replace(fleet, warnings=(*fleet.warnings, *warnings)) if warnings else fleet
            self._last = _Applied(given, stamp, site, warnings, fleet)
            return fleet
