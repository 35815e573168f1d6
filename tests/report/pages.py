"""Names that could be taken for markup, and a reader for HTML."""

from html.parser import HTMLParser

import numpy as np

from xailogic.features.conditions import Condition
from xailogic.features.feature import Feature
from xailogic.models.model import Model
from xailogic.models.trees import LEAF, DecisionTree, Trees

AWKWARD = ["<b>bold</b>", 'a "quote" & more', "two\nlines", r"$\frac{$", "=1+1", "ψυχή", "\x1b[1m"]


def awkward_model():
    """The conjunction of Boolean features with awkward names, as a tree."""
    count = len(AWKWARD)
    test = [*range(count), *[LEAF] * (count + 1)]
    low = [*range(count + 1, 2 * count + 1), *[0] * (count + 1)]
    high = [*range(1, count + 1), *[0] * (count + 1)]
    trees, old = Trees.build([0], test, low, high)
    return Model(
        tuple(Feature(name, "boolean") for name in AWKWARD),
        ("<i>no</i>", "$yes^$"),
        tuple(map(Condition.is_one, range(count))),
        DecisionTree(trees, np.array(old == count, dtype=int)),
    )


class Page(HTMLParser):
    """The tags, attributes and text of some HTML, whose elements must nest properly."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text, self.cards, self._open = [], set(), "", [], []
        self.feed(html)
        assert not self._open

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes.update(name for name, _ in attributes)
        self._open += [tag] * (tag not in ("meta", "hr"))
        self.cards += [""] * (tag == "article")

    def handle_endtag(self, tag):
        assert self._open.pop() == tag

    def handle_data(self, data):
        if "style" not in self._open:
            self.text += f"{data}\n"
        if "article" in self._open:
            self.cards[-1] += f"{data}\n"
