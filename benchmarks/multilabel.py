"""Test macro-F1 of logistic regression on the multilabel sets' standard splits.

In brackets: labels predicted a row.
"""

import warnings

import numpy as np
from common import load, mean_and_error, table
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.preprocessing import StandardScaler

from skthreshold import MultilabelThresholdClassifier

SETS = ["scene", "yeast", "emotions", "medical", "bibtex"]
RULES = {
    "one shared cut": {"average": "micro", "method": "exact"},
    '`"exact"` for each label': {"average": "macro", "method": "exact"},
    '`"smooth"` (default)': {"average": "macro", "method": "smooth"},
}


def results(name, seed=None):
    data = load(f"ml_{name}")
    X, y, test = data["X"], data["y"], data["is_test"].astype(bool)
    if seed is not None:
        test = np.random.default_rng(seed).permutation(test)
    if name == "emotions":
        X = StandardScaler().fit(X[~test]).transform(X)
    elif np.mean(X == 0) > 0.9:
        X = sparse.csr_array(X)
    tuned = MultilabelThresholdClassifier(LogisticRegression(max_iter=300))
    tuned.fit(X[~test], y[~test])
    predictions = [tuned.predict_proba(X[test]) >= 0.5]
    predictions += [tuned.retune(**rule).predict(X[test]) for rule in RULES.values()]
    return y[test].sum(axis=1).mean(), [
        (f1_score(y[test], p, average="macro", zero_division=0), p.sum(axis=1).mean())
        for p in predictions
    ]


def rows():
    scores = []
    for name in SETS:
        truth, figures = results(name)
        scores.append([score for score, _ in figures])
        yield f"{name} ({truth:.1f})", *(f"{s:.3f} ({n:.1f})" for s, n in figures)
    yield "mean", *(f"{score:.3f}" for score in np.mean(scores, axis=0))


def gains():
    """Yield the points that "smooth" gains on "exact" over five random splits."""
    for name in SETS:
        runs = [results(name, seed)[1] for seed in range(10, 15)]
        yield name, mean_and_error([100 * (run[-1][0] - run[-2][0]) for run in runs])


if __name__ == "__main__":
    warnings.filterwarnings("ignore", ".* labels have no positive")
    table(["set", "0.5", *RULES], rows())
    table(["set", "gain over random splits"], gains())
