"""Probabilities from measurements, whatever their unit."""

from dataclasses import replace

import numpy as np
from numpy import ndarray
from scipy.special import log_softmax

from .._choice.score_warnings import warn_if_uninformative
from .._counts.sample import Sample
from .._counts.tally import tally_sorted
from .._validation.messages import refuse
from .corrections import BetaCorrection, Correction, fit_softmax_correction


def fit_marker_correction(
    markers: ndarray, truth: ndarray, weights: ndarray | None, weight_type: str = "auto"
) -> Correction:
    """Fit log odds that are linear in one marker, or in one for each of many classes.

    The fit sees standardised markers, since its prior is about log odds.
    """
    remedy = "Give such rows a finite value, such as the limit of the measurement."
    refuse(np.isinf(markers), "The marker", "infinite", remedy)
    if markers.ndim == 2:
        centred = markers - markers.mean(axis=1, keepdims=True)
        spread = _spread(centred, weights)
        logs = log_softmax(centred / spread, axis=1)
        fitted = fit_softmax_correction(logs, truth, weights, weight_type)
        return replace(fitted, slope=fitted.slope / spread)
    sample = Sample(truth == 1, markers, weights, weight_type=weight_type)
    warn_if_uninformative(tally_sorted(sample))
    centre = float(np.average(markers, weights=weights))
    spread = _spread(markers - centre, weights)
    pairs = np.outer((markers - centre) / spread, [-0.5, 0.5])
    fitted = fit_softmax_correction(
        log_softmax(pairs, axis=1), truth, weights, weight_type
    )
    slope, shift = fitted.slope / spread, float(fitted.shifts[1] - fitted.shifts[0])
    # Equal slopes make the map a straight line.
    return BetaCorrection(slope, slope, shift - slope * centre)


def _spread(centred: ndarray, weights: ndarray | None) -> float:
    variance = np.average(centred**2, axis=0, weights=weights).mean()
    return float(np.sqrt(variance)) or 1.0
