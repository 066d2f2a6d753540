"""The report on decisions among many classes or actions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy import ndarray

from .._choice.goal import base_rate_factors
from .._evidence.compact import CompactEvidence
from .._evidence.outcomes import Outcomes, Statistic
from .._evidence.rows import Evidence
from .._rules.actions import ActionGoal, ActionTuning, action_outcomes
from .._rules.class_weights import ClassTuning, class_outcomes
from .._typing import Label
from .._validation import check_share
from .notes import BY_HAND, notes_on_scale
from .sketch import bars
from .table import Figure, FigureTable, FrozenMapping, Interval, number
from .yardsticks import class_statistic

_MOST_PRINTED_CELLS = 25
_DRAWS, _DRAWS_IF_SLOW = 4000, 200


@dataclass(frozen=True, repr=False)
class DecisionReport(FigureTable):
    """What a rule for many classes, or for costs, did on the held-out rows.

    Attributes
    ----------
    metric : str
    level : float
    score : float
        The metric, or minus the mean cost of a row.
    score_interval : (float, float)
        Its sampling error. The little optimism of a few fitted numbers is left in.
    default_score : float or None
        The same for the model's own likeliest class, where classes are predicted.
    classes, decisions : tuple
    counts : tuple of tuples
        A row for each true class and a column for each decision: weighted, and
        rescaled to any ``prevalence``.
    rows : tuple of tuples, or None
        The real numbers of held-out rows, where they differ from `counts`.
    shares : mapping
        Each decision's share of the rows.
    notes : tuple of str

    Examples
    --------
    >>> from skthreshold import CostClassifier
    >>> model = CostClassifier("precomputed", fp=1, fn=9)
    >>> model.fit([0.05, 0.2, 0.8, 0.9], [0, 0, 1, 1]).report().counts
    ((1.0, 1.0), (0.0, 2.0))
    """

    metric: str
    level: float
    score: float
    score_interval: Interval
    default_score: float | None
    classes: tuple[Label, ...]
    decisions: tuple[Label, ...]
    counts: tuple[tuple[float, ...], ...]
    rows: tuple[tuple[float, ...], ...] | None
    shares: Mapping[Label, float]
    notes: tuple[str, ...] = ()

    def _picture(self) -> str:
        return bars("Each decision's share of the rows", list(self.shares.items()))

    def _cells(self) -> list[Figure]:
        if len(self.classes) * len(self.decisions) > _MOST_PRINTED_CELLS:
            return []
        return [
            Figure(
                f"class {true}, given {decision}",
                self.counts[i][j],
                remark=f"{number(self.rows[i][j])} held-out rows" if self.rows else "",
            )
            for i, true in enumerate(self.classes)
            for j, decision in enumerate(self.decisions)
        ]

    def _figures(self) -> Sequence[Figure]:
        head = [
            Figure(f"{self.metric}, held-out rows", self.score, self.score_interval)
        ]
        if self.default_score is not None:
            name = f"{self.metric} of the model's likeliest class"
            head.append(Figure(name, self.default_score))
        shares = [Figure(f"share given {k}", share) for k, share in self.shares.items()]
        return [*head, *shares, *self._cells()]


def at_base_rate(goal: ActionGoal, outcomes: Outcomes, totals: ndarray) -> ndarray:
    """Rescale resamples of the cells' weights to the goal's base rate."""
    if goal.prevalence is None:
        return totals
    is_positive = outcomes.truth == goal.positive
    own = totals[:, is_positive].sum(axis=1, keepdims=True)
    down, up = base_rate_factors(
        goal.prevalence, totals.sum(1, keepdims=True) - own, own
    )
    return totals * np.where(is_positive, up, down)


def cost_statistic(goal: ActionGoal, outcomes: Outcomes) -> Statistic:
    """Return minus the mean cost as a function of the cells' weights and costs."""

    def statistic(totals: ndarray, costs: ndarray) -> ndarray:
        return -np.average(costs, axis=1, weights=at_base_rate(goal, outcomes, totals))

    return statistic


