"""What the wrappers share that need a model's real probabilities."""

from typing import Any

import numpy as np
from numpy import ndarray
from scipy.special import expit

from .._calibration._corrections import fit_beta_correction, fit_softmax_correction
from .._calibration._formula import Formula, FormulaReader
from .._calibration._training_loss import has_margins_only, read_loss
from .._checks import check_choice, check_number
from .._crossfit._anatomy import is_precomputed
from .._search._doubts import warn_if_uninformative
from .._search._sample import Sample
from .._search._tally import tally_sorted
from ..losses import Logistic
from ..losses._names import as_loss
from ._doubts import warn_if_columns_uninformative, warn_if_still_distorted
from ._targets import class_totals
from ._wrapper import HeldOut, Wrapper

# With fewer rows of a class, three fitted numbers add more noise than they remove.
_FEWEST_TO_CORRECT = 10


def as_probabilities(logs: ndarray) -> ndarray:
    """Turn log odds, or log probabilities of many classes, into a column a class."""
    return np.exp(logs) if logs.ndim == 2 else expit(np.column_stack([-logs, logs]))


class RealProbabilityWrapper(Wrapper):
    """Undoes a model's distortion by formula, and corrects that on held-out rows.

    Its "logs" are the log odds of ``classes_[1]`` for two classes, and a column of log
    probabilities a class for more. `as_probabilities` takes either.
    """

    def _fit_real(
        self,
        X: Any,
        labels: ndarray,
        classes: ndarray,
        weights: ndarray | None,
        groups: ndarray | None,
        params: dict[str, Any],
        *,
        loss: Any = "auto",
        pos_weight: Any = "auto",
        method: str = "auto",
        hold_out: bool = False,
    ) -> HeldOut:
        """Fit in one round of cross-fitting, and return the held-out rows' real logs.

        Where the formula stands alone, rows are held out only if `hold_out` asks.
        """
        check_choice(method, "method", ("auto", "analytic", "fitted"))
        if is_precomputed(self.estimator):
            raise ValueError(
                f"{type(self).__name__} needs a model, which may be a FrozenEstimator. "
                "For stored scores use DistortionCalibrator."
            )
        self._check_frozen_classes(classes)
        codes = np.searchsorted(classes, labels)
        formula = self._formula(classes, codes, weights, loss, pos_weight)
        analytic = _formula_stands_alone(formula, method, codes, weights)
        held = self._cross_fit(
            *(X, labels, weights, groups, params),
            reader=FormulaReader("auto", as_start=not analytic),
            strata=codes,
            estimator=formula,
            hold_out=hold_out or not analytic,
        )
        self.classes_ = classes
        self._correction: Any = None
        if analytic:
            probabilities = as_probabilities(self._real_logs(X))
            warn_if_still_distorted(
                probabilities,
                codes,
                weights,
                classes,
                may_be_lower=not _is_auto(pos_weight),
            )
            return held
        if len(classes) == 2:
            sample = Sample(held.of(codes) == 1, held.scores, held.of(weights))
            self._correction = fit_beta_correction(sample)
            if self._correction.is_flat or held.scores.min() == held.scores.max():
                warn_if_uninformative(tally_sorted(sample))
        else:
            warn_if_columns_uninformative(held.of(codes), held.scores, held.of(weights))
            self._correction = fit_softmax_correction(
                held.scores, held.of(codes), held.of(weights)
            )
        return HeldOut(held.rows, self._correction.apply(held.scores))

    def _real_logs(self, X: Any) -> ndarray:
        """Return the real logs of new rows."""
        logs = self._scores(X)
        return logs if self._correction is None else self._correction.apply(logs)

    def _formula(
        self,
        classes: ndarray,
        codes: ndarray,
        weights: ndarray | None,
        loss: Any,
        pos_weight: Any,
    ) -> Formula:
        named = None if _is_auto(loss) else as_loss(loss)
        if len(classes) > 2 and named not in (None, Logistic()):
            raise ValueError(
                f"The {loss} loss is for two classes. With {len(classes)}, only "
                'class weights are undone: use loss="auto".'
            )
        totals = class_totals(codes, weights, classes)
        counts = np.bincount(codes, None if weights is None else weights != 0)
        factors = _factors(pos_weight, classes)
        return Formula(self.estimator, classes, named, factors, totals / counts)


def _is_auto(setting: Any) -> bool:
    return isinstance(setting, str) and setting == "auto"


def _factors(pos_weight: Any, classes: ndarray) -> ndarray | None:
    if _is_auto(pos_weight):
        return None
    given = pos_weight if np.ndim(pos_weight) else [1.0, pos_weight]
    if len(given) != len(classes):
        raise ValueError(
            f'pos_weight must be "auto" or one factor for each of the '
            f"{len(classes)} classes; got {pos_weight!r}."
        )
    return np.array([check_number(w, "pos_weight", 0, strict=True) for w in given])


def _formula_stands_alone(
    formula: Formula, method: str, codes: ndarray, weights: ndarray | None
) -> bool:
    """Return whether no correction is learned; raise if the formula cannot do alone."""
    scarce = too_few_to_correct(codes, weights)
    loss = formula.loss or read_loss(formula.estimator)
    # A loss's link is for two classes: the margins of more have no known scale.
    is_readable = len(formula.classes) == 2 or not has_margins_only(formula.estimator)
    invertible = is_readable and loss is not None and loss.invertible
    if not (method == "analytic" or (method == "auto" and scarce and invertible)):
        return False
    if not is_readable:
        raise ValueError(
            "The model has no predict_proba, and no formula turns the margins of three "
            'or more classes into probabilities. Use method="fitted".'
        )
    if loss is None:
        raise ValueError(
            "The model's training loss is unknown, so no formula undoes "
            'it. Name it with loss=, or use method="fitted".'
        )
    loss.inverse_link(0.0)  # raises, with the reason, if there is none
    return True


def too_few_to_correct(codes: ndarray, weights: ndarray | None) -> bool:
    """Return whether some class is too rare to learn a correction from."""
    return bool(np.bincount(codes, _as_row_counts(weights)).min() < _FEWEST_TO_CORRECT)


def _as_row_counts(weights: ndarray | None) -> ndarray | None:
    """Count whole-number weights as repeated rows, and other weights as one row."""
    if weights is None or (weights == np.round(weights)).all():
        return weights
    return 1.0 * (weights > 0)
