"""Checks of single settings."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any

from ._messages import listing, suggest


def check_choice(value: Any, name: str, choices: Sequence[Any]) -> None:
    """Raise unless the value is one of a few constants."""
    if getattr(value, "ndim", 0) or value not in choices:
        hint = suggest(value, [choice for choice in choices if isinstance(choice, str)])
        raise ValueError(
            f"{name} must be one of {listing(choices)}; got {value!r}.{hint}"
        )


def check_number(
    value: Any,
    name: str,
    low: float = -math.inf,
    high: float = math.inf,
    *,
    strict: bool = False,
) -> float:
    """Return a finite number within bounds, which `strict` excludes, as a float."""
    if isinstance(value, Real) and not isinstance(value, bool):
        number = float(value)
        inside = low < number < high if strict else low <= number <= high
        if inside and math.isfinite(number):
            return number
    if math.isfinite(high):
        span = f" {'strictly ' * strict}between {low:g} and {high:g}"
    elif math.isfinite(low):
        span = f" {'above' if strict else 'of at least'} {low:g}"
    else:
        span = ""
    raise ValueError(f"{name} must be a finite number{span}; got {value!r}.")
