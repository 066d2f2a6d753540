"""The search for many labels: one cut for each, or one for all."""

from dataclasses import dataclass, replace

import numpy as np
from numpy import ndarray

from ._goal import Goal
from ._risk_curve import pool_risk
from ._sample import Sample, count_outcomes
from ._smooth import SMOOTH_BINS, has_lone_row
from ._tuning import MOST_STORED_ROWS, Tuning, count_rows_for, needs_rows_error, tuned

Totals = tuple[ndarray, ndarray]

_BLOCK = 256  # rows moved at a time, so that a transposition stays in the cache


def by_label(matrix: ndarray, rows: ndarray | None = None) -> ndarray:
    """Copy a matrix with a column for each label into one with a row for each."""
    length = len(matrix if rows is None else rows)
    result = np.empty((matrix.shape[1], length), matrix.dtype)
    for start in range(0, length, _BLOCK):
        block = slice(start, start + _BLOCK)
        result[:, block] = matrix[block if rows is None else rows[block]].T
    return result


@dataclass(frozen=True, eq=False)
class LabelSamples:
    """Held-out rows: `present` and `scores` have a row for each label."""

    present: ndarray
    scores: ndarray
    weights: ndarray | None
    groups: ndarray | None

    def of(self, label: int) -> Sample:
        """Return one label's binary problem."""
        return Sample(
            self.present[label], self.scores[label], self.weights, self.groups
        )

    def flattened(self) -> Sample:
        """Return every cell as a row; the cells of one row form a group."""
        labels, rows = self.scores.shape
        groups = np.arange(rows, dtype=np.int32) if self.groups is None else self.groups
        weights = None if self.weights is None else np.tile(self.weights, labels)
        return Sample(
            self.present.ravel(), self.scores.ravel(), weights, np.tile(groups, labels)
        )

    def lack_a_class(self) -> ndarray:
        """Mark the labels that have no positive row, or no negative one."""
        present = (
            self.present if self.weights is None else self.present[:, self.weights != 0]
        )
        return np.logical_or(present.all(axis=1), ~present.any(axis=1))


@dataclass(frozen=True, eq=False)
class LabelCuts:
    """The labels' own cuts, and the shared one that all other labels take.

    `goals` has one for each label and a last one for their sum. `counts` and
    `default_counts` have rows tp, fp, fn and tn, and a column for each label.
    """

    average: str
    goals: list[Goal]
    own: dict[int, Tuning]
    shared: Tuning | None
    one_class: ndarray
    default_threshold: float
    span: tuple[float, float]
    samples: LabelSamples | None
    counts: ndarray
    default_counts: ndarray

    def thresholds(self) -> ndarray:
        """Return each label's threshold."""
        shared = (
            self.default_threshold if self.shared is None else self.shared.threshold
        )
        thresholds = np.full(len(self.one_class), shared)
        thresholds[list(self.own)] = [tuning.threshold for tuning in self.own.values()]
        return thresholds

    def by_label(self, counts: ndarray) -> list[float]:
        """Return each label's metric."""
        return [g.value(*c) for g, c in zip(self.goals[:-1], counts.T, strict=True)]

    def averaged(self, counts: ndarray) -> float:
        """Return the averaged metric."""
        if self.average == "micro":
            return self.goals[-1].value(*counts.sum(axis=1))
        return float(np.mean(self.by_label(counts)))

    def retuned(self, goal: Goal, average: str, totals: Totals) -> "LabelCuts":
        """Choose again on the stored rows."""
        if self.samples is None:
            raise needs_rows_error("Retuning many labels")
        goal.check_weights(self.samples.weights, self.samples.scores.shape[1])
        return choose_label_cuts(
            self.samples, goal, average, totals, bool(self.default_threshold)
        )


def _own_cuts(
    samples: LabelSamples, goals: list[Goal], labels: list[int], default: float
) -> dict[int, Tuning]:
    tallies = {k: count_rows_for(samples.of(k), goals[k], default) for k in labels}
    pooled = None
    informative = [tally for tally in tallies.values() if not has_lone_row(tally)]
    if informative and len(tallies) > 1 and goals[0].method == "smooth":
        pooled = pool_risk([t.keep(t.spread(SMOOTH_BINS // 4)) for t in informative])
    return {
        k: tuned(tallies[k], goals[k], default, samples.of(k), pooled) for k in labels
    }


def _counts_at(samples: LabelSamples, thresholds: list[float]) -> ndarray:
    rows = zip(samples.present, samples.scores, thresholds, strict=True)
    counts = [count_outcomes(p, s >= t, samples.weights) for p, s, t in rows]
    return np.array(counts, dtype=np.float64).T


def choose_label_cuts(
    samples: LabelSamples,
    goal: Goal,
    average: str,
    totals: Totals,
    are_probabilities: bool | None,
) -> LabelCuts:
    """Choose the cuts. AMS rescales each label's classes to their `totals`."""
    goals = [
        goal.for_subsets_of(positives or 1.0, negatives or 1.0)
        for positives, negatives in zip(
            *(np.append(t, t.sum()) for t in totals), strict=True
        )
    ]
    low, high = np.nan_to_num(
        [samples.scores.min(), samples.scores.max()], posinf=0, neginf=0
    )
    if are_probabilities is None:
        are_probabilities = bool(low >= 0 and high <= 1)
    default = 0.5 if are_probabilities else 0.0
    one_class = samples.lack_a_class()
    tunable = np.flatnonzero(~one_class).tolist() if average == "macro" else []
    own, shared = _own_cuts(samples, goals, tunable, default), None
    if len(own) < len(one_class):
        cells = samples.flattened()
        shared = tuned(
            count_rows_for(cells, goals[-1], default), goals[-1], default, cells
        )
    is_small = samples.scores.shape[1] <= MOST_STORED_ROWS
    # The rows are stored once, in `samples`, or not at all.
    cuts = LabelCuts(
        average,
        goals,
        {k: tuning.without_rows(can_restore=is_small) for k, tuning in own.items()},
        shared and shared.without_rows(can_restore=is_small),
        one_class,
        default,
        (0.0, 1.0) if are_probabilities else (float(low), float(high)),
        samples if is_small else None,
        counts=np.empty(0),
        default_counts=_counts_at(samples, [default] * len(one_class)),
    )
    if shared is None:
        counts = np.transpose([t.tally.counts(t.cut) for t in own.values()])
    else:
        counts = _counts_at(samples, cuts.thresholds().tolist())
    return replace(cuts, counts=counts)
