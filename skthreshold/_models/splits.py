"""Every form of ``cv``, drawn once into a list of splits."""

import warnings
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy import ndarray
from sklearn.model_selection import (
    GroupKFold,
    GroupShuffleSplit,
    KFold,
    ShuffleSplit,
    StratifiedGroupKFold,
    StratifiedKFold,
    StratifiedShuffleSplit,
)

from .._typing import Cv, Features, Seed
from .._validation import check_number, warn

Split = tuple[ndarray, ndarray]

_GROUPED_HOLDOUT_TRIES = 20


def is_out_of_bag(cv: object) -> bool:
    """Whether ``cv`` asks for an ensemble's out-of-bag scores in place of splits."""
    return isinstance(cv, str) and cv == "oob"


def checked_cv(cv: Cv) -> Cv:
    """Return ``cv`` if it has one of the forms that cross-fitting takes."""
    if is_out_of_bag(cv) or (isinstance(cv, Real) and not isinstance(cv, bool)):
        return cv
    if isinstance(cv, str) or not (hasattr(cv, "split") or hasattr(cv, "__iter__")):
        raise ValueError(
            'cv must be a fold count, a held-out fraction, "oob", a splitter or a list '
            f"of splits; got {cv!r}. For a model that is fitted already, pass "
            "FrozenEstimator(model) as the estimator."
        )
    return cv


def draw_splits(
    cv: Any,
    X: Features,
    y: ndarray,
    *,
    strata: ndarray,
    rows: ndarray,
    groups: ndarray | None,
    random_state: Seed,
) -> list[Split]:
    """Return training and held-out positions, all of them among `rows`.

    A fold count or a fraction keeps the `strata`, numbered from 0, in proportion.
    """
    if isinstance(cv, Real) and not isinstance(cv, bool):
        own_groups = None if groups is None else groups[rows]
        if isinstance(cv, Integral):
            splits = _folds(int(cv), strata[rows], own_groups)
        else:
            splits = [_holdout(float(cv), strata[rows], own_groups, random_state)]
        return [(rows[train], rows[test]) for train, test in splits]
    everything = np.arange(len(strata))
    present = np.isin(everything, rows)
    splits = []
    for split in cv.split(X, y, groups) if hasattr(cv, "split") else cv:
        train, test = (everything[np.asarray(side)] for side in split)
        splits.append((train[present[train]], test[present[test]]))
    splits = [(train, test) for train, test in splits if len(test)]
    if any(np.isin(test, train).any() for train, test in splits):
        warn(
            "cv holds out rows that it also trains on. A model is overconfident there, "
            "so what is tuned on them is wrong for new rows: keep the two sides apart."
        )
    if not splits:
        raise ValueError(
            "cv gave no split with held-out rows. A generator is used up by one fit: "
            "pass a list or a splitter instead."
        )
    return splits


def _folds(count: int, strata: ndarray, groups: ndarray | None) -> list[Split]:
    if count < 2:
        raise ValueError(
            f"cv={count} is too few folds: use 2 or more, or a fraction such as 0.25."
        )
    sizes = np.bincount(strata)
    limits = {"rows": len(strata)}
    if len(sizes) == 2:
        limits = {"rows of the rarer class": int(sizes.min())}
    if groups is not None:
        limits["groups"] = len(np.unique(groups))
    for what, limit in limits.items():
        if limit < 2:
            raise ValueError(
                f"Cross-fitting needs at least 2 {what}, one to train on and one to "
                f"hold out; there is {limit} (1 sample is too few). Collect more, or "
                "pass a model fitted elsewhere as FrozenEstimator(model)."
            )
        if limit < count:
            warn(
                f"There are only {limit} {what}, fewer than the {count} folds, so "
                f"{limit} folds are used. Expect a rough result."
            )
            count = int(limit)
    if sizes.max() < count:
        splitter = KFold(count) if groups is None else GroupKFold(count)
    else:
        splitter = (StratifiedKFold if groups is None else StratifiedGroupKFold)(count)
    with warnings.catch_warnings():
        # Among many strata a few small ones are normal, and the callers cope.
        warnings.filterwarnings("ignore", "The least populated class")
        warnings.filterwarnings("ignore", "The number of unique classes")
        return list(splitter.split(strata, strata, groups))


def _holdout(
    fraction: float, strata: ndarray, groups: ndarray | None, random_state: Seed
) -> Split:
    check_number(fraction, "cv, as a held-out fraction,", 0, 1, strict=True)
    settings = {"test_size": fraction, "random_state": random_state}
    sizes = np.unique(strata, return_counts=True)[1]
    if groups is None:
        smaller_side = min(fraction, 1 - fraction) * len(strata)
        can_stratify = sizes.min() > 1 and smaller_side >= len(sizes)
        kind = StratifiedShuffleSplit if can_stratify else ShuffleSplit
        return next(kind(1, **settings).split(strata, strata))
    # Whole groups cannot be stratified, so take the draw that misses fewest strata.
    draws = GroupShuffleSplit(_GROUPED_HOLDOUT_TRIES, **settings)
    return max(
        draws.split(strata, groups=groups),
        key=lambda split: min(len(np.unique(strata[side])) for side in split),
    )
