"""Short labels for hosts, where their names do not fit.

A label starts as the whole name, and is shortened in steps. It loses its DNS domain. While it is still too long, it
loses the words that it shares with other names, the most common first. Only then is it cut.

Names that differ only in their numbers follow one naming scheme, and take each step together. A step that would give
two hosts one label is skipped for their schemes, so labels always stay distinct.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import lru_cache
from itertools import takewhile

MOST_LETTERS = 17

_WORD = re.compile(r"[^-._]+")
_NUMBER = re.compile(r"\d+")


@lru_cache(maxsize=1)
def short_labels(names: frozenset[str]) -> Mapping[str, str]:
    labels = _Labels(names)
    labels.change({name: name.partition(".")[0] for name in names})
    shared = _shared_words(labels.of)
    while proposals := {n: _without(labels.of[n], shared[n].pop(0)) for n in labels.too_long() if shared[n]}:
        labels.change(proposals)
    labels.change({name: _cut(labels.of[name]) for name in labels.too_long()})
    labels.change(_only_what_differs({name: labels.of[name] for name in labels.too_long()}))
    return labels.of


class _Labels:
    def __init__(self, names: Iterable[str]) -> None:
        self.of = {name: name for name in names}
        self._schemes = {name: _scheme(name) for name in self.of}

    def too_long(self) -> list[str]:
        schemes = {self._schemes[name] for name, label in self.of.items() if len(label) > MOST_LETTERS}
        return [name for name, scheme in self._schemes.items() if scheme in schemes]

    def change(self, proposals: Mapping[str, str]) -> None:
        new = {name: label for name, label in proposals.items() if label != self.of[name]}
        uses = Counter([*self.of.values(), *new.values()])
        refused = {self._schemes[name] for name, label in new.items() if not label or uses[label] > 1}
        self.of |= {name: label for name, label in new.items() if self._schemes[name] not in refused}


def _scheme(text: str) -> str:
    return _NUMBER.sub("#", text)


def _shared_words(labels: Mapping[str, str]) -> dict[str, list[str]]:
    """For each name, the most common first. A number that varies tells hosts apart, so rack1 stays beside rack2."""
    counts = Counter(word for label in labels.values() for word in set(_WORD.findall(label)))
    variants = Counter(map(_scheme, counts))
    shared = {word for word in counts if counts[word] > 1 and variants[_scheme(word)] == 1 and not word.isdecimal()}

    def in_order(name: str) -> list[str]:
        first, _, domain = labels[name].partition(".")
        own = [*reversed(_WORD.findall(domain)), *_WORD.findall(first)]
        return sorted((word for word in own if word in shared), key=lambda word: -counts[word])

    return {name: in_order(name) for name in labels}


def _without(label: str, word: str) -> str:
    return re.sub(rf"(?<![^-._]){re.escape(word)}([-._]|$)", "", label, count=1).strip("-._")


def _cut(label: str) -> str:
    head = MOST_LETTERS // 3
    return label if len(label) <= MOST_LETTERS else f"{label[:head]}…{label[head + 1 - MOST_LETTERS :]}"


def _only_what_differs(labels: Mapping[str, str]) -> dict[str, str]:
    """For labels that differ only in their middle, which a cut would lose."""
    start = _shared_letters(labels.values())
    end = _shared_letters(label[start:][::-1] for label in labels.values())
    return {name: _cut(f"…{label[start : len(label) - end]}…") for name, label in labels.items() if start or end}


def _shared_letters(texts: Iterable[str]) -> int:
    return len(list(takewhile(lambda letters: len(set(letters)) == 1, zip(*texts, strict=False))))
