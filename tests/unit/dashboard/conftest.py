from contextlib import closing

import pytest

from tests.unit.dashboard.site import Site


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path)
    with closing(site.rig.store):
        yield site
