"""Reading and checking the four costs of each row."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy import ndarray

from .._checks import check_number, warn
from .._checks._containers import to_column, to_numbers
from .._checks._messages import listing, refuse, suggest


@dataclass(frozen=True, eq=False)
class RowCosts:
    """The cost of each outcome, for each row."""

    fp: ndarray
    fn: ndarray
    tp: ndarray
    tn: ndarray

    def take(self, rows: ndarray) -> "RowCosts":
        """Return the costs of some rows."""
        return RowCosts(self.fp[rows], self.fn[rows], self.tp[rows], self.tn[rows])

    def saving(self, negative: ndarray, positive: ndarray) -> ndarray:
        """Return what flagging is expected to save, from the classes' probabilities."""
        return positive * (self.fn - self.tp) - negative * (self.fp - self.tn)

    def incurred(self, positive: ndarray, flagged: ndarray) -> ndarray:
        """Return what each decision cost."""
        return np.choose(2 * positive + flagged, [self.tn, self.fp, self.fn, self.tp])

    def treat_classes_alike(self) -> bool:
        """Whether swapping the classes changes no cost."""
        return np.array_equal(self.fp, self.fn) and np.array_equal(self.tp, self.tn)

    def check_incentives(self, *, has_budget: bool) -> None:
        """Raise or warn where being right does not pay.

        One side may be negative on some rows: a small fraud is not worth its review.
        """
        miss, alarm = self.fn - self.tp, self.fp - self.tn
        signs = "Give costs as positive numbers, and gains as negative ones."
        for excess, wrong, right in ((miss, "fn", "tp"), (alarm, "fp", "tn")):
            if excess.max() <= 0 and excess.any():
                raise ValueError(
                    f"The costs reward the wrong answer: {wrong} is below {right}, and "
                    f"on no row above it. {signs}"
                )
        if backwards := np.count_nonzero((miss < 0) & (alarm < 0)):
            warn(
                f"The costs reward the wrong answer on {backwards} of {len(miss)} "
                f"rows, where fn is below tp and fp below tn. {signs}"
            )
        if not miss.any():
            warn(
                "A miss costs no more than a hit (fn equals tp), so finding a positive "
                "saves nothing. Set fn to the cost of a miss."
            )
        elif not (alarm.any() or has_budget):
            warn(
                "A false alarm costs nothing extra (fp equals tn), so nearly every row "
                'is flagged. Set fp, or a budget with at_most={"alert_rate": ...}.'
            )


@dataclass(frozen=True, eq=False)
class CostSources:
    """The four costs as the user gave them: numbers, column names or functions."""

    fp: Any
    fn: Any
    tp: Any
    tn: Any

    def check_columns(self, X: Any) -> None:
        """Raise if X lacks a column that a cost names."""
        for outcome, source in vars(self).items():
            if isinstance(source, str):
                _column(X, source, f"The cost {outcome}")

    def read(self, X: Any, rows: int, weights: ndarray | None = None) -> RowCosts:
        """Return finite costs for the rows of X; those of weight zero need none."""
        sources = vars(self).items()
        return RowCosts(**{n: _read(s, n, X, rows, weights) for n, s in sources})


def _read(
    source: Any, outcome: str, X: Any, rows: int, weights: ndarray | None
) -> ndarray:
    name = f"The cost {outcome}"
    if isinstance(source, Real):
        return np.broadcast_to(check_number(source, name), rows)
    if isinstance(source, str):
        values, name = _column(X, source, name), f"{name} (column {source!r})"
    elif callable(source):
        values = source(X)
    else:
        raise ValueError(
            f"{name} must be a number, the name of a column of X or a function of X; "
            f"got a {type(source).__name__}. Costs that differ by row belong in X, so "
            "that they follow their rows into folds and predict."
        )
    costs = to_numbers(to_column(values, name), name).astype(np.float64)
    if len(costs) != rows:
        raise ValueError(
            f"{name} has {len(costs)} values for {rows} rows. The function must return "
            "one cost for each row of the X that it is given."
        )
    if weights is not None:
        costs[weights == 0] = 0
    remedy = "Fill in a finite cost for every row, or drop those rows."
    refuse(np.isnan(costs), name, "missing (NaN)", remedy)
    refuse(np.isinf(costs), name, "infinite", remedy)
    return costs


def _column(X: Any, column: str, name: str) -> Any:
    if not hasattr(X, "columns"):
        raise ValueError(
            f"{name} names the column {column!r}, but X is a {type(X).__name__} "
            "without column names. Pass a data frame, with any preprocessing inside "
            "the wrapped estimator, or give the cost as a function of X."
        )
    known = list(X.columns)
    if column not in known:
        raise ValueError(
            f"{name} names the column {column!r}, which is missing from X. Its columns "
            f"are {listing(known)}.{suggest(column, map(str, known))}"
        )
    return X[column]
