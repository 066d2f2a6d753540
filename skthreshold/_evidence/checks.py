"""Doubts about the evidence: its folds, its weights, and the rows behind a cut."""

from dataclasses import replace

import numpy as np
from numpy import ndarray
from scipy.special import chdtrc, gammaincinv
from scipy.stats import rankdata

from .._choice.goal import Goal
from .._counts.tally import Tally
from .._counts.weights import are_counts, kish_unit
from .._validation import warn
from .compact import AnyEvidence
from .rows import Evidence

_ORDERED_ROWS = (
    "The rows are in some order, such as by time or by a feature, and the folds follow "
    "it. They disagree far beyond chance, so their scores mislead the tuning. Shuffle "
    "the rows, or pass cv=StratifiedKFold(shuffle=True); if they are in time order and "
    "the model is to predict later rows, pass cv=TimeSeriesSplit()."
)
_CHANCE = 0.001
# Of the variance, so much lies between folds that two of them stand over a standard
# deviation apart. Less is common in rows left in their natural order, and harmless.
_LARGE_SHARE = 0.25
_STRETCHES = 4
_MOST_ROWS_OF_A_STRATUM, _MOST_STRATA = 2000, 20

# Where a row may stand for this many, its class's error bars may be twice as wide.
_DOUBTFUL_UNIT = 4

_HANDFUL = 10
# Of a smaller class it is no news that few rows lie on one side.
_FEWEST_OF_A_CLASS = 30
_NEXT_ROWS = 3


def _share_between(values: ndarray, parts: ndarray) -> tuple[float, int]:
    """Return the share of variance between numbered parts, and its freedom."""
    centred, sizes = values - values.mean(), np.bincount(parts)
    if not centred.any():
        return 0.0, 0
    between = np.square(np.bincount(parts, centred)) / np.maximum(sizes, 1)
    return between.sum() / (centred @ centred), int(np.count_nonzero(sizes)) - 1


def _differs_by_fold(values: ndarray, folds: ndarray, variance: float) -> bool:
    """Whether the folds' means differ beyond chance, and by much of a variance."""
    share, freedom = _share_between(values, folds)
    is_large = (share - freedom / len(values)) * values.var() > _LARGE_SHARE * variance
    return bool(is_large and chdtrc(freedom, (len(values) - 1) * share) < _CHANCE)


def _follows_order(runs: list[ndarray]) -> bool:
    """Whether values change along some runs of rows.

    This sums Kruskal and Wallis's statistic between the stretches of each run. If one
    model scored a whole run, shuffled rows pass however unstable the models are.
    """
    statistic, freedom = 0.0, 0
    for run in runs:
        if len(run) >= 2 * _STRETCHES:
            stretches = np.arange(len(run)) * _STRETCHES // len(run)
            share, own = _share_between(rankdata(run), stretches)
            statistic, freedom = statistic + (len(run) - 1) * share, freedom + own
    return bool(freedom and chdtrc(freedom, statistic) < _CHANCE)


def _one_problem(evidence: Evidence) -> tuple[ndarray, ndarray]:
    """Return labels and scores of the class or label that is nearest to balance."""
    truth, scores = evidence.truth, evidence.scores
    if scores.ndim == 1:
        return truth == 1, scores
    if truth.ndim == 2:
        best = np.abs(truth.mean(axis=0) - 0.5).argmin()
        return truth[:, best], scores[:, best]
    best = np.abs(np.bincount(truth) / len(truth) - 0.5).argmin()
    return truth == best, scores[:, best]


def _drifts(positive: ndarray, rows: ndarray) -> bool:
    """Whether the base rate changes along the rows, other than by sorted classes."""
    in_order = positive[np.argsort(rows, kind="stable")]
    is_mixed = np.count_nonzero(np.diff(in_order)) > _HANDFUL
    return bool(is_mixed and _follows_order([in_order]))


