"""The base of the estimators that decide: a scoring model plus a rule."""

from abc import abstractmethod
from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np
from numpy import ndarray
from numpy.typing import ArrayLike

from .._counts.weights import WEIGHT_TYPES
from .._evidence.checks import check_weights
from .._evidence.compact import AnyEvidence, CompactEvidence
from .._evidence.rows import Columns, Evidence, HeldOut
from .._evidence.target import Target
from .._models.data import Data, read_data
from .._models.readers import Params
from .._reports.evaluation import Evaluation
from .._reports.judging import Decided, evaluate_rows
from .._reports.monitor import MonitorReport, report_on_shift
from .._reports.table import Tabular
from .._reports.yardsticks import Yardstick
from .._rules.base import GoalType, RuleType, Tuning
from .._typing import Features, Json, Source
from .._validation import (
    as_weights,
    check_aligned,
    check_choice,
    count_rows,
    listing,
    suggest,
)
from .._validation.messages import noting
from .._validation.subgroups import subgroups_from
from .atomic import atomic
from .wrapper import Wrapper

ReportType = TypeVar("ReportType", bound=Tabular)


class PartOfRule:
    """A fitted attribute that shows a part of the rule, and sets it by hand."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, estimator: Wrapper | None, owner: type) -> Any:
        if estimator is None:
            return self
        estimator._check_fitted()
        return vars(estimator)[self.name]

    def __set__(self, estimator: "DecidingClassifier", value: object) -> None:
        estimator._check_fitted()
        estimator._adopt(estimator._set_by_hand(self.name, value))


def has_fresh_rows(X: Features, y: object, *others: object) -> bool:
    """Whether a method was given rows; raise if only parts of them."""
    if (X is None or y is None) and any(part is not None for part in (X, y, *others)):
        raise ValueError(
            "Fresh rows need both X and y. To use the stored held-out scores, pass "
            "settings only."
        )
    return X is not None


def _prevalence_of(goal: object) -> float | None:
    return getattr(goal, "prevalence", None)


class DecidingClassifier(Wrapper, Generic[RuleType, GoalType, ReportType]):
    """Has the verbs; a subclass says how its goal is read and its rule is chosen."""

    # The parameters that `retune` can change, since they need no training.
    _SETTINGS: ClassVar[tuple[str, ...]]

    weight_type: str = "auto"

    _chosen: Tuning[RuleType, GoalType]
    # The weight of each class in `fit`, held out or not.
    _totals: ndarray
    _was_given_groups: bool

    @abstractmethod
    def _read_target(self, y: ArrayLike) -> tuple[Target, ndarray]:
        """Read and code the labels that `fit` was given."""

    @abstractmethod
    def _settle(self, rows: Data | AnyEvidence) -> tuple[GoalType, Target]:
        """Check the settings; return the goal, and the target with its positive."""

    @abstractmethod
    def _train(self, data: Data, goal: GoalType, params: Params) -> Evidence:
        """Fit the scoring model, through `_fit_model`."""

    @abstractmethod
    def _choose(self, evidence: Any, goal: GoalType) -> Tuning[RuleType, GoalType]:
        """Choose the rule."""

    @abstractmethod
    def _value(self, scores: ndarray, data: Data) -> float:
        """Return the goal's value for the rule's decisions on some rows."""

    @abstractmethod
    def _judged(self, scores: ndarray, data: Data) -> tuple[ndarray, Yardstick]:
        """Return the rule's numbered decisions on some rows, and what judges them."""

    @abstractmethod
    def _report(self, level: float) -> ReportType:
        """Describe the rule."""

    @abstractmethod
    def _parts_of(self, rule: RuleType) -> dict[str, Any]:
        """Return the value of each `PartOfRule`."""

    @abstractmethod
    def _set_by_hand(self, name: str, value: Any) -> Tuning[RuleType, GoalType]:
        """Return the chosen rule with one part changed."""

    def _read_columns(self, data: Data, goal: GoalType | None = None) -> Columns:
        """Read from X what a goal, or else the settings, need besides scores."""
        return Columns()

    def _check_columns(self, X: Features) -> None:
        """Raise if X lacks what the rule reads, before the model's own error can."""

    def _check_weights(
        self, goal: GoalType, weights: ndarray | None, rows: int
    ) -> None:
        """Raise if the rows' weights do not suit the goal."""
        as_weights(weights)

    def _review(self, evidence: Evidence) -> None:
        """Warn of what is doubtful about new evidence."""

    def _has_only_budgets(self, goal: GoalType) -> bool:
        """Whether `_spend` can serve a goal, which it does without labels."""
        return False

    def _spend(self, rows: Evidence, goal: GoalType) -> Tuning[RuleType, GoalType]:
        """Move the rule to where it keeps its budgets on unlabelled rows."""
        raise NotImplementedError

    def _stored_evidence(self) -> AnyEvidence:
        """Return the evidence on which to choose again."""
        evidence = self._chosen.evidence
        if isinstance(evidence, CompactEvidence):
            evidence.require_rows("Retuning")
        return evidence

    @atomic
    def fit(
        self,
        X: Features,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        **params: Any,
    ) -> Self:
        """Train the model and choose the rule on held-out rows.

        Parameters
        ----------
        X : array-like, data frame, sparse matrix or sequence
            Passed to the model unconverted.
        y : array-like of shape (n_samples,)
            The labels. For many labels, an array, frame or sparse matrix with a column
            for each, 1 where a row has it; a binary column is then one label.
        sample_weight : array-like of shape (n_samples,), optional
            How many rows of the population each row stands for; not its cost. It weighs
            the goal, and the training as `train_weight` says. A row of weight zero
            takes no part in either.
        groups : array-like of shape (n_samples,), optional
            Marks rows that belong together, such as one patient's.
        **params
            Passed to the model's ``fit``, sliced where they have an entry a row.

        Returns
        -------
        self
        """
        check_choice(self.weight_type, "weight_type", WEIGHT_TYPES)
        with noting() as notes:
            coded = self._read_target(y)
            data = read_data(X, y, coded, sample_weight, groups, signed=True)
            columns = self._read_columns(data)
            data = replace(data, columns=columns, weight_type=self.weight_type)
            self._totals, self._was_given_groups = data.totals(), groups is not None
            goal, target = self._settle(data)
            self._check_weights(goal, data.weights, len(data))
            target.require_all(self._totals)
            evidence = self._train(replace(data, target=target), goal, params)
            self._review(evidence)
        self._tune(self._choose, replace(evidence, notes=tuple(notes)), goal)
        return self

    def retune(
        self,
        X: Features = None,
        y: ArrayLike | None = None,
        *,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        **params: Any,
    ) -> Self:
        """Choose the rule again, for new settings or on fresh rows, without training.

        Parameters
        ----------
        X, y, sample_weight, groups : optional
            Labelled rows that the model has not seen. They replace the stored ones,
            and are needed where ``held_out_`` is None. A budget of alerts can be
            kept on X alone; there are then no counts to report.
        **params
            New values of the parameters that describe the goal, such as the metric,
            costs or bounds. One that is omitted stays, and None clears it.

        Returns
        -------
        self
            Changed in place; or not at all, if the call fails.
        """
        if X is not None and y is None:
            return self._retune_without_labels(X, sample_weight, groups, params)
        return self._retune(type(self)._choose, X, y, sample_weight, groups, params)

    @atomic
    def _retune_without_labels(
        self,
        X: Features,
        sample_weight: ArrayLike | None,
        groups: ArrayLike | None,
        settings: Params,
    ) -> Self:
        before = self._tuning.goal
        self._apply(settings)
        check_choice(self.weight_type, "weight_type", WEIGHT_TYPES)
        with noting() as notes:
            data = self._read_unlabelled(X, sample_weight, groups)
            goal = self._settle_again(data)
            if not self._has_only_budgets(goal):
                raise ValueError(
                    "This goal needs labels: pass both X and y. X alone serves only a "
                    'model whose one bound is a budget, at_most={"alert_rate": r}.'
                )
            if _prevalence_of(goal) != _prevalence_of(before):
                raise ValueError(
                    "A new prevalence needs labels: pass both X and y. Rows without "
                    "labels are taken to be from deployment as they are."
                )
            tuning = self._spend(self._score_unlabelled(data), goal)
        self._adopt(replace(tuning, notes=tuple(notes)))
        return self

    def _settle_again(self, rows: Data | AnyEvidence) -> GoalType:
        goal, target = self._settle(rows)
        if target.positive != rows.target.positive:
            raise ValueError("pos_label has changed since fit. Call fit again.")
        return goal

    def _read_unlabelled(
        self,
        X: Features,
        sample_weight: ArrayLike | None,
        groups: ArrayLike | None,
        goal: GoalType | None = None,
    ) -> Data:
        """Read rows, with zeros in place of their labels."""
        check_aligned(X=X)
        X = X if hasattr(X, "__getitem__") or hasattr(X, "tocsr") else np.asarray(X)
        coded = self._chosen.evidence.target, np.zeros(count_rows(X), dtype=np.uint8)
        data = read_data(X, None, coded, sample_weight, groups)
        return replace(data, columns=self._read_columns(data, goal))

    def _score_unlabelled(self, data: Data) -> Evidence:
        return self._model.evidence_on(data).read_as(self.weight_type)

    @atomic
    def _retune(
        self,
        choose: Callable[..., Tuning[RuleType, GoalType]],
        X: Features,
        y: ArrayLike | None,
        sample_weight: ArrayLike | None,
        groups: ArrayLike | None,
        settings: Params,
    ) -> Self:
        self._check_fitted()
        self._apply(settings)
        check_choice(self.weight_type, "weight_type", WEIGHT_TYPES)
        rows: Data | AnyEvidence
        if has_fresh_rows(X, y, sample_weight, groups):
            rows = self._read_known(X, y, sample_weight, groups)
            rows = replace(rows, columns=self._read_columns(rows))
        else:
            rows = self._stored_evidence()
        with noting() as notes:
            goal = self._settle_again(rows)
            if not isinstance(rows, CompactEvidence):
                self._check_weights(goal, rows.weights, len(rows))
            if isinstance(rows, Data):
                self._review(evidence := self._model.evidence_on(rows))
                rows = replace(evidence, notes=tuple(notes))
        self._tune(partial(choose, self), rows, goal)
        return self

    def _training_totals(self, evidence: Evidence) -> ndarray:
        """Return the classes' weights in `fit`; the evidence's if none were stored."""
        if not np.isnan(self._totals).any():
            return self._totals
        evidence.target.require_all(
            totals := evidence.target.totals(evidence.truth, evidence.weights)
        )
        return totals

    def _apply(self, settings: Params) -> None:
        for name, value in settings.items():
            if name not in self._SETTINGS:
                raise ValueError(
                    f"retune cannot change {name!r}.{suggest(name, self._SETTINGS)} It "
                    f"takes {listing(self._SETTINGS)}; for anything else, use "
                    "set_params and fit."
                )
            setattr(self, name, value)

    def _read_known(
        self,
        X: Features,
        y: Any,
        sample_weight: ArrayLike | None,
        groups: ArrayLike | None,
    ) -> Data:
        """Read rows whose labels `fit` has seen."""
        target = self._chosen.evidence.target
        coded = target, target.encode(y)
        return read_data(X, y, coded, sample_weight, groups, signed=True)

    def _tune(
        self,
        choose: Callable[[AnyEvidence, GoalType], Tuning[RuleType, GoalType]],
        evidence: AnyEvidence,
        goal: GoalType,
    ) -> None:
        evidence = evidence.read_as(self.weight_type)
        with noting() as notes:
            check_weights(evidence)
            tuning = choose(evidence, goal).with_baseline(evidence)
        self._adopt(replace(tuning, notes=tuple(notes)))

    def _adopt(self, tuning: Tuning[RuleType, GoalType]) -> None:
        self._chosen = tuning
        parts = self._parts_of(tuning.rule)
        self.__dict__.update({name: copy(value) for name, value in parts.items()})

    @property
    def _tuning(self) -> Tuning[RuleType, GoalType]:
        """The chosen rule, after any change that was made to a part of it in place."""
        self._check_fitted()
        for name, value in self._parts_of(self._chosen.rule).items():
            shown = vars(self)[name]
            if shown is not value and not np.array_equal(shown, value):
                setattr(self, name, shown)
        return self._chosen

    @property
    def rule_(self) -> RuleType:
        """The rule: an immutable value that decides without the estimator."""
        return self._tuning.rule

    @property
    def best_score_(self) -> float:
        """What `score` gives on the held-out rows."""
        return self._tuning.score

    @property
    def held_out_(self) -> HeldOut | None:
        """The rows on which the rule was chosen; None where they are not kept."""
        return self._tuning.evidence.held_out()

    def predict(self, X: Features) -> ndarray:
        """Return the rule's decision for each row.

        Parameters
        ----------
        X : as in `fit`

        Returns
        -------
        ndarray of shape (n_samples,)
            For many labels, an array or a sparse matrix in the form of y in `fit`.
        """
        self._check_columns(X)
        return self.rule_.decide(self.model_scores(X), X)

    def decision_function(self, X: Features) -> ndarray:
        """Return each row's distance from another decision; `predict` agrees.

        Parameters
        ----------
        X : as in `fit`

        Returns
        -------
        ndarray of shape (n_samples,), or with a column for each label or decision
            Finite. Under a threshold it is the score, or the expected saving, minus the
            threshold: never zero, and positive for ``classes_[1]`` or a given label.
            Among many classes it is the log of probability × weight, or minus the
            expected cost; for two, the second column minus the first.
        """
        self._check_columns(X)
        return self.rule_.margins(self.model_scores(X), X)

    def score(
        self, X: Features, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> float:
        """Return the metric that the rule was chosen for, or minus the mean cost.

        It is taken at ``prevalence``, if that is set. Bounds play no part.

        Parameters
        ----------
        X, y, sample_weight : as in `fit`

        Returns
        -------
        float
        """
        goal, data = self._tuning.goal, self._read_known(X, y, sample_weight, None)
        self._check_weights(goal, data.weights, len(data))
        data = replace(data, columns=self._read_columns(data, goal))
        return self._value(self.model_scores(data.X), data)

    def evaluate(
        self,
        X: Features,
        y: ArrayLike,
        *,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        by: ArrayLike | Source | None = None,
        level: float = 0.95,
    ) -> Evaluation:
        """Measure the rule on new rows: its metric or cost, its bounds and every rate.

        The estimator's own ``prevalence`` and ``weight_type`` apply. Nothing changes.

        Parameters
        ----------
        X, y, sample_weight, groups : as in `fit`
            Rows that took no part in training or tuning.
        by : array-like, str or callable, optional
            Each row's subgroup, the name of a column of X that holds it, or a function
            of X that returns it. Each subgroup is measured on its own as well.
        level : float, default=0.95
            The level of the intervals.

        Returns
        -------
        Evaluation
            Prints as a table, and as HTML in a notebook.
        """
        goal, data = self._tuning.goal, self._read_known(X, y, sample_weight, groups)
        self._check_weights(goal, data.weights, len(data))
        data = replace(data, columns=self._read_columns(data, goal))
        subgroups = subgroups_from(data.X, by)
        check_aligned(y=y, by=subgroups)
        decided, yardstick = self._judged(self.model_scores(data.X), data)
        rows = Decided(
            data.truth,
            decided,
            data.weights,
            data.groups,
            self.weight_type,
            data.columns,
        )
        return evaluate_rows(rows, yardstick, subgroups, level)

    def report(self, level: float = 0.95) -> ReportType:
        """Describe the rule, with error bars, from the stored evidence.

        Parameters
        ----------
        level : float, default=0.95
            The level of the intervals.

        Returns
        -------
        Report, MultilabelReport or DecisionReport
            Prints as a table, and as HTML in a notebook.
        """
        return self._report(level)

    def monitor(
        self,
        X: Features,
        *,
        sample_weight: ArrayLike | None = None,
        level: float = 0.95,
    ) -> MonitorReport:
        """Compare new rows, without labels, with those on which the rule was chosen.

        Each decision's share, and the share of scores above each old octile, is tested
        against the noise of both samples. For two classes the new scores are also
        fitted as a mixture of the classes' old ones, which gives a base rate.

        Parameters
        ----------
        X, sample_weight : as in `fit`
            Rows that the model was not trained on.
        level : float, default=0.95
            One minus the chance of a false alarm, and the level of the interval.

        Returns
        -------
        MonitorReport
            Prints the expected and observed shares, and what to do next.
        """
        tuning = self._tuning
        data = self._read_unlabelled(X, sample_weight, None, tuning.goal)
        evidence = tuning.evidence
        can_choose = evidence.has_labels and (
            isinstance(evidence, Evidence) or bool(evidence.by_label)
        )
        return report_on_shift(
            tuning,
            self._score_unlabelled(data),
            level,
            prevalence=_prevalence_of(tuning.goal),
            has_budget=self._has_only_budgets(tuning.goal),
            takes_prevalence=can_choose and "prevalence" in self._SETTINGS,
        )

    def to_dict(self) -> Json:
        """Return the rule as strict JSON data, for a service in any language.

        Returns
        -------
        dict
            All that leads from the inner model's output to the decision, and nothing
            of the rows. `load_rule` reads it.
        """
        return self.rule_.to_dict()
