"""Reading the labels that an estimator's methods are given."""

from typing import Any

import numpy as np
from numpy import ndarray
from sklearn.utils import column_or_1d

from .._checks import as_labels, find_classes, require_two_classes, warn
from .._checks._labels import describe_lookalikes
from .._checks._messages import listing

_MANY_CLASSES = 1000


def require_target(y: Any) -> None:
    """Raise in scikit-learn's words if there are no labels."""
    if y is None:
        raise ValueError(
            "This estimator requires y to be passed, but the target y is None."
        )


def _read_target(y: Any) -> tuple[ndarray, ndarray]:
    """Return the labels that ``fit`` was given, and their classes."""
    require_target(y)
    labels = as_labels(y, "y")
    if len(getattr(y, "shape", ())) == 2:
        column_or_1d(np.zeros((1, 1)), warn=True)  # scikit-learn's own warning
    return labels, find_classes(labels, "y")


def read_target(y: Any) -> tuple[ndarray, ndarray]:
    """Return labels and classes, of which there must be two or more."""
    labels, classes = _read_target(y)
    require_two_classes(classes[:2], "y")
    if len(classes) > max(_MANY_CLASSES, len(labels) / 2):
        raise ValueError(
            f"y has {len(classes):,} classes in {len(labels):,} rows, so it is "
            "probably continuous, or an identifier. Use a regressor, or bin y."
        )
    if lookalikes := describe_lookalikes(classes):
        warn(f"{lookalikes} They count as different classes: spell each one way.")
    return labels, classes


def read_binary_target(y: Any) -> tuple[ndarray, ndarray]:
    """Return labels and classes, of which there must be two."""
    labels, classes = _read_target(y)
    require_two_classes(classes, "y")
    return labels, classes


def class_totals(codes: ndarray, weights: ndarray | None, classes: ndarray) -> ndarray:
    """Return the weight of each class, of which none may be without."""
    totals = np.bincount(codes, weights, minlength=len(classes))
    if not totals.all():
        raise ValueError(
            f"All rows of the class {listing(classes[totals == 0])} have weight zero, "
            "which may leave only one class. Drop those rows, or give them weight."
        )
    return totals


def encode_known(y: Any, classes: ndarray) -> ndarray:
    """Return the position of each label among the classes that ``fit`` saw."""
    labels = as_labels(y, "y")
    found, known = find_classes(labels, "y"), classes.tolist()
    if unknown := [label for label in found.tolist() if label not in known]:
        raise ValueError(
            f"y has labels that fit did not see: {listing(unknown)}. The classes are "
            f"{listing(known)}."
        )
    positions = np.array([known.index(label) for label in found.tolist()])
    return positions[np.searchsorted(found, labels)]
