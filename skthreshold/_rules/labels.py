"""A cut for each of many labels, or one for all."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy import ndarray
from numpy.typing import ArrayLike

from .._choice.choose import choose_cut
from .._choice.goal import Goal
from .._choice.risk_curve import pool_risk
from .._choice.smooth import SMOOTH_BINS, has_lone_row
from .._counts.sample import rising
from .._evidence.baseline import Decisions
from .._evidence.compact import AnyEvidence, CompactEvidence, count_for, without_rows
from .._evidence.output import Output
from .._evidence.rows import Columns, Counted, Evidence
from .._evidence.target import LAYOUTS, Labels
from .._storage import stored
from .._typing import Features, Json
from .._validation import as_scores, check_threshold
from .._validation.frames import column_order
from .._validation.json_data import JsonFields
from .base import Rule, Tuning
from .margins import signed_distances

# Along the curve of a label that has no cut of its own, these many are stored.
_CUTS_OF_OTHER_LABELS = 500


@stored("label rule")
@dataclass(frozen=True, eq=False, repr=False)
class LabelRule(Rule):
    """Gives each label where its score reaches its threshold.

    Attributes
    ----------
    thresholds : ndarray of shape (n_labels,)
    labels : ndarray of shape (n_labels,)
        Their names or column numbers.
    constant_scores : ndarray of shape (n_models, n_labels), or None
        For each inner model, the scores of the labels that it has no output for, and
        NaN for the others. None if every label has an output.

    Examples
    --------
    >>> from skthreshold import MultilabelThresholdClassifier
    >>> scores, y = [[0.1, 0.9], [0.3, 0.7]], [[0, 1], [1, 0]]
    >>> MultilabelThresholdClassifier("precomputed").fit(scores, y).rule_.thresholds
    array([0.2, 0.8])
    """

    kind = "labels"

    thresholds: ndarray
    target: Labels
    # Only orders the margins of an infinite threshold, and is no part of the JSON.
    score_range: tuple[float, float] = (0.0, 1.0)
    constant_scores: ndarray | None = None

    @property
    def labels(self) -> ndarray:
        """The labels' names or column numbers."""
        return self.target.names.copy()

    @property
    def _rising_thresholds(self) -> ndarray:
        return rising(self.thresholds, self.output.direction)

    def _read(self, values: ArrayLike) -> ndarray:
        scores, count = as_scores(values, "scores"), len(self.thresholds)
        if order := column_order(values, self.target.names):
            scores = scores[:, order]
        if scores.ndim == count == 1:
            scores = scores[:, None]
        if scores.shape[1:] != (count,):
            raise ValueError(
                f"The scores have shape {scores.shape}, but a column is needed for "
                f"each of the {count} labels."
            )
        return rising(scores, self.output.direction)

    def _flag(self, values: ArrayLike) -> ndarray:
        scores = self._read(values)
        return scores >= self._rising_thresholds.astype(scores.dtype)

    def _decisions(self, scores: ndarray, columns: Columns) -> Decisions:
        return Decisions(self.labels, self._flag(scores))

    def _counts_in(
        self, evidence: CompactEvidence, decisions: int
    ) -> tuple[ndarray, ndarray]:
        counts = counts_at(evidence, self._rising_thresholds)
        return counts[:2].sum(axis=0, keepdims=True), counts[:, :1].sum(axis=0)

    def decide(self, scores: ArrayLike, X: Features = None) -> ndarray:
        return self.target.decode(self._flag(scores))

    def margins(self, scores: ArrayLike, X: Features = None) -> ndarray:
        columns = zip(
            self._read(scores).T, self._rising_thresholds.tolist(), strict=True
        )
        distances = [signed_distances(*pair, self.score_range) for pair in columns]
        if self.target.layout == "column":
            return distances[0]
        return np.column_stack(distances)

    def _content(self) -> Json:
        return {
            "labels": self.target.names,
            "thresholds": self.thresholds,
            "classes": self.target.classes,
            "layout": self.target.layout,
            "constant_scores": self.constant_scores,
        }

    @classmethod
    def _from_json(cls, fields: JsonFields, output: Output) -> Self:
        names = fields.labels("labels", distinct=False)
        target = Labels(
            names, fields.labels("classes", 2), fields.choice("layout", LAYOUTS)
        )
        thresholds = fields.numbers("thresholds", len(names), infinite=True)
        constants = fields.table_with_gaps("constant_scores", len(names))
        return cls(output, thresholds, target, constant_scores=constants)


