"""Does the cut fit the model that ships, whatever its kind?

Usage: python benchmarks/models.py [main] [others]

Each set is split 3 times, with half its rows, at most 1,500, for training and at most
6,000 for testing. The shortfall is the refitted model's test metric at its best cut in
hindsight minus that at the chosen cut, averaged over F1 and balanced accuracy. A
guarantee at 0.95 is broken if the test rows miss it by more than their standard error.
The models' scores are cached.
"""

import sys
import warnings

import numpy as np
from common import table
from joblib import Parallel, delayed
from kinds import KINDS
from replay import Replay, record, value
from sklearn.metrics import make_scorer
from sklearn.model_selection import TunedThresholdClassifierCV

from skthreshold import InfeasibleError, ThresholdClassifier, find_threshold, metrics

SETS = {
    "main": "mammography phoneme kc1 hypothyroid caravan email_spam flchain fair_adult",
    "others": "abalone19 alcohol_abuse contraceptive credit_card_fraud fair_compas "
    "german_credit lending_club low_birth_weight oil_spill pima stackoverflow yeast4",
}
SPLITS = 3
METRICS = [metrics.FBeta(1), metrics.AM()]
GUARANTEES = [
    ("recall", 0.3),
    ("recall", 0.8),
    ("alert_rate", 0.05),
    ("alert_rate", 0.3),
]
WAYS = {"default": {}, "align=False": {"align": False}, "refit=False": {"refit": False}}


def guarantee(tuned, run, rate, bound):
    """Return whether the test rows break it, and whether a warning said they might."""
    is_floor = rate == "recall"
    goal = {
        "at_least": None,
        "at_most": None,
        "at_least" if is_floor else "at_most": {rate: bound},
    }
    try:
        with warnings.catch_warnings(record=True, action="always") as said:
            tuned.retune(
                metric="specificity" if is_floor else "recall", confidence=0.95, **goal
            )
    except InfeasibleError:
        return np.nan, np.nan
    flagged = tuned.predict(run.X_test)[run.y_test == 1 if is_floor else slice(None)]
    miss = (bound - flagged.mean()) * (1 if is_floor else -1)
    is_broken = miss > np.sqrt(bound * (1 - bound) / len(flagged))
    return is_broken, any("refit=False" in str(warning.message) for warning in said)


def measure(name, kind, seed):
    """Return shortfalls by tuner, and for each of our ways its guarantees' fates."""
    warnings.simplefilter("ignore")
    run = record(KINDS[kind], name, seed, 1500, 6000)
    final = run.scores[-1, run.X_test[:, 0]]
    best = np.mean([find_threshold(run.y_test, final, m).score for m in METRICS])

    def shortfall(tune):
        reached = [value(run.y_test, tune(m).predict(run.X_test), m) for m in METRICS]
        return 100 * (best - np.mean(reached))

    def theirs(metric):
        scorer = make_scorer(value, metric=metric)
        return TunedThresholdClassifierCV(Replay(run), scoring=scorer).fit(run.X, run.y)

    shortfalls, fates = [shortfall(theirs)], []
    for way in WAYS.values():
        tuned = ThresholdClassifier(Replay(run), **way).fit(run.X, run.y)
        shortfalls.append(shortfall(lambda m, tuned=tuned: tuned.retune(metric=m)))
        fates.append([guarantee(tuned, run, *bound) for bound in GUARANTEES])
    return shortfalls, fates


def line(name, shortfalls, fates):
    """Summarise runs. The axes of fates: run, way, guarantee, (broken, warned)."""
    broken, warned = fates[..., 0], fates[..., 1]
    unwarned = np.where(warned[:, 2] == 0, broken[:, 2], np.nan)
    return (
        name,
        *(f"{mean:.2f}" for mean in shortfalls.mean(axis=0)),
        f"{shortfalls[:, 1].mean() / shortfalls[:, 0].mean():.2f}",
        " / ".join(map(str, (shortfalls[:, :3] > 8).sum(axis=0))),
        f"{shortfalls[:, 1].max():.1f}",
        *(f"{np.nanmean(broken[:, way]):.1%}" for way in range(len(WAYS))),
        f"{np.nansum(unwarned):.0f} of {np.isfinite(unwarned).sum()}",
    )


def measure_all(names, splits=SPLITS, jobs=2):
    """Return the results of all runs, one kind of model after another."""
    runs = Parallel(jobs)(
        delayed(measure)(name, kind, seed)
        for kind in KINDS
        for name in names
        for seed in range(splits)
    )
    return [np.array(part, dtype=float) for part in zip(*runs, strict=True)]


def compare(names):
    """Yield a line for each kind of model, and one for all."""
    results = measure_all(names)
    yield from map(line, KINDS, *(np.split(part, len(KINDS)) for part in results))
    yield line(f"all {len(results[0])} runs", *results)


if __name__ == "__main__":
    if set(sys.argv[1:]) - set(SETS):
        sys.exit(__doc__)
    for group in sys.argv[1:] or SETS:
        print(f"\n{SETS[group]}")
        header = ["kind", "scikit-learn", *WAYS, "ratio"]
        header += ["over 8: theirs / ours / unaligned", "our worst"]
        header += [*(f"broken, {way}" for way in WAYS), "of those, unwarned"]
        table(header, compare(SETS[group].split()))
