"""Limits on the number of labels that a row gets.

They go by the row's ranking of its scores alone: the best few are always given, and
none beyond some rank. A label's decisions then depend on no cut but its own, so each
cut is still tuned, bounded and guaranteed exactly, with the limits in force.
"""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
from numpy import ndarray

from .._counts.tally import Tally
from .._storage import stored
from .goal import Goal


@stored("label limits")
@dataclass(frozen=True)
class Limits:
    """The fewest and the most labels of a row."""

    fewest: int
    most: int

    def marks(self, scores: ndarray, silenced: ndarray) -> tuple[ndarray, ndarray]:
        """Mark the cells that are always given, and those that may be."""
        forced, admitted = np.zeros((2, *scores.shape), dtype=bool)
        ranked = scores[:, ~silenced]
        forced[:, ~silenced] = _top(ranked, self.fewest)
        admitted[:, ~silenced] = _top(ranked, self.most)
        return forced, admitted


def _check_count(value: Any, name: str, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or value < least:
        raise ValueError(
            f"{name} must be None or a whole number of at least {least}; got {value!r}."
        )
    return int(value)


def read_limits(min_labels: object, max_labels: object, labels: int) -> Limits | None:
    """Check the two settings; None if they limit nothing."""
    fewest = 0 if min_labels is None else _check_count(min_labels, "min_labels", 0)
    most = labels if max_labels is None else _check_count(max_labels, "max_labels", 1)
    if fewest > labels:
        raise ValueError(
            f"min_labels is {fewest}, but there are only {labels} labels. Lower it."
        )
    if fewest > most:
        raise ValueError(
            f"min_labels is {fewest}, more than max_labels, {most}. Swap or change "
            "them."
        )
    return Limits(fewest, min(most, labels)) if fewest or most < labels else None


def nth_best(scores: ndarray, rank: int) -> ndarray:
    """Return each row's score of some rank, from 1, as a column."""
    if not 0 < rank <= scores.shape[1]:
        return np.full((len(scores), 1), -np.inf if rank else np.inf)
    # Vectorised float16 sorts are wrong in some NumPy releases.
    sortable = scores.astype(np.promote_types(scores.dtype, np.float32), order="C")
    sortable.partition(-rank, axis=1)
    return sortable[:, [-rank]]


def _top(scores: ndarray, count: int) -> ndarray:
    """Mark each row's best scores; of equal ones, the first."""
    if not 0 < count < scores.shape[1]:
        return np.full(scores.shape, count > 0)
    last = nth_best(scores, count)
    above, tied = scores > last, scores == last
    room = count - above.sum(axis=1, keepdims=True)
    return above | (tied & (tied.cumsum(axis=1, dtype=np.int32) <= room))


@dataclass(frozen=True)
class _GoalBeside(Goal):
    """Values counts together with some `settled` ones."""

    settled: tuple[float, ...] = ()

    def rescale(self, tp: Any, fp: Any, fn: Any, tn: Any) -> tuple[Any, Any, Any, Any]:
        pairs = zip((tp, fp, fn, tn), self.settled, strict=True)
        return super().rescale(*(own + settled for own, settled in pairs))


def free_part(tally: Tally, goal: Goal) -> tuple[Tally, Goal]:
    """Return the bins that the limits leave to the cut, and the goal as they see it.

    Cut ``i`` of these bins is cut ``tally.first_cut + i`` of all.
    """
    first, last = tally.first_cut, tally.last_cut
    settled = tuple(map(float, (*tally.counts(first)[:2], *tally.counts(last)[2:])))
    free = replace(
        tally,
        high=tally.high[first:last],
        low=tally.low[first:last],
        tp=tally.tp[first : last + 1] - settled[0],
        fp=tally.fp[first : last + 1] - settled[1],
        bars_lowest=False,
    )
    return free, _GoalBeside(**vars(goal), settled=settled)
