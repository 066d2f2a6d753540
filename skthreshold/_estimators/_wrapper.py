"""What all estimators that wrap a classifier share."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, TypeVar, cast

import numpy as np
from numpy import ndarray
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import MetadataRouter
from sklearn.utils.validation import check_is_fitted

from .._checks import check_choice
from .._checks._messages import listing
from .._crossfit._anatomy import is_precomputed, needs_training
from .._crossfit._folds import Member, StandIn, fit_folds, mean_of
from .._crossfit._readers import Reader
from .._crossfit._splits import Split, draw_splits
from .._crossfit._training import gather_fit_params, routing_of, take_rows
from ._score_columns import ScoreColumns

Method = TypeVar("Method", bound=Callable[..., Any])


def atomic(method: Method) -> Method:
    """Run a method on a draft of the estimator, and adopt the draft on success only."""

    @functools.wraps(method)
    def adopt_on_success(self: Any, *args: Any, **kwargs: Any) -> Any:
        draft = object.__new__(type(self))
        vars(draft).update(vars(self))
        method(draft, *args, **kwargs)
        self.__dict__ = vars(draft)
        return self

    return cast(Method, adopt_on_success)


def model_has(method: str) -> Callable[[Any], bool]:
    """Return a check for ``available_if``, which asks the fitted model if it can."""

    def check(wrapper: Any) -> bool:
        fitted = vars(wrapper).get("_members")
        return hasattr(fitted[0].model if fitted else wrapper.estimator, method)

    return check


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Scores from models that were not trained on the rows, and those rows' positions.

    With repeated splits a row appears more than once. Precomputed scores may be the
    caller's own array: copy them before keeping them.
    """

    rows: ndarray
    scores: ndarray
    splits: list[Split] = field(default_factory=list)

    def of(self, values: Any) -> Any:
        """Return the entries of a per-row array that belong to the held-out rows."""
        return None if values is None else take_rows(values, self.rows)

    def groups(self, groups: ndarray | None) -> ndarray | None:
        """Return the held-out rows' groups; the copies of a repeated row form one."""
        if groups is None and np.bincount(self.rows).max() > 1:
            return self.rows
        return self.of(groups)


