"""What the displays share: the canvas, the colours and a fitted model's scores."""

from typing import Any

from sklearn.utils.validation import check_is_fitted

from .._checks import check_aligned, require_two_classes
from .._crossfit._readers import BinaryReader
from .._estimators._targets import encode_known
from .._estimators._threshold import ThresholdClassifier
from .._search._goal import Goal, settle_goal
from .._search._sample import Sample

# From Okabe and Ito's palette for the colour-blind. Line styles and markers differ
# too, so that nothing rests on colour alone.
BLUE, SKY, VERMILION, GREY = "#0072B2", "#56B4E9", "#D55E00", "#666666"
HATCHED = {"facecolor": "none", "edgecolor": "#BBBBBB", "hatch": "//", "linewidth": 0}
BEST = {"marker": "o", "ms": 9, "ls": "", "color": VERMILION, "mec": "k", "zorder": 5}

# More than a screen or a page can resolve.
DRAWN_CUTS = 2000


def axes_or_new(ax: Any, size: tuple[float, float]) -> Any:
    """Return the caller's axes, or those of a new figure."""
    if ax is not None:
        return ax
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError(
            "Drawing needs matplotlib. Install the extra skthreshold[plot], as with "
            'pip install ".[plot]" in a clone, or install matplotlib itself.'
        ) from error
    return pyplot.subplots(figsize=size, layout="constrained")[1]


def add_legend(ax: Any, *, below: bool) -> None:
    """Add a legend; only a figure of our own is sure to have room below the axes."""
    if below:
        ax.legend(
            loc="upper center", bbox_to_anchor=(0.5, -0.14), ncols=2, frameon=False
        )
    else:
        ax.legend(loc="best", fontsize="small")


def score_rows(
    estimator: Any,
    X: Any,
    y: Any,
    sample_weight: Any,
    pos_label: Any,
    metric: Any,
    **settings: Any,
) -> tuple[Sample, Goal, bool | None]:
    """Return a fitted model's scored rows, the goal, and if they are probabilities."""
    check_is_fitted(estimator)
    if not hasattr(estimator, "classes_"):
        raise TypeError(
            f"{type(estimator).__name__} has no classes_. Pass a fitted binary "
            "classifier, or pass scores to from_predictions."
        )
    check_aligned(X=X, y=y, sample_weight=sample_weight)
    classes = estimator.classes_
    require_two_classes(classes, "The model's classes_")
    is_tuned = isinstance(estimator, ThresholdClassifier)
    if is_tuned and pos_label is None:
        pos_label = estimator.pos_label_
    goal, column = settle_goal(classes, pos_label, metric, **settings)
    positive = encode_known(y, classes) == column
    weights = goal.check_weights(sample_weight, len(positive))
    # A tuned model's predict_proba need not be the score that it cuts.
    method = "decision_function" if is_tuned else "auto"
    reader = BinaryReader(method, column).settled_for(estimator)
    sample = Sample(positive, reader.read(estimator, X), weights)
    return sample, goal, reader.gives_probabilities
