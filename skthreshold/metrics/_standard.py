"""The usual metrics of a binary confusion matrix. In all of them 0/0 is 0."""

from dataclasses import dataclass

import numpy as np
from numpy import ndarray

from .._checks import check_number
from ._base import Metric, ratio


def as_fractions(*counts: ndarray) -> list[ndarray]:
    """Divide counts by their sum, so that their products cannot overflow."""
    total = counts[0] + counts[1] + counts[2] + counts[3]
    return [ratio(count, total) for count in counts]


@dataclass(frozen=True)
class FBeta(Metric):
    """The F-measure, (1 + β²)·TP / ((1 + β²)·TP + β²·FN + FP), from 0 to 1.

    Parameters
    ----------
    beta : float, default=1.0
        How many times as much recall matters as precision; above 0.

    Examples
    --------
    >>> from skthreshold.metrics import FBeta
    >>> FBeta(beta=2)(tp=6, fp=2, fn=2, tn=90)
    0.75
    """

    beta: float = 1.0

    def __post_init__(self) -> None:
        object.__setattr__(
            self, "beta", check_number(self.beta, "beta", 0, strict=True)
        )

    @property
    def name(self) -> str:
        return f"F{self.beta:g}"

    def _value(self, tp: ndarray, fp: ndarray, fn: ndarray, tn: ndarray) -> ndarray:
        hits = (1 + self.beta**2) * tp
        return ratio(hits, hits + self.beta**2 * fn + fp)


@dataclass(frozen=True)
class AM(Metric):
    """Balanced accuracy: the arithmetic mean of recall and specificity, from 0 to 1.

    Examples
    --------
    >>> from skthreshold.metrics import AM
    >>> AM()(tp=3, fp=50, fn=1, tn=50)
    0.625
    """

    @property
    def name(self) -> str:
        return "balanced accuracy"

    def _value(self, tp: ndarray, fp: ndarray, fn: ndarray, tn: ndarray) -> ndarray:
        return (ratio(tp, tp + fn) + ratio(tn, tn + fp)) / 2


@dataclass(frozen=True)
class WeightedAccuracy(Metric):
    """The weighted mean of the two classes' rates, w·TPR + (1 − w)·TNR.

    Parameters
    ----------
    w : float
        The weight of recall, from 0 to 1. At 0.5 this is `AM`.

    References
    ----------
    Le and Nguyen (2022), Mathematics 10(9):1410.

    Examples
    --------
    >>> from skthreshold.metrics import WeightedAccuracy
    >>> WeightedAccuracy(0.75)(tp=3, fp=50, fn=1, tn=50)
    0.6875
    """

    w: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "w", check_number(self.w, "w", 0, 1))

    @property
    def name(self) -> str:
        return f"weighted accuracy (w={self.w:g})"

    def _value(self, tp: ndarray, fp: ndarray, fn: ndarray, tn: ndarray) -> ndarray:
        return self.w * ratio(tp, tp + fn) + (1 - self.w) * ratio(tn, tn + fp)


@dataclass(frozen=True)
class Accuracy(Metric):
    """The share of right decisions, (TP + TN) / (TP + FP + FN + TN).

    Examples
    --------
    >>> from skthreshold.metrics import Accuracy
    >>> Accuracy()(tp=6, fp=2, fn=2, tn=90)
    0.96
    """

    @property
    def name(self) -> str:
        return "accuracy"

    def _value(self, tp: ndarray, fp: ndarray, fn: ndarray, tn: ndarray) -> ndarray:
        return ratio(tp + tn, tp + fp + fn + tn)


@dataclass(frozen=True)
class Jaccard(Metric):
    """The overlap of flagged and positive rows, TP / (TP + FP + FN), from 0 to 1.

    Examples
    --------
    >>> from skthreshold.metrics import Jaccard
    >>> Jaccard()(tp=6, fp=2, fn=2, tn=90)
    0.6
    """

    def _value(self, tp: ndarray, fp: ndarray, fn: ndarray, tn: ndarray) -> ndarray:
        return ratio(tp, tp + fp + fn)


@dataclass(frozen=True)
class GMean(Metric):
    """The geometric mean of recall and specificity, from 0 to 1.

    Examples
    --------
    >>> from skthreshold.metrics import GMean
    >>> GMean()(tp=4, fp=75, fn=0, tn=25)
    0.5
    """

    @property
    def name(self) -> str:
        return "G-mean"

    def _value(self, tp: ndarray, fp: ndarray, fn: ndarray, tn: ndarray) -> ndarray:
        return np.sqrt(ratio(tp, tp + fn) * ratio(tn, tn + fp))


class _AgainstChance(Metric):
    """A difference of terms up to 1 in size that is 0 for a guess."""

    @property
    def _term_size(self) -> float:
        return 1.0


@dataclass(frozen=True)
class Youden(_AgainstChance):
    """Youden's J: recall + specificity − 1, from −1 to 1.

    Examples
    --------
    >>> from skthreshold.metrics import Youden
    >>> Youden()(tp=3, fp=50, fn=1, tn=50)
    0.25
    """

    def _value(self, tp: ndarray, fp: ndarray, fn: ndarray, tn: ndarray) -> ndarray:
        return ratio(tp, tp + fn) - ratio(fp, tn + fp)


@dataclass(frozen=True)
class MCC(_AgainstChance):
    """Matthews' correlation between labels and decisions, from −1 to 1.

    It is (TP·TN − FP·FN) over the root of the product of the matrix's four margins.

    Examples
    --------
    >>> from skthreshold.metrics import MCC
    >>> MCC()(tp=3, fp=1, fn=1, tn=3)
    0.5
    """

    def _value(self, tp: ndarray, fp: ndarray, fn: ndarray, tn: ndarray) -> ndarray:
        tp, fp, fn, tn = as_fractions(tp, fp, fn, tn)
        margins = (tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)
        return ratio(tp * tn - fp * fn, np.sqrt(margins))


@dataclass(frozen=True)
class Kappa(_AgainstChance):
    """Cohen's kappa: (accuracy − chance) / (1 − chance), from −1 to 1.

    Examples
    --------
    >>> from skthreshold.metrics import Kappa
    >>> Kappa()(tp=3, fp=1, fn=1, tn=3)
    0.5
    """

    def _value(self, tp: ndarray, fp: ndarray, fn: ndarray, tn: ndarray) -> ndarray:
        tp, fp, fn, tn = as_fractions(tp, fp, fn, tn)
        chance_errors = (tp + fp) * (fp + tn) + (tp + fn) * (fn + tn)
        return ratio(2 * (tp * tn - fp * fn), chance_errors)
