"""The one cross-fitting loop."""

import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy import ndarray
from sklearn.base import BaseEstimator, clone
from sklearn.utils import _safe_indexing
from sklearn.utils.parallel import Parallel, delayed

from .._checks import count_rows
from ._readers import Reader
from ._splits import Split
from ._training import FitParams, take_rows


class StandIn(BaseEstimator):
    """An adapter that is cross-fitted in place of the user's `estimator`.

    Once fitted it holds the user's fitted model as `estimator_`.
    """

    estimator_: Any


@dataclass(frozen=True, eq=False)
class Member:
    """A fitted model. If X is a kernel, `columns` are the rows it was trained on."""

    model: Any
    reader: Reader
    columns: ndarray | None = None

    def view(self, X: Any) -> Any:
        """Return X as this model takes it."""
        return X if self.columns is None else _safe_indexing(X, self.columns, axis=1)

    def scores(self, X: Any) -> ndarray:
        """Return this model's scores."""
        return self.reader.read(self.model, self.view(X))


def mean_of(members: list[Member], output: Callable[[Member], Any]) -> Any:
    """Average an output over models; a single model's is passed on untouched."""
    if len(members) == 1:
        return output(members[0])
    return np.mean([output(member) for member in members], axis=0)


@dataclass(frozen=True, eq=False)
class _Shared:
    """What every task needs in full, as one object that a cluster is sent once.

    joblib's Dask backend shares an argument only if it can be weakly referenced and
    looks large. A list of texts is not the one, and a dict of weights not the other.
    """

    X: Any
    y: Any
    fit_params: FitParams

    def __sizeof__(self) -> int:
        arrays = self.X, self.y, *self.fit_params.params.values()
        return sum(max(getattr(a, "nbytes", 0), sys.getsizeof(a)) for a in arrays)


def _fit_one(
    estimator: Any,
    shared: _Shared,
    reader: Reader,
    train: ndarray | None,
    test: ndarray | None,
    *,
    pairwise: bool,
    keep: bool,
    title: str,
) -> tuple[Member, ndarray | None]:
    # X arrives whole and is sliced here, so that all tasks share one copy of it.
    X, y, fit_params = shared.X, shared.y, shared.fit_params
    try:
        member = Member(clone(estimator), reader, train if pairwise else None)
        y_train = take_rows(y, train)
        params = fit_params.for_rows(train, y_train)
        member.model.fit(member.view(take_rows(X, train)), y_train, **params)
        member = Member(member.model, reader.settled_for(member.model), member.columns)
        scores = None if test is None else member.scores(take_rows(X, test))
    except Exception as error:
        error.add_note(f"Raised in {title}.")
        raise
    return member if keep else Member(None, member.reader), scores


def _with_progress(results: Iterable[Any], total: int) -> Iterator[Any]:
    try:
        from tqdm.auto import tqdm
    except ImportError:
        for done, result in enumerate(results, start=1):
            print(f"Fitting: {done}/{total}", file=sys.stderr)
            yield result
    else:
        yield from tqdm(results, total=total, desc="Fitting", unit="fit")


def fit_folds(
    estimator: Any,
    X: Any,
    y: Any,
    splits: list[Split],
    *,
    fit_params: FitParams,
    reader: Reader,
    refit_rows: ndarray | None,
    pairwise: bool,
    n_jobs: int | None,
    verbose: int,
) -> tuple[list[Member], list[ndarray]]:
    """Return the models to keep, and the held-out scores of each split.

    With `refit_rows` one model trained on them is kept; without, those of the splits.
    """
    jobs: list[tuple[ndarray | None, ndarray | None, bool, str]] = [
        (train, test, refit_rows is None, f"fold {number} of {len(splits)}")
        for number, (train, test) in enumerate(splits, start=1)
    ]
    if refit_rows is not None:
        rows = None if len(refit_rows) == count_rows(X) else refit_rows
        jobs.append((rows, None, True, "the fit on all rows"))
    shared = _Shared(X, y, fit_params)
    results = Parallel(n_jobs, return_as="generator" if verbose else "list")(
        delayed(_fit_one)(
            *(estimator, shared, reader, train, test),
            pairwise=pairwise,
            keep=keep,
            title=title,
        )
        for train, test, keep, title in jobs
    )
    results = list(_with_progress(results, len(jobs)) if verbose else results)
    if len({member.reader.method for member, _ in results}) > 1:
        raise ValueError(
            "Some folds' models gave probabilities and others margins, which cannot be "
            "pooled. Set response_method to a method that all of them have."
        )
    members = [member for member, _ in results if member.model is not None]
    return members, [scores for _, scores in results if scores is not None]
