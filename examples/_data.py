"""Loads the data file that an example is given on its command line."""

import argparse
import os
from pathlib import Path

import numpy as np


def locate(name, description):
    """Return the file's path, or exit saying which file is needed."""
    folder = os.environ.get(
        "SKTHRESHOLD_DATA", Path(__file__).parents[2] / "shared/data"
    )
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("path", nargs="?", default=folder, help=f"{name} or its folder")
    path = Path(parser.parse_args().path)
    if path.is_dir():
        path /= name
    if not path.is_file():
        parser.error(
            f"{path} does not exist. This example needs {name}, which is not "
            f"distributed with the project: pass its path.\n\n{description}"
        )
    return path


def load(name, description):
    """Return the arrays in the file."""
    return np.load(locate(name, description), allow_pickle=False)
