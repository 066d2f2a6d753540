"""The time that `evaluate` takes, beside scikit-learn's confusion matrix."""

import numpy as np
from common import race, table
from sklearn.metrics import confusion_matrix

from skthreshold import evaluate

TARGET_SECONDS = 1.0


def timed(name, rows, subgroups=None):
    rng = np.random.default_rng(0)
    y = (rng.random(rows) < 0.1).astype(int)
    flagged = (rng.normal(2 * y) > 1).astype(int)
    by = (
        None
        if subgroups is None
        else subgroups[rng.integers(len(subgroups), size=rows)]
    )
    ours, theirs = race(
        lambda: evaluate(y, flagged, "f1", by=by), lambda: confusion_matrix(y, flagged)
    )
    return name, f"{ours:.2f}", f"{ours / TARGET_SECONDS:.2f}", f"{ours / theirs:.2f}"


if __name__ == "__main__":
    numbers = np.arange(100)
    cases = [
        ("1e7 rows", 10**7),
        ("1e6 rows in 100 subgroups", 10**6, numbers),
        ("the same, named by text", 10**6, numbers.astype(str).astype(object)),
    ]
    table(
        ["evaluate", "seconds", "of the target", "of one confusion_matrix"],
        (timed(*case) for case in cases),
    )
