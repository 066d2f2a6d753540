"""Decision thresholds and real probabilities for scikit-learn classifiers."""

from . import metrics, scoring
from ._estimators._threshold import ThresholdClassifier
from ._search._functions import find_threshold, threshold_curve

__version__ = "0.1.0"

__all__ = [
    "ThresholdClassifier",
    "find_threshold",
    "metrics",
    "scoring",
    "threshold_curve",
]
