"""Metrics as vectorised functions of the four confusion counts.

Each is a small immutable object, called as ``metric(tp, fp, fn, tn)`` on numbers or
arrays. Greater is better. Wherever ``metric=`` is taken, a name such as ``"f2"`` or
``"balanced_accuracy"`` stands for the object.
"""

from ._ams import AMS
from ._base import Metric, from_counts
from ._linear import Cost, LinearFractional
from ._standard import (
    AM,
    MCC,
    Accuracy,
    FBeta,
    GMean,
    Jaccard,
    Kappa,
    WeightedAccuracy,
    Youden,
)

__all__ = [
    "AM",
    "AMS",
    "MCC",
    "Accuracy",
    "Cost",
    "FBeta",
    "GMean",
    "Jaccard",
    "Kappa",
    "LinearFractional",
    "Metric",
    "WeightedAccuracy",
    "Youden",
    "from_counts",
]
