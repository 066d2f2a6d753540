"""The classifier with a tuned threshold for each of many labels."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy import ndarray
from numpy.typing import ArrayLike
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from .._choice.goal import Goal, settle_goal
from .._choice.score_warnings import (
    warn_if_columns_uninformative,
)
from .._counts.sample import count_by_label, rising
from .._evidence.checks import blames_folds
from .._evidence.compact import AnyEvidence, warn_if_weights_are_missed
from .._evidence.rows import Evidence
from .._evidence.target import (
    Labels,
    Target,
    read_labels,
)
from .._models.data import Data
from .._models.label_reader import LabelReader, constant_scores
from .._models.readers import Params, Response
from .._reports.labels import MultilabelReport, report_on_labels
from .._reports.yardsticks import Yardstick, for_labels
from .._rules.labels import (
    LabelGoal,
    LabelRule,
    LabelTuning,
    choose_label_cuts,
    set_label_cuts,
)
from .._typing import Cv, Features, MetricLike, Model, Seed
from .._validation import (
    check_choice,
    listing,
    warn,
)
from .._validation.labels import has_usual_positive
from .choosing import PartOfRule
from .deciding import DecidingClassifier
from .wrapper import model_has


def _warn_if_label_is_a_guess(classes: ndarray, goal: Goal) -> None:
    # Not an error as elsewhere: scikit-learn's contract lets a target have any labels.
    if not (has_usual_positive(classes) or goal.needs_no_positive_label()):
        warn(
            f"y has the classes {listing(classes)}, and the greater one, "
            f"{listing(classes[1:])}, is taken for the label. To choose, pass y as "
            "booleans, or use ThresholdClassifier with pos_label."
        )


class MultilabelThresholdClassifier(
    DecidingClassifier[LabelRule, LabelGoal, MultilabelReport]
):
    """Tune a threshold for each label of a multilabel problem, or one for all.

    Parameters
    ----------
    estimator : classifier, FrozenEstimator, Precomputed or "precomputed"
        A multilabel model, or a binary one of which a copy is fitted for each label.
        With `Precomputed`, X holds a column of scores for each label;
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
    cv, refit, response_method, align, nested, n_jobs, random_state, verbose
        As in `ThresholdClassifier`. Folds are stratified by each row's rarest label.
    weight_type : {"auto", "frequency", "sampling"}, default="auto"
        As in `ThresholdClassifier`.

    Attributes
    ----------
    best_thresholds_ : ndarray of shape (n_labels,)
        A label without held-out rows of both classes gets the shared cut. Assigning
        to it sets the cuts by hand.
    best_score_ : float
        The averaged metric on the held-out rows.
    classes_ : ndarray
        The labels' names or column numbers; for a 1-D target its two classes, of which
        the greater is the label.
    label_names_ : ndarray of shape (n_labels,)
        A data frame's column names, or else the column numbers.
    rule_ : LabelRule
    held_out_ : HeldOut or None
        The held-out scores, labels, weights and folds; None above 100,000 rows.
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

    _SETTINGS = ("metric", "average", "method", "weight_type")

    best_thresholds_ = PartOfRule()

    def __init__(
        self,
        estimator: Model,
        *,
        metric: MetricLike = "f1",
        average: str = "macro",
        method: str = "smooth",
        cv: Cv = 5,
        refit: bool = True,
        train_weight: str | None = "same",
        response_method: str = "auto",
        align: str | bool = "auto",
        nested: bool = True,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
        weight_type: str = "auto",
    ) -> None:
        self.estimator = estimator
        self.metric = metric
        self.average = average
        self.method = method
        self.cv = cv
        self.refit = refit
        self.train_weight = train_weight
        self.response_method = response_method
        self.align = align
        self.nested = nested
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.weight_type = weight_type

    def _read_target(self, y: ArrayLike) -> tuple[Target, ndarray]:
        return read_labels(y)

    def _settle(self, rows: Data | AnyEvidence) -> tuple[LabelGoal, Target]:
        check_choice(self.average, "average", ("macro", "micro"))
        goal, _ = settle_goal(np.array([0, 1]), 1, self.metric, method=self.method)
        return LabelGoal.of(goal, self.average, self._totals), rows.target

    def _check_weights(
        self, goal: LabelGoal, weights: ndarray | None, rows: int
    ) -> None:
        goal.of_all.check_weights(weights, rows)

    def _train(self, data: Data, goal: LabelGoal, params: Params) -> Evidence:
        check_choice(self.train_weight, "train_weight", ("same", None))
        target = data.target
        assert isinstance(target, Labels)
        self.classes_ = self.label_names_ = target.names
        if target.layout == "column":
            self.classes_ = target.classes
            _warn_if_label_is_a_guess(self.classes_, goal.of_all)
        every = np.ones(len(target.names), dtype=bool)
        response, is_sparse = (
            Response.wanted(self.response_method),
            "csr" in target.layout,
        )
        reader = LabelReader(response, every, ~every, is_sparse, self.n_jobs)
        evidence = self._fit_model(data, reader, params)
        self.response_method_ = evidence.output.response_method
        return evidence

    def _review(self, evidence: Evidence) -> None:
        scarce = evidence.target.lacking(evidence.truth)
        if evidence.unlearned is not None:
            scarce |= evidence.unlearned
        if scarce.any():
            warn(
                f"{scarce.sum()} of {len(scarce)} labels have no positive row, or no "
                "negative one, in the held-out rows or in some fold's training rows: "
                f"{listing(self.label_names_[scarce])}. Their cuts lean on the other "
                "labels; collect more rows of them, or drop them."
            )
        scores = rising(evidence.scores, evidence.output.direction)
        if not blames_folds(evidence):
            warn_if_columns_uninformative(evidence.truth, scores, evidence.weights)

    def _choose(self, evidence: Evidence, goal: LabelGoal) -> LabelTuning:
        tuning = choose_label_cuts(evidence, goal)
        constants = constant_scores(member.reader for member in self._model.members)
        return replace(tuning, rule=replace(tuning.rule, constant_scores=constants))

    def _parts_of(self, rule: LabelRule) -> dict[str, Any]:
        return {"best_thresholds_": rule.thresholds}

    def _set_by_hand(self, name: str, value: ArrayLike) -> LabelTuning:
        return set_label_cuts(self._chosen, value)

    def _value(self, scores: ndarray, data: Data) -> float:
        chosen = self._chosen
        warn_if_weights_are_missed(chosen.goal.of_all, chosen.evidence, data.weights)
        counts = count_by_label(data.truth, self.rule_._flag(scores), data.weights)
        return self._chosen.goal.averaged(counts)

    def _judged(self, scores: ndarray, data: Data) -> tuple[ndarray, Yardstick]:
        goal = self._tuning.goal
        warn_if_weights_are_missed(goal.of_all, self._chosen.evidence, data.weights)
        return self.rule_._flag(scores), for_labels(goal, self.label_names_)

    def _report(self, level: float) -> MultilabelReport:
        return report_on_labels(self._tuning, level)

    def _probability_sources(self) -> list[Model]:
        return self._model.models

    @available_if(model_has("predict_proba"))
    def predict_proba(self, X: Features) -> ndarray:
        """Return the model's own probability of each label, in one matrix.

        Parameters
        ----------
        X : as in `fit`

        Returns
        -------
        ndarray of shape (n_samples, n_labels), or (n_samples, 2) for a 1-D target
        """
        self._check_fitted()
        p = self._model.probabilities(X)
        return (
            np.column_stack([1 - p, p]) if self.rule_.target.layout == "column" else p
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.classifier_tags.multi_label = True
        return tags
