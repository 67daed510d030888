"""The runbooks and guides in the dashboard."""

import re

import pytest

from sparehost_dashboard.pages import render
from tests.support.pages import parts, said, view_of
from tests.support.tools import ROOT


def test_every_link_between_the_documents_leads_to_a_heading_that_is_shown():
    names = [path.relative_to(ROOT).as_posix() for path in (ROOT / "docs").rglob("*.md")]
    anchors = {
        name: {getattr(part, "data-anchor", "") for part in parts(render(None, view_of(name)).sections)}
        for name in names
    }
    links = {link for name in names for link in re.findall(r"\]\(\./([^)#]+)#?([^)]*)\)", said(None, name))}
    assert ("docs/guides/evacuate.md", "vms-that-need-a-decision") in links
    assert not [(name, anchor) for name, anchor in links if anchor not in anchors[name]]


@pytest.mark.parametrize("path", ["docs/../README.md", "docs/images/overview.png", "docs/runbooks"])
def test_only_a_document_is_shown(path):
    assert "No such document" in said(None, path)
