"""What an experiment returns, and the look that all the figures share."""

from typing import Any, NamedTuple

# Okabe and Ito's colours. Lines and markers differ too, for printing in grey.
STYLES = [
    {"color": "#0072B2", "linestyle": "-", "marker": "o"},
    {"color": "#D55E00", "linestyle": "--", "marker": "s"},
    {"color": "#000000", "linestyle": ":", "marker": "^"},
    {"color": "#009E73", "linestyle": "-.", "marker": "D"},
    {"color": "#CC79A7", "linestyle": (0, (5, 1, 1, 1, 1, 1)), "marker": "v"},
    {"color": "#E69F00", "linestyle": (0, (8, 2)), "marker": "x"},
]


class Finding(NamedTuple):
    """What a paper says, what we measure, and a matplotlib figure of it."""

    claim: str
    result: str
    figure: Any


def panels(n, *, rows=1, **options):
    """Return a figure and a flat array of its n axes. Options go to `subplots`."""
    from matplotlib.figure import Figure

    columns = -(-n // rows)
    figure = Figure(figsize=(0.6 + 4 * columns, 3.7 * rows), layout="constrained")
    axes = figure.subplots(rows, columns, squeeze=False, **options).ravel()
    for ax in axes[n:]:
        ax.remove()
    for ax in axes[:n]:
        ax.spines[["top", "right"]].set_visible(False)
        ax.grid(color="0.92")
        ax.set_axisbelow(True)
    return figure, axes[:n]
