"""A model's outputs against the real probabilities."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy import ndarray
from numpy.typing import ArrayLike
from scipy.special import expit
from sklearn.utils.validation import check_is_fitted

from .._classifiers.calibrator import DistortionCalibrator
from .._classifiers.undistorted import UndistortedClassifier
from .._counts.sample import Sample
from .._evidence.target import encode_known
from .._functions.arguments import read_rows
from .._typing import Features, Label
from .._validation import (
    as_weights,
    check_aligned,
    check_choice,
    check_number,
    require_two_classes,
)
from ..losses import Loss
from ..losses._names import as_loss
from ._shared import BLUE, GREY, VERMILION, add_legend, axes_or_new

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Points = tuple[ndarray, ndarray]


@dataclass(eq=False, repr=False, kw_only=True)
class DistortionDisplay:
    """A loss's distortion curve, and reliability before and after correction.

    A model near its loss's minimiser follows the curve; real probabilities follow the
    diagonal. A model's output is the sigmoid of its margin. Make one with `from_loss`,
    `from_predictions` or `from_estimator`.

    Parameters
    ----------
    curve : pair of ndarray, optional
        Outputs, and the real probabilities that they stand for by the formula.
    before, after : pair of ndarray, optional
        For each occupied bin of outputs: the mean output, or the mean corrected
        probability, and the share of positives. Both use the same bins of rows.
    name : str
        The curve's label.

    Attributes
    ----------
    ax_, figure_ : matplotlib Axes and Figure
    line_, before_, after_ : matplotlib Line2D or None

    Examples
    --------
    >>> from skthreshold.plot import DistortionDisplay
    >>> DistortionDisplay.from_loss("focal", pos_weight=10).name
    'Formula: focal loss, weight 10'
    """

    curve: Points | None = None
    before: Points | None = None
    after: Points | None = None
    name: str = "Formula"

    @classmethod
    def from_loss(
        cls,
        loss: str | Loss = "logistic",
        *,
        pos_weight: float = 1.0,
        ax: "Axes | None" = None,
    ) -> Self:
        """Draw the distortion that a loss and a class weight cause.

        Parameters
        ----------
        loss : str or Loss, default="logistic"
            An invertible loss.
        pos_weight : float, default=1.0
            The factor by which weights or resampling inflate the positives' odds.
        ax : matplotlib Axes, optional
            By default those of a new figure.

        Returns
        -------
        DistortionDisplay
        """
        return cls(**_formula(loss, pos_weight)).plot(ax)

    @classmethod
    def from_predictions(
        cls,
        y_true: ArrayLike,
        y_score: ArrayLike,
        *,
        loss: str | Loss = "logistic",
        pos_weight: float = 1.0,
        scale: str = "probability",
        sample_weight: ArrayLike | None = None,
        pos_label: Label | None = None,
        n_bins: int = 10,
        strategy: str = "uniform",
        ax: "Axes | None" = None,
    ) -> Self:
        """Draw the reliability of some outputs, before and after the formula.

        Parameters
        ----------
        y_true, y_score, sample_weight, pos_label
            As in `threshold_curve`, with the model's uncorrected outputs as scores.
        loss, pos_weight, ax
            As in `from_loss`.
        scale : {"probability", "margin"}, default="probability"
            Whether `y_score` holds the sigmoid of the margin, or the margin itself.
        n_bins : int, default=10
        strategy : {"uniform", "quantile"}, default="uniform"
            Whether the bins of outputs have equal widths or equal numbers of rows.

        Returns
        -------
        DistortionDisplay
        """
        formula = _formula(loss, pos_weight)
        check_aligned(y_true=y_true, y_score=y_score, sample_weight=sample_weight)
        rows, *_ = read_rows(y_true, y_score, sample_weight, pos_label, "recall")
        calibrator = DistortionCalibrator(loss, pos_weight=pos_weight, scale=scale)
        real = calibrator.fit(rows.scores).transform(rows.scores)
        if scale == "margin":
            rows = Sample(rows.positive, expit(rows.scores), rows.weights)
        return cls(**formula, **_reliability(rows, real, n_bins, strategy)).plot(ax)

    @classmethod
    def from_estimator(
        cls,
        estimator: UndistortedClassifier,
        X: Features,
        y: ArrayLike,
        *,
        sample_weight: ArrayLike | None = None,
        n_bins: int = 10,
        strategy: str = "uniform",
        ax: "Axes | None" = None,
    ) -> Self:
        """Draw the reliability of an `UndistortedClassifier` and of its inner model.

        The curve is left out where the loss is unknown or cannot be inverted.

        Parameters
        ----------
        estimator : UndistortedClassifier
            Fitted on two classes. The probabilities are those of ``classes_[1]``.
        X, y, sample_weight
            Rows that it has not seen.
        n_bins, strategy, ax
            As in `from_predictions`.

        Returns
        -------
        DistortionDisplay
        """
        if not isinstance(estimator, UndistortedClassifier):
            raise TypeError(
                f"estimator must be an UndistortedClassifier; got a "
                f"{type(estimator).__name__}. Wrap it in one, or use from_predictions."
            )
        check_is_fitted(estimator)
        require_two_classes(estimator.classes_, "The model's classes_")
        check_aligned(X=X, y=y, sample_weight=sample_weight)
        positive = encode_known(y, estimator.classes_) == 1
        outputs, loss = estimator.own_probabilities(X)[:, 1], estimator.loss_
        rows = Sample(positive, outputs, as_weights(sample_weight))
        parts = _reliability(rows, estimator.predict_proba(X)[:, 1], n_bins, strategy)
        if loss is not None and loss.invertible:
            parts |= _formula(loss, estimator.pos_weight_)
        return cls(**parts).plot(ax)

    def plot(self, ax: "Axes | None" = None, **kwargs: Any) -> Self:
        """Draw the stored curves.

        Parameters
        ----------
        ax : matplotlib Axes, optional
        **kwargs
            Passed to matplotlib's ``plot`` for the distortion curve.

        Returns
        -------
        self
        """
        is_new, ax = ax is None, axes_or_new(ax, (6.0, 6.0))
        # Several losses may share the axes; they need one diagonal, and own styles.
        drawn = [line.get_gid() for line in ax.lines]
        if "diagonal" not in drawn:
            ax.plot(
                [0, 1], [0, 1], ":", color=GREY, label="Undistorted", gid="diagonal"
            )
        self.line_ = self.before_ = self.after_ = None
        if self.curve is not None:
            styles = [("k", "-"), (BLUE, "--"), (VERMILION, "-."), (GREY, (0, (8, 3)))]
            color, dashes = styles[drawn.count("formula") % len(styles)]
            (self.line_,) = ax.plot(
                *self.curve,
                color=color,
                linestyle=dashes,
                label=self.name,
                gid="formula",
            )
            self.line_.set(**kwargs)
        if self.before is not None:
            (self.before_,) = ax.plot(
                *self.before, "s--", color=VERMILION, mfc="w", label="Before correction"
            )
        if self.after is not None:
            (self.after_,) = ax.plot(
                *self.after, "o-", color=BLUE, label="After correction"
            )
        observed = "" if self.before is None else " (share of positives)"
        ax.set(xlabel="Predicted probability", ylabel=f"Real probability{observed}")
        add_legend(ax, below=is_new)
        self.ax_, self.figure_ = ax, ax.figure
        return self


def _formula(loss: str | Loss, pos_weight: object) -> dict[str, Any]:
    """Return the distortion curve and its name."""
    loss, weight = as_loss(loss), check_number(pos_weight, "pos_weight", 0, strict=True)
    calibrator = DistortionCalibrator(loss, pos_weight=weight).fit([0.5])
    # Even steps along both axes, since a heavy weight makes the curve steep.
    steps = np.linspace(0, 1, 201)
    outputs = np.union1d(steps, calibrator.inverse_transform(steps))
    return {
        "curve": (outputs, calibrator.transform(outputs)),
        "name": f"Formula: {loss.name} loss, weight {weight:.3g}",
    }


def _reliability(
    rows: Sample, real: ndarray, n_bins: Any, strategy: str
) -> dict[str, Any]:
    """Bin rows by their outputs; return the points before and after correction."""
    check_choice(strategy, "strategy", ("uniform", "quantile"))
    if check_number(n_bins, "n_bins", 1) % 1:
        raise ValueError(f"n_bins must be a whole number; got {n_bins!r}.")
    edges = np.linspace(0, 1, int(n_bins) + 1)[1:-1]
    if strategy == "quantile":
        edges = np.quantile(rows.without_zero_weights().scores, edges)
    bins = edges.searchsorted(rows.scores)
    totals = np.bincount(bins, rows.weights)

    def means(values: ndarray) -> ndarray:
        sums = np.bincount(
            bins, values if rows.weights is None else values * rows.weights
        )
        return sums[totals > 0] / totals[totals > 0]

    shares = means(rows.positive)
    return {"before": (means(rows.scores), shares), "after": (means(real), shares)}
