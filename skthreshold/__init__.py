"""Decision thresholds and real probabilities for scikit-learn classifiers."""

from . import _storage, losses, metrics, plot, scoring, theory
from ._choice.constraints import InfeasibleError
from ._classifiers.actions import ActionClassifier
from ._classifiers.calibrator import DistortionCalibrator
from ._classifiers.cost import CostClassifier
from ._classifiers.multiclass import MulticlassThresholdClassifier
from ._classifiers.multilabel import MultilabelThresholdClassifier
from ._classifiers.subgroups import SubgroupThresholdClassifier
from ._classifiers.threshold import ThresholdClassifier
from ._classifiers.triage import TriageClassifier
from ._classifiers.undistorted import UndistortedClassifier
from ._evidence.rows import HeldOut
from ._functions.budget import budget_threshold
from ._functions.judging import compare, evaluate
from ._functions.regions import Regions, find_regions
from ._functions.thresholds import find_threshold, threshold_curve, threshold_interval
from ._functions.zones import find_zones
from ._linear.surrogate import SurrogateClassifier
from ._models.precomputed import Precomputed
from ._reports.decisions import DecisionReport
from ._reports.evaluation import Comparison, Evaluation
from ._reports.labels import LabelRow, MultilabelReport
from ._reports.monitor import MonitorReport
from ._reports.profile import Cut, CutProfile
from ._reports.results import ThresholdCurve, ThresholdInterval, ThresholdResult
from ._reports.subgroups import SubgroupReport
from ._reports.threshold import Report
from ._reports.zones import ZoneReport, Zones
from ._rules.actions import ActionRule
from ._rules.base import Rule
from ._rules.class_weights import ClassWeightRule
from ._rules.labels import LabelRule, LimitedLabelRule
from ._rules.loading import load_rule
from ._rules.subgroups import SubgroupRule
from ._rules.threshold import ThresholdRule
from ._rules.zones import ZoneRule
from ._validation.messages import ThresholdWarning

__version__ = "0.2.0"

__all__ = [
    "ActionClassifier",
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
    "LimitedLabelRule",
    "MonitorReport",
    "MulticlassThresholdClassifier",
    "MultilabelReport",
    "MultilabelThresholdClassifier",
    "Precomputed",
    "Regions",
    "Report",
    "Rule",
    "SubgroupReport",
    "SubgroupRule",
    "SubgroupThresholdClassifier",
    "SurrogateClassifier",
    "ThresholdClassifier",
    "ThresholdCurve",
    "ThresholdInterval",
    "ThresholdResult",
    "ThresholdRule",
    "ThresholdWarning",
    "TriageClassifier",
    "UndistortedClassifier",
    "ZoneReport",
    "ZoneRule",
    "Zones",
    "budget_threshold",
    "compare",
    "evaluate",
    "find_regions",
    "find_threshold",
    "find_zones",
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
