"""What the functions on scores return."""

from dataclasses import dataclass, field
from typing import Any

from numpy import ndarray

from ._black_box import as_metric
from ._tally import Tally


@dataclass(frozen=True)
class ThresholdResult:
    """A chosen cut, as `find_threshold` returns it.

    Attributes
    ----------
    threshold : float
        Rows with ``score >= threshold`` are flagged. It is ``inf`` to flag nothing and
        ``-inf`` to flag everything.
    score : float
        The metric at this cut on the rows that chose it, so somewhat optimistic.
    tp, fp, fn, tn : float
        The weighted confusion counts at this cut, rescaled to any ``prevalence``.

    Examples
    --------
    >>> from skthreshold import find_threshold
    >>> find_threshold([0, 0, 1], [1, 2, 4])
    ThresholdResult(threshold=3.0, score=1.0, tp=1.0, fp=0.0, fn=0.0, tn=2.0)
    """

    threshold: float
    score: float
    tp: float
    fp: float
    fn: float
    tn: float


@dataclass(frozen=True, eq=False)
class ThresholdCurve:
    """Confusion counts along the cuts, as `threshold_curve` returns them.

    Attributes
    ----------
    thresholds : ndarray
        Descending from ``inf`` to ``-inf``.
    tp, fp, fn, tn : ndarray
        The weighted counts of ``score >= threshold`` at each threshold.

    Examples
    --------
    >>> from skthreshold import threshold_curve
    >>> threshold_curve([0, 0, 1], [1, 2, 4]).fp
    array([0., 0., 1., 2.])
    """

    thresholds: ndarray
    tp: ndarray
    fp: ndarray
    fn: ndarray
    tn: ndarray
    _labels: tuple[Any, Any] = field(default=(0, 1), repr=False)

    def metric(self, metric: Any) -> ndarray:
        """Return a metric at every threshold.

        Parameters
        ----------
        metric : str, Metric or callable
            As in `find_threshold`. A plain function or a scorer is called once for
            each threshold.

        Returns
        -------
        ndarray
        """
        return as_metric(metric, self._labels)(self.tp, self.fp, self.fn, self.tn)


@dataclass(frozen=True)
class ThresholdInterval:
    """Two intervals, as `threshold_interval` returns them.

    Attributes
    ----------
    threshold : (float, float)
        Where the best threshold for new rows lies.
    score : (float, float)
        The metric that the chosen cut will reach on new rows.

    Examples
    --------
    >>> from skthreshold import threshold_interval
    >>> threshold_interval([0, 0, 1, 1], [1, 2, 4, 5]).threshold
    (2.0, 4.0)
    """

    threshold: tuple[float, float]
    score: tuple[float, float]


def curve_of(tally: Tally, classes: ndarray, column: int) -> ThresholdCurve:
    """Present a tally to the user, read-only. `column` marks the positive class."""
    cuts = slice(tally.first_cut, None)
    arrays = [tally.thresholds()[cuts], *tally.counts(cuts)]
    for array in arrays:
        array.flags.writeable = False
    thresholds, tp, fp, fn, tn = arrays
    labels = tuple(classes[[1 - column, column]].tolist())
    return ThresholdCurve(thresholds, tp, fp, fn, tn, labels)
