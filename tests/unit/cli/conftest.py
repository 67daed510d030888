import json

import pytest

from tests.support.fleets import write


@pytest.fixture
def given(tmp_path):
    def arguments(document, **settings):
        (config := tmp_path / "config.json").write_text(json.dumps(settings))
        return write(tmp_path / "fleet.json", document), "--config", config

    return arguments
