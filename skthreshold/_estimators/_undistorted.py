"""The wrapper that makes a model's probabilities real."""

from typing import Any, Self

import numpy as np
from numpy import ndarray
from numpy.typing import ArrayLike
from scipy.special import expit

from .._calibration._corrections import fit_beta_correction, fit_softmax_correction
from .._calibration._distortion import read_loss
from .._calibration._formula import Formula, FormulaReader
from .._checks import (
    as_groups,
    as_weights,
    check_aligned,
    check_choice,
    check_number,
    require_two_classes,
)
from .._crossfit._anatomy import is_precomputed, needs_training
from .._search._sample import Sample
from ..losses import Logistic
from ..losses._names import as_loss
from ._wrapper import Wrapper, atomic, class_totals, read_target

# With fewer rows of a class, three fitted numbers add more noise than they remove.
_FEWEST_TO_CORRECT = 10


def _is_auto(setting: Any) -> bool:
    return isinstance(setting, str) and setting == "auto"


class UndistortedClassifier(Wrapper):
    """Make ``predict_proba`` real where weights, resampling or the loss distort it.

    A formula undoes the known distortion. It holds for a model near its loss's
    minimiser and harms an overfitted one, so by default it is then corrected on
    out-of-fold rows. With two classes the ranking of rows does not change.

    Parameters
    ----------
    estimator : classifier or FrozenEstimator
        Any classifier, pipeline or search. For a frozen one, all rows serve the
        correction, and their class shares stand for those of its training rows.
    loss : "auto", str or Loss, default="auto"
        The loss that the model was trained on. ``"auto"`` recognises this library's
        losses and objectives, and otherwise takes ``predict_proba`` as cross-entropy's.
    pos_weight : "auto", float or array-like, default="auto"
        The factor by which training inflated the odds of ``classes_[1]``, or a factor
        for each class. ``"auto"`` reads ``class_weight``, ``scale_pos_weight``,
        ``is_unbalance`` and imbalanced-learn's samplers.
    method : {"auto", "analytic", "fitted"}, default="auto"
        ``"analytic"`` applies the formula alone, at the cost of one fit. ``"fitted"``
        corrects it. ``"auto"`` corrects it unless a class has fewer than 10 rows.
    cv, train_weight, n_jobs, random_state, verbose
        As in `ThresholdClassifier`.

    Attributes
    ----------
    pos_weight_ : float, or ndarray for three or more classes
        The factor that was undone; for many classes, relative to the first.
    method_ : {"analytic", "fitted"}
    loss_ : Loss or None
        None for a custom objective that is not this library's.
    estimator_ : classifier
    classes_ : ndarray

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from sklearn.linear_model import LogisticRegression
    >>> from skthreshold import UndistortedClassifier
    >>> X, y = make_classification(2000, weights=[0.95], flip_y=0, random_state=0)
    >>> model = LogisticRegression(class_weight="balanced")
    >>> real = UndistortedClassifier(model).fit(X, y)
    >>> round(real.pos_weight_), round(float(real.predict_proba(X)[:, 1].mean()), 2)
    (19, 0.05)
    """

    def __init__(
        self,
        estimator: Any,
        *,
        loss: Any = "auto",
        pos_weight: Any = "auto",
        method: str = "auto",
        cv: Any = 5,
        train_weight: str | None = "same",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.loss = loss
        self.pos_weight = pos_weight
        self.method = method
        self.cv = cv
        self.train_weight = train_weight
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @atomic
    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        **params: Any,
    ) -> Self:
        """Train the model, read its distortion and learn the correction.

        Parameters
        ----------
        X, y, groups, **params
            As in `ThresholdClassifier.fit`, with two or more classes.
        sample_weight : array-like of shape (n_samples,), optional
            Describes the population in which the probabilities are to be real, so it
            is not undone.

        Returns
        -------
        self
        """
        labels, classes = read_target(y)
        check_aligned(X=X, y=y, sample_weight=sample_weight, groups=groups)
        weights, codes = as_weights(sample_weight), np.searchsorted(classes, labels)
        held = self._fit_formula(X, labels, classes, weights, as_groups(groups), params)
        self._correction: Any = None
        if self.method_ == "fitted" and len(classes) == 2:
            sample = Sample(held.of(codes) == 1, held.scores, held.of(weights))
            self._correction = fit_beta_correction(sample)
        elif self.method_ == "fitted":
            self._correction = fit_softmax_correction(
                held.scores, held.of(codes), held.of(weights)
            )
        return self

    def _fit_formula(
        self,
        X: Any,
        labels: ndarray,
        classes: ndarray,
        weights: ndarray | None,
        groups: ndarray | None,
        params: dict[str, Any],
    ) -> Any:
        check_choice(self.method, "method", ("auto", "analytic", "fitted"))
        if is_precomputed(self.estimator):
            raise ValueError("For stored scores use DistortionCalibrator.")
        require_two_classes(classes[:2], "y")
        self._check_frozen_classes(classes)
        codes = np.searchsorted(classes, labels)
        formula = self._formula(classes, codes, weights)
        scarce = np.bincount(codes, _as_row_counts(weights)).min() < _FEWEST_TO_CORRECT
        loss = formula.loss or read_loss(self.estimator)
        invertible = loss is not None and loss.invertible
        analytic = self.method == "analytic" or (
            self.method == "auto" and scarce and invertible
        )
        if analytic and loss is None:
            raise ValueError(
                "The model's training loss is unknown, so no formula undoes "
                'it. Name it with loss=, or use method="fitted".'
            )
        if analytic and loss:
            loss.inverse_link(0.0)  # raises, with the reason, if there is none
        held = self._cross_fit(
            *(X, labels, weights, groups, params),
            reader=FormulaReader("auto", as_start=not analytic),
            strata=codes,
            estimator=formula,
            hold_out=not analytic,
        )
        fitted = self._members[0].model
        factors = fitted.class_weights_ / fitted.class_weights_[0]
        self.classes_, self.loss_ = classes, fitted.loss_
        self.pos_weight_ = float(factors[1]) if len(classes) == 2 else factors
        self.method_ = "analytic" if analytic else "fitted"
        return held

    def _formula(
        self, classes: ndarray, codes: ndarray, weights: ndarray | None
    ) -> Formula:
        loss = None if _is_auto(self.loss) else as_loss(self.loss)
        if len(classes) > 2 and loss not in (None, Logistic()):
            raise ValueError(
                f"The {self.loss} loss is for two classes. With {len(classes)}, only "
                'class weights are undone: use loss="auto".'
            )
        totals = class_totals(codes, weights, classes)
        trained = {"balanced": np.ones(len(classes)), None: np.bincount(codes)}
        inflation = np.ones(len(classes))
        if needs_training(self.estimator):
            inflation = trained.get(self.train_weight, totals) / totals
        return Formula(self.estimator, classes, loss, self._factors(classes), inflation)

    def _factors(self, classes: ndarray) -> ndarray | None:
        if _is_auto(self.pos_weight):
            return None
        given = self.pos_weight if np.ndim(self.pos_weight) else [1.0, self.pos_weight]
        if len(given) != len(classes):
            raise ValueError(
                f'pos_weight must be "auto" or one factor for each of the '
                f"{len(classes)} classes; got {self.pos_weight!r}."
            )
        return np.array([check_number(w, "pos_weight", 0, strict=True) for w in given])

    def predict_proba(self, X: Any) -> ndarray:
        """Return the real probability of each class.

        Parameters
        ----------
        X : as in `fit`

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
        """
        logs = self._scores(X)
        if self._correction is not None:
            logs = self._correction.apply(logs)
        return np.exp(logs) if logs.ndim == 2 else expit(np.column_stack([-logs, logs]))

    def predict(self, X: Any) -> ndarray:
        """Return the class with the greatest real probability.

        Parameters
        ----------
        X : as in `fit`

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]


def _as_row_counts(weights: ndarray | None) -> ndarray | None:
    """Count whole-number weights as repeated rows, and other weights as one row."""
    if weights is None or (weights == np.round(weights)).all():
        return weights
    return 1.0 * (weights > 0)
