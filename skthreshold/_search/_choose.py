"""The one search: from counts and a goal to a cut."""

import numpy as np

from ._exact import best_cut
from ._goal import Goal
from ._results import ThresholdResult
from ._smooth import smooth_cut
from ._tally import Tally


def choose_cut(tally: Tally, goal: Goal) -> int:
    """Return the cut that serves the goal best."""
    allowed = np.ones(len(tally.tp), dtype=bool)
    allowed[: tally.first_cut] = False
    best = best_cut(tally, goal, allowed)
    return smooth_cut(tally, goal, allowed, best) if goal.method == "smooth" else best


def result_at(tally: Tally, goal: Goal, cut: int) -> ThresholdResult:
    """Describe one cut."""
    counts = tally.counts(cut)
    return ThresholdResult(
        tally.threshold(cut), goal.value(*counts), *map(float, counts)
    )
