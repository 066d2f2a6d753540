"""Matching the columns of precomputed scores to classes or labels."""

from dataclasses import dataclass
from typing import Any, Self

from numpy import ndarray

from .._checks import warn
from .._checks._containers import column_order, to_array
from .._checks._messages import listing


def _names_of(X: Any) -> list[str] | None:
    return list(map(str, X.columns)) if hasattr(X, "columns") else None


@dataclass(frozen=True)
class ScoreColumns:
    """The names by which frames are put in order, and those that ``fit`` saw."""

    order: list[str] | None
    in_fit: list[str] | None

    @classmethod
    def of(cls, X: Any, names: ndarray | None) -> Self:
        """Order frames by `names` if X bears those or has none, else as X is."""
        in_fit = _names_of(X)
        if in_fit is not None and column_order(X, names) is None:
            return cls(in_fit, in_fit)
        return cls(None if names is None else list(map(str, names)), in_fit)

    def arrange(self, X: Any) -> Any:
        """Return X with its columns in order; warn where that is a guess."""
        if order := column_order(X, self.order):
            return to_array(X, "X")[:, order]
        given = _names_of(X)
        if self.in_fit is None or self.order is None:
            return X
        if given is None and self.in_fit != self.order:
            warn(
                f"fit saw the columns {listing(self.in_fit)}, but X has no names, so "
                f"it is read as {listing(self.order)}. Pass a data frame."
            )
        elif given is not None and given != self.order:
            warn(
                f"X has the columns {listing(given)}, but fit saw "
                f"{listing(self.in_fit)}. They are read by position: check that these "
                "are the same scores, and name them alike."
            )
        return X
