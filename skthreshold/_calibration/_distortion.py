"""Reading off a fitted model which loss and class weights distort its output."""

from typing import Any

import numpy as np
from numpy import ndarray
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier, RidgeClassifierCV
from sklearn.svm import SVC, LinearSVC, NuSVC

from .._crossfit._anatomy import is_from, parts
from ..losses import Hinge, Logistic, Loss, Objective, Squared
from ..losses._names import as_loss

_FORESTS = (RandomForestClassifier, ExtraTreesClassifier)
_LIGHTGBM_UNBALANCE = ("is_unbalance", "unbalance", "unbalanced_sets")


def custom_objective(classifier: Any) -> Any:
    """Return the function on which LightGBM or XGBoost was trained, if any."""
    objective = getattr(classifier, "objective", None)
    is_booster = is_from(classifier, "lightgbm") or is_from(classifier, "xgboost")
    return objective if is_booster and callable(objective) else None


def declared_loss(classifier: Any) -> Loss | None:
    """Return the loss of a model that was trained on one of this library's."""
    if isinstance(objective := custom_objective(classifier), Objective):
        return objective.loss
    is_surrogate = is_from(classifier, "skthreshold") and not hasattr(classifier, "cv")
    return as_loss(classifier.loss) if is_surrogate else None


def read_loss(model: Any) -> Loss | None:
    """Return the loss whose link gives the model's margins, or None if unknown."""
    *_, classifier = parts(model)
    if loss := declared_loss(classifier):
        return loss
    if custom_objective(classifier):
        return None
    if hasattr(model, "predict_proba") or not hasattr(model, "decision_function"):
        return Logistic()
    if isinstance(classifier, RidgeClassifier | RidgeClassifierCV):
        return Squared()
    name = getattr(classifier, "loss", "hinge")
    return {"hinge": Hinge(), "squared_hinge": Squared()}.get(name)


def _count(labels: Any, classes: ndarray, weights: Any = None) -> ndarray:
    """Count each class; one that is absent counts 1, so that ratios stay finite."""
    counts = np.bincount(np.searchsorted(classes, labels), weights, len(classes))
    return np.where(counts > 0, counts, 1.0)


def _resampled_labels(model: Any, X: Any, y: ndarray) -> ndarray:
    """Return the labels that reach the classifier, by running the samplers again."""
    *steps, classifier = parts(model)
    if is_from(classifier, "imblearn"):
        steps += [getattr(classifier, n, None) for n in ("base_sampler_", "sampler_")]
    while steps and not hasattr(steps[-1], "fit_resample"):
        steps.pop()
    for step in steps:
        if hasattr(step, "fit_resample"):
            X, y = clone(step).fit_resample(X, y)
        elif hasattr(step, "transform"):
            X = step.transform(X)
    return y


def _class_weight(classifier: Any, y: ndarray, classes: ndarray, weights: Any) -> Any:
    setting = getattr(classifier, "class_weight", None)
    if isinstance(classifier, SVC | NuSVC) and hasattr(classifier, "predict_proba"):
        return 1.0  # its probabilities are fitted to unweighted labels
    if isinstance(setting, dict):
        return np.array([setting.get(label, 1.0) for label in classes.tolist()], float)
    if setting not in ("balanced", "balanced_subsample"):
        return 1.0
    if weights is not None and isinstance(classifier, _FORESTS):
        # What "balanced" makes of sample weights depends on the release, so ask the
        # trees which class shares reached their roots.
        roots = [tree.tree_.value[0, 0] for tree in classifier.estimators_]
        return np.mean(roots, axis=0) / _count(y, classes, weights)
    # These balance the classes' total weights; other models balance their rows.
    by_weight = isinstance(classifier, LogisticRegression | LinearSVC) or is_from(
        classifier, "skthreshold"
    )
    return 1 / _count(y, classes, weights if by_weight else None)


def _booster_pos_weight(classifier: Any, counts: ndarray) -> float:
    if objective := custom_objective(classifier):
        # The boosters' own settings act inside their built-in objectives only.
        return objective.pos_weight if isinstance(objective, Objective) else 1.0
    if not (is_from(classifier, "lightgbm") or is_from(classifier, "xgboost")):
        return 1.0
    settings = classifier.get_params()
    if any(settings.get(name) in (True, "true") for name in _LIGHTGBM_UNBALANCE):
        return counts[0] / counts[1]
    return settings.get("scale_pos_weight") or 1.0


def read_class_weights(
    model: Any, X: Any, y: ndarray, classes: ndarray, weights: Any
) -> ndarray:
    """Return the factor by which training inflated each class, up to a constant."""
    *_, classifier = parts(model)
    reaching = _resampled_labels(model, X, y)
    counts = _count(reaching, classes)
    factors = counts / _count(y, classes)
    weights = weights if reaching is y else None
    factors *= _class_weight(classifier, reaching, classes, weights)
    if len(classes) == 2:
        factors[1] *= _booster_pos_weight(classifier, counts)
    if not (factors > 0).all():
        raise ValueError(
            "The model gives a class the weight 0, which cannot be undone. Train it "
            "with positive class weights."
        )
    return factors
