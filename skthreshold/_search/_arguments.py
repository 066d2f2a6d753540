"""From a function's arguments to checked rows or to counts, by the quickest path."""

from contextlib import suppress
from typing import Any

from numpy import ndarray

from .._checks import (
    as_labels,
    check_aligned,
    count_rows,
    find_classes,
    require_two_classes,
)
from .._checks._containers import to_array
from ._binned import NegativeWeightsError, pays_to_bin, tally_binned
from ._bounds import can_bound
from ._chunks import Rows, StrayLabelsError
from ._dask import DaskRows, is_dask
from ._goal import Goal, settle_goal
from ._sample import Sample, score_column
from ._tally import Tally, tally_sorted


def read_rows(
    y_true: Any,
    y_score: Any,
    sample_weight: Any,
    pos_label: Any,
    metric: Any,
    **settings: Any,
) -> tuple[Sample, Goal, ndarray, int]:
    """Check aligned arguments; also return the classes and the positive's place."""
    labels = as_labels(y_true)
    classes = find_classes(labels)
    require_two_classes(classes)
    goal, column = settle_goal(classes, pos_label, metric, **settings)
    weights = goal.check_weights(sample_weight, len(labels))
    sample = Sample(labels == classes[column], score_column(y_score, column), weights)
    return sample, goal, classes, column


def _count_in_chunks(
    rows: Rows, pos_label: Any, metric: Any, settings: dict[str, Any]
) -> tuple[Tally, Goal] | None:
    """Return the counts of the binned search, or None where it does not apply."""
    rows.classes = rows.find_classes()
    require_two_classes(rows.classes)
    goal, rows.column = settle_goal(rows.classes, pos_label, metric, **settings)
    if can_bound(goal):
        try:
            with suppress(NegativeWeightsError):
                return tally_binned(rows, goal), goal
        except StrayLabelsError:
            require_two_classes(rows.find_classes(thorough=True))
            raise
    if rows.is_lazy:
        raise ValueError(
            "This search needs all scores in order, which Dask input is not brought "
            "into: that goes for a metric of your own, confidence, and negative "
            "weights. Use a built-in metric, or pass arrays from .compute()."
        )
    goal.check_weights(None, len(rows.arrays[0]))  # refuses before any slow work
    return None


def count_arguments(
    y_true: Any,
    y_score: Any,
    sample_weight: Any,
    pos_label: Any,
    metric: Any,
    **settings: Any,
) -> tuple[Tally, Goal]:
    """Check a call's arguments, and count at every cut that its goal may choose."""
    rows: Rows | None = None
    if is_dask(y_true) or is_dask(y_score) or is_dask(sample_weight):
        rows = DaskRows(y_true, y_score, sample_weight)
    else:
        check_aligned(y_true=y_true, y_score=y_score, sample_weight=sample_weight)
        if pays_to_bin(count_rows(y_true), settings["method"]):
            labels = to_array(y_true, "y_true")
            y_true = as_labels(labels) if labels.dtype == object else labels
            y_score = to_array(y_score, "y_score")
            if sample_weight is not None:
                sample_weight = to_array(sample_weight, "sample_weight")
            rows = Rows(y_true, y_score, sample_weight)
    if rows and (counted := _count_in_chunks(rows, pos_label, metric, settings)):
        return counted
    sample, goal, _, _ = read_rows(
        y_true, y_score, sample_weight, pos_label, metric, **settings
    )
    return tally_sorted(sample).checked(), goal
