"""Whatever a name holds, a parser of Markdown reads it as that text, in its place."""

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from sparehost.cli.markdown import Markdown
from sparehost.text import printable
from tests.support.markdown import blocks, markup

PIECES = [*"\\`*_[]()<>|&#~!$@:+-=. \n\ta1é", "1. ", "2) ", "```", "---", "    ", "&amp;", "<b>", "http://a.b", "www."]
names = st.lists(st.sampled_from(PIECES), min_size=1, max_size=8).map("".join).filter(lambda name: name.strip())


@given(names)
@example("a\\|b")
@example("[x]: http://example.invalid")
@example("1.")
@example("__a__")
def test_a_name_stays_text(name):
    page, shown = Markdown(), printable(name).strip()
    page.heading(2, name)
    page.table([name, "b"], [[name, 1000]])
    page.say(name)
    page.items([name])
    prose = printable(name.strip())
    cells = [("table thead tr th", shown), ("table thead tr th", "b")]
    cells += [("table tbody tr td", shown), ("table tbody tr td", "1,000")]
    assert blocks(str(page)) == [("h2", shown), *cells, ("p", prose), ("ul li p", prose)]
    assert not markup(str(page))


@pytest.mark.parametrize(
    "name", ["http://example.invalid", "WWW.example.invalid", "a@example.invalid", "@all", ":tada:"]
)
def test_what_a_forge_or_a_chat_would_turn_into_a_link_is_broken_up(name):
    page = Markdown()
    page.say(name)
    assert str(page) != name and blocks(str(page)) == [("p", name)]


def test_ordinary_names_and_our_commands_are_written_as_they_are():
    page, line = Markdown(), "Run `sparehost advise` for node-1.example.org: it has CUSTOM_GPU since 08:00."
    page.say(line)
    assert str(page) == line
