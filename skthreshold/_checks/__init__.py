"""The one place where input is checked and put into plain NumPy form."""

from ._labels import (
    as_labels,
    find_classes,
    positive_index,
    require_both_classes,
    require_two_classes,
)
from ._messages import suggest, warn
from ._rows import (
    all_weights_zero_error,
    as_groups,
    as_scores,
    as_weights,
    check_aligned,
    check_weight_values,
    count_rows,
)
from ._settings import check_choice, check_number

__all__ = [
    "all_weights_zero_error",
    "as_groups",
    "as_labels",
    "as_scores",
    "as_weights",
    "check_aligned",
    "check_choice",
    "check_number",
    "check_weight_values",
    "count_rows",
    "find_classes",
    "positive_index",
    "require_both_classes",
    "require_two_classes",
    "suggest",
    "warn",
]