@stored("label goal")
@dataclass(frozen=True, eq=False)
class LabelGoal:
    """Each label's goal, that of their summed counts, and which of them count."""

    of_label: tuple[Goal, ...]
    of_all: Goal
    average: str

    @classmethod
    def of(cls, goal: Goal, average: str, totals: ndarray) -> Self:
        """Give a goal to each label, whose classes AMS rescales to their `totals`."""
        *own, of_all = (
            goal.for_subsets_of(positives or 1.0, negatives or 1.0)
            for negatives, positives in np.c_[totals, totals.sum(axis=1)].T.tolist()
        )
        return cls(tuple(own), of_all, average)

    def values(self, counts: ndarray) -> list[float]:
        """Return each label's metric, from rows of tp, fp, fn and tn."""
        return [g.value(*own) for g, own in zip(self.of_label, counts.T, strict=True)]

    def averaged(self, counts: ndarray) -> float:
        """Return the averaged metric."""
        if self.average == "micro":
            return self.of_all.value(*counts.sum(axis=1))
        return float(np.mean(self.values(counts)))

    def has_own_cut(self, counts: ndarray) -> ndarray:
        """Mark the labels that are tuned on their own, from counts at any cuts."""
        tp, fp, fn, tn = counts
        return (tp + fn != 0) & (fp + tn != 0) & (self.average == "macro")


LabelTuning = Tuning[LabelRule, LabelGoal]


def counts_at(evidence: AnyEvidence, thresholds: ndarray) -> ndarray:
    """Return rows tp, fp, fn and tn of the labels, at thresholds on rising scores."""
    counts = [evidence.counts_at(*pair) for pair in enumerate(thresholds.tolist())]
    return np.array(counts, dtype=np.float64).T


def _own_thresholds(own: dict[int, Counted], goal: LabelGoal) -> list[float]:
    """Choose the cuts of some labels; under the smooth method they share a line."""
    pooled = None
    informative = [c.tally for c in own.values() if not has_lone_row(c.tally)]
    if informative and len(own) > 1 and goal.of_all.method == "smooth":
        pooled = pool_risk([t.keep(t.spread(SMOOTH_BINS // 4)) for t in informative])
    return [
        c.tally.threshold(choose_cut(c.tally, goal.of_label[label], c.sample, pooled))
        for label, c in own.items()
    ]


def _compact(
    evidence: Evidence,
    goal: LabelGoal,
    thresholds: ndarray,
    own: dict[int, Counted],
    shared: Counted | None,
) -> CompactEvidence:
    defaults, by_label = evidence.output.default_cuts, []
    for label, threshold in enumerate(thresholds.tolist()):
        settings = goal.of_label[label], [threshold, *defaults]
        if label in own:
            by_label.append(without_rows(own[label], *settings))
        else:
            counted = evidence.counted(label)
            by_label.append(without_rows(counted, *settings, _CUTS_OF_OTHER_LABELS))
    of_all = None
    if shared is not None and goal.average == "micro":
        of_all = without_rows(shared, goal.of_all, [float(thresholds[0]), *defaults])
    return CompactEvidence.of(evidence, tuple(by_label), of_all)


def _score_range(evidence: Evidence) -> tuple[float, float]:
    ends = [0.0, 1.0]
    if not evidence.output.are_probabilities:
        ends = [evidence.scores.min(), evidence.scores.max()]
    finite = np.nan_to_num(ends, posinf=0, neginf=0)
    low, high = sorted(rising(finite, evidence.output.direction).tolist())
    return low, high


def choose_label_cuts(evidence: Evidence, goal: LabelGoal) -> LabelTuning:
    """Choose each label's cut; a label without one of its own takes the shared cut."""
    output, target = evidence.output, evidence.target
    assert isinstance(target, Labels)
    is_own = goal.has_own_cut(counts_at(evidence, np.zeros(len(target.names))))
    own = {
        label: count_for(evidence.sample(label), goal.of_label[label], output)
        for label in np.flatnonzero(is_own).tolist()
    }
    thresholds, shared = np.empty(len(is_own)), None
    thresholds[is_own] = _own_thresholds(own, goal)
    if not is_own.all():
        shared = count_for(evidence.pooled_sample(), goal.of_all, output)
        cut = choose_cut(shared.tally, goal.of_all, shared.sample)
        thresholds[~is_own] = shared.tally.threshold(cut)
    rule = LabelRule(
        output, rising(thresholds, output.direction), target, _score_range(evidence)
    )
    score = goal.averaged(counts_at(evidence, thresholds))
    if evidence.is_small:
        return Tuning(rule, goal, evidence, score)
    return Tuning(rule, goal, _compact(evidence, goal, thresholds, own, shared), score)


def set_label_cuts(tuning: LabelTuning, values: ArrayLike) -> LabelTuning:
    """Return cuts that the user chose."""
    count = len(tuning.rule.thresholds)
    if np.shape(values) != (count,):
        raise ValueError(
            f"best_thresholds_ needs a number for each of the {count} labels; got the "
            f"shape {np.shape(values)}."
        )
    thresholds = [check_threshold(v, "Each threshold") for v in np.asarray(values)]
    rule = replace(tuning.rule, thresholds=np.array(thresholds))
    score = tuning.goal.averaged(counts_at(tuning.evidence, rule._rising_thresholds))
    return Tuning(rule, tuning.goal, tuning.evidence, score, is_by_hand=True)
