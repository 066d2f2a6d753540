"""A smooth estimate of P(positive | score), fitted to binned counts."""

from dataclasses import dataclass, replace

import numpy as np
from numpy import ndarray
from scipy.special import expit, logit, softmax

from .._numerics import fit_logistic
from ._tally import Tally

# Prior standard deviations, in log odds. The level and the slope are almost free; the
# k-th cosine gets 1/k, as in a random walk.
_LEVEL_AND_SLOPE = [3.0, 3.0]
_WAVES = np.arange(1, 7)
# Scores further than this many interquartile ranges out count by their logarithm.
_BULK = 4.0


def unbounded(scores: ndarray, are_probabilities: bool) -> ndarray:
    """Return finite scores on a scale on which log odds tend to be a straight line."""
    line = logit(scores) if are_probabilities else scores
    finite = line[np.isfinite(line)]
    if not finite.size:
        return np.sign(line)
    # A probability of 0 or 1 goes half a vote beyond the others.
    return np.clip(line, finite.min() - np.log(2), finite.max() + np.log(2))


def bin_centres(bins: Tally) -> ndarray:
    """Return a score that stands for each bin."""
    high, low = bins.high.astype(np.float64), bins.low.astype(np.float64)
    return high / 2 + np.where(np.isinf(high), 0, low / 2)


def _standardised(line: ndarray, shares: ndarray, position: ndarray) -> ndarray:
    """Centre and scale descending values under the given shares, taming outliers."""
    line = line / max(np.abs(line).max(), 1e-300)
    upper, median, lower = np.interp([0.25, 0.5, 0.75], position, line)
    line = np.arcsinh((line - median) / max(_BULK * (upper - lower), 1e-300))
    line = line - shares @ line
    return line / max(np.sqrt(shares @ line**2), 1e-300)


@dataclass(frozen=True, eq=False)
class Curve:
    """One logistic fit to the bins, with the weight that the evidence gives it."""

    features: ndarray
    log_odds: ndarray
    precision: ndarray
    weight: float


def effective_counts(bins: Tally) -> tuple[ndarray, ndarray]:
    """Return the independent positive and negative rows in each bin."""
    positives, negatives = (np.maximum(np.diff(c), 1e-300) for c in (bins.tp, bins.fp))
    return positives / bins.units[0], negatives / bins.units[1]


def fit_curves(bins: Tally) -> list[Curve]:
    """Fit a straight line to the log odds, and a line that may bend.

    The bends are cosines of the position along the ROC curve, so they do not depend on
    the scale of the scores.
    """
    positives, negatives = effective_counts(bins)
    shares = (positives / positives.sum() + negatives / negatives.sum()) / 2
    position = shares.cumsum() - shares / 2
    line = unbounded(bin_centres(bins), bins.holds_probabilities)
    features = np.column_stack(
        [
            np.ones(len(line)),
            _standardised(line, shares, position),
            np.cos(np.pi * np.outer(position, _WAVES)),
        ]
    )
    spreads = np.concatenate([_LEVEL_AND_SLOPE, 1 / _WAVES])
    base_rate = np.log(positives.sum() / negatives.sum())
    curves, evidence = [], []
    for count in (len(_LEVEL_AND_SLOPE), len(spreads)):
        used, spread = features[:, :count], spreads[:count]
        b, fit, precision = fit_logistic(
            used, positives, negatives, np.diag(spread**-2), base_rate
        )
        curves.append(Curve(used, base_rate + used @ b, precision, 0.0))
        # Laplace's approximation to the marginal likelihood.
        evidence.append(
            fit - np.log(spread).sum() - np.linalg.slogdet(precision)[1] / 2
        )
    weights = softmax(evidence)
    return [replace(c, weight=w) for c, w in zip(curves, weights, strict=True)]


def mean_risk(curves: list[Curve]) -> ndarray:
    """Return the probability of a positive in each bin, averaged over the curves."""
    return np.sum([curve.weight * expit(curve.log_odds) for curve in curves], axis=0)


def refitted_risk(
    curves: list[Curve], positives: ndarray, negatives: ndarray
) -> ndarray:
    """Return `mean_risk` for each resample of the counts, by one Newton step each."""
    risk = np.zeros(positives.shape)
    for curve in curves:
        surprise = positives - (positives + negatives) * expit(curve.log_odds)
        pull = (surprise - surprise.mean(axis=0)) @ curve.features
        steps = np.linalg.solve(curve.precision, pull.T)
        risk += curve.weight * expit(curve.log_odds + (curve.features @ steps).T)
    return risk


def cumulate(counts: ndarray) -> ndarray:
    """Turn counts in bins, along the last axis, into counts at cuts."""
    return np.concatenate([np.zeros((*counts.shape[:-1], 1)), counts.cumsum(-1)], -1)


def expected_counts(
    risk: ndarray, rows: ndarray, positives: ndarray | float, negatives: ndarray | float
) -> tuple[ndarray, ndarray, ndarray, ndarray]:
    """Count each row as `risk` of a positive, at the given class totals."""
    tp, fp = cumulate(risk * rows), cumulate((1 - risk) * rows)
    tp, fp = tp / tp[..., -1:] * positives, fp / fp[..., -1:] * negatives
    return tp, fp, positives - tp, negatives - fp
