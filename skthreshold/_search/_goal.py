"""What a search is asked for: its settings, checked once."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy import ndarray

from .._checks import as_weights, check_choice, positive_index
from ..metrics import AMS, Metric
from ._black_box import MOST_REPEATED_ROWS, BlackBox, as_metric, too_many_rows_error

METHODS = ("exact", "smooth")


@dataclass(frozen=True)
class Goal:
    """The metric to maximise and the way to choose among the cuts."""

    metric: Metric
    method: str = "exact"

    def value(self, tp: Any, fp: Any, fn: Any, tn: Any) -> Any:
        """Return the metric of some counts."""
        return self.metric(tp, fp, fn, tn)

    def check_weights(self, sample_weight: Any, rows: int) -> ndarray | None:
        """Return the weights of the rows, if they suit this goal."""
        signed = isinstance(self.metric, AMS) and self.method == "exact"
        weights = as_weights(sample_weight, signed=signed)
        if isinstance(self.metric, BlackBox) and not self.metric.takes_weights:
            if weights is not None and (weights != np.round(weights)).any():
                raise ValueError(
                    f"The metric {self.metric.name} takes no sample_weight, or ignores "
                    "it. Give it a sample_weight parameter, or write it on the counts "
                    "with metrics.from_counts."
                )
            total = rows if weights is None else weights.sum()
            if total > MOST_REPEATED_ROWS:
                raise too_many_rows_error(total)
        return weights

    def for_subsets_of(self, positives: float, negatives: float) -> "Goal":
        """Fix the class totals to which AMS rescales a fold or a test set."""
        if not isinstance(self.metric, AMS):
            return self
        metric = self.metric._with_default_totals(positives, negatives)
        return replace(self, metric=metric)


def settle_goal(
    classes: ndarray, pos_label: Any, metric: Any, *, method: str = "exact"
) -> tuple[Goal, int]:
    """Check the settings. Return the goal, and which of two classes is positive."""
    check_choice(method, "method", METHODS)
    labels = classes.tolist()
    if pos_label is not None and pos_label == labels[0]:
        labels.reverse()
    goal = Goal(as_metric(metric, tuple(labels)), method)
    return goal, positive_index(classes, pos_label, goal.metric._treats_classes_alike)
