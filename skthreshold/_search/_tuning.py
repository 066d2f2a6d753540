"""A cut together with the evidence for it, as a fitted estimator keeps it."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from .._checks import check_number
from ..metrics._rates import CELLS, Rate
from ._binned import STORED_CUTS, NegativeWeightsError, pays_to_bin, tally_binned
from ._bounds import can_bound
from ._choose import choose_cut, result_at
from ._chunks import Rows
from ._floor import tally_top
from ._goal import Goal
from ._report import Rates, Report
from ._results import ThresholdResult
from ._risk_curve import PooledRisk
from ._sample import Sample
from ._tally import Tally, tally_sorted
from ._uncertainty import (
    assess,
    design_effect,
    is_clustered,
    is_resamplable,
    with_design_effect,
)

MOST_STORED_ROWS = 100_000


@dataclass(frozen=True, eq=False)
class Tuning:
    """The goal, the held-out rows and their counts, and the cut chosen on them."""

    goal: Goal
    tally: Tally
    cut: int
    default_threshold: float
    sample: Sample | None
    # What is remembered of rows that are not kept.
    was_grouped: bool = False
    design_effect: float = 1.0

    def without_rows(self, *, can_restore: bool) -> "Tuning":
        """Keep exact counts at some cuts; at very few, if the rows will return."""
        assert self.sample is not None
        tally, effect = self.tally, 1.0
        cuts = np.array([self.cut, tally.cut_at(self.default_threshold)])
        if not can_restore:
            cuts = np.append(cuts, tally.spread(STORED_CUTS))
            if is_clustered(tally, self.sample) and is_resamplable(tally):
                effect = design_effect(tally, self.goal, self.cut, self.sample)
        return self._on(tally.keep(cuts), None, self.sample.groups is not None, effect)

    def with_rows(self, sample: Sample | None) -> "Tuning":
        """Restore the rows that were dropped, if they are at hand."""
        return self if sample is None else self._on(tally_sorted(sample), sample)

    def _on(
        self,
        tally: Tally,
        sample: Sample | None,
        grouped: bool = False,
        effect: float = 1.0,
    ) -> "Tuning":
        cut = tally.cut_at(self.threshold)
        return Tuning(
            self.goal, tally, cut, self.default_threshold, sample, grouped, effect
        )

    @property
    def is_grouped(self) -> bool:
        """Whether the held-out rows came in groups."""
        return (
            self.was_grouped if self.sample is None else self.sample.groups is not None
        )

    @property
    def threshold(self) -> float:
        """The chosen threshold."""
        return self.tally.threshold(self.cut)

    def retuned(self, goal: Goal) -> "Tuning":
        """Choose again on the same evidence."""
        if self.sample is not None:
            goal.check_weights(self.sample.weights, len(self.sample))
        elif self.was_grouped and goal.confidence is not None:
            raise needs_rows_error("A guarantee for grouped rows")
        elif not (goal.takes_negative_weights or is_resamplable(self.tally)):
            raise needs_rows_error("Leaving negative weights behind")
        return replace(self, goal=goal, cut=choose_cut(self.tally, goal, self.sample))

    @property
    def result(self) -> ThresholdResult:
        """The threshold, the metric there and the counts."""
        return result_at(self.tally, self.goal, self.cut)

    def report(self, level: float, notes: tuple[str, ...] = ()) -> Report:
        """Describe the cut, with intervals at the given level."""
        level = check_number(level, "level", 0, 1, strict=True)
        tally = with_design_effect(self.tally, self.design_effect)
        spread = assess(tally, self.goal, self.cut, self.sample, level)
        result = self.result
        counts = (result.tp, result.fp, result.fn, result.tn)
        default = self.tally.counts(self.tally.cut_at(self.default_threshold))
        return Report(
            self.goal.metric.name,
            level,
            result.threshold,
            spread.threshold,
            *counts,
            Rates({name: Rate(name)(*counts) for name in CELLS}),
            result.score,
            self.default_threshold,
            self.goal.value(*default),
            spread.expected_score,
            spread.score,
            notes,
        )


def needs_rows_error(purpose: str) -> ValueError:
    """Return the error for what cannot be done with counts alone."""
    return ValueError(
        f"{purpose} needs the held-out rows, but above {MOST_STORED_ROWS:,} rows only "
        "their counts are kept. Pass fresh rows, as in retune(X, y, groups=...)."
    )


def count_rows_for(sample: Sample, goal: Goal, default: float) -> Tally:
    """Count at every cut that the goal may choose, or that will have to be stored."""
    if pays_to_bin(len(sample), goal.method) and can_bound(goal):
        is_stored = len(sample) > MOST_STORED_ROWS
        if not is_stored and (tally := tally_top(sample, goal)):
            return tally
        with suppress(NegativeWeightsError):
            return tally_binned(Rows.of(sample), goal, default if is_stored else None)
    return tally_sorted(sample).checked()


def tuned(
    tally: Tally,
    goal: Goal,
    default: float,
    sample: Sample,
    pooled: PooledRisk | None = None,
) -> Tuning:
    """Choose a cut from the counts of a sample."""
    return Tuning(goal, tally, choose_cut(tally, goal, sample, pooled), default, sample)


def tune(sample: Sample, goal: Goal, are_probabilities: bool | None = None) -> Tuning:
    """Choose a cut. By default, scores within [0, 1] are taken for probabilities."""
    if are_probabilities is None:
        are_probabilities = bool(sample.scores.min() >= 0 and sample.scores.max() <= 1)
    default = 0.5 if are_probabilities else 0.0
    if len(sample) <= MOST_STORED_ROWS:
        return tuned(tally_sorted(sample).checked(), goal, default, sample)
    tally = count_rows_for(sample, goal, default)
    return tuned(tally, goal, default, sample).without_rows(can_restore=False)
