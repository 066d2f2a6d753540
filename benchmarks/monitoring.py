"""How often `monitor` raises a false alarm, sees a shift and finds a base rate.

Rows are drawn independently from covtype, a fifth of them positive. Name kinds of
model on the command line to run only those.
"""

import sys
import warnings
from copy import copy

import numpy as np
from common import load, table
from lightgbm import LGBMClassifier
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skthreshold import ThresholdClassifier

MODELS = {
    "logistic": make_pipeline(StandardScaler(), LogisticRegression()),
    "booster": LGBMClassifier(n_estimators=60, verbose=-1, n_jobs=1),
    "forest": RandomForestClassifier(30, random_state=0),
}
ROWS, BATCH = 3000, 5000
RATE, NEW_RATE = 0.2, 0.35
BUDGET, SMALL_BUDGET = 0.1, 0.02
FITS = {"precomputed": 500, "frozen": 100, **dict.fromkeys(MODELS, 60)}
BATCHES = 3
HEADER = [
    "model",
    "false alarms",
    "doubled alerts seen",
    "the same, from 2%",
    "base rate given",
    "its mean error",
    "within 0.03",
    "its interval covers",
]


def draw(rng, marked, share, rows):
    """Return the positions of rows, each of which is a marked one with some chance."""
    sides = [rng.choice(np.flatnonzero(side), rows) for side in (marked, ~marked)]
    return np.where(rng.random(rows) < share, *sides)


def sees_doubling(tuned, X, rng):
    """Whether a batch with twice these rows' share of alerts raises an alarm."""
    flagged = tuned.predict(X)
    if not flagged.any():
        return np.nan
    return tuned.monitor(X[draw(rng, flagged, 2 * flagged.mean(), BATCH)]).has_shifted


def batches(model, X, y, rng):
    """Fit once, and yield what `monitor` makes of new rows of three kinds."""
    old = draw(rng, y, RATE, ROWS)
    tuned = ThresholdClassifier(model, metric="f1", at_most={"alert_rate": BUDGET})
    tuned.fit(X[old], y[old])
    sparing = copy(tuned).retune(at_most={"alert_rate": SMALL_BUDGET})
    for _ in range(BATCHES):
        same = X[draw(rng, y, RATE, BATCH)]
        report = tuned.monitor(X[draw(rng, y, NEW_RATE, BATCH)])
        low, high = report.prevalence_interval or (np.nan, np.nan)
        yield (
            tuned.monitor(same).has_shifted,
            sees_doubling(tuned, same, rng),
            sees_doubling(sparing, same, rng),
            np.nan if report.prevalence is None else abs(report.prevalence - NEW_RATE),
            low <= NEW_RATE <= high,
        )


def simulate(kind, X, y):
    """Return the table's figures. A base rate that is not given does not cover."""
    rng, model = np.random.default_rng(0), MODELS.get(kind)
    if model is None:
        own = draw(rng, y, RATE, ROWS)
        model = FrozenEstimator(clone(MODELS["booster"]).fit(X[own], y[own]))
    if kind == "precomputed":
        model, X = kind, model.predict_proba(X)[:, 1]
    runs = [run for _ in range(FITS[kind]) for run in batches(model, X, y, rng)]
    false, seen, seen_of_few, errors, covers = np.array(runs).T
    given = errors[~np.isnan(errors)]
    return (
        false.mean(),
        seen.mean(),
        np.nanmean(seen_of_few),
        len(given) / len(runs),
        given.mean(),
        np.mean(given <= 0.03),
        covers.mean(),
    )


def on_real_drift(model):
    """Return the report on each later period of the electricity prices."""
    data = load("drift_electricity")
    X, y, first = data["X"], data["y"], 2 * BATCH
    tuned = ThresholdClassifier(model, metric="f1").fit(X[:first], y[:first])
    starts = range(first, len(y) - BATCH, BATCH)
    return [tuned.monitor(X[start : start + BATCH]) for start in starts]


def main(kinds):
    data = load("covtype")
    results = {kind: simulate(kind, data["X"], data["y"] == 1) for kind in kinds}
    table(HEADER, ([k, *(f"{v:.3f}" for v in row)] for k, row in results.items()))
    reports = [r for k in kinds if k in MODELS for r in on_real_drift(MODELS[k])]
    rates = sum(report.prevalence is not None for report in reports)
    print(
        f"\nOf {len(reports)} periods of electricity prices, "
        f"{sum(report.has_shifted for report in reports)} have shifted, and {rates} "
        "get a base rate (target 0)."
    )
    are_met = [
        false <= (0.1 if kind in MODELS else 0.06)
        and seen >= 0.95
        and error <= 0.03
        and covers >= 0.9
        for kind, (false, seen, _, _, error, _, covers) in results.items()
    ]
    if rates or not all(are_met):
        sys.exit("A target is missed.")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(sys.argv[1:] or list(FITS))
