"""The names of projects, from Keystone. Without them projects are shown by id, so a failure gives no warning."""

from collections.abc import Iterable, Iterator, Sequence

from sparehost.backends.openstack.client import Cloud
from sparehost.backends.openstack.lookup import Lookup

MOST_AGE = 3600.0
"""Nothing in Nova shows that a project was renamed. A credential that was refused tries again as seldom."""


class ProjectNames:
    """Not thread-safe."""

    def __init__(self, cloud: Cloud) -> None:
        self._keystone = cloud.service("identity", "Keystone", "/v3")
        self._names = Lookup(self._fetch, MOST_AGE, pause_after_refusal=MOST_AGE)

    def read(self, projects: Iterable[str]) -> dict[str, str]:
        known = self._names.read(dict.fromkeys(projects)).known
        return {project: name for project, name in sorted(known.items()) if name}

    def _fetch(self, ids: Sequence[str]) -> Iterator[tuple[str, str]]:
        """Keystone lists all projects in one reply, or as many as its `list_limit` allows."""
        names = {entry["id"]: str(entry["name"]) for entry in self._keystone.pages("/projects", "projects", quick=True)}
        # One that is missing is remembered too, or each reading would ask for it again.
        return ((project, names.get(project, "")) for project in ids)
