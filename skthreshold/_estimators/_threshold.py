"""The binary classifier with a tuned threshold."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy import ndarray
from numpy.typing import ArrayLike
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from .._checks import as_groups, check_aligned, require_both_classes, warn
from .._crossfit._readers import BinaryReader
from .._search._choose import check_attainable
from .._search._doubts import warn_if_saturated, warn_if_uninformative
from .._search._goal import Goal, settle_goal
from .._search._report import Report
from .._search._results import curve_of
from .._search._sample import Sample, count_outcomes
from .._search._tuning import Tuning, tune
from ._margins import margins, score_span
from ._retuning import (
    FORMAT_VERSION,
    apply_settings,
    has_fresh_rows,
    json_labels,
    json_threshold,
    notes_on,
)
from ._targets import encode_known, read_binary_target
from ._wrapper import Wrapper, atomic, model_has

_SETTINGS = ("metric", "method", "at_least", "at_most", "confidence", "prevalence")


class ThresholdClassifier(Wrapper):
    """Train any binary classifier, then tune its threshold for the metric you mean.

    The scores of all held-out rows are pooled and one cut is chosen on them.

    Parameters
    ----------
    estimator : classifier, FrozenEstimator or "precomputed"
        Any classifier or pipeline. With a ``FrozenEstimator`` nothing is trained and
        all rows tune, so they must be new to the model. With ``"precomputed"``, X is
        one column of scores that rise towards `pos_label`.
    metric : str, Metric or callable, default="balanced_accuracy"
        A name or an object from `skthreshold.metrics`, a function
        ``f(y_true, y_pred)`` or a scikit-learn scorer. Greater is better.
    pos_label : label, optional
        The class to flag. By default 1 for labels 0/1, -1/1 and booleans; for other
        labels the greater one, if the metric treats both classes alike.
    method : {"smooth", "exact"}, default="smooth"
        ``"smooth"`` aims at the best cut on new rows; ``"exact"`` takes the best one on
        the held-out rows, noise included.
    at_least, at_most : dict, optional
        Bounds that the cut must meet, by the name of a rate or a metric:
        ``at_least={"recall": 0.9}``, ``at_most={"alert_rate": 0.01}``. Where no cut
        does, `InfeasibleError` gives the best that is reachable.
    confidence : float, optional
        The probability with which all bounds, which must be on rates, are to hold on
        new rows. Without it they hold on the tuning rows only.
    prevalence : float, optional
        The share of positives in deployment, where it differs from the sample's.
    cv : int, float, splitter or iterable of splits, default=5
        A count of stratified, unshuffled folds, a held-out fraction, or your own
        splits. A count or a fraction keeps each of the ``groups`` on one side.
    refit : bool, default=True
        Whether to train one model on all rows. If false, the models of the splits are
        kept and their scores averaged.
    train_weight : {"same", "balanced", None}, default="same"
        What the model is trained with: ``sample_weight``; the same with each class
        rescaled to half the total and a mean of 1; or no weights.
    response_method : {"auto", "predict_proba", "decision_function"}, default="auto"
        The model's scores. ``"auto"`` takes the first of the two that it has.
    n_jobs : int, optional
        How many models joblib trains at once.
    random_state : int or RandomState, optional
        Seeds the split when `cv` is a fraction.
    verbose : int, default=0
        If not 0, show progress over the fits: a bar where tqdm is installed.

    Attributes
    ----------
    best_threshold_ : float
        Rows with ``score >= best_threshold_`` are given `pos_label_`. The score is
        that of `response_method_`, oriented towards `pos_label_`.
    best_score_ : float
        The metric at that cut on the held-out rows.
    curve_ : ThresholdCurve
        The held-out counts along the cuts.
    estimator_ : classifier
        The model that predicts. With ``refit=False`` there is ``estimators_`` instead.
    classes_ : ndarray of shape (2,)
    pos_label_ : label
    response_method_ : str

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from sklearn.linear_model import LogisticRegression
    >>> from skthreshold import ThresholdClassifier
    >>> X, y = make_classification(1000, weights=[0.9], random_state=0)
    >>> model = ThresholdClassifier(LogisticRegression(), metric="f2").fit(X, y)
    >>> model.best_threshold_ < 0.5
    True
    """

    def __init__(
        self,
        estimator: Any,
        *,
        metric: Any = "balanced_accuracy",
        pos_label: Any = None,
        method: str = "smooth",
        at_least: Mapping[Any, float] | None = None,
        at_most: Mapping[Any, float] | None = None,
        confidence: float | None = None,
        prevalence: float | None = None,
        cv: Any = 5,
        refit: bool = True,
        train_weight: str | None = "same",
        response_method: str = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.metric = metric
        self.pos_label = pos_label
        self.method = method
        self.at_least = at_least
        self.at_most = at_most
        self.confidence = confidence
        self.prevalence = prevalence
        self.cv = cv
        self.refit = refit
        self.train_weight = train_weight
        self.response_method = response_method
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
        """Train the model and choose the cut on held-out rows.

        Parameters
        ----------
        X : array-like, data frame, sparse matrix or sequence
            Passed to the model unconverted.
        y : array-like of shape (n_samples,)
            Labels of two classes.
        sample_weight : array-like of shape (n_samples,), optional
            Weighs the metric, and the training as `train_weight` says. A row of weight
            zero takes no part in either.
        groups : array-like of shape (n_samples,), optional
            Marks rows that belong together, such as one patient's.
        **params
            Passed to the model's ``fit``, sliced where they have an entry a row.

        Returns
        -------
        self
        """
        labels, classes = read_binary_target(y)
        check_aligned(X=X, y=y, sample_weight=sample_weight, groups=groups)
        goal, column = self._settle_goal(classes)
        weights = goal.check_weights(sample_weight, len(labels))
        group_codes = as_groups(groups)
        positive = labels == classes[column]
        negatives, positives = np.bincount(positive, weights, minlength=2).tolist()
        require_both_classes(positives, negatives, "the rows of non-zero weight")
        self._check_frozen_classes(classes)
        check_attainable(goal, positive, weights)

        reader = BinaryReader(self.response_method, column)
        held = self._cross_fit(
            *(X, labels, weights, group_codes, params),
            reader=reader,
            strata=positive,
            names=classes,
        )
        self.classes_ = classes
        self.pos_label_ = classes[column : column + 1].tolist()[0]
        self.response_method_ = self._reader.method
        sample = Sample(
            held.of(positive),
            held.scores.copy(),
            held.of(weights),
            held.groups(group_codes),
        )
        self._class_totals = positives, negatives
        self._was_given_groups = groups is not None
        goal = goal.for_subsets_of(*self._class_totals)
        self._adopt(tune(sample, goal, self._reader.gives_probabilities))
        return self

    @atomic
    def retune(
        self,
        X: Any = None,
        y: ArrayLike | None = None,
        *,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        **params: Any,
    ) -> Self:
        """Choose the cut again, for new settings or on fresh rows, without training.

        Parameters
        ----------
        X, y, sample_weight, groups : optional
            Labelled rows that the model has not seen. They replace the stored ones.
        **params
            New values of `metric`, `method`, `at_least`, `at_most`, `confidence` or
            `prevalence`. One that is omitted stays, and None clears it.

        Returns
        -------
        self
            Changed in place; or not at all, if the call fails.
        """
        self._check_fitted()
        apply_settings(self, params, _SETTINGS)
        goal, column = self._settle_goal(self.classes_)
        if column != self._reader.column:
            raise ValueError("pos_label has changed since fit. Call fit again.")
        goal = goal.for_subsets_of(*self._class_totals)
        if not has_fresh_rows(X, y, sample_weight, groups):
            self._adopt(self._tuning.retuned(goal))
            return self
        positive, weights = self._read_rows(X, y, sample_weight, goal)
        check_aligned(y=y, groups=groups)
        sample = Sample(positive, self._scores(X), weights, as_groups(groups))
        # A copy, so that the caller's arrays may change later.
        sample = sample.take(np.arange(len(sample)))
        self._is_final_model = True
        self._adopt(tune(sample, goal, self._reader.gives_probabilities))
        return self

    def _settle_goal(self, classes: ndarray) -> tuple[Goal, int]:
        settings = {name: getattr(self, name) for name in _SETTINGS}
        return settle_goal(classes, self.pos_label, **settings)

    def _read_rows(
        self, X: Any, y: Any, sample_weight: Any, goal: Goal
    ) -> tuple[ndarray, ndarray | None]:
        check_aligned(X=X, y=y, sample_weight=sample_weight)
        positive = encode_known(y, self.classes_) == self._reader.column
        return positive, goal.check_weights(sample_weight, len(positive))

    @property
    def _reader(self) -> Any:
        return self._members[0].reader

    def _adopt(self, tuning: Tuning) -> None:
        self._tuning = tuning
        lost_groups = self._was_given_groups and not tuning.is_grouped
        if lost_groups and tuning.goal.confidence is not None:
            warn(
                "fit was given groups, but the rows given to retune have none, so the "
                "guarantee takes each row as independent. Pass their groups."
            )
        tally, cut, result = tuning.tally, tuning.cut, tuning.result
        self.best_threshold_, self.best_score_ = result.threshold, result.score
        self.curve_ = curve_of(tally, self.classes_, self._reader.column)
        self._span = score_span(tally)
        warn_if_uninformative(tally)
        has_margins = model_has("decision_function")(self)
        if self.response_method_ == "precomputed" or has_margins:
            warn_if_saturated(tally, cut, has_margins=has_margins)
        if cut in (0, len(tally.high)):
            warn(
                f"The tuned model flags {'every row' if cut else 'no row'}: no cut in "
                f"between does better for {tuning.goal.metric.name}. Check the metric "
                "and constraints, and that the model has learned something."
            )

    def _flag(self, X: Any) -> ndarray:
        return self._scores(X) >= self.best_threshold_

    def predict(self, X: Any) -> ndarray:
        """Return `pos_label_` where the score reaches the threshold, else the other.

        Parameters
        ----------
        X : as in `fit`

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        flagged = self._flag(X)
        return self.classes_.take(flagged if self._reader.column else ~flagged)

    def decision_function(self, X: Any) -> ndarray:
        """Return the score minus the threshold, positive for ``classes_[1]``.

        Parameters
        ----------
        X : as in `fit`

        Returns
        -------
        ndarray of shape (n_samples,)
            Finite and never zero, so that its sign always agrees with `predict`.
        """
        distance = margins(self._scores(X), self.best_threshold_, self._span)
        return distance if self._reader.column else -distance

    @available_if(model_has("predict_proba"))
    def predict_proba(self, X: Any) -> ndarray:
        """Return the model's own probabilities, which know nothing of the threshold.

        Parameters
        ----------
        X : as in `fit`

        Returns
        -------
        ndarray of shape (n_samples, 2)
        """
        return self._forward_probabilities(X)

    def score(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> float:
        """Return the metric that the threshold was tuned for.

        It is taken at `prevalence`, if that is set. Constraints play no part.

        Parameters
        ----------
        X, y, sample_weight : as in `fit`

        Returns
        -------
        float
        """
        self._check_fitted()
        goal = self._tuning.goal
        positive, weights = self._read_rows(X, y, sample_weight, goal)
        return goal.value(*count_outcomes(positive, self._flag(X), weights))

    def report(self, level: float = 0.95) -> Report:
        """Describe the cut, with error bars, from the stored held-out scores.

        Parameters
        ----------
        level : float, default=0.95
            The level of the intervals.

        Returns
        -------
        Report
            Prints as a table, and as HTML in a notebook.
        """
        self._check_fitted()
        tuning = self._tuning
        notes = notes_on(tuning.goal, self._is_final_model, tuning.is_grouped)
        return tuning.report(level, notes)

    def to_dict(self) -> dict[str, Any]:
        """Return the decision rule as strict JSON data, for a service in any language.

        Returns
        -------
        dict
            ``format_version``, ``threshold`` (the text ``"inf"`` or ``"-inf"`` if it
            is infinite), ``pos_label``, ``classes`` and ``response_method``.
        """
        self._check_fitted()
        classes = json_labels(self.classes_)
        return {
            "format_version": FORMAT_VERSION,
            "threshold": json_threshold(self.best_threshold_),
            "pos_label": classes[self._reader.column],
            "classes": classes,
            "response_method": self.response_method_,
        }

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