def _is_misled_by_order(evidence: Evidence, folds: ndarray, rows: ndarray) -> bool:
    strata, members = evidence.target.strata(evidence.truth), []
    sizes = np.bincount(strata)
    for stratum in np.argsort(-sizes)[: min(_MOST_STRATA, np.count_nonzero(sizes))]:
        own = np.flatnonzero(strata == stratum)
        if (np.diff(rows[own]) < 0).any():
            return False  # the splitter has shuffled
        members.append(own[:: 1 + len(own) // _MOST_ROWS_OF_A_STRATUM])
    positive, scores = _one_problem(evidence)
    if _differs_by_fold(positive, folds, positive.var()):
        return True
    # Ranks among all rows, since shifts within a class that stands apart move no cut.
    ranks = rankdata(scores)
    variance = ranks.var()
    if not any(_differs_by_fold(ranks[own], folds[own], variance) for own in members):
        return False
    # Unstable models disagree on shuffled rows too, so the order must show as well.
    runs = [
        run
        for own in members
        for run in np.split(scores[own], np.flatnonzero(np.diff(folds[own])) + 1)
    ]
    return _follows_order(runs) or _drifts(positive, rows)


def check_folds(evidence: Evidence, counted: int) -> Evidence:
    """Warn and note if the folds are stretches of ordered rows, and disagree.

    `counted` rows took part in the fit. Splits by group, and those that do not hold
    each row out once, as in a time series, differ on purpose and are not judged.
    """
    folds, rows = evidence.folds, evidence.rows
    if folds is None or rows is None or evidence.groups is not None:
        return evidence
    if len(rows) != counted or not _is_misled_by_order(evidence, folds, rows):
        return evidence
    warn(_ORDERED_ROWS)
    return replace(evidence, notes=(*evidence.notes, _ORDERED_ROWS))


def blames_folds(evidence: AnyEvidence) -> bool:
    """Whether the folds are at fault, so that their symptoms need no more warnings."""
    return _ORDERED_ROWS in evidence.notes


def check_guessed_unit(unit: float) -> None:
    """Warn if weights were guessed to be counts, and a row may well stand for many."""
    if unit >= _DOUBTFUL_UNIT:
        warn(
            "sample_weight holds whole numbers, which were read as repeated rows. If "
            "each row is one observation that stands for many, as in a survey or after "
            f"undersampling, the evidence is overstated up to {unit:,.0f} times: pass "
            'weight_type="sampling". If they count repeats, pass '
            'weight_type="frequency".'
        )


def check_weights(evidence: AnyEvidence) -> None:
    """Warn if the reading of the held-out rows' weights is a guess that matters."""
    if not isinstance(evidence, Evidence):
        units = [counted.tally.guessed_unit for counted in evidence.by_label]
        check_guessed_unit(max(units, default=1))
        return
    check_weight_reading(evidence.truth, evidence.weights, evidence.weight_type)


def check_weight_reading(
    truth: ndarray, weights: ndarray | None, weight_type: str
) -> None:
    """Do the same for any coded labels and their weights."""
    if weights is None or weight_type != "auto" or not are_counts(weights):
        return
    classes = np.zeros(len(weights), dtype=np.intp) if truth.ndim == 2 else truth
    totals = np.bincount(classes, np.abs(weights))
    squares = np.bincount(classes, weights**2)
    check_guessed_unit((squares[totals > 0] / totals[totals > 0]).max(initial=1))


def _unit_near(steps: ndarray, inside: int, usual: float) -> float:
    """Return the weight of a row among the first steps, which may be light ones."""
    beyond = steps[inside:]
    near = np.append(steps[:inside], beyond[beyond != 0][:_NEXT_ROWS])
    # A step may hold several rows, so it can only show that they are lighter.
    return min(usual, kish_unit(near))


def check_cut(tally: Tally, goal: Goal, cut: int) -> None:
    """Warn if the metric at a cut hangs on a handful of false alarms or misses.

    Their count is raised to its 95% Poisson bound, and the metric must keep half its
    value. A cut without any error is left in peace.
    """
    counts = np.array(tally.counts(cut), dtype=np.float64)
    if cut in (0, len(tally.high)) or not counts[1:3].any():
        return
    for kind, errors, right, name in ((1, 1, 3, "false alarms"), (0, 2, 0, "misses")):
        unit = tally.units[kind]
        is_few = 0 <= counts[errors] < _HANDFUL * unit
        if not is_few or tally.sizes()[kind] < _FEWEST_OF_A_CLASS:
            continue
        if kind:
            unit = _unit_near(np.diff(tally.fp), cut, unit)
        else:
            unit = _unit_near(np.diff(tally.tp)[::-1], len(tally.high) - cut, unit)
        rows, worse = counts[errors] / unit, counts.copy()
        moved = min(unit * (gammaincinv(rows + 1, 0.95) - rows), counts[right])
        worse[errors] += moved
        worse[right] -= moved
        value, lower = goal.value(*counts), goal.value(*worse)
        if not (rows < _HANDFUL and 0 <= lower < value / 2):
            continue
        # A cost falls in a straight line, and is halved only by lying near zero.
        if goal.value(*(counts + worse) / 2) < 0.99 * (value + lower) / 2:
            warn(
                f"The cut rests on too few rows: its {name} amount to {rows:.1f} "
                f"rows. With {moved / unit:.0f} more, which is within chance, "
                f"{goal.metric.name} would fall from {value:.3g} to {lower:.3g}. "
                f"Collect more {'negatives' if kind else 'positives'}, or keep the cut "
                f"out of the tail with a {'higher ' * bool(goal.constraints)}floor, "
                f"such as at_least={{{'recall' if kind else 'specificity'!r}: 0.5}}."
            )
            return
