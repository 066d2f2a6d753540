"""How often does a guarantee of recall at confidence 0.95 fail, in either tail?

Each run trains on 1,000 rows with 20% positives, and measures the recall on 5,000 new
positives. The first two ways of fitting are approximate, and the last is exact.
"""

import sys
import warnings

import numpy as np
from common import table
from joblib import Parallel, delayed
from lightgbm import LGBMClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from skthreshold import ThresholdClassifier

SHIFT = np.array([1.2, 0.8, 0.5, 0, 0, 0])
MODELS = {
    "logistic regression": LogisticRegression(),
    "LightGBM": LGBMClassifier(
        n_estimators=30, learning_rate=0.3, verbose=-1, n_jobs=1
    ),
    "random forest": RandomForestClassifier(20, min_samples_leaf=5, random_state=0),
}
FLOORS = (0.2, 0.9)
WAYS = {
    "default": {},
    "`refit=False`": {"refit": False},
    "`cv=0.5, refit=False`": {"cv": 0.5, "refit": False},
}


def recalls(model, seed):
    rng = np.random.default_rng(seed)
    y = rng.random(1000) < 0.2
    X = rng.normal(size=(1000, 6)) + np.outer(y, SHIFT)
    new = rng.normal(size=(5000, 6)) + SHIFT
    results = []
    for way in WAYS.values():
        tuned = ThresholdClassifier(
            model, metric="specificity", random_state=seed, **way
        )
        with warnings.catch_warnings(action="ignore"):
            tuned.fit(X, y)
        scores = tuned.model_scores(new)
        for floor in FLOORS:
            with warnings.catch_warnings(record=True, action="always") as said:
                tuned.retune(at_least={"recall": floor}, confidence=0.95)
            warned = any("refit=False" in str(warning.message) for warning in said)
            results.append((tuned.rule_.decide(scores).mean() < floor, warned))
    return results


def rows(runs):
    for name, model in MODELS.items():
        results = Parallel(2)(delayed(recalls)(model, seed) for seed in range(runs))
        shares = np.mean(results, axis=0).reshape(len(WAYS), len(FLOORS), 2)
        for floor, own in zip(FLOORS, shares.swapaxes(0, 1), strict=True):
            cells = (f"{b:.1%}" + f" ({w:.0%} warned)" * bool(w) for b, w in own)
            yield name, floor, *cells


if __name__ == "__main__":
    runs = int(sys.argv[1]) if sys.argv[1:] else 100
    table(["model", "recall", *WAYS], rows(runs))
