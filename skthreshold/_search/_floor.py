"""A shortcut for the first pass: low scores are only added up, as one bin.

With rare positives most rows lie far below the best cut. A pilot sample guesses a floor
under which no cut can win; the full counts then prove the guess, or the pass is redone.
"""

import numpy as np

from ._bins import Grid, Histogram, count_sample
from ._chunks import Chunk, Rows
from ._goal import Goal
from ._sample import Sample
from ._tally import tally_sorted

FEWEST_FLOORED_ROWS = 500_000
_PILOT_ROWS = 4096
_FEWEST_OF_A_CLASS = 30
# The pilot must rule the floor out even if it has overcounted false alarms this much.
_SAFETY = 1.3


def guess_floor(rows: Rows, goal: Goal) -> tuple[float, Sample] | None:
    """Return a floor and the pilot that suggests it, if a floor would pay."""
    may_fall = goal.takes_negative_weights and len(rows.arrays) == 3
    is_plain = goal.method == "exact" and not (goal.constraints or may_fall)
    if rows.is_lazy or len(rows.arrays[0]) < FEWEST_FLOORED_ROWS or not is_plain:
        return None
    sample = rows.try_sample(_PILOT_ROWS)
    if (
        sample is None
        or np.bincount(sample.positive, minlength=2).min() < _FEWEST_OF_A_CLASS
    ):
        return None
    pilot = tally_sorted(sample)
    hits, alarms = np.full_like(pilot.tp, pilot.tp[-1]), pilot.fp / _SAFETY
    bound = goal.value(hits, alarms, 0 * hits, pilot.fp[-1] - alarms)
    hopeless = bound < np.fmax.reduce(goal.value(*pilot.counts()))
    cut = max(int(hopeless.argmax()), 2 * _FEWEST_OF_A_CLASS)
    # Backwards scores need all their bins, for the warning about them.
    if 2 * cut > len(pilot.low) or not hopeless[cut] or pilot.auc() < 0.5:
        return None
    floor = float(pilot.low[cut])
    return (floor, sample) if np.isfinite(floor) else None


def count_above(grid: Grid, floor: float, chunk: Chunk) -> Histogram:
    """Check a chunk and count it, with the rows under the floor in a first bin."""
    sample = chunk.check(signed=False)
    is_above = sample.scores >= floor
    upper = sample.take(is_above.nonzero()[0])
    above = count_sample(grid, upper)
    rows = len(sample) - len(upper)
    if sample.weights is None:
        positives = np.count_nonzero(sample.positive) - np.count_nonzero(upper.positive)
        totals = [positives, rows - positives]
    else:
        lower, positive = sample.weights * ~is_above, sample.positive.nonzero()[0]
        positives = lower.take(positive).sum()
        lower[positive] = 0
        totals = [positives, lower.sum()]
    # The bin's true extremes are never needed, because no cut beside it is accepted.
    bottom = np.array([-np.inf, floor, rows, *totals])
    return Histogram(np.column_stack([bottom, above.table]), above.dtype)
