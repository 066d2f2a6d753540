"""The classifier with a tuned threshold for each of many labels."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy import ndarray
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from .._checks import as_groups, check_aligned, check_choice, warn
from .._checks._label_matrix import align_labels, as_label_matrix, is_label_matrix
from .._checks._labels import has_usual_positive
from .._checks._messages import listing
from .._crossfit._anatomy import needs_training
from .._crossfit._folds import mean_of
from .._crossfit._labelwise import LabelReader, Labelwise
from .._crossfit._readers import has_raw_probabilities
from .._crossfit._splits import Split
from .._search._goal import Goal, settle_goal
from .._search._label_cuts import LabelCuts, LabelSamples, by_label, choose_label_cuts
from .._search._label_report import MultilabelReport, report_on_labels
from .._search._sample import count_by_label
from ._doubts import warn_if_columns_uninformative
from ._margins import margins
from ._retuning import (
    FORMAT_VERSION,
    apply_settings,
    has_fresh_rows,
    json_labels,
    json_threshold,
)
from ._targets import encode_known, read_binary_target, require_target
from ._wrapper import Wrapper, atomic

_SETTINGS = ("metric", "average", "method")
_FEWEST_IN_A_STRATUM = 5


def _rarest_label(present: ndarray) -> ndarray:
    """Number the rows by their rarest label, so that folds share out rare labels."""
    by_rarity = present[:, np.argsort(present.sum(axis=0), kind="stable")]
    strata = np.where(by_rarity.any(axis=1), by_rarity.argmax(axis=1), -1)
    _, strata, sizes = np.unique(strata, return_inverse=True, return_counts=True)
    if len(sizes) == 2 and present.shape[1] > 1 and sizes.min() < _FEWEST_IN_A_STRATUM:
        return np.zeros_like(strata)  # or they would be taken for two classes
    return strata


def _warn_if_label_is_a_guess(classes: ndarray, goal: Goal) -> None:
    # Not an error as elsewhere: scikit-learn's contract lets a target have any labels.
    if not (has_usual_positive(classes) or goal.needs_no_positive_label()):
        warn(
            f"y has the classes {listing(classes)}, and the greater one, "
            f"{listing(classes[1:])}, is taken for the label. To choose, pass y as "
            "booleans, or use ThresholdClassifier with pos_label."
        )


def _has_probabilities(wrapper: Any) -> bool:
    model = wrapper.estimator
    return hasattr(model, "predict_proba") and not has_raw_probabilities(model)


class MultilabelThresholdClassifier(Wrapper):
    """Tune a threshold for each label of a multilabel problem, or one for all.

    Parameters
    ----------
    estimator : classifier, FrozenEstimator or "precomputed"
        A multilabel model, or a binary one of which a copy is fitted for each label.
        With ``"precomputed"``, X is a matrix with a column of scores for each label;
        data frames are matched by their column names.
    metric : str, Metric or callable, default="f1"
        A binary metric, as in `ThresholdClassifier`.
    average : {"macro", "micro"}, default="macro"
        ``"macro"`` maximises the mean of the labels' metrics, with a cut for each.
        ``"micro"`` maximises the metric of the summed counts, with one shared cut.
    method : {"smooth", "exact"}, default="smooth"
        ``"smooth"`` also lets rare labels borrow strength from the others. ``"exact"``
        tends to flag a rare label on nearly every row.
    train_weight : {"same", None}, default="same"
        Whether the model is trained with ``sample_weight``.
    cv, refit, response_method, n_jobs, random_state, verbose
        As in `ThresholdClassifier`. Folds are stratified by each row's rarest label.

    Attributes
    ----------
    best_thresholds_ : ndarray of shape (n_labels,)
        A label without held-out rows of both classes gets the shared cut.
    best_score_ : float
        The averaged metric on the held-out rows.
    classes_ : ndarray
        The labels' names or column numbers; for a 1-D target its two classes, of which
        the greater is the label.
    label_names_ : ndarray of shape (n_labels,)
        A data frame's column names, or else the column numbers.
    estimator_ : classifier
        With ``refit=False`` there is ``estimators_`` instead.
    response_method_ : str

    Examples
    --------
    >>> from sklearn.datasets import make_multilabel_classification
    >>> from sklearn.naive_bayes import MultinomialNB
    >>> from skthreshold import MultilabelThresholdClassifier
    >>> X, y = make_multilabel_classification(300, n_classes=4, random_state=0)
    >>> MultilabelThresholdClassifier(MultinomialNB()).fit(X, y).predict(X).shape
    (300, 4)
    """

    def __init__(
        self,
        estimator: Any,
        *,
        metric: Any = "f1",
        average: str = "macro",
        method: str = "smooth",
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
        self.average = average
        self.method = method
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
        y: Any,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        **params: Any,
    ) -> Self:
        """Train the model and choose the cuts on held-out rows.

        Parameters
        ----------
        X, sample_weight, groups, **params
            As in `ThresholdClassifier.fit`.
        y : array-like, data frame or sparse matrix of shape (n_samples, n_labels)
            1 where a row has a label. A binary 1-D target is one label.

        Returns
        -------
        self
        """
        require_target(y)
        check_aligned(X=X, y=y, sample_weight=sample_weight, groups=groups)
        check_choice(self.train_weight, "train_weight", ("same", None))
        present = self._read_first_target(y)
        goal = self._settle_goal()
        weights = goal.check_weights(sample_weight, len(present))
        group_codes = as_groups(groups)
        if self._is_flat:
            self._check_frozen_classes(self.classes_)
            _warn_if_label_is_a_guess(self.classes_, goal)
        elif not needs_training(self.estimator):
            self._check_frozen_labels()
        trains = needs_training(self.estimator)
        held = self._cross_fit(
            *(X, present, weights, group_codes, params),
            reader=LabelReader(self.response_method),
            strata=_rarest_label(present) if trains else np.zeros(len(present), bool),
            estimator=Labelwise(self.estimator, self.n_jobs, sparse.issparse(y)),
            names=self.classes_ if self._is_flat else self._names,
        )
        self.response_method_ = self._members[0].reader.method
        totals = count_by_label(present, present, weights)
        self._class_totals = totals[0], totals[3]
        samples = LabelSamples(
            by_label(present, held.rows),
            by_label(held.scores),
            held.of(weights),
            held.groups(group_codes),
        )
        self._adopt(self._choose(samples, goal))
        self._warn_of_scarce_labels(present, held.splits)
        warn_if_columns_uninformative(held.of(present), held.scores, held.of(weights))
        return self

    def _check_frozen_labels(self) -> None:
        known = getattr(self.estimator, "label_names_", np.empty(0))
        if known.dtype.kind != "O" or self._names is None:
            return
        if known.tolist() != self._names.tolist():
            raise ValueError(
                f"The frozen model was fitted on the labels {listing(known)}, but y "
                f"has {listing(self._names)}. Pass the same columns, in that order."
            )

    def _read_first_target(self, y: Any) -> ndarray:
        self._is_flat = not is_label_matrix(y)
        self._sparse_type = type(y.tocsr()) if sparse.issparse(y) else None
        self._names: ndarray | None = None
        if self._is_flat:
            labels, self.classes_ = read_binary_target(y)
            self.label_names_ = self.classes_[1:]
            return (labels == self.classes_[1])[:, None]
        target = as_label_matrix(y)
        self._names = target.names
        self._spelling = np.array([target.absent, 1]).astype(target.dtype)
        numbers = np.arange(target.present.shape[1])
        self.classes_ = self.label_names_ = (
            numbers if target.names is None else target.names
        )
        return target.present

    def _read_target(self, y: Any) -> ndarray:
        if self._is_flat:
            return (encode_known(y, self.classes_) == 1)[:, None]
        return align_labels(as_label_matrix(y), len(self.classes_), self._names)

    def _settle_goal(self) -> Goal:
        check_choice(self.average, "average", ("macro", "micro"))
        return settle_goal(np.array([0, 1]), 1, self.metric, method=self.method)[0]

    def _check_splits(self, splits: list[Split], strata: ndarray) -> None:
        """Accept any splits: a label may be missing from some."""

    def _choose(self, samples: LabelSamples, goal: Goal) -> LabelCuts:
        reader: Any = self._members[0].reader
        return choose_label_cuts(
            samples,
            goal,
            self.average,
            self._class_totals,
            reader.gives_probabilities,
        )

    def _adopt(self, cuts: LabelCuts) -> None:
        self._cuts = cuts
        self.best_thresholds_ = cuts.thresholds()
        self.best_score_ = cuts.averaged(cuts.counts)

    def _warn_of_scarce_labels(self, present: ndarray, splits: list[Split]) -> None:
        scarce = self._cuts.one_class.copy()
        for train, _ in splits:
            seen = present[train]
            scarce |= seen.all(axis=0) | ~seen.any(axis=0)
        if scarce.any():
            warn(
                f"{scarce.sum()} of {len(scarce)} labels have no positive row, or no "
                "negative one, in the held-out rows or in some fold's training rows: "
                f"{listing(self.label_names_[scarce])}. Their cuts lean on the other "
                "labels; collect more rows of them, or drop them."
            )

    @atomic
    def retune(
        self,
        X: Any = None,
        y: Any = None,
        *,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        **params: Any,
    ) -> Self:
        """Choose the cuts again, for new settings or on fresh rows, without training.

        Parameters
        ----------
        X, y, sample_weight, groups : optional
            Labelled rows that the model has not seen. They replace the stored ones,
            and are needed if more than 100,000 rows were held out.
        **params
            New values of `metric`, `average` or `method`.

        Returns
        -------
        self
            Changed in place; or not at all, if the call fails.
        """
        self._check_fitted()
        apply_settings(self, params, _SETTINGS)
        goal = self._settle_goal()
        if not has_fresh_rows(X, y, sample_weight, groups):
            self._adopt(self._cuts.retuned(goal, self.average, self._class_totals))
            return self
        check_aligned(X=X, y=y, sample_weight=sample_weight, groups=groups)
        present = self._read_target(y)
        weights = goal.check_weights(sample_weight, len(present))
        scores = self._scores(X)
        samples = LabelSamples(
            by_label(present),
            by_label(scores),
            None if weights is None else weights.copy(),
            as_groups(groups),
        )
        self._adopt(self._choose(samples, goal))
        self._warn_of_scarce_labels(present, [])
        warn_if_columns_uninformative(present, scores, weights)
        return self

    def _flag(self, X: Any) -> ndarray:
        scores = self._scores(X)
        return scores >= self.best_thresholds_.astype(scores.dtype)

    def predict(self, X: Any) -> Any:
        """Return the labels whose scores reach their thresholds.

        Parameters
        ----------
        X : as in `fit`

        Returns
        -------
        ndarray or sparse matrix, in the form of the target that `fit` saw
        """
        flagged = self._flag(X)
        if self._is_flat:
            return self.classes_.take(flagged[:, 0])
        if self._sparse_type is not None:
            return self._sparse_type(flagged, dtype=self._spelling.dtype)
        return self._spelling.take(flagged)

    def decision_function(self, X: Any) -> ndarray:
        """Return each score minus its threshold, positive where the label is given.

        Parameters
        ----------
        X : as in `fit`

        Returns
        -------
        ndarray of shape (n_samples, n_labels), or (n_samples,) for a 1-D target
        """
        columns = zip(self._scores(X).T, self.best_thresholds_.tolist(), strict=True)
        distances = [margins(*column, self._cuts.span) for column in columns]
        return distances[0] if self._is_flat else np.column_stack(distances)

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any) -> ndarray:
        """Return the model's own probability of each label, in one matrix.

        Parameters
        ----------
        X : as in `fit`

        Returns
        -------
        ndarray of shape (n_samples, n_labels), or (n_samples, 2) for a 1-D target
        """
        self._check_fitted()
        reader = LabelReader("predict_proba")
        p = mean_of(self._members, lambda m: replace(m, reader=reader).scores(X))
        return np.column_stack([1 - p, p]) if self._is_flat else p

    def score(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> float:
        """Return the averaged metric that the thresholds were tuned for.

        Parameters
        ----------
        X, y, sample_weight : as in `fit`

        Returns
        -------
        float
        """
        self._check_fitted()
        check_aligned(X=X, y=y, sample_weight=sample_weight)
        present = self._read_target(y)
        weights = self._cuts.goals[0].check_weights(sample_weight, len(present))
        return self._cuts.averaged(count_by_label(present, self._flag(X), weights))

    def report(self, level: float = 0.95) -> MultilabelReport:
        """Describe the cuts, with a row for each label.

        Parameters
        ----------
        level : float, default=0.95
            The level of the intervals.

        Returns
        -------
        MultilabelReport
            Prints as a table, and as HTML in a notebook.
        """
        self._check_fitted()
        return report_on_labels(self._cuts, self.label_names_.tolist(), level)

    def to_dict(self) -> dict[str, Any]:
        """Return the decision rule as strict JSON data, for a service in any language.

        Returns
        -------
        dict
            ``format_version``, ``labels``, ``thresholds`` (one for each label, with
            ``"inf"`` and ``"-inf"`` as text) and ``response_method``.
        """
        self._check_fitted()
        return {
            "format_version": FORMAT_VERSION,
            "labels": json_labels(self.label_names_),
            "thresholds": list(map(json_threshold, self.best_thresholds_)),
            "response_method": self.response_method_,
        }

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.classifier_tags.multi_label = True
        return tags
