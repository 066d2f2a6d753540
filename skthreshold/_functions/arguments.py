"""From a function's arguments to checked rows or to counts, by the quickest path."""

from contextlib import suppress
from typing import Any

from numpy.typing import ArrayLike

from .._choice.binned.bounds import can_bound
from .._choice.binned.search import NegativeWeightsError, pays_to_bin, tally_binned
from .._choice.goal import Goal, settle_goal
from .._counts.chunks import Rows, StrayLabelsError
from .._counts.dask import DaskRows, is_dask
from .._counts.sample import DIRECTIONS, Coding, Sample
from .._counts.tally import Tally, tally_sorted
from .._counts.weights import WEIGHT_TYPES
from .._typing import Label, MetricLike
from .._validation import (
    as_labels,
    as_scores,
    check_aligned,
    check_choice,
    count_rows,
    find_classes,
    require_two_classes,
)
from .._validation.containers import to_array
from .._validation.rows import may_lose_digits


def read_rows(
    y_true: ArrayLike,
    y_score: ArrayLike,
    sample_weight: ArrayLike | None,
    pos_label: Label | None,
    metric: MetricLike,
    direction: str = "higher",
    weight_type: str = "auto",
    **settings: Any,
) -> tuple[Sample, Goal, Coding]:
    """Check aligned arguments; the sample's scores rise towards the positives."""
    check_choice(direction, "direction", DIRECTIONS)
    check_choice(weight_type, "weight_type", WEIGHT_TYPES)
    labels = as_labels(y_true)
    classes = find_classes(labels)
    require_two_classes(classes)
    goal, column = settle_goal(classes, pos_label, metric, **settings)
    weights = goal.check_weights(sample_weight, len(labels))
    coding = Coding(classes, column, direction)
    sample = Sample(
        labels == coding.positive_label,
        coding.scores(y_score),
        weights,
        None,
        weight_type,
    )
    return sample, goal, coding


def _count_in_chunks(
    rows: Rows,
    pos_label: Label | None,
    metric: MetricLike,
    direction: str,
    settings: dict[str, Any],
) -> tuple[Tally, Goal] | None:
    """Return the counts of the binned search, or None where it does not apply."""
    check_choice(direction, "direction", DIRECTIONS)
    require_two_classes(classes := rows.find_classes())
    goal, column = settle_goal(classes, pos_label, metric, **settings)
    rows.coding = Coding(classes, column, direction)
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
            "into: that goes for a metric of your own, and negative weights. "
            "Use a built-in metric, or pass arrays from .compute()."
        )
    goal.check_weights(None, len(rows.arrays[0]))  # refuses before any slow work
    return None


def count_arguments(
    y_true: ArrayLike,
    y_score: ArrayLike,
    sample_weight: ArrayLike | None,
    pos_label: Label | None,
    metric: MetricLike,
    direction: str = "higher",
    weight_type: str = "auto",
    *,
    verbose: int = 0,
    **settings: Any,
) -> tuple[Tally, Goal]:
    """Check a call's arguments, and count at every cut that its goal may choose."""
    rows: Rows | None = None
    if is_dask(y_true) or is_dask(y_score) or is_dask(sample_weight):
        rows = DaskRows(y_true, y_score, sample_weight, verbose)
    else:
        check_aligned(y_true=y_true, y_score=y_score, sample_weight=sample_weight)
        if pays_to_bin(count_rows(y_true), settings["method"], settings["confidence"]):
            labels = to_array(y_true, "y_true")
            y_true = as_labels(labels) if labels.dtype == object else labels
            y_score = to_array(y_score, "y_score")
            if may_lose_digits(y_score):
                y_score = as_scores(y_score)  # whole, as ties may span chunks
            if sample_weight is not None:
                sample_weight = to_array(sample_weight, "sample_weight")
            rows = Rows(y_true, y_score, sample_weight)
    if rows:
        check_choice(weight_type, "weight_type", WEIGHT_TYPES)
        rows.weight_type = weight_type
        if counted := _count_in_chunks(rows, pos_label, metric, direction, settings):
            return counted
    sample, goal, _ = read_rows(
        y_true,
        y_score,
        sample_weight,
        pos_label,
        metric,
        direction,
        weight_type,
        **settings,
    )
    return tally_sorted(sample).checked(), goal
