"""Gives an example the data file on its command line, or made-up rows in its place."""

import argparse
from pathlib import Path

import numpy as np
from _stand_ins import STAND_INS


def load(name, description):
    """Return the arrays of a .npz file, or the frame of a .csv file."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("path", nargs="?", type=Path, help=f"{name} or its folder")
    path = parser.parse_args().path
    if path is None:
        print(f"These rows are made up. For real ones, pass the path of {name}.\n")
        return STAND_INS[name](np.random.default_rng(0))
    if path.is_dir():
        path /= name
    if not path.is_file():
        parser.error(
            f"{path} does not exist. Pass the path of {name}, which is not distributed "
            "with the project, or nothing for made-up rows."
        )
    if name.endswith(".csv"):
        import pandas as pd

        return pd.read_csv(path)
    return np.load(path, allow_pickle=False)
