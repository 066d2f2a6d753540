"""Simulations with a known truth: coverage, optimism, and regret on very many rows.

Scores are normal in each class, with 10% positives. Grouped rows come in fours that
share their label and most of their score.
"""

import itertools
import sys

import numpy as np
from common import table
from joblib import Parallel, delayed
from scipy import special

from skthreshold import (
    ThresholdClassifier,
    find_threshold,
    metrics,
    threshold_curve,
)

SHARE = 0.1
METRICS = {"F1": metrics.FBeta(), "AM": metrics.AM()}


def truth(metric, distance, threshold):
    tp, fp = (
        SHARE * special.ndtr(distance - threshold),
        (1 - SHARE) * special.ndtr(-threshold),
    )
    return metric(tp, fp, SHARE - tp, 1 - SHARE - fp)


def draw(rng, positives, distance, size):
    groups = np.repeat(np.arange(round(positives / SHARE)), size)
    y = (rng.random(groups[-1] + 1) < SHARE)[groups]
    shared, own = rng.normal(size=groups[-1] + 1)[groups], rng.normal(size=len(y))
    return (
        y,
        0.9 * shared + np.sqrt(0.19) * own + distance * y,
        groups if size > 1 else None,
    )


def bootstrap_width(rng, y, scores, groups, metric):
    """Return the width of the plain bootstrap interval of the exact maximum."""
    order = np.argsort(-scores)
    groups = order if groups is None else groups[order]
    y, count, cuts = y[order], groups.max() + 1, []
    for _ in range(200):
        weights = np.bincount(rng.integers(count, size=count), minlength=count)[groups]
        tp, fp = (weights * y).cumsum(), (weights * ~y).cumsum()
        cuts.append(scores[order[metric(tp, fp, tp[-1] - tp, fp[-1] - fp).argmax()]])
    return np.ptp(np.quantile(cuts, [0.025, 0.975]))


def simulate(name, positives, distance, size, runs):
    rng, metric = np.random.default_rng([positives, size]), METRICS[name]
    grid = np.linspace(-1, 5, 6001)
    best, rows, widths = grid[truth(metric, distance, grid).argmax()], [], []
    for run in range(runs):
        y, scores, groups = draw(rng, positives, distance, size)
        tuned = ThresholdClassifier("precomputed", metric=metric)
        report = tuned.fit(scores, y, groups=groups).report()
        exact = find_threshold(y, scores, metric)
        reached = truth(metric, distance, report.threshold)
        (low, high), (left, right) = (
            report.expected_score_interval,
            report.threshold_interval,
        )
        rows.append(
            [
                low <= reached <= high,
                left <= best <= right,
                report.expected_score - reached,
                exact.score - truth(metric, distance, exact.threshold),
            ]
        )
        if run < 30:
            widths.append(
                [right - left, bootstrap_width(rng, y, scores, groups, metric)]
            )
    score, threshold, bias, exact_bias = 100 * np.mean(rows, axis=0)
    width = np.divide(*np.median(widths, axis=0))
    auc = special.ndtr(distance / np.sqrt(2))
    figures = (
        f"{score:.0f}%",
        f"{threshold:.0f}%",
        f"{width:.2f}",
        f"{bias:+.1f}",
        f"{exact_bias:+.1f}",
    )
    return name, f"{auc:.2f}", positives, size, *figures


def regret(shape, name):
    """Return the points lost on new rows by the smooth cut of a million rows."""
    risk = {
        "staircase": lambda s: np.array([0.01, 0.08, 0.2, 0.45, 0.9])[
            (5 * s).astype(int)
        ],
        "bump": lambda s: (
            0.02 + 0.5 * s**6 + 0.45 * np.exp(-(((s - 0.45) / 0.05) ** 2))
        ),
    }[shape]
    grid = (np.arange(100_000) + 0.5) / 100_000
    weights = np.r_[risk(grid), 1 - risk(grid)]
    labels = np.repeat([1, 0], len(grid))
    curve = threshold_curve(labels, np.tile(grid, 2), sample_weight=weights)
    values, worst = curve.metric(METRICS[name]), 0
    for rng in map(np.random.default_rng, range(5)):
        scores = rng.random(10**6)
        y = rng.random(10**6) < risk(scores)
        cut = find_threshold(y, scores, METRICS[name], method="smooth").threshold
        worst = max(worst, values.max() - values[np.sum(curve.thresholds > cut) - 1])
    return shape, name, f"{100 * worst:.3f}"


if __name__ == "__main__":
    runs = int(sys.argv[1]) if sys.argv[1:] else 300
    sizes = [(30, 1), (50, 1), (300, 1), (3000, 1), (30, 4), (300, 4)]
    table(
        [
            *("metric", "AUC", "independent positives", "rows a group"),
            *("metric covered", "threshold covered", "width against the bootstrap"),
            *("bias, points", "bias of the exact maximum"),
        ],
        Parallel(2)(
            delayed(simulate)(name, positives, distance, size, runs)
            for name in METRICS
            for distance in (1.2, 2.9)
            for positives, size in sizes
        ),
    )
    cases = itertools.product(["staircase", "bump"], METRICS)
    table(
        ["risk", "metric", "worst regret of 5, points"],
        itertools.starmap(regret, cases),
    )
