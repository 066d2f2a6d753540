"""The models inside an ensemble or a wrapper, whose probabilities it passes on."""

from typing import Any

from sklearn.ensemble import BaggingClassifier, StackingClassifier, VotingClassifier
from sklearn.feature_selection import RFE
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsRestClassifier

from .._crossfit._anatomy import is_from


def tunes_decisions(classifier: Any) -> bool:
    """Whether this is one of our wrappers that leave the probabilities as they are."""
    return (
        is_from(classifier, "skthreshold")
        and hasattr(classifier, "metric")
        and getattr(classifier, "cost_matrix", None) is None
    )


def members_of(classifier: Any) -> list[Any]:
    """Return the fitted members; one stands for all of a bagging ensemble."""
    if not hasattr(classifier, "classes_"):
        return []
    if isinstance(classifier, VotingClassifier):
        return classifier.estimators_
    if isinstance(classifier, BaggingClassifier):
        return classifier.estimators_[:1]
    if isinstance(classifier, OneVsRestClassifier) and len(classifier.classes_) == 2:
        return classifier.estimators_
    if isinstance(classifier, StackingClassifier):
        return [classifier.final_estimator_]
    if isinstance(
        classifier, RFE | FixedThresholdClassifier | TunedThresholdClassifierCV
    ):
        return [getattr(classifier, "estimator_", classifier.estimator)]
    if tunes_decisions(classifier):
        return vars(classifier).get("estimators_") or [classifier.estimator_]
    return []


def votes_of(classifier: Any) -> list[float] | None:
    """Return the members' weights, or None if they count alike."""
    if not isinstance(classifier, VotingClassifier) or classifier.weights is None:
        return None
    pairs = zip(classifier.estimators, classifier.weights, strict=True)
    return [weight for (_, member), weight in pairs if member != "drop"]
