"""Plot the size of the paper's families in each language, as n grows.

python examples/sizes.py [sizes.png]
"""

import sys

from matplotlib import colormaps
from matplotlib.figure import Figure

import xailogic as xl
from xailogic.models import families
from xailogic.translations.map import LANGUAGES

FAMILIES = {
    "majority": (families.majority, [2, 4, 6, 8, 12, 16]),
    "parity": (families.parity, [2, 4, 6, 8, 12, 16]),
    "p(X, Y)": (families.goldmann_hastad_razborov, [1, 2, 3, 4]),
}


def sizes(family, language, ns, size_limit):
    """The size at each n, up to the first translation that is refused as too large."""
    found = {}
    for n in ns:
        try:
            found[n] = xl.translate(family(n), language, verify=False, size_limit=size_limit).size
        except xl.LimitError:
            break
    return found


def plot(size_limit=10_000):
    figure = Figure(figsize=(13, 4.5), layout="constrained")
    for axes, (name, (family, ns)) in zip(figure.subplots(1, 3), FAMILIES.items(), strict=True):
        for number, language in enumerate(LANGUAGES):
            found = sizes(family, language, ns, size_limit)
            polynomial = xl.route(family(1).language, language).polynomial
            style = {"marker": "osD^v<>PX*hp"[number], "linestyle": "-" if polynomial else ":"}
            style["color"] = colormaps["tab20"]((2 * number) % 20 + number // 10)
            axes.plot(list(found), list(found.values()), label=language, **style)
        axes.set(title=f"{name}, from {family(1).language}", xlabel="n", yscale="log", xticks=ns)
    figure.axes[0].set_ylabel("size")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center")
    figure.suptitle("Solid: a polynomial translation exists. A line ends at the size limit.")
    return figure


if __name__ == "__main__":
    path = sys.argv[1] if len(sys.argv) > 1 else "sizes.png"
    plot().savefig(path)
    print(f"wrote {path}")
