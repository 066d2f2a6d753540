"""Corrections, learned from labels, of log odds that are nearly right."""

from dataclasses import dataclass, replace

import numpy as np
from numpy import ndarray
from scipy.optimize import minimize
from scipy.special import log_expit, log_softmax

from .._counts.sample import Sample
from .._counts.tally import tally_sorted
from .._counts.weights import are_counts
from .._numerics import fit_logistic, invert_increasing, softplus
from .._storage import stored
from .._typing import Json
from .._validation.json_data import JsonFields

_LEAST_SLOPE = 0.01
# The prior is centred on "no correction": firm for the slopes, loose for the shift.
_SLOPE_PRECISION, _SHIFT_PRECISION = 1.0, 0.01
_CERTAIN = 1e4  # log odds that stand in for infinite ones


def as_columns(logs: ndarray) -> ndarray:
    """Return a column of log probabilities a class, also of the log odds of two."""
    return logs if logs.ndim == 2 else log_expit(np.column_stack([-logs, logs]))


def _half_vote_limits(log_odds: ndarray) -> tuple[float, float]:
    """Return the log odds to which probabilities of exactly 0 and 1 are drawn in.

    They go to half the most extreme odds seen otherwise, which for a forest is half a
    vote. A side on which the model was never certain gets no limit.
    """
    finite = log_odds[np.isfinite(log_odds)]
    low, high = (
        finite.min(initial=-1.0) - np.log(2),
        finite.max(initial=1.0) + np.log(2),
    )
    return (
        float(low) if log_odds.min() == -np.inf else -np.inf,
        float(high) if log_odds.max() == np.inf else np.inf,
    )


@stored("beta correction")
@dataclass(frozen=True)
class BetaCorrection:
    """The strictly increasing map to ``low_slope·ln p − high_slope·ln(1 − p) + shift``.

    The default changes nothing.
    """

    low_slope: float = 1.0
    high_slope: float = 1.0
    shift: float = 0.0
    floor: float = -np.inf
    ceiling: float = np.inf

    @property
    def is_flat(self) -> bool:
        """Whether the labels did not rise with the scores at all."""
        return max(self.low_slope, self.high_slope) <= _LEAST_SLOPE

    def _terms(self, log_odds: ndarray) -> tuple[ndarray, ndarray]:
        odds = np.nan_to_num(log_odds, posinf=_CERTAIN, neginf=-_CERTAIN)
        odds = -np.logaddexp(-np.logaddexp(odds, self.floor), -self.ceiling)
        return -softplus(-odds), softplus(odds)

    def apply(self, log_odds: ndarray) -> ndarray:
        """Return corrected log odds."""
        low, high = self._terms(log_odds)
        return self.low_slope * low + self.high_slope * high + self.shift

    def invert(self, log_odds: ndarray) -> ndarray:
        """Return the log odds that `apply` maps to these."""
        return invert_increasing(self.apply, log_odds)

    def to_json(self) -> Json:
        """Return the kind and the numbers."""
        return {"kind": "beta", **vars(self)}


def fit_beta_correction(sample: Sample) -> BetaCorrection:
    """Learn the correction of a sample whose scores are log odds."""
    tally = tally_sorted(sample)
    floor, ceiling = _half_vote_limits(tally.high)
    start = BetaCorrection(floor=floor, ceiling=ceiling)
    hits, alarms = np.diff(tally.tp), np.diff(tally.fp)
    # Platt's smoothed labels keep separable rows from giving a step.
    positives, negatives = tally.sizes()
    doubted = hits / (positives + 2) - alarms / (negatives + 2)
    unit = (tally.tp[-1] * tally.units[0] + tally.fp[-1] * tally.units[1]) / (
        tally.tp[-1] + tally.fp[-1]
    )
    hits, alarms = (hits - doubted) / unit, (alarms + doubted) / unit
    seen = hits + alarms > 0
    terms = np.column_stack([*start._terms(tally.high), np.ones(len(hits))])[seen]
    precision = np.array([_SLOPE_PRECISION, _SLOPE_PRECISION, _SHIFT_PRECISION])
    coefficients, free = np.array([1.0, 1.0, 0.0]), np.ones(3, dtype=bool)
    while True:
        change, _, _ = fit_logistic(
            terms[:, free],
            hits[seen],
            alarms[seen],
            np.diag(precision[free]),
            terms @ coefficients,
        )
        fitted = coefficients.copy()
        fitted[free] += change
        flattest = fitted[:2].argmin()
        if fitted[flattest] >= _LEAST_SLOPE:
            low, high, shift = fitted.tolist()
            return replace(start, low_slope=low, high_slope=high, shift=shift)
        coefficients[flattest], free[flattest] = _LEAST_SLOPE, False


@stored("softmax correction")
@dataclass(frozen=True, eq=False)
class SoftmaxCorrection:
    """One slope and a shift for each class, on log probabilities of many classes."""

    slope: float
    shifts: ndarray
    floor: float

    def apply(self, log_p: ndarray) -> ndarray:
        """Return corrected log probabilities."""
        floored = np.logaddexp(as_columns(log_p), self.floor)
        return log_softmax(self.slope * floored + self.shifts, axis=1)

    def to_json(self) -> Json:
        """Return the kind and the numbers."""
        return {"kind": "softmax", **vars(self)}


def fit_softmax_correction(
    log_p: ndarray, codes: ndarray, weights: ndarray | None, weight_type: str = "auto"
) -> SoftmaxCorrection:
    """Learn the correction from the class number of each row."""
    floor = _half_vote_limits(log_p)[0]
    floored = np.logaddexp(log_p, floor)
    weights = np.ones(len(codes)) if weights is None else weights
    if not are_counts(weights, weight_type):
        weights = weights * weights.sum() / (weights @ weights)
    observed = np.eye(log_p.shape[1])[codes] * weights[:, None]

    def objective(change: ndarray) -> tuple[float, ndarray]:
        fitted = log_softmax((1 + change[0]) * floored + change[1:], axis=1)
        excess = np.exp(fitted) * weights[:, None] - observed
        gradient = np.append((excess * floored).sum(), excess.sum(axis=0))
        penalty = _SLOPE_PRECISION * change
        return penalty @ change / 2 - (observed * fitted).sum(), gradient + penalty

    change = minimize(
        objective,
        np.zeros(1 + log_p.shape[1]),
        jac=True,
        method="L-BFGS-B",
        bounds=[(_LEAST_SLOPE - 1, None)] + [(None, None)] * log_p.shape[1],
        options={"ftol": 1e-15, "gtol": 1e-9},
    ).x
    return SoftmaxCorrection(float(1 + change[0]), change[1:], floor)


Correction = BetaCorrection | SoftmaxCorrection


def correction_from_json(fields: JsonFields, classes: int) -> Correction:
    """Read what a correction's `to_json` wrote."""
    kind = fields.choice("kind", ("softmax", "beta")[: 1 + (classes == 2)])
    floor = fields.number("floor", infinite=True)
    if kind == "softmax":
        shifts = fields.numbers("shifts", classes)
        return SoftmaxCorrection(fields.number("slope"), shifts, floor)
    low, high, shift = map(fields.number, ("low_slope", "high_slope", "shift"))
    return BetaCorrection(
        low, high, shift, floor, fields.number("ceiling", infinite=True)
    )
