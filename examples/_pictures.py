"""Saves an example's picture: in SKTHRESHOLD_PICTURES, or in a temporary folder."""

import os
import sys
import tempfile
from pathlib import Path


def save(display, name):
    folder = os.environ.get("SKTHRESHOLD_PICTURES") or tempfile.mkdtemp()
    path = Path(folder) / f"{name}.png"
    display.figure_.savefig(path, dpi=100)
    print(f"The picture is in {path}", file=sys.stderr)
