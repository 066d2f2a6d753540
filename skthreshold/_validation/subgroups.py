"""The subgroups by which results are broken down."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy import ndarray

from .._typing import Features
from .containers import find_missing, to_array
from .frames import column_of
from .messages import refuse
from .rows import count_rows


def subgroups_from(X: Features, by: Any) -> Any:
    """Return each row's subgroup, where `by` may name a column or be a function."""
    if isinstance(by, str):
        return column_of(X, by, "by")
    return by(X) if callable(by) else by


def _numbered(values: ndarray) -> tuple[list[Any], ndarray]:
    if values.dtype.kind in "OUST":
        # Hashing is many times quicker than sorting text, and takes mixed types.
        items = values.tolist()
        names = sorted(set(items), key=lambda name: (isinstance(name, str), name))
        place = {name: number for number, name in enumerate(names)}
        return names, np.fromiter(map(place.__getitem__, items), np.intp, len(items))
    found = np.unique(values)
    shown = found.astype(str) if values.dtype.kind in "mM" else found
    return shown.tolist(), found.searchsorted(values)


def as_subgroups(by: Any) -> tuple[list[Hashable], ndarray]:
    """Return the sorted subgroups, tuples for several columns, and each row's."""
    values = to_array(by, "by").reshape(count_rows(by), -1)
    remedy = 'Give those rows a subgroup of their own, such as "unknown".'
    refuse(find_missing(values), "by", "missing", remedy)
    names, codes = zip(*map(_numbered, values.T), strict=True)
    if len(names) == 1:
        return names[0], codes[0]
    shape = list(map(len, names))
    found, numbers = _numbered(np.asarray(np.ravel_multi_index(codes, shape)))
    places = np.transpose(np.unravel_index(found, shape)).tolist()
    return [tuple(map(list.__getitem__, names, place)) for place in places], numbers
