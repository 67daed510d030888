"""The routes that tell what to do."""

from sparehost.api.call import Route

ROUTES: tuple[Route, ...] = ()
