"""Decision thresholds and real probabilities for scikit-learn classifiers."""

from . import losses, metrics, plot, scoring, theory
from ._estimators._calibrator import DistortionCalibrator
from ._estimators._cost import CostClassifier
from ._estimators._multiclass import MulticlassThresholdClassifier
from ._estimators._multilabel import MultilabelThresholdClassifier
from ._estimators._surrogate import SurrogateClassifier
from ._estimators._threshold import ThresholdClassifier
from ._estimators._undistorted import UndistortedClassifier
from ._search._constraints import InfeasibleError
from ._search._functions import find_threshold, threshold_curve, threshold_interval

__version__ = "0.1.0"

__all__ = [
    "CostClassifier",
    "DistortionCalibrator",
    "InfeasibleError",
    "MulticlassThresholdClassifier",
    "MultilabelThresholdClassifier",
    "SurrogateClassifier",
    "ThresholdClassifier",
    "UndistortedClassifier",
    "find_threshold",
    "losses",
    "metrics",
    "plot",
    "scoring",
    "theory",
    "threshold_curve",
    "threshold_interval",
]
