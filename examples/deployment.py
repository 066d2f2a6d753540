"""Watch a model in use, and move its cut as the rows and then their labels arrive.

Runs on made-up rows, or on drift_electricity.npz: arrays X and y (1 is a rising price),
half hour by half hour, from the New South Wales electricity market of 1996 to 1998
(Harries, 1999).
"""

from copy import deepcopy

import numpy as np
from _data import load
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skthreshold import ThresholdClassifier, compare

DAY, WEEK = 48, 7 * 48
TRAINING, PERIOD = 26 * WEEK, 2 * WEEK
BUDGET = 0.1

data = load("drift_electricity.npz", __doc__)
X, y = data["X"], data["y"]
# Neighbouring rows are alike, so monitor and compare count days and weeks, not rows.
days, weeks = np.arange(len(y)) // DAY, np.arange(len(y)) // WEEK
past, future = slice(TRAINING), slice(TRAINING, None)

model = make_pipeline(StandardScaler(), LogisticRegression())
splits = list(TimeSeriesSplit(4, test_size=5 * WEEK).split(X[past]))
fixed = ThresholdClassifier(model, cv=splits)
fixed.fit(X[past], y[past], groups=days[past])
fixed_budget = deepcopy(fixed).retune(metric="recall", at_most={"alert_rate": BUDGET})
retuned, kept_budget = deepcopy(fixed), deepcopy(fixed_budget)

decisions, alerts, alarms = [], [], []
for start in range(TRAINING, len(y), PERIOD):
    now = slice(start, start + PERIOD)
    # Each period is decided by what was known before it began.
    decisions.append(retuned.predict(X[now]))
    shares = [one.predict(X[now]).mean() for one in (fixed_budget, kept_budget)]
    # A budget needs no labels, so rows that are decided together can set their own cut.
    alerts.append([*shares, kept_budget.retune(X[now]).predict(X[now]).mean()])
    report = retuned.monitor(X[now])
    if report.has_shifted and not any(alarms):
        print(f"The first alarm, in week {weeks[start] + 1}:\n{report}\n")
    alarms.append(report.has_shifted)
    retuned.retune(X[now], y[now], groups=days[now])  # once the labels have arrived

print(f"{sum(alarms)} of {len(alarms)} periods differed from the one before.\n")
print("Retuned every two weeks (a) against a fixed cut (b):")
both = np.concatenate(decisions), fixed.predict(X[future])
print(compare(y[future], *both, groups=weeks[future]))
print(f"\nThe share of rows flagged, for a budget of {BUDGET:.0%}:")
names = "a fixed cut", "retuned on the period before", "retuned on the period itself"
for name, shares in zip(names, np.transpose(alerts), strict=True):
    miss = np.abs(shares - BUDGET).mean()
    print(
        f"{name:>28}: {shares.mean():.1%}; a period misses it by {100 * miss:.1f} "
        "points"
    )
