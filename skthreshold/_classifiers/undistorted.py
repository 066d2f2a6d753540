"""The wrapper that makes a model's probabilities real."""

from typing import Any, Self

from numpy import ndarray
from numpy.typing import ArrayLike

from .._functions.predictions import score_accuracy
from .._models.data import read_data
from .._models.untrained import read_classes_for
from .._typing import Cv, Features, Model, Seed
from ..losses import Loss
from .atomic import atomic
from .calibrated import CalibratedWrapper


class UndistortedClassifier(CalibratedWrapper):
    """Make ``predict_proba`` real where weights, resampling or the loss distort it.

    A formula undoes the known distortion. It holds for a model near its loss's
    minimiser and harms an overfitted one, so by default it is then corrected on
    out-of-fold rows. With two classes the ranking of rows does not change.

    Parameters
    ----------
    estimator : classifier, FrozenEstimator, Precomputed or "precomputed"
        Any classifier, pipeline or search. For a frozen one, all rows serve the
        correction, and their class shares stand for those of its training rows.
        With `Precomputed`, X holds a score for ``classes_[1]`` or one for each class.
    loss : "auto", str or Loss, default="auto"
        The loss that the model was trained on. ``"auto"`` recognises this library's
        losses and objectives, and otherwise takes ``predict_proba`` as cross-entropy's.
    pos_weight : "auto", float or array-like, default="auto"
        The factor by which training inflated the odds of ``classes_[1]``, or a factor
        for each class. ``"auto"`` reads ``class_weight``, ``scale_pos_weight``,
        ``is_unbalance`` and imbalanced-learn's samplers.
    method : {"auto", "analytic", "fitted"}, default="auto"
        ``"analytic"`` applies the formula alone, at the cost of one fit. ``"fitted"``
        corrects it. ``"auto"`` corrects it unless the commonest class, or the rest
        together, has fewer than 10 rows.
    cv, train_weight, align, n_jobs, random_state, verbose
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
        estimator: Model,
        *,
        loss: str | Loss = "auto",
        pos_weight: ArrayLike = "auto",
        method: str = "auto",
        cv: Cv = 5,
        train_weight: str | None = "same",
        align: str | bool = "auto",
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.loss = loss
        self.pos_weight = pos_weight
        self.method = method
        self.cv = cv
        self.train_weight = train_weight
        self.align = align
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @atomic
    def fit(
        self,
        X: Features,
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
        data = read_data(
            X, y, read_classes_for(self.estimator, y), sample_weight, groups
        )
        data.target.require_all(data.totals())
        evidence = self._fit_distorted(
            data, params, loss=self.loss, pos_weight=self.pos_weight, method=self.method
        )
        self._calibration = self._calibrate(evidence, self.method)
        formula = self._calibration.formula
        factors = formula.class_weights / formula.class_weights[0]
        self.loss_ = formula.loss
        self.pos_weight_ = float(factors[1]) if len(factors) == 2 else factors
        self.method_ = "analytic" if self._calibration.correction is None else "fitted"
        return self

    def predict_proba(self, X: Features) -> ndarray:
        """Return the real probability of each class.

        Parameters
        ----------
        X : as in `fit`

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
        """
        scores = self.model_scores(X)
        return self._calibration.probabilities(scores)

    def own_probabilities(self, X: Features) -> ndarray:
        """Return the inner model's probabilities, or the softmax of its margins.

        Parameters
        ----------
        X : as in `fit`

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Uncorrected, for comparison with `predict_proba`.
        """
        scores = self.model_scores(X)
        if self._model.output.scale == "marker":
            raise ValueError(
                "A marker has no probabilities of its own to compare. Use "
                "predict_proba, and draw it with scikit-learn's CalibrationDisplay."
            )
        return self._calibration.uncorrected().probabilities(scores)

    def predict(self, X: Features) -> ndarray:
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

    def score(
        self, X: Features, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> float:
        """Return the accuracy.

        Parameters
        ----------
        X, y, sample_weight : as in `fit`

        Returns
        -------
        float
        """
        return score_accuracy(self, X, y, sample_weight)
