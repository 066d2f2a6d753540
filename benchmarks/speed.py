"""Speed against the peers, in one process and on the same data."""

import numpy as np
from common import race, table
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import precision_recall_curve
from sklearn.model_selection import TunedThresholdClassifierCV

from skthreshold import ThresholdClassifier, find_threshold


def search(rows):
    rng = np.random.default_rng(0)
    y = (rng.random(rows) < 0.05).astype(int)
    scores = rng.normal(size=rows) + 2 * y

    def peer():
        precision, recall, _ = precision_recall_curve(y, scores)
        return np.max(2 * precision * recall / (precision + recall + 1e-300))

    assert np.isclose(peer(), find_threshold(y, scores, "f1").score)
    ours, theirs = race(lambda: find_threshold(y, scores, "f1"), peer)
    return f"search, {rows:.0e} rows", f"{theirs / ours:.1f}×"


def fit(rows):
    X, y = make_classification(rows, weights=[0.95], random_state=0)
    ours, theirs = race(
        lambda: ThresholdClassifier(LogisticRegression(), metric="f1").fit(X, y),
        lambda: TunedThresholdClassifierCV(LogisticRegression(), scoring="f1").fit(
            X, y
        ),
    )
    return f"fit, {rows:.0e} rows", f"{theirs / ours:.1f}×"


if __name__ == "__main__":
    rows = [search(10**k) for k in range(3, 8)] + [fit(10**k) for k in (3, 4)]
    table(["measure", "faster than scikit-learn"], rows)
