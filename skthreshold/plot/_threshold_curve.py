"""The metric at every cut, and where the chosen one lies."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy import ndarray
from numpy.typing import ArrayLike

from .._checks import check_aligned, check_choice, check_number
from .._estimators._retuning import has_fresh_rows
from .._estimators._threshold import ThresholdClassifier
from .._search._arguments import read_rows
from .._search._black_box import BlackBox
from .._search._choose import allowed_cuts
from .._search._doubts import warn_if_uninformative
from .._search._sample import Sample
from .._search._tally import Tally, tally_sorted
from .._search._tuning import Tuning, tune
from .._search._uncertainty import is_resamplable
from ..metrics._rates import Rate
from ._shared import (
    BEST,
    BLUE,
    DRAWN_CUTS,
    GREY,
    HATCHED,
    SKY,
    add_legend,
    axes_or_new,
    score_rows,
)

_X_LABELS = {"threshold": "Threshold", "alert_rate": "Alert rate (share flagged)"}
_CUTS_FOR_BLACK_BOX = 100


class Cut(NamedTuple):
    """A threshold, the share of rows that it flags, and the metric there."""

    threshold: float
    alert_rate: float
    score: float


@dataclass(eq=False, repr=False, kw_only=True)
class ThresholdCurveDisplay:
    """The metric against the threshold or the alert rate.

    It marks the chosen cut, the interval for the best one, the default cut and the
    cuts that constraints rule out. Make one with `from_estimator` or
    `from_predictions`.

    Parameters
    ----------
    thresholds : ndarray
        At most a few thousand, descending from +inf to -inf.
    alert_rates, scores, allowed : ndarray
        At each threshold: the share of rows flagged, the metric, and whether the
        constraints are met.
    chosen, default : named tuple of threshold, alert_rate and score
        The tuned cut, and the one at a probability of 0.5 or a margin of 0.
    interval : pair of such tuples, or None
        The cuts at the interval's lower and upper threshold.
    level : float or None
    metric_name : str

    Attributes
    ----------
    ax_, figure_ : matplotlib Axes and Figure
    line_, chosen_, default_ : matplotlib Line2D
        The curve and the two markers.
    interval_, ruled_out_ : matplotlib artist or None

    Examples
    --------
    >>> from skthreshold.plot import ThresholdCurveDisplay
    >>> y, scores = [0, 0, 1, 0, 1, 1], [1, 2, 3, 4, 5, 6]
    >>> ThresholdCurveDisplay.from_predictions(y, scores, "f2").chosen.threshold
    2.5
    """

    thresholds: ndarray
    alert_rates: ndarray
    scores: ndarray
    allowed: ndarray
    chosen: Cut
    default: Cut
    interval: tuple[Cut, Cut] | None
    level: float | None
    metric_name: str

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any = None,
        y: ArrayLike | None = None,
        *,
        sample_weight: ArrayLike | None = None,
        metric: Any = None,
        pos_label: Any = None,
        x: str = "threshold",
        level: float | None = 0.95,
        ax: Any = None,
    ) -> Self:
        """Draw a fitted model's curve.

        Parameters
        ----------
        estimator : ThresholdClassifier or binary classifier
            A tuned model shows its own cut and interval. For any other, the best cut
            on X and y is found.
        X, y, sample_weight : optional
            Rows that the model has not seen. Without them, a tuned model's held-out
            rows are drawn.
        metric, pos_label : optional
            For a model that is not tuned; the default is balanced accuracy.
        x, level, ax
            As in `from_predictions`.

        Returns
        -------
        ThresholdCurveDisplay
        """
        is_fresh = has_fresh_rows(X, y, sample_weight, None)
        if not isinstance(estimator, ThresholdClassifier):
            if not is_fresh:
                raise ValueError(
                    "Only a ThresholdClassifier can be drawn from its held-out rows. "
                    f"Pass X and y that this {type(estimator).__name__} has not seen."
                )
            metric = "balanced_accuracy" if metric is None else metric
            rows = score_rows(estimator, X, y, sample_weight, pos_label, metric)
            return cls._of(tune(*rows), level).plot(ax, x=x)
        if metric is not None or pos_label is not None:
            raise ValueError(
                "A ThresholdClassifier is drawn with its own metric and pos_label. "
                "Leave them out; retune(metric=...) changes the metric."
            )
        estimator._check_fitted()
        tuning, fresh = estimator._tuning, None
        if is_fresh:
            positive, weights = estimator._read_rows(X, y, sample_weight, tuning.goal)
            sample = Sample(positive, estimator._scores(X), weights)
            fresh = tally_sorted(sample).checked()
        return cls._of(tuning, level, fresh).plot(ax, x=x)

    @classmethod
    def from_predictions(
        cls,
        y_true: ArrayLike,
        y_score: ArrayLike,
        metric: Any = "balanced_accuracy",
        *,
        sample_weight: ArrayLike | None = None,
        pos_label: Any = None,
        method: str = "exact",
        at_least: Mapping[Any, float] | None = None,
        at_most: Mapping[Any, float] | None = None,
        confidence: float | None = None,
        prevalence: float | None = None,
        x: str = "threshold",
        level: float | None = 0.95,
        ax: Any = None,
    ) -> Self:
        """Draw the curve of some scores, with the cut that `find_threshold` chooses.

        Parameters
        ----------
        y_true, y_score, metric, sample_weight, pos_label
            As in `find_threshold`. Scores within [0, 1] are taken for probabilities.
        method, at_least, at_most, confidence, prevalence
            As in `find_threshold`.
        x : {"threshold", "alert_rate"}, default="threshold"
            The horizontal axis.
        level : float or None, default=0.95
            The level of the interval. None, or a negative weight, leaves it out.
        ax : matplotlib Axes, optional
            By default those of a new figure.

        Returns
        -------
        ThresholdCurveDisplay
        """
        check_aligned(y_true=y_true, y_score=y_score, sample_weight=sample_weight)
        sample, goal, _, _ = read_rows(
            *(y_true, y_score, sample_weight, pos_label, metric),
            method=method,
            at_least=at_least,
            at_most=at_most,
            confidence=confidence,
            prevalence=prevalence,
        )
        tuning = tune(sample, goal)
        warn_if_uninformative(tuning.tally)
        return cls._of(tuning, level).plot(ax, x=x)

    @classmethod
    def _of(
        cls, tuning: Tuning, level: float | None, fresh: Tally | None = None
    ) -> Self:
        """Describe a tuned cut on the rows that chose it, or on fresh ones."""
        goal, tally = tuning.goal, fresh or tuning.tally

        def alert_rate(cuts: Any) -> Any:
            return Rate("alert_rate")(*goal.rescale(*tally.counts(cuts)))

        def describe(threshold: float, cut: int) -> Cut:
            score = goal.value(*tally.counts(cut))
            return Cut(threshold, float(alert_rate(cut)), float(score))

        interval = None
        if level is not None:
            level = check_number(level, "level", 0, 1, strict=True)
            if is_resamplable(tuning.tally):
                low, high = tuning.report(level).threshold_interval
                # The interval is open below: its lower end is a score left unflagged.
                interval = (
                    describe(low, int(np.count_nonzero(tally.low > low))),
                    describe(high, tally.cut_at(high)),
                )
        chosen, default = map(
            tally.cut_at, (tuning.threshold, tuning.default_threshold)
        )
        count = _CUTS_FOR_BLACK_BOX if isinstance(goal.metric, BlackBox) else DRAWN_CUTS
        cuts = _cuts_to_draw(tally, count, np.array([chosen, default]))
        if fresh is None:
            allowed = allowed_cuts(tally, goal, tuning.sample)[cuts]
        else:
            allowed = np.broadcast_to(goal.meets(*tally.counts(cuts)), cuts.shape)
        # Each cut is placed at the lowest score it flags, where the curve steps.
        thresholds = tally.low[cuts - 1].astype(np.float64)
        thresholds[[0, -1]] = np.inf, -np.inf
        thresholds[1] = np.nextafter(tally.high[:1], np.inf)[0]
        return cls(
            thresholds=thresholds,
            alert_rates=alert_rate(cuts),
            scores=goal.value(*tally.counts(cuts)),
            allowed=allowed,
            chosen=describe(tuning.threshold, chosen),
            default=describe(tuning.default_threshold, default),
            interval=interval,
            level=level,
            metric_name=goal.metric.name,
        )

    def plot(self, ax: Any = None, *, x: str = "threshold", **kwargs: Any) -> Self:
        """Draw the stored curve.

        Parameters
        ----------
        ax, x
            As in `from_predictions`.
        **kwargs
            Passed to matplotlib's ``plot`` for the curve.

        Returns
        -------
        self
        """
        check_choice(x, "x", tuple(_X_LABELS))
        is_new, ax = ax is None, axes_or_new(ax, (6.4, 4.8))
        by_threshold = x == "threshold"
        along = self.thresholds if by_threshold else self.alert_rates
        finite = np.append(along[np.isfinite(along)], getattr(self.default, x))
        # Infinite thresholds are drawn just beyond the scores.
        pad = 0.02 * (np.ptp(finite) or 1.0)
        edges = finite.min() - pad, finite.max() + pad
        along = np.clip(along, *edges)

        def place(cut: Cut) -> float:
            return float(np.clip(getattr(cut, x), *edges))

        def mark(cut: Cut, name: str, style: dict[str, Any]) -> Any:
            label = f"{name} cut {cut.threshold:.3g} (score {cut.score:#.3g})"
            return ax.plot([place(cut)], [cut.score], label=label, **style)[0]

        steps = "steps-post" if by_threshold else "default"
        (self.line_,) = ax.plot(along, self.scores, drawstyle=steps, color=BLUE)
        self.line_.set(**kwargs)
        self.chosen_ = mark(self.chosen, "Chosen", BEST)
        hollow = BEST | {"marker": "s", "ms": 7, "color": "w", "mec": GREY, "mew": 1.5}
        self.default_ = mark(self.default, "Default", hollow | {"zorder": 4})
        self.interval_ = self.ruled_out_ = None
        if self.interval is not None and self.level is not None:
            label = f"{100 * self.level:g}% interval for the best cut"
            ends = sorted(map(place, self.interval))
            self.interval_ = ax.axvspan(*ends, color=SKY, alpha=0.3, lw=0, label=label)
        if not self.allowed.all():
            changes = np.diff(~self.allowed, prepend=False, append=False)
            starts, stops = changes.nonzero()[0].reshape(-1, 2).T
            # A step reaches down from its threshold; a rate is ruled out on both sides.
            starts = starts if by_threshold else np.maximum(starts - 1, 0)
            a, b = along[starts], along[np.minimum(stops, len(along) - 1)]
            self.ruled_out_ = ax.broken_barh(
                np.column_stack([np.minimum(a, b), np.abs(a - b)]),
                (0, 1),
                transform=ax.get_xaxis_transform(),
                label="Ruled out by constraints",
                **HATCHED,
            )
        ax.set(xlabel=_X_LABELS[x], ylabel=self.metric_name)
        add_legend(ax, below=is_new)
        self.ax_, self.figure_ = ax, ax.figure
        return self


def _cuts_to_draw(tally: Tally, count: int, marked: ndarray) -> ndarray:
    """Pick cuts evenly along rows and scores; the outermost twice, for ±inf."""
    last, rising = len(tally.low), tally.low[::-1]
    finite = rising[np.isfinite(rising)]
    span = (float(finite[0]), float(finite[-1])) if len(finite) else (0.0, 0.0)
    even = last - rising.searchsorted(
        np.linspace(*span, count // 2, dtype=rising.dtype)
    )
    cuts = np.concatenate([tally.spread(count), even, marked, marked + 1])
    return np.concatenate([[0], np.unique(np.minimum(cuts, last)), [last]])
