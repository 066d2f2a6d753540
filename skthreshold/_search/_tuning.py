"""A cut together with the evidence for it, as a fitted estimator keeps it."""

from dataclasses import dataclass, replace

from .._checks import check_number
from ..metrics._rates import CELLS, Rate
from ._choose import choose_cut, result_at
from ._goal import Goal
from ._report import Rates, Report
from ._results import ThresholdResult
from ._sample import Sample
from ._tally import Tally, tally_sorted
from ._uncertainty import assess


@dataclass(frozen=True, eq=False)
class Tuning:
    """The goal, the held-out rows and their counts, and the cut chosen on them."""

    goal: Goal
    tally: Tally
    cut: int
    default_threshold: float
    sample: Sample | None

    def retuned(self, goal: Goal) -> "Tuning":
        """Choose again on the same evidence."""
        if self.sample is not None:
            goal.check_weights(self.sample.weights, len(self.sample))
        return replace(self, goal=goal, cut=choose_cut(self.tally, goal, self.sample))

    @property
    def result(self) -> ThresholdResult:
        """The threshold, the metric there and the counts."""
        return result_at(self.tally, self.goal, self.cut)

    def report(self, level: float, notes: tuple[str, ...] = ()) -> Report:
        """Describe the cut, with intervals at the given level."""
        level = check_number(level, "level", 0, 1, strict=True)
        spread = assess(self.tally, self.goal, self.cut, self.sample, level)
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


def tune(sample: Sample, goal: Goal, are_probabilities: bool | None = None) -> Tuning:
    """Choose a cut. By default, scores within [0, 1] are taken for probabilities."""
    tally = tally_sorted(sample).checked()
    if are_probabilities is None:
        are_probabilities = tally.holds_probabilities
    default = 0.5 if are_probabilities else 0.0
    return Tuning(goal, tally, choose_cut(tally, goal, sample), default, sample)
