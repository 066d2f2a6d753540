"""The one cross-fitting routine: from an estimator and rows to a model and evidence."""

import sys
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from joblib.parallel import get_active_backend
from numpy import ndarray
from sklearn.utils.parallel import Parallel, delayed

from .._evidence.output import Output
from .._evidence.rows import Evidence
from .._typing import Cv, Features, Model, Seed
from .._validation.progress import with_progress
from .alignment import Alignment, Fold, align
from .data import Data, take_rows
from .fit_params import FitParams
from .readers import Reader
from .scoring_model import FittedModel, ScoringModel, evidence_of
from .splits import Split, draw_splits


@dataclass(frozen=True, eq=False)
class Training:
    """How the models are trained. A `cv` of None holds no rows out."""

    cv: Cv | None
    fit_params: FitParams
    refit: bool = True
    aligns: bool = True
    pairwise: bool = False
    n_jobs: int | None = None
    random_state: Seed = None
    verbose: int = 0


@dataclass(frozen=True, eq=False)
class _Shared:
    """What every task needs in full, as one object that a cluster is sent once.

    joblib's Dask backend shares an argument only if it can be weakly referenced and
    looks large. A list of texts is not the one, and a dict of weights not the other.
    """

    X: Features
    y: ndarray
    fit_params: FitParams
    pairwise: bool

    def __sizeof__(self) -> int:
        arrays = self.X, self.y, *self.fit_params.params.values()
        return sum(max(getattr(a, "nbytes", 0), sys.getsizeof(a)) for a in arrays)


class _Job(NamedTuple):
    title: str
    train: ndarray | None
    test: ndarray | None
    keeps_model: bool


class _Fit(NamedTuple):
    fitted: FittedModel
    scores: ndarray | None


def _fit_one(estimator: Model, reader: Reader, shared: _Shared, job: _Job) -> _Fit:
    # X arrives whole and is sliced here, so that all tasks share one copy of it.
    try:
        unfitted = FittedModel(None, reader, job.train if shared.pairwise else None)
        X, y = (
            unfitted.view(take_rows(shared.X, job.train)),
            take_rows(shared.y, job.train),
        )
        params = shared.fit_params.for_rows(job.train, y)
        fitted = FittedModel(*reader.train(estimator, X, y, params), unfitted.columns)
        scores = (
            None if job.test is None else fitted.scores(take_rows(shared.X, job.test))
        )
    except Exception as error:
        error.add_note(f"Raised in {job.title}.")
        raise
    return _Fit(fitted if job.keeps_model else replace(fitted, model=None), scores)


def _splits_of(data: Data, training: Training) -> list[Split]:
    """Draw the splits; raise, before any training, if a side would see one class."""
    if training.cv is None:
        return []
    rows = data.counted_rows
    splits = draw_splits(
        training.cv,
        data.X,
        data.y,
        strata=data.target.strata(data.truth),
        rows=np.arange(len(data)) if rows is None else rows,
        groups=data.groups,
        random_state=training.random_state,
    )
    sides = {
        f"The training rows of fold {number} of {len(splits)}": train
        for number, (train, _) in enumerate(splits, start=1)
    }
    sides["The held-out rows"] = np.concatenate([test for _, test in splits])
    data.target.check_sides(data.truth, sides)
    return splits


def _fit_all(
    estimator: Model,
    reader: Reader,
    data: Data,
    splits: list[Split],
    training: Training,
) -> list[_Fit]:
    """Fit a model for each split and, with a refit, a last one on all rows."""
    keeps_folds = training.aligns or not training.refit
    jobs = [
        _Job(f"fold {number} of {len(splits)}", train, test, keeps_folds)
        for number, (train, test) in enumerate(splits, start=1)
    ]
    if training.refit:
        jobs.append(_Job("the fit on all rows", data.counted_rows, None, True))
    shared = _Shared(data.X, data.y, training.fit_params, training.pairwise)
    # joblib's multiprocessing backend gives its results only all at once.
    streams = training.verbose and get_active_backend()[0].supports_return_generator
    parallel = Parallel(training.n_jobs, return_as="generator" if streams else "list")
    fits = parallel(delayed(_fit_one)(estimator, reader, shared, job) for job in jobs)
    return list(with_progress(fits, len(jobs), "Fitting", "fit", training.verbose))


def output_of(reader: Reader) -> Output:
    """Describe the scores that a settled reader gives."""
    scale = "probability" if reader.response.gives_probabilities else "logit"
    return Output(reader.response.method, scale)


def cross_fit(
    estimator: Model, data: Data, reader: Reader, training: Training
) -> tuple[ScoringModel, Evidence]:
    """Return the model that will predict, and held-out scores on its scale."""
    splits = _splits_of(data, training)
    fits = _fit_all(estimator, reader, data, splits, training)
    members = tuple(fit.fitted for fit in (fits[-1:] if training.refit else fits))
    model = ScoringModel(members, output_of(members[0].reader))
    if not splits:
        return model, evidence_of(data, np.arange(0), np.empty(0), model.output)
    folds = [
        Fold(fitted, *split, fitted.reader.carried_to(model.reader, scores))
        for (fitted, scores), split in zip(fits, splits, strict=False)
        if scores is not None
    ]
    is_final_model = len(splits) == 1 and not training.refit
    # Unaligned, nothing is known of how a mean of models differs from its members.
    alignment = Alignment([fold.scores for fold in folds], float(len(members) > 1))
    if training.aligns and not is_final_model:
        alignment = align(folds, model, data)
    scores = alignment.scores
    rows = np.concatenate([test for _, test in splits])
    evidence = evidence_of(data, rows, np.concatenate(scores), model.output)
    # The copies of a row that several splits hold out are not independent.
    repeats = data.groups is None and np.bincount(rows).max() > 1
    lacking = [data.target.lacking(data.truth[train]) for train, _ in splits]
    return model, replace(
        evidence,
        groups=rows if repeats else evidence.groups,
        folds=np.repeat(np.arange(len(splits), dtype=np.int32), list(map(len, scores))),
        is_final_model=is_final_model,
        blind_spot=alignment.blind_spot,
        unlearned=np.logical_or.reduce(lacking),
    ).owned()
