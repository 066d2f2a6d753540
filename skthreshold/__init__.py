"""Decision thresholds and real probabilities for scikit-learn classifiers."""

from . import _storage, losses, metrics, plot, scoring, theory
from ._choice.constraints import InfeasibleError
from ._classifiers.calibrator import DistortionCalibrator
from ._classifiers.cost import CostClassifier
from ._classifiers.multiclass import MulticlassThresholdClassifier
from ._classifiers.multilabel import MultilabelThresholdClassifier
from ._classifiers.threshold import ThresholdClassifier
from ._classifiers.undistorted import UndistortedClassifier
from ._evidence.rows import HeldOut
from ._functions.judging import compare, evaluate
from ._functions.budget import budget_threshold
from ._functions.regions import Regions, find_regions
from ._functions.thresholds import find_threshold, threshold_curve, threshold_interval
from ._linear.surrogate import SurrogateClassifier
from ._models.precomputed import Precomputed
from ._reports.decisions import DecisionReport
from ._reports.evaluation import Comparison, Evaluation
from ._reports.labels import LabelRow, MultilabelReport
from ._reports.monitor import MonitorReport
from ._reports.profile import Cut, CutProfile
from ._reports.results import ThresholdCurve, ThresholdInterval, ThresholdResult
from ._reports.threshold import Report
from ._rules.actions import ActionRule
from ._rules.base import Rule
from ._rules.class_weights import ClassWeightRule
from ._rules.labels import LabelRule
from ._rules.loading import load_rule
from ._rules.threshold import ThresholdRule
from ._validation.messages import ThresholdWarning

__version__ = "0.2.0"

__all__ = [
    "ActionRule",
    "ClassWeightRule",
    "Comparison",
    "CostClassifier",
    "Cut",
    "CutProfile",
    "DecisionReport",
    "DistortionCalibrator",
    "Evaluation",
    "HeldOut",
    "InfeasibleError",
    "LabelRow",
    "LabelRule",
    "MonitorReport",
    "MulticlassThresholdClassifier",
    "MultilabelReport",
    "MultilabelThresholdClassifier",
    "Precomputed",
    "Regions",
    "Report",
    "Rule",
    "SurrogateClassifier",
    "ThresholdClassifier",
    "ThresholdCurve",
    "ThresholdInterval",
    "ThresholdResult",
    "ThresholdRule",
    "ThresholdWarning",
    "UndistortedClassifier",
    "compare",
    "evaluate",
    "budget_threshold",
    "find_regions",
    "find_threshold",
    "load_rule",
    "losses",
    "metrics",
    "plot",
    "scoring",
    "theory",
    "threshold_curve",
    "threshold_interval",
]
_storage.publish(globals(), __all__)
