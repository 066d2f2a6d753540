"""Test macro-F1 of logistic regression on the multilabel sets' standard splits.

In brackets: labels predicted a row.
"""

import warnings

import numpy as np
from common import load, table
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.preprocessing import StandardScaler

from skthreshold import MultilabelThresholdClassifier

RULES = {
    "one shared cut": {"average": "micro", "method": "exact"},
    '`"exact"` for each label': {"average": "macro", "method": "exact"},
    '`"smooth"` (default)': {"average": "macro", "method": "smooth"},
}


def results(name):
    data = load(f"ml_{name}")
    X, y, test = data["X"], data["y"], data["is_test"].astype(bool)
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
    for name in ("scene", "yeast", "emotions", "medical", "bibtex"):
        truth, figures = results(name)
        scores.append([score for score, _ in figures])
        yield f"{name} ({truth:.1f})", *(f"{s:.3f} ({n:.1f})" for s, n in figures)
    yield "mean", *(f"{score:.3f}" for score in np.mean(scores, axis=0))


if __name__ == "__main__":
    warnings.filterwarnings("ignore", ".* labels have no positive")
    table(["set", "0.5", *RULES], rows())
