"""What the estimators with thresholds share: new settings, notes and the JSON form."""

import math
from typing import Any

from numpy import ndarray

from .._checks import suggest
from .._checks._messages import listing
from .._search._goal import Goal

FORMAT_VERSION = 1


def apply_settings(
    estimator: Any, settings: dict[str, Any], known: tuple[str, ...]
) -> None:
    """Set those parameters that need no training, and refuse the others."""
    for name, value in settings.items():
        if name not in known:
            raise ValueError(
                f"retune cannot change {name!r}.{suggest(name, known)} It takes "
                f"{listing(known)}; for anything else, use set_params and fit."
            )
        setattr(estimator, name, value)


def has_fresh_rows(X: Any, y: Any, *others: Any) -> bool:
    """Whether retune was given rows; raise if only parts of them."""
    if (X is None or y is None) and any(part is not None for part in (X, y, *others)):
        raise ValueError(
            "Fresh rows need both X and y. To use the stored held-out scores, pass "
            "settings only."
        )
    return X is not None


def notes_on(goal: Goal, is_final_model: bool, is_grouped: bool) -> tuple[str, ...]:
    """Return what a reader of the report must know about the goal."""
    notes = []
    bounds = " and ".join(map(str, goal.constraints))
    if goal.prevalence is not None:
        notes.append(f"All figures are at a base rate of {goal.prevalence:g}.")
    if goal.confidence is not None:
        proviso = " for groups of equal size" if is_grouped else ""
        kind = (
            f"exact{proviso}: the scores came from the model that predicts"
            if is_final_model
            else "approximate: the scores came from the folds' models, not from the "
            "one that predicts. Retune on fresh rows to make it firm"
        )
        notes.append(
            f"On new rows, {bounds} with confidence {goal.confidence:g}. The guarantee "
            f"is {kind}. It takes {'groups' if is_grouped else 'rows'} as independent."
        )
    elif bounds:
        notes.append(f"On the held-out rows, {bounds}; on new rows this may not hold.")
    return tuple(notes)


def json_threshold(threshold: float) -> float | str:
    """Spell infinities as text, since JSON has no number for them."""
    return float(threshold) if math.isfinite(threshold) else str(float(threshold))


def json_labels(labels: ndarray) -> list[Any]:
    """Return labels as JSON's booleans, numbers or strings."""
    values = [v.item() if hasattr(v, "item") else v for v in labels.tolist()]
    return [v if isinstance(v, int | float | str) else str(v) for v in values]
