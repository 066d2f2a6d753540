"""How good is the chosen cut on new rows?

Each binary set is split 8 times, with half its rows, at most 2,500, for training. Three
models give 5-fold out-of-fold scores, on which each rule picks a cut for three metrics.
The shortfall is the test metric of the refitted model at its best cut, chosen with
hindsight, minus the test metric that the rule reaches. A cell is a set, a model and a
metric. Model scores are cached, so a second run takes seconds.
"""

import warnings

import numpy as np
from common import BINARY_SETS, CACHE, load, mean_and_error, split, table
from joblib import Memory, Parallel, delayed
from lightgbm import LGBMClassifier
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import make_scorer
from sklearn.model_selection import (
    StratifiedKFold,
    TunedThresholdClassifierCV,
    train_test_split,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skthreshold import ThresholdClassifier, find_threshold, metrics

# The smooth rule was chosen on the first group of sets only.
CHOSEN_ON, CONFIRMED_ON = BINARY_SETS[::2], BINARY_SETS[1::2]
METRICS = [metrics.FBeta(1), metrics.FBeta(2), metrics.AM()]
MODELS = {
    "logistic": make_pipeline(StandardScaler(), LogisticRegression(max_iter=500)),
    "lightgbm": LGBMClassifier(n_estimators=60, verbose=-1, n_jobs=1),
    "forest": RandomForestClassifier(50, random_state=0),
}
SPLITS = 8
HIGGS = metrics.AMS(signal_total=691.989, background_total=410_999.847)
cached = Memory(CACHE, verbose=0).cache


class Replay(ClassifierMixin, BaseEstimator):
    """Gives back out-of-fold scores, so that the real tuner runs without training."""

    def fit(self, X, y):
        self.classes_ = np.array([0, 1])
        return self

    def predict_proba(self, X):
        return np.c_[1 - X, X]


def value(y, flagged, metric, weights=None):
    tn, fp, fn, tp = np.bincount(2 * y + flagged, weights, minlength=4)
    return metric(tp, fp, fn, tn)


@cached
def scores_of(name, model, seed):
    X, X_test, y, y_test = split(name, seed)
    held_out, fold_scores = np.empty(len(y)), []
    for train, test in StratifiedKFold(5).split(X, y):
        fitted = clone(MODELS[model]).fit(X[train], y[train])
        held_out[test] = fitted.predict_proba(X[test])[:, 1]
        fold_scores.append(fitted.predict_proba(X_test)[:, 1])
    tuners = [
        TunedThresholdClassifierCV(Replay(), scoring=make_scorer(value, metric=metric))
        for metric in METRICS
    ]
    return {
        "y": y,
        "held_out": held_out,
        "y_test": y_test,
        "refitted": clone(MODELS[model]).fit(X, y).predict_proba(X_test)[:, 1],
        "fold_mean": np.mean(fold_scores, axis=0),
        "tuner": [tuner.fit(held_out[:, None], y).best_threshold_ for tuner in tuners],
    }


RULES = [
    "0.5",
    "TunedThresholdClassifierCV",
    '`"exact"`',
    '`"smooth"`',
    '`"exact"`, `refit=False`',
    '`"smooth"`, `refit=False`',
]


def shortfalls(name, model, seed):
    """Return the shortfall in points for each metric and rule."""
    warnings.simplefilter("ignore")
    run, rows = scores_of(name, model, seed), []
    for metric, tuner in zip(METRICS, run["tuner"], strict=True):
        ours = [
            find_threshold(run["y"], run["held_out"], metric, method=method).threshold
            for method in ("exact", "smooth")
        ]
        decisions = [run["refitted"] >= cut for cut in (0.5, tuner, *ours)]
        decisions += [run["fold_mean"] >= cut for cut in ours]
        best = find_threshold(run["y_test"], run["refitted"], metric).score
        rows.append([100 * (best - value(run["y_test"], d, metric)) for d in decisions])
    return rows


def summary(results):
    """Yield a row for each rule. Axes of results: set, model, split, metric, rule."""
    by_split, cells = results.mean(axis=(0, 1, 3)), results.mean(axis=2)
    for index, rule in enumerate(RULES):
        ratio = by_split[:, index].mean() / by_split[:, 1].mean()
        deviations = (by_split[:, index] - ratio * by_split[:, 1]) / by_split[
            :, 1
        ].mean()
        won = np.mean(cells[..., index] < cells[..., 1])
        yield (
            rule,
            mean_and_error(by_split[:, index]),
            mean_and_error(ratio + deviations),
            f"{won:.0%}" if index != 1 else "",
        )


@cached
def higgs_scores(seed, stratified):
    data = load("higgs")
    X, X_test, y, y_test, weights, test_weights = train_test_split(
        *(data["X"], data["y"], data["weight"]),
        train_size=0.6,
        stratify=data["y"] if stratified else None,
        random_state=seed,
    )
    balanced = weights * (len(y) / 2 / np.bincount(y, weights))[y]
    model = LGBMClassifier(n_estimators=100, learning_rate=0.05, verbose=-1, n_jobs=1)
    held_out = np.empty(len(y))
    for train, test in StratifiedKFold(5).split(X, y):
        model.fit(X[train], y[train], sample_weight=balanced[train])
        held_out[test] = model.predict_proba(X[test])[:, 1]
    refitted = model.fit(X, y, sample_weight=balanced).predict_proba(X_test)[:, 1]
    return (held_out, y, weights), (refitted, y_test, test_weights)


def higgs(seeds, stratified):
    runs = Parallel(2)(delayed(higgs_scores)(seed, stratified) for seed in seeds)
    for method in ("exact", "smooth"):
        tuned = ThresholdClassifier("precomputed", metric=HIGGS, method=method)
        reported, reached = np.transpose(
            [(tuned.fit(*tune).best_score_, tuned.score(*test)) for tune, test in runs]
        )
        yield (
            method,
            *(
                f"{v:.2f}"
                for v in (reported.mean(), reached.mean(), reached.std(ddof=1))
            ),
        )


if __name__ == "__main__":
    for title, names in {
        "All sets": BINARY_SETS,
        "Sets on which the rule was chosen": CHOSEN_ON,
        "Sets on which it was confirmed": CONFIRMED_ON,
    }.items():
        results = Parallel(2)(
            delayed(shortfalls)(name, model, seed)
            for name in names
            for model in MODELS
            for seed in range(SPLITS)
        )
        shape = (len(names), len(MODELS), SPLITS, len(METRICS), len(RULES))
        print(f"\n{title}: {', '.join(names)}")
        table(
            ["rule", "shortfall", "ratio", "cells won"],
            summary(np.reshape(results, shape)),
        )
    # The rule was chosen with the unstratified splits in view.
    for seeds, stratified in (
        (range(20), True),
        (range(20, 40), True),
        (range(20), False),
    ):
        header = (
            f"Higgs, {'un' * (not stratified)}stratified, {seeds[0]} to {seeds[-1]}",
            "AMS when tuning",
            "test AMS",
            "its standard deviation",
        )
        table(header, higgs(seeds, stratified))
