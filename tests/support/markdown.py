"""Markdown as a reader sees it."""

from markdown_it import MarkdownIt

_PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def blocks(source):
    """For each heading, paragraph and cell: the tags around it, and its text."""
    found, around = [], []
    for token in _PARSER.parse(source):
        if token.nesting:
            around = [*around, token.tag] if token.nesting > 0 else around[:-1]
        else:
            text = "".join(part.content for part in token.children or [token])
            found.append((" ".join(around), text.replace("@\u2060", "@")))
    return found


def markup(source):
    """The kinds of markup within the lines."""
    return {part.type for token in _PARSER.parse(source) for part in token.children or ()} - {"text"}
