"""Runs the manual's code. `python -m tests.manual` rewrites the output shown there."""

import contextlib
import io
import os
import re
import sys
import tempfile

from tests.helpers import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# A block of code, and the block of what it prints that may follow it.
BLOCK = re.compile(
    r"^(```python\n(?P<code>.*?)^```\n)(\n```text\n(?P<shown>.*?)^```\n)?", re.M | re.S
)
NUMBER = re.compile(r"(?<![A-Za-z_])-?\d(?:,\d{3}|\d)*\.?\d*(?:e[-+]?\d+)?")

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"


def blocks_of(page):
    return list(BLOCK.finditer(page.read_text("utf-8")))


def printed_by(code, names):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(code, names)
    return "".join(f"{line.rstrip()}\n" for line in printed.getvalue().splitlines())


def words_and_numbers(text):
    numbers = [float(number.replace(",", "")) for number in NUMBER.findall(text)]
    return re.findall(r"\w+|\S", NUMBER.sub("#", text)), numbers


def refresh(page):
    names = {"__name__": "__main__"}

    def with_output(block):
        printed = printed_by(block["code"], names)
        return block[1] + f"\n```text\n{printed}```\n" * bool(printed)

    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        page.write_text(BLOCK.sub(with_output, page.read_text("utf-8")), "utf-8")


if __name__ == "__main__":
    for page in PAGES:
        if page.stem in sys.argv[1:] or not sys.argv[1:]:
            refresh(page)
