"""The runbooks and guides of this version, so that they can be read where there is no internet.

A page's path is that of its file, as in docs/runbooks/SparehostStalled.md.
"""

import posixpath
import re
from functools import cache
from pathlib import Path

from dash import dcc, html
from dash.development.base_component import Component

from sparehost.text import nearest
from sparehost_dashboard import widgets as ui
from sparehost_dashboard.urls import View, url
from sparehost_dashboard.widgets import Page

_PACKAGE = Path(__file__).parents[1]
_FOLDERS = (_PACKAGE / "docs", _PACKAGE.parents[1] / "docs")
"""In a wheel, and in a checkout."""
_CODE = r"(?P<code>```.*?```|`[^`\n]*`)"
_LINK = re.compile(rf"{_CODE}|(?P<image>!?)\[(?P<text>[^\]]*)\]\((?P<target>[^)\s]+)\)|<!--.*?-->", re.DOTALL)
_HEADING = re.compile(r"^(?=#{2,} )", re.MULTILINE)


@cache
def _files() -> dict[str, Path]:
    """A URL is only ever looked up here, so it can name no other file."""
    folder = next((folder for folder in _FOLDERS if (folder / "runbooks").is_dir()), _FOLDERS[0])
    return {f"docs/{path.relative_to(folder).as_posix()}": path for path in sorted(folder.rglob("*.md"))}


def page(view: View) -> Page:
    name = "docs/README.md" if view.page == "docs" else view.page
    if name not in _files():
        meant = nearest(name, _files())
        return ui.not_found("document", name, meant and html.A(meant, href=url(meant)))
    text = _LINK.sub(lambda match: _relinked(match, name), _files()[name].read_text("utf-8"))
    title = text.partition("\n")[0].removeprefix("# ")
    return Page(title, [html.Article([_part(part) for part in _HEADING.split(text)], className="card document")])


def _part(text: str) -> Component:
    """Dash gives a heading no id, so each part gets the one that links to its heading use."""
    anchor = re.sub(r"[^\w -]", "", text.partition("\n")[0]).strip().lower().replace(" ", "-")
    return html.Section(dcc.Markdown(text), **ui.attributes(data_anchor=anchor))


def _relinked(match: re.Match[str], name: str) -> str:
    """Links are relative to the path prefix. One to a picture or to the source code keeps only its text."""
    if match["target"] is None:
        return match["code"] or ""
    if "://" in match["target"]:
        return match[0]
    path, mark, anchor = match["target"].partition("#")
    target = posixpath.normpath(posixpath.join(posixpath.dirname(name), path)) if path else name
    return f"[{match['text']}]({url(target)}{mark}{anchor})" if target in _files() else match["text"]
