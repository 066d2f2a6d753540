"""The binary classifier that takes the cheaper action for each row."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy import ndarray
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from .._checks import (
    as_groups,
    as_weights,
    check_aligned,
    check_number,
    positive_index,
    require_both_classes,
    warn,
)
from .._search._goal import base_rate_factors
from .._search._sample import Sample
from .._search._tally import tally_sorted
from ._margins import margins, score_span
from ._real import RealProbabilityWrapper, as_probabilities
from ._row_costs import CostSources, RowCosts
from ._targets import encode_known, read_binary_target
from ._wrapper import atomic

# A row that saves exactly nothing is not worth an alert.
_LEAST_SAVING = float(np.finfo(np.float64).smallest_normal)
_ROUNDING = 1e-12


class CostClassifier(RealProbabilityWrapper):
    """Flag each row where that is cheaper, under costs that may differ by row.

    The model's probabilities are first made real, as by `UndistortedClassifier`. With
    p the probability of `pos_label`, flagging a row is expected to save
    ``p·(fn − tp) − (1 − p)·(fp − tn)``, and rows that save something are flagged.

    Parameters
    ----------
    estimator : classifier or FrozenEstimator
        Any classifier or pipeline. It gets all of X, cost columns included. With a
        ``FrozenEstimator`` nothing is trained, and the rows must be new to the model.
    fp, fn, tp, tn : float, str or callable, default=0
        The cost of a false alarm, a miss, a hit and a rightly ignored row: a number,
        the name of a column of X, or a function of X that returns one cost a row. A
        gain is a negative cost.
    at_most : dict, optional
        A review budget, ``{"alert_rate": r}``, spent on the greatest expected savings.
        It is a cut learned on held-out rows, not a quota: a row's decision does not
        depend on its batch, and new rows meet the rate only approximately.
    pos_label : label, optional
        The class to flag. By default 1 for labels 0/1, -1/1 and booleans; for other
        labels the greater one, if the settings treat both classes alike.
    prevalence : float, optional
        The share of `pos_label` in deployment, where it differs from the sample's. The
        probabilities, the budget and `score` are then those at that base rate.
    cv, train_weight, n_jobs, random_state, verbose
        As in `ThresholdClassifier`.

    Attributes
    ----------
    saving_threshold_ : float
        Rows are flagged whose expected saving is positive and at least this. It is 0
        unless the budget binds.
    estimator_ : classifier
    classes_ : ndarray of shape (2,)
    pos_label_ : label

    References
    ----------
    Elkan (2001). The foundations of cost-sensitive learning. IJCAI.

    Examples
    --------
    A miss costs the amount, here made up from a feature, and every alert costs 5.

    >>> import numpy as np
    >>> from sklearn.datasets import make_classification
    >>> from sklearn.linear_model import LogisticRegression
    >>> from skthreshold import CostClassifier
    >>> X, y = make_classification(1000, weights=[0.9], random_state=0)
    >>> def amount(X):
    ...     return 50 * np.exp(X[:, 0])
    >>> model = CostClassifier(LogisticRegression(), fn=amount, fp=5, tp=5).fit(X, y)
    >>> -model.score(X, y) < float(np.mean(y * amount(X)))  # cheaper than no alerts
    True
    """

    def __init__(
        self,
        estimator: Any,
        *,
        fp: Any = 0,
        fn: Any = 0,
        tp: Any = 0,
        tn: Any = 0,
        at_most: Mapping[str, float] | None = None,
        pos_label: Any = None,
        prevalence: float | None = None,
        cv: Any = 5,
        train_weight: str | None = "same",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.fp = fp
        self.fn = fn
        self.tp = tp
        self.tn = tn
        self.at_most = at_most
        self.pos_label = pos_label
        self.prevalence = prevalence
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
        """Train the model, make its probabilities real and learn the budget's cut.

        Parameters
        ----------
        X, y, groups, **params
            As in `ThresholdClassifier.fit`.
        sample_weight : array-like of shape (n_samples,), optional
            How many rows of the population each row stands for; not its cost.

        Returns
        -------
        self
        """
        labels, classes = read_binary_target(y)
        check_aligned(X=X, y=y, sample_weight=sample_weight, groups=groups)
        weights, budget = as_weights(sample_weight), _read_budget(self.at_most)
        self._prevalence = self.prevalence
        if self.prevalence is not None:
            check_number(self.prevalence, "prevalence", 0, 1, strict=True)
        self._sources = CostSources(self.fp, self.fn, self.tp, self.tn)
        costs = self._sources.read(X, len(labels), weights)
        counted = costs if weights is None else costs.take(weights > 0)
        plain = budget is None and self.prevalence is None
        self._column = positive_index(
            classes, self.pos_label, lambda: plain and counted.treat_classes_alike()
        )
        self.pos_label_ = classes.tolist()[self._column]
        counted.check_incentives(has_budget=budget is not None)

        held = self._fit_real(
            *(X, labels, classes, weights, as_groups(groups), params),
            hold_out=budget is not None,
        )
        positive = labels == classes[self._column]
        held_rows = held.of(positive), held.of(weights)
        # The probabilities have the base rate of the rows that last shaped them.
        shaping = (positive, weights) if self._correction is None else held_rows
        self._shift = self._log_odds_shift(*shaping)
        self.saving_threshold_, self._span = 0.0, (0.0, 0.0)
        if budget is not None:
            savings = self._savings(held.scores, costs.take(held.rows))
            reweighted = self._at_prevalence(*held_rows)
            self._spend(budget, Sample(held.of(positive), savings, reweighted))
        elif len(held.rows):
            self._warn_if_undiscerning(held.scores, costs.take(held.rows))
        return self

    def _warn_if_undiscerning(self, log_odds: ndarray, costs: RowCosts) -> None:
        if not ((costs.fn != costs.tp).any() and (costs.fp != costs.tn).any()):
            return  # the costs have drawn their own warning
        flagged = self._savings(log_odds, costs) > 0
        if flagged.all() or not flagged.any():
            warn(
                f"The tuned model flags {'every row' if flagged[0] else 'no row'} of "
                "those held out: that is always the cheaper action. Check the costs' "
                "units, and that the model has learned something."
            )

    def _class_factors(self, positive: ndarray, weights: ndarray | None) -> ndarray:
        """Return what brings the negatives and the positives to the base rate."""
        if self._prevalence is None:
            return np.ones(2)
        totals = np.bincount(positive, weights, minlength=2)
        require_both_classes(totals[1], totals[0], "the rows to bring to prevalence")
        return np.array(base_rate_factors(float(self._prevalence), *totals))

    def _log_odds_shift(self, positive: ndarray, weights: ndarray | None) -> float:
        """Return what the base rate adds to the log odds of ``classes_[1]``."""
        logs = np.log(self._class_factors(positive, weights))
        return float(logs[self._column] - logs[1 - self._column])

    def _at_prevalence(self, positive: ndarray, weights: ndarray | None) -> ndarray:
        factors = self._class_factors(positive, weights).take(positive)
        return factors if weights is None else factors * weights

    def _spend(self, budget: float, savings: Sample) -> None:
        """Set the lowest cut on the savings that keeps to the budget."""
        tally = tally_sorted(savings)
        alerts = tally.tp + tally.fp
        cut = np.count_nonzero(alerts <= budget * alerts[-1] * (1 + _ROUNDING)) - 1
        if cut < tally.cut_at(_LEAST_SAVING):
            self.saving_threshold_ = tally.threshold(int(cut))
            self._span = score_span(tally)
        if self.saving_threshold_ == np.inf:
            warn(
                "The model flags no row: those with the greatest saving alone are "
                f"{alerts[1] / alerts[-1]:.3g} of the held-out rows, above the "
                f"alert_rate of {budget:g}. Raise the budget, or use more rows or a "
                "model whose scores tie less."
            )

    def _savings(self, log_odds: ndarray, costs: RowCosts) -> ndarray:
        p = as_probabilities(log_odds + self._shift)
        return costs.saving(p[:, 1 - self._column], p[:, self._column])

    def _margins(self, X: Any, costs: RowCosts | None = None) -> ndarray:
        """Return the expected saving beyond the cut, positive exactly where flagged."""
        self._check_fitted()
        # Before the model, whose own error would not mention the costs.
        self._sources.check_columns(X)
        log_odds = self._real_logs(X)
        savings = self._savings(log_odds, costs or self._sources.read(X, len(log_odds)))
        return margins(savings, max(self.saving_threshold_, _LEAST_SAVING), self._span)

    def predict(self, X: Any) -> ndarray:
        """Return `pos_label_` where flagging saves enough, else the other class.

        Parameters
        ----------
        X : as in `fit`

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        is_second = self.decision_function(X) > 0
        return self.classes_.take(is_second)

    def decision_function(self, X: Any) -> ndarray:
        """Return the expected saving minus its threshold, positive for ``classes_[1]``.

        Parameters
        ----------
        X : as in `fit`

        Returns
        -------
        ndarray of shape (n_samples,)
            Finite and never zero, so that its sign always agrees with `predict`.
        """
        distance = self._margins(X)
        return distance if self._column else -distance

    def predict_proba(self, X: Any) -> ndarray:
        """Return the real probabilities, which know nothing of the costs.

        Parameters
        ----------
        X : as in `fit`

        Returns
        -------
        ndarray of shape (n_samples, 2)
        """
        return as_probabilities(self._real_logs(X) + self._shift)

    def score(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> float:
        """Return minus the mean cost of a row, at `prevalence` if that is set.

        Parameters
        ----------
        X, y, sample_weight : as in `fit`

        Returns
        -------
        float
        """
        self._check_fitted()
        check_aligned(X=X, y=y, sample_weight=sample_weight)
        positive = encode_known(y, self.classes_) == self._column
        weights = as_weights(sample_weight)
        costs = self._sources.read(X, len(positive), weights)
        paid = costs.incurred(positive, self._margins(X, costs) > 0)
        return -float(np.average(paid, weights=self._at_prevalence(positive, weights)))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


def _read_budget(at_most: Any) -> float | None:
    if at_most is None or (isinstance(at_most, Mapping) and not at_most):
        return None
    keys = list(at_most) if isinstance(at_most, Mapping) else []
    if [str(key).lower() for key in keys] != ["alert_rate"]:
        raise ValueError(
            'CostClassifier takes only a review budget, at_most={"alert_rate": r}; got '
            f"{at_most!r}. For bounds on other rates use ThresholdClassifier."
        )
    return check_number(at_most[keys[0]], 'at_most["alert_rate"]', 0, 1)
