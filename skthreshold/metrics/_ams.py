"""The approximate median significance of particle physics."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Self

import numpy as np
from numpy import ndarray

from .._validation import check_number
from ._base import Metric, ratio

# ((1 + r)·ln(1 + r) − r) / r² cancels for small r, where its series takes over.
_SERIES_BELOW = 0.05
_SERIES = [(-1) ** k / ((k + 1) * (k + 2)) for k in reversed(range(12))]


@dataclass(frozen=True)
class AMS(Metric):
    """The approximate median significance of a selection.

    With s = TP and b = FP, the weights of the selected signal and background, it is
    sqrt(2·((s + b + b_reg)·ln(1 + s/(b + b_reg)) − s)). It is NaN, and a search leaves
    the cut out, where s or b is negative or signal meets no background at all.

    Parameters
    ----------
    b_reg : float, default=10.0
        A constant added to the background, which steadies small selections.
    signal_total, background_total : float, optional
        The weight of each class in the full data. AMS grows with the total weight, so
        the classes of a fold or a subset are first rescaled to these totals. An
        estimator fills in those that are left out with the totals that ``fit`` saw.

    Examples
    --------
    >>> from skthreshold.metrics import AMS
    >>> round(AMS()(tp=250, fp=4500, fn=440, tn=400_000), 4)
    3.689
    """

    b_reg: float = 10.0
    _: KW_ONLY
    signal_total: float | None = None
    background_total: float | None = None
    _range = (0, np.inf)
    _takes_negative_weights = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "b_reg", check_number(self.b_reg, "b_reg", 0))
        for name in ("signal_total", "background_total"):
            if (total := getattr(self, name)) is not None:
                object.__setattr__(
                    self, name, check_number(total, name, 0, strict=True)
                )

    @property
    def _has_totals(self) -> bool:
        return self.signal_total is not None or self.background_total is not None

    def _with_default_totals(self, positives: float, negatives: float) -> Self:
        return replace(
            self,
            signal_total=self.signal_total or positives,
            background_total=self.background_total or negatives,
        )

    def _at_totals(self, *counts: ndarray) -> tuple[ndarray, ndarray]:
        s, b, fn, tn = counts
        if self.signal_total is not None:
            s = self.signal_total * ratio(s, s + fn)
        if self.background_total is not None:
            b = self.background_total * ratio(b, b + tn)
        return s, b

    def _value(self, tp: ndarray, fp: ndarray, fn: ndarray, tn: ndarray) -> ndarray:
        s, b = self._at_totals(tp, fp, fn, tn)
        background = b + self.b_reg
        with np.errstate(all="ignore"):
            r = s / background
            small = s * np.sqrt(2 * np.polyval(_SERIES, r) / background)
            large = np.sqrt(2 * background * ((1 + r) * np.log1p(r) - r))
        value = np.where(s == 0, 0.0, np.where(r < _SERIES_BELOW, small, large))
        return np.where((s < 0) | (b < 0), np.nan, value)
