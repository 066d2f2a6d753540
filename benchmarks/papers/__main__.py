"""Run the papers' experiments, redraw their figures, and print claim beside result."""

import argparse
import io
import textwrap
import time
from importlib.util import find_spec
from itertools import zip_longest
from pathlib import Path

from . import kotlowski_dembczynski, le_nguyen

IMAGES = Path(__file__).parents[2] / "docs" / "images"
COLUMN = 48


def save(figure, path):
    """Write a PNG with a palette, which is about a third of the size."""
    from PIL import Image  # comes with matplotlib

    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=100)
    image = Image.open(buffer).convert("RGB")
    path.parent.mkdir(parents=True, exist_ok=True)
    image.quantize(256, Image.Quantize.MAXCOVERAGE).save(path, optimize=True)


def print_beside(left, right):
    columns = (textwrap.wrap(text, COLUMN) for text in (left, right))
    for first, second in zip_longest(*columns, fillvalue=""):
        print(f"  {first:{COLUMN}} | {second}", flush=True)


def main():
    experiments = {
        experiment.__name__: experiment
        for paper in (kotlowski_dembczynski, le_nguyen)
        for experiment in paper.EXPERIMENTS
    }
    choices = ", ".join(experiments)
    parser = argparse.ArgumentParser("python -m benchmarks.papers", description=__doc__)
    parser.add_argument("experiment", nargs="*", help=f"default: all of {choices}")
    names = parser.parse_args().experiment or list(experiments)
    if unknown := [name for name in names if name not in experiments]:
        parser.error(f"no experiment is called {unknown[0]}. Choose from {choices}.")
    if find_spec("matplotlib") is None:
        parser.error("the figures need matplotlib: pip install 'skthreshold[plot]'")
    for name in names:
        start = time.perf_counter()
        try:
            finding = experiments[name]()
        except SystemExit as reason:  # how `common.load` says that data is missing
            print(f"\n{name}: skipped. {reason}")
            continue
        save(finding.figure, IMAGES / f"{name}.png")
        print(f"\n{name}: {time.perf_counter() - start:.0f} s, docs/images/{name}.png")
        print_beside("CLAIM", "RESULT")
        print_beside(finding.claim, finding.result)


if __name__ == "__main__":
    main()
