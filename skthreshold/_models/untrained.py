"""A scoring model and its evidence where nothing is trained."""

from dataclasses import replace

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._evidence.output import Output
from .._evidence.rows import Evidence
from .._evidence.target import Labels, Target
from .._typing import Model
from .._validation import listing
from .cross_fit import output_of
from .data import Data
from .precomputed import ScoreColumns, pick_columns
from .readers import Reader
from .scoring_model import FittedModel, ScoringModel


def _check_frozen(model: Model, target: Target) -> None:
    """Raise if a model fitted elsewhere knows other classes or labels than these."""
    check_is_fitted(model.estimator)
    if isinstance(target, Labels) and target.layout != "column":
        names = getattr(model, "label_names_", np.empty(0))
        are_named = names.dtype == object and target.column_names is not None
        if are_named and names.tolist() != target.names.tolist():
            raise ValueError(
                f"The frozen model was fitted on the labels {listing(names)}, but y "
                f"has {listing(target.names)}. Pass the same columns, in that order."
            )
        return
    known = np.asarray(getattr(model, "classes_", target.classes)).tolist()
    if known != target.classes.tolist():
        raise ValueError(
            f"The frozen model was fitted on the classes {listing(known)}, but y "
            f"has {listing(target.classes)}. Pass labels spelled as in its training."
        )


def score_frozen(
    estimator: Model, data: Data, reader: Reader
) -> tuple[ScoringModel, Evidence]:
    """Score all rows with a model that was fitted elsewhere."""
    _check_frozen(estimator, data.target)
    reader = reader.for_frozen(estimator, data.X, data.y, data.weights)
    model = ScoringModel((FittedModel(estimator, reader),), output_of(reader))
    return model, model.evidence_on(data)


def read_precomputed(
    estimator: Model, output: Output, data: Data, reader: Reader
) -> tuple[ScoringModel, Evidence]:
    """Take the scores from X, and settle their scale once."""
    names = data.target.column_names
    columns = ScoreColumns.of(pick_columns(data.X, output.columns), names)
    member = FittedModel(estimator, reader.for_precomputed())
    model = ScoringModel((member,), output, columns)
    evidence = model.evidence_on(data)
    if output.direction == "lower" and evidence.scores.ndim > data.truth.ndim:
        raise ValueError(
            'direction="lower" is for one score a row, or one a label. Negate scores '
            "that have a column for each class."
        )
    return replace(model, output=evidence.output), evidence
