"""Looking inside pipelines, searches and frozen models, by public attributes."""

from collections.abc import Iterator

from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from .._typing import Features, Model


def is_search(estimator: Model) -> bool:
    """Whether this is a hyperparameter search, scikit-learn's or another's."""
    return all(hasattr(estimator, name) for name in ("estimator", "scoring", "refit"))


def is_from(estimator: Model, package: str) -> bool:
    """Whether the class derives from one in a package, without importing that."""
    return any(
        kind.__module__.partition(".")[0] == package for kind in type(estimator).__mro__
    )


def parts(estimator: Model) -> Iterator[Model]:
    """Yield the steps that rows pass through, ending with the classifier itself."""
    if isinstance(estimator, FrozenEstimator):
        yield from parts(estimator.estimator)
    elif isinstance(estimator, Pipeline):
        yield from (step for _, step in estimator.steps[:-1])
        yield from parts(estimator.steps[-1][1])
    elif is_search(estimator):
        yield from parts(getattr(estimator, "best_estimator_", estimator.estimator))
    else:
        yield estimator


def reach_classifier(model: Model, X: Features) -> tuple[Model, Features]:
    """Return the final classifier of a fitted model, and X as that receives it."""
    *steps, classifier = parts(model)
    for step in steps:
        if hasattr(step, "transform") and not hasattr(step, "fit_resample"):
            X = step.transform(X)
    return classifier, X
