"""The samples of format 2: every estimator, kind of rule and kind of evidence.

They stand on this library's own model or on precomputed scores, so that they open under
any scikit-learn. `store` wrote them once, and refuses to replace them.
"""

import json
import pickle

import numpy as np

import skthreshold as st
from skthreshold import losses, metrics
from skthreshold._validation.json_data import to_json
from tests.stored import more_samples, samples

X, Y, CLASSES, TAGS = samples.rows()
# Rounded scores and a site. Repeated, they are too many rows to keep, in few counts.
TABLE = np.c_[np.round(X[:, 0], 1), np.arange(len(X)) % 2]
COPIES = 834
ZONES = {
    "rule_out": {"recall": 0.95},
    "rule_in": {"precision": 0.9},
    "pos_label": "fraud",
}
COSTS = {"approve": {"fraud": 9}, "review": {"ok": 1, "fraud": 1}, "block": {"ok": 5}}


def problems():
    """Return each sample's unfitted estimator, with its X and y."""
    model, column = st.SurrogateClassifier(class_weight="balanced"), st.Precomputed(0)
    lower = st.Precomputed(0, scale="marker", direction="lower")
    fraud, floor = {"pos_label": "fraud"}, {"at_least": {"recall": 0.7}}
    budget = {"metric": "recall", "at_most": {"alert_rate": 0.2}} | fraud
    ask = {c: {t: 1 for t in range(3) if t != c} for c in range(3)} | {
        3: dict.fromkeys(range(3), 0.5)
    }
    small = {
        "lower marker": (
            st.ThresholdClassifier(lower, metric=metrics.NetBenefit(0.2), **fraud),
            -X,
            Y,
        ),
        "uncertain ams": (
            st.ThresholdClassifier(
                model, metric=metrics.AMS(background_uncertainty=0.1), **fraud
            ),
            X,
            Y,
        ),
        "from_counts": (
            st.ThresholdClassifier(
                model, metric=metrics.from_counts(more_samples.profit), **fraud
            ),
            X,
            Y,
        ),
        "function": (
            st.ThresholdClassifier(model, metric=more_samples.agreement, **fraud),
            X,
            Y,
        ),
        "class function": (
            st.MulticlassThresholdClassifier(model, metric=more_samples.agreement),
            X,
            CLASSES,
        ),
        "without labels": (st.ThresholdClassifier(model, **budget), X, Y),
        "around real probabilities": (
            st.ThresholdClassifier(st.UndistortedClassifier(model), **fraud),
            X,
            Y,
        ),
        "triage": (st.TriageClassifier(model, **ZONES), X, Y),
        "actions": (
            st.ActionClassifier(model, costs=COSTS, at_most={"review": 0.1}),
            X,
            Y,
        ),
        "actions on classes": (
            st.ActionClassifier(model, costs=ask, prevalence=[0.4, 0.35, 0.25]),
            X,
            CLASSES,
        ),
        "subgroups": (
            st.SubgroupThresholdClassifier(
                column, by=1, max_gap={"fpr": 0.1}, **floor, **fraud
            ),
            TABLE,
            Y,
        ),
        "shared cut": (
            st.SubgroupThresholdClassifier(column, by=1, shared=True, **floor, **fraud),
            TABLE,
            Y,
        ),
        "bounded labels": (st.MultilabelThresholdClassifier(model, **floor), X, TAGS),
        "limited labels": (
            st.MultilabelThresholdClassifier(model, average="samples", max_labels=1),
            X,
            TAGS,
        ),
        "real classes": (
            st.UndistortedClassifier(model, prevalence=[0.4, 0.35, 0.25]),
            X,
            CLASSES,
        ),
        "real labels": (
            st.UndistortedClassifier(st.SurrogateClassifier(losses.Focal(1))),
            X,
            TAGS,
        ),
    }
    many = {
        "threshold": (st.ThresholdClassifier(column, **fraud), TABLE, Y),
        "triage": (st.TriageClassifier(column, **ZONES), TABLE, Y),
        "actions": (st.ActionClassifier(column, costs=COSTS, **fraud), TABLE, Y),
        "subgroups": (st.SubgroupThresholdClassifier(column, by=1, **fraud), TABLE, Y),
        "labels": (
            st.MultilabelThresholdClassifier("precomputed"),
            np.round(X[:, ::2], 1),
            TAGS,
        ),
    }
    return small | {f"many rows, {name}": problem for name, problem in many.items()}


def fitted():
    estimators = samples.fitted()
    for name, (estimator, rows, y) in problems().items():
        own = np.tile(np.arange(len(y)), COPIES if name.startswith("many") else 1)
        estimators[name] = estimator.fit(rows[own], y[own])
    estimators["without labels"].retune(X + 0.3)
    return estimators


def rows_for(name):
    return problems().get(name, (None, X))[1]


def outputs(name, estimator):
    """Return what a sample says, as plain data. Nothing here draws random numbers."""
    rows = rows_for(name)
    methods = "predict", "predict_proba", "decision_function", "transform"
    said = {
        m: np.ravel(getattr(estimator, m)(rows[:12])).tolist()
        for m in methods
        if hasattr(estimator, m)
    }
    if hasattr(estimator, "rule_"):
        said["expected"] = list(estimator.monitor(rows).expected.values())
        if name != "without labels":
            said["score"] = [estimator.best_score_, estimator.report().score]
        if name != "cost":  # its cost is a function
            said["to_dict"] = estimator.to_dict()
    return said


def results(estimators):
    """Return one of each result that a user may store."""
    flagged = estimators["threshold"].predict(X)
    return {
        "zones": st.find_zones(Y, X[:, 0], **ZONES),
        "regions": st.find_regions(
            Y, X[:, 0], 2, pos_label="fraud", min_background_rows=2
        ),
        "evaluation": estimators["subgroups"].evaluate(TABLE, Y),
        "comparison": st.compare(Y, flagged, flagged[::-1], pos_label="fraud"),
        "monitor": estimators["threshold"].monitor(X + 0.3),
    } | {
        f"{name} report": estimators[name].report()
        for name in ("threshold", "triage", "subgroups", "actions", "bounded labels")
    }


def store():
    estimators = fitted()
    values = results(estimators)
    expected = {
        name: outputs(name, estimator) for name, estimator in estimators.items()
    }
    expected |= {name: to_json(value) for name, value in values.items()}
    with open(samples.FOLDER / "format-2.pickle", "xb") as file:
        pickle.dump(estimators | values, file, protocol=4)
    (samples.FOLDER / "format-2.json").write_text(json.dumps(expected) + "\n")