class Wrapper(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """Trains a classifier, gets held-out scores from it, and speaks for it."""

    __metadata_request__fit: ClassVar = {"sample_weight": True, "groups": True}
    __metadata_request__score: ClassVar = {"sample_weight": True}

    estimator: Any
    cv: Any
    refit: bool = True
    train_weight: str | None
    n_jobs: int | None
    random_state: Any
    verbose: int
    _score_columns: ScoreColumns | None = None

    def _cross_fit(
        self,
        X: Any,
        y: Any,
        weights: ndarray | None,
        groups: ndarray | None,
        params: dict[str, Any],
        *,
        reader: Reader,
        strata: ndarray,
        estimator: Any = None,
        hold_out: bool = True,
        names: ndarray | None = None,
    ) -> HeldOut:
        """Fit the models, keep them, and return held-out scores.

        `estimator` stands in for the user's. Without `hold_out` there is one fit, and
        there are no scores. `names` are those of the columns of precomputed scores.
        """
        estimator = self.estimator if estimator is None else estimator
        _check_estimator(self.estimator)
        self._score_columns = None
        check_choice(self.refit, "refit", (True, False))
        rows = np.arange(len(strata)) if weights is None else np.flatnonzero(weights)
        if not (hasattr(X, "__getitem__") or hasattr(X, "tocsr")):
            X = np.asarray(X)
        if not needs_training(self.estimator):
            if params:
                raise TypeError(
                    f"fit got {listing(list(params))}, but the estimator is frozen or "
                    "precomputed, so there is no training to pass them to."
                )
            if is_precomputed(self.estimator):
                self._score_columns = ScoreColumns.of(X, names)
            if isinstance(estimator, StandIn):
                estimator.fit(X, y, sample_weight=weights)  # only looks at the model
            self._keep([Member(estimator, reader.settled_for(estimator))])
            self._is_final_model = True
            given = self._scores(X)
            return HeldOut(rows, given if weights is None else take_rows(given, rows))
        fit_params = gather_fit_params(
            self,
            self.estimator,
            params,
            rows=len(strata),
            weights=weights,
            groups=groups,
            train_weight=self.train_weight,
        )
        splits = []
        if hold_out:
            splits = draw_splits(
                self.cv,
                X,
                y,
                strata=strata,
                rows=rows,
                groups=groups,
                random_state=self.random_state,
            )
            self._check_splits(splits, strata)
        members, scores = fit_folds(
            estimator,
            X,
            y,
            splits,
            fit_params=fit_params,
            reader=reader,
            refit_rows=rows if self.refit else None,
            pairwise=self.__sklearn_tags__().input_tags.pairwise,
            n_jobs=self.n_jobs,
            verbose=self.verbose,
        )
        self._keep(members)
        # Whether the held-out scores come from the very model that will predict.
        self._is_final_model = len(splits) == 1 and not self.refit
        if not splits:
            return HeldOut(rows[:0], np.empty(0))
        held_out = np.concatenate([test for _, test in splits])
        return HeldOut(held_out, np.concatenate(scores), splits)

    def _check_splits(self, splits: list[Split], strata: ndarray) -> None:
        """Raise, before any training, if a model or the tuning would see one class."""
        sides = {
            f"The training rows of fold {number} of {len(splits)}": train
            for number, (train, _) in enumerate(splits, start=1)
        }
        sides["The held-out rows"] = np.concatenate([test for _, test in splits])
        for name, rows in sides.items():
            if not len(rows) or (strata[rows] == strata[rows[0]]).all():
                raise ValueError(
                    f"{name} hold only one class. Choose a cv whose splits have more, "
                    "such as a fold count, or collect more rows of the rare class."
                )

    def _keep(self, members: list[Member]) -> None:
        self._members = members
        models = [
            m.model.estimator_ if isinstance(m.model, StandIn) else m.model
            for m in members
        ]
        model = models[0]
        for name in (
            "estimator_",
            "estimators_",
            "n_features_in_",
            "feature_names_in_",
        ):
            self.__dict__.pop(name, None)
        if self.refit or not needs_training(self.estimator):
            self.estimator_ = model
        else:
            self.estimators_ = models
        for name in ("n_features_in_", "feature_names_in_"):
            if members[0].columns is None and hasattr(model, name):
                setattr(self, name, getattr(model, name))

    def _check_frozen_classes(self, classes: ndarray) -> None:
        """Raise if a model fitted elsewhere knows other classes than these."""
        if needs_training(self.estimator) or is_precomputed(self.estimator):
            return
        check_is_fitted(self.estimator.estimator)
        known = np.asarray(getattr(self.estimator, "classes_", classes)).tolist()
        if known != classes.tolist():
            raise ValueError(
                f"The frozen model was fitted on the classes {listing(known)}, but y "
                f"has {listing(classes)}. Pass labels spelled as in its training."
            )

    def _check_fitted(self) -> None:
        # check_is_fitted builds the tags, which is slow beside a one-row prediction.
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)

    def _scores(self, X: Any) -> ndarray:
        """Return the kept models' mean scores."""
        self._check_fitted()
        if self._score_columns is not None:
            X = self._score_columns.arrange(X)
        return mean_of(self._members, lambda member: member.scores(X))

    def _forward_probabilities(self, X: Any) -> Any:
        self._check_fitted()
        return mean_of(self._members, lambda m: m.model.predict_proba(m.view(X)))

    def get_metadata_routing(self) -> MetadataRouter:
        """Return the routing of metadata: used here, and passed to the model's fit.

        Returns
        -------
        sklearn.utils.metadata_routing.MetadataRouter
        """
        return routing_of(self, self.estimator)

    def __sklearn_is_fitted__(self) -> bool:
        return "_members" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if is_precomputed(self.estimator):
            tags.input_tags.one_d_array = True
        elif isinstance(self.estimator, BaseEstimator):
            inner = get_tags(self.estimator)
            tags.input_tags = replace(inner.input_tags)
            tags.non_deterministic = inner.non_deterministic
        return tags


def _check_estimator(estimator: Any) -> None:
    if is_precomputed(estimator):
        return
    if isinstance(estimator, type) or not hasattr(estimator, "fit"):
        raise TypeError(
            "estimator must be a classifier instance, a FrozenEstimator or "
            f'"precomputed"; got {estimator!r}.'
        )
