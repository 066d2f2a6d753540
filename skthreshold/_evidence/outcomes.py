"""Counts of true classes against decisions, with what is needed to resample them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy import ndarray

from .._counts.weights import are_counts
from .._storage import stored

_MOST_DRAWS, _FEWEST_DRAWS, _DRAWN_CELLS = 4000, 200, 2_000_000
# Up to this size a table's empty cells are resampled too.
_SMALL_TABLE = 100
# The rows' worth of doubt that is spread over the cells: Jeffreys' prior for 2 x 2.
_PRIOR_ROWS = 2.0

# A statistic takes the weight of each cell, and its mean cost, a resample a row.
Statistic = Callable[[ndarray, ndarray], ndarray]


@stored("outcomes")
@dataclass(frozen=True, eq=False)
class Outcomes:
    """A list of cells, each a true class and a decision, with their weights.

    `units` are the weights that an independent row has in each cell, `costs` the mean
    cost there and `cost_errors` its standard error. `design_effect` is the factor that
    groups put on the variance of the figure of interest. `rows` count each cell's rows,
    whatever their weights.
    """

    truth: ndarray
    decided: ndarray
    totals: ndarray
    units: ndarray
    costs: ndarray
    cost_errors: ndarray
    design_effect: float = 1.0
    rows: ndarray | None = None

    def table(self, shape: tuple[int, int]) -> ndarray:
        """Return the weights with a row for each class and a column for a decision."""
        table = np.zeros(shape)
        table[self.truth, self.decided] = self.totals
        return table

    def value(self, statistic: Statistic) -> float:
        """Return a statistic of the rows as they are."""
        return float(statistic(self.totals[None], self.costs[None])[0])

    def draws(self, count: int) -> int:
        """Return how many of so many resamples are affordable."""
        return min(count, max(_FEWEST_DRAWS, _DRAWN_CELLS // len(self.totals)))

    def resampled(self, count: int) -> tuple[ndarray, ndarray]:
        """Draw the cells' weights from their Dirichlet posterior, and their costs."""
        rng, size = np.random.default_rng(0), (self.draws(count), len(self.totals))
        units = self.units * self.design_effect
        drawn = units * rng.standard_gamma(
            self.totals / units + _PRIOR_ROWS / size[1], size
        )
        drawn *= self.totals.sum() / drawn.sum(axis=1, keepdims=True)
        if not self.cost_errors.any():
            return drawn, np.broadcast_to(self.costs, size)
        # A gamma's skew, since a mean of amounts errs further away from zero.
        errors = self.cost_errors * np.sqrt(self.design_effect)
        shapes = np.clip((self.costs / np.maximum(errors, 1e-100)) ** 2, 1, 1e12)
        noise = (rng.standard_gamma(shapes, size) - shapes) / np.sqrt(shapes)
        return drawn, self.costs + np.copysign(errors, self.costs) * noise

    def interval(
        self, statistic: Statistic, level: float, count: int = _MOST_DRAWS
    ) -> tuple[float, float]:
        """Return the central quantiles of a statistic over resamples."""
        tail, value = (1 - level) / 2, self.value(statistic)
        low, high = np.nanquantile(statistic(*self.resampled(count)), [tail, 1 - tail])
        return min(float(low), value), max(float(high), value)

    def in_groups(
        self,
        cells: ndarray,
        weights: ndarray | None,
        groups: ndarray | None,
        merits: ndarray,
    ) -> Self:
        """Learn the design effect from what each row adds to the figure of interest."""
        if groups is None:
            return self
        weights = np.ones(len(cells)) if weights is None else weights
        pulls = weights * (merits - np.average(merits, weights=weights))
        count = len(np.unique(groups))
        if count < 2:
            return replace(self, design_effect=float(len(cells)))
        alone = (pulls**2 / weights) @ self.units[cells]
        together = np.square(np.bincount(groups, pulls)).sum() * count / (count - 1)
        effect = together / alone if alone else len(cells) / count
        return replace(self, design_effect=max(1.0, float(effect)))


def count_decisions(
    truth: ndarray,
    decided: ndarray,
    shape: tuple[int, int],
    weights: ndarray | None,
    groups: ndarray | None,
    paid: ndarray | None = None,
    usual_costs: ndarray | None = None,
    *,
    weight_type: str = "auto",
) -> Outcomes:
    """Count numbered decisions; each `paid` a cost, or `usual_costs` in empty cells."""
    codes = truth.astype(np.intp) * shape[1] + decided
    if shape[0] * shape[1] <= _SMALL_TABLE:
        listed, cells = np.arange(shape[0] * shape[1]), codes
    else:
        listed, cells = np.unique(codes, return_inverse=True)
    occurs = np.isin(listed // shape[1], np.unique(truth))
    listed, cells = listed[occurs], (occurs.cumsum() - 1)[cells]
    true, chosen = np.divmod(listed, shape[1])
    mass = np.ones(len(truth)) if weights is None else weights
    sizes = np.ones(len(truth)) if are_counts(mass, weight_type) else mass

    def means(values: ndarray, otherwise: ndarray) -> ndarray:
        sums = np.bincount(cells, mass * values, len(listed))
        return np.divide(sums, totals, out=otherwise.astype(float), where=totals > 0)

    totals = np.bincount(cells, mass, len(listed))
    by_class = np.bincount(truth, mass * sizes)[true] / np.bincount(truth, mass)[true]
    costs = errors = np.zeros(len(listed))
    if paid is not None and usual_costs is not None:
        costs = means(paid, usual_costs[true, chosen])
        spread = means(sizes * (paid - costs[cells]) ** 2, errors)
        errors = np.sqrt(spread / np.where(totals > 0, totals, 1))
    outcomes = Outcomes(true, chosen, totals, means(sizes, by_class), costs, errors)
    outcomes = replace(outcomes, rows=np.bincount(cells, minlength=len(listed)))
    merits = truth == decided if paid is None else paid
    return outcomes.in_groups(cells, weights, groups, merits)
