"""Three actions on card payments, signal regions on Higgs events, and a large budget.

Usage: python benchmarks/actions.py [payments] [regions] [speed]
"""

import time
from itertools import combinations

import numpy as np
from common import load, mean_and_error, run_sections, table
from lightgbm import LGBMClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skthreshold import (
    ActionClassifier,
    Precomputed,
    ThresholdClassifier,
    find_regions,
    metrics,
)

SPLITS = 20
HIGGS = metrics.AMS(signal_total=691.989, background_total=410_999.847)
BUDGET = 0.02


def amount(X):
    return X[:, -1]


COSTS = {"approve": {1: amount}, "review": {0: 2, 1: 2}, "block": {0: 50}}


def payments():
    """Half the rows train. Every set of actions has the same model and budget."""
    data, results, shares = load("credit_card_fraud"), [], []
    X, y = np.c_[data["X"], data["amount"]], data["y"]
    choices = [tuple(COSTS), *combinations(COSTS, 2)]
    for seed in range(SPLITS):
        X_train, X_test, y_train, y_test = train_test_split(
            X, y, train_size=0.5, stratify=y, random_state=seed
        )
        model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
        tuned = ActionClassifier(model, costs=COSTS, at_most={"review": BUDGET}).fit(
            X_train, y_train
        )
        shares.append(100 * np.mean(tuned.predict(X_test) == "review"))
        for actions in choices:
            budget = {"review": BUDGET} if "review" in actions else None
            tuned.retune(
                costs={action: COSTS[action] for action in actions}, at_most=budget
            )
            results.append(-1000 * tuned.score(X_test, y_test))
    costs = np.reshape(results, (SPLITS, -1)).T
    lines = (
        (", ".join(a), mean_and_error(c, 0), mean_and_error(c - costs[0], 0))
        for a, c in zip(choices, costs, strict=True)
    )
    table(["actions", "cost of 1,000 payments", "above three actions"], lines)
    print(
        f"Reviewed on test rows: {mean_and_error(shares)}% for a budget of {BUDGET:.0%}"
    )


def regions():
    """60% of the events train. The regions are chosen on aligned held-out scores."""
    data, results = load("higgs"), []
    for seed in range(SPLITS):
        X, X_test, y, y_test, weights, test_weights = train_test_split(
            data["X"],
            data["y"],
            data["weight"],
            train_size=0.6,
            stratify=data["y"],
            random_state=seed,
        )
        model = LGBMClassifier(
            n_estimators=100, learning_rate=0.05, verbose=-1, n_jobs=1
        )
        tuned = ThresholdClassifier(model, metric=HIGGS, train_weight="balanced").fit(
            X, y, weights
        )
        held, scores = tuned.held_out_, tuned.model_scores(X_test)
        found = (
            find_regions(held.labels, held.scores, n, HIGGS, sample_weight=held.weights)
            for n in (1, 2, 3, 4)
        )
        results.append([own.score_on(y_test, scores, test_weights) for own in found])
    lines = (
        (n, f"{own.mean():.2f}", f"{own.std(ddof=1):.2f}")
        for n, own in enumerate(np.transpose(results), 1)
    )
    table(["regions", "test AMS", "its standard deviation"], lines)


def speed():
    rng = np.random.default_rng(0)
    p = rng.beta(0.3, 4, 10**6)
    X, y = np.c_[p, rng.lognormal(4, 1, len(p))], rng.random(len(p)) < p
    model = ActionClassifier(
        Precomputed(0), costs=COSTS, at_most={"review": 0.02, "block": 0.01}
    )
    start = time.process_time()
    model.fit(X, y)
    print(
        f"\n1e6 rows, three actions, two budgets: {time.process_time() - start:.1f} s"
    )


if __name__ == "__main__":
    run_sections(__doc__, payments, regions, speed)
