"""The wrapper that makes a model's probabilities real."""

from typing import Any, Self

from numpy import ndarray
from numpy.typing import ArrayLike

from .._checks import as_groups, as_weights, check_aligned
from ._decisions import score_accuracy
from ._real import RealProbabilityWrapper, as_probabilities
from ._targets import read_target
from ._wrapper import atomic


class UndistortedClassifier(RealProbabilityWrapper):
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
        self._fit_real(
            *(X, labels, classes, as_weights(sample_weight), as_groups(groups), params),
            loss=self.loss,
            pos_weight=self.pos_weight,
            method=self.method,
        )
        fitted = self._members[0].model
        factors = fitted.class_weights_ / fitted.class_weights_[0]
        self.loss_ = fitted.loss_
        self.pos_weight_ = float(factors[1]) if len(classes) == 2 else factors
        self.method_ = "analytic" if self._correction is None else "fitted"
        return self

    def predict_proba(self, X: Any) -> ndarray:
        """Return the real probability of each class.

        Parameters
        ----------
        X : as in `fit`

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
        """
        return as_probabilities(self._real_logs(X))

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

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy.

        Parameters
        ----------
        X, y, sample_weight : as in `fit`

        Returns
        -------
        float
        """
        return score_accuracy(self, X, y, sample_weight)
