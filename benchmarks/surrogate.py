"""SurrogateClassifier against LogisticRegression on covtype, with the same objective.

Both keep their default tolerance. The target is at most twice the time.
"""

import warnings
from functools import partial

import numpy as np
from common import load, race, table
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale

from skthreshold import SurrogateClassifier

ALPHA = 1e-4


def objective(model, X, y):
    margins = model.decision_function(X.astype(np.float64))
    losses = np.logaddexp(0, np.where(y, -margins, margins))
    return losses.mean() + ALPHA / 2 * np.sum(model.coef_.astype(np.float64) ** 2)


def compare(name, X, y):
    models = (
        SurrogateClassifier(alpha=ALPHA),
        LogisticRegression(C=1 / (ALPHA * len(y))),
    )
    ours, theirs = race(*(partial(model.fit, X, y) for model in models))
    reached = (f"{objective(model, X, y):.7f}" for model in models)
    return name, f"{ours:.2f}", f"{theirs:.2f}", f"{ours / theirs:.2f}", *reached


def main():
    data = load("covtype")
    raw, y = data["X"].astype(np.float64), data["y"]
    versions = {
        "standardised": scale(raw),
        "standardised, float32": scale(raw).astype(np.float32),
        "raw": raw,
    }
    # LogisticRegression runs out of iterations on raw features; its objective shows it.
    warnings.filterwarnings("ignore", "lbfgs failed", ConvergenceWarning)
    table(
        ["features", "ours, s", "theirs, s", "ratio", "our objective", "theirs"],
        (compare(name, X, y) for name, X in versions.items()),
    )


if __name__ == "__main__":
    main()