def _stored_outcomes(evidence: CompactEvidence) -> Outcomes:
    return evidence.outcomes or evidence.require_rows("A report on this rule")


def _report(
    tuning: ClassTuning | ActionTuning,
    name: str,
    decisions: ndarray,
    outcomes: Outcomes,
    interval: Interval,
    level: float,
) -> DecisionReport:
    classes = tuning.rule.classes
    counts = outcomes.table((len(classes), len(decisions)))
    real = counts
    if outcomes.rows is not None:
        real = replace(outcomes, totals=outcomes.rows).table(counts.shape)
    shares = (counts.sum(axis=0) / counts.sum()).tolist()
    notes = [BY_HAND] * tuning.is_by_hand + notes_on_scale(tuning.evidence.output)
    return DecisionReport(
        metric=name,
        level=level,
        score=tuning.score,
        score_interval=interval,
        default_score=None,
        classes=tuple(classes.tolist()),
        decisions=tuple(decisions.tolist()),
        counts=tuple(map(tuple, counts.tolist())),
        rows=None if np.allclose(real, counts) else tuple(map(tuple, real.tolist())),
        shares=FrozenMapping(dict(zip(decisions.tolist(), shares, strict=True))),
        notes=(*notes, *tuning.warnings),
    )


def _likeliest(tuning: ClassTuning | ActionTuning, rows: Evidence) -> ndarray:
    margins = tuning.rule.calibration.margins(rows.scores)
    return margins.argmax(axis=1) if margins.ndim == 2 else (margins > 0).astype(int)


def report_on_classes(tuning: ClassTuning, level: float) -> DecisionReport:
    """Describe a rule of class weights."""
    level = check_share(level, "level")
    rule, metric, rows = tuning.rule, tuning.goal, tuning.evidence
    default = None
    if isinstance(rows, Evidence):
        outcomes = class_outcomes(rule, rows)
        if rows.output.scale != "marker":
            default = metric(rows.truth, _likeliest(tuning, rows), rows.weights)
    else:
        outcomes = _stored_outcomes(rows)
    draws = _DRAWS_IF_SLOW if metric.is_slow else _DRAWS
    interval = outcomes.interval(class_statistic(metric, outcomes), level, draws)
    report = _report(tuning, metric.name, rule.classes, outcomes, interval, level)
    return replace(report, default_score=default)


def report_on_actions(tuning: ActionTuning, level: float) -> DecisionReport:
    """Describe a rule of costs."""
    level = check_share(level, "level")
    rule, goal, rows = tuning.rule, tuning.goal, tuning.evidence
    default = None
    if isinstance(rows, Evidence):
        rows.require_rows("A report")
        outcomes = action_outcomes(rule, rows)
        actions, classes = rule.actions.tolist(), rule.classes.tolist()
        if set(classes) <= set(actions) and rows.output.scale != "marker":
            decided = np.array(list(map(actions.index, classes)))[
                _likeliest(tuning, rows)
            ]
            default = goal.value(rows.truth, decided, rows.weights, rows.columns)
    else:
        outcomes = _stored_outcomes(rows)
    interval = outcomes.interval(cost_statistic(goal, outcomes), level)
    shown = replace(
        outcomes, totals=at_base_rate(goal, outcomes, outcomes.totals[None])[0]
    )
    report = _report(tuning, "minus mean cost", rule.actions, shown, interval, level)
    notes = [
        f"The budget of {budget:g} for {action!r} "
        + (f"sets a price of {number(price)}" if price else "does not bind")
        + " on the held-out rows; new rows meet it only approximately."
        for action, budget, price in zip(
            rule.actions.tolist(), goal.budgets, rule.prices, strict=True
        )
        if budget < 1 and not tuning.is_by_hand
    ]
    if goal.prevalence is not None:
        notes.insert(0, f"All figures are at a base rate of {goal.prevalence:g}.")
    return replace(report, default_score=default, notes=(*notes, *report.notes))
