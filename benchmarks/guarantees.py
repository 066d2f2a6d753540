"""How often does a guarantee of recall 0.9 at confidence 0.95 fail after a refit?

Each run trains on 1,000 rows with 20% positives, and measures the recall on 10,000 new
positives. The first two ways of fitting are approximate, and the last is exact.
"""

import sys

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
    "LightGBM": LGBMClassifier(n_estimators=30, verbose=-1, n_jobs=1),
    "random forest": RandomForestClassifier(20, min_samples_leaf=5, random_state=0),
}
WAYS = {
    "default": {},
    "`refit=False`": {"refit": False},
    "`cv=0.5, refit=False`": {"cv": 0.5, "refit": False},
}


def recalls(model, seed):
    rng = np.random.default_rng(seed)
    y = rng.random(1000) < 0.2
    X = rng.normal(size=(1000, 6)) + np.outer(y, SHIFT)
    new = rng.normal(size=(10_000, 6)) + SHIFT
    settings = {"at_least": {"recall": 0.9}, "confidence": 0.95, "random_state": seed}
    return [
        ThresholdClassifier(model, metric="specificity", **settings, **way)
        .fit(X, y)
        .predict(new)
        .mean()
        for way in WAYS.values()
    ]


def row(name, runs):
    results = Parallel(2)(delayed(recalls)(MODELS[name], seed) for seed in range(runs))
    return name, *(
        f"{np.mean(r < 0.9):.1%} (mean recall {r.mean():.3f})"
        for r in np.transpose(results)
    )


if __name__ == "__main__":
    runs = int(sys.argv[1]) if sys.argv[1:] else 200
    table(["model", *WAYS], (row(name, runs) for name in MODELS))
