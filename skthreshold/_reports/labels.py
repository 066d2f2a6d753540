"""The report on the cuts of many labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._choice.goal import Goal
from .._evidence.rows import Counted, Evidence
from .._rules.labels import LabelTuning, counts_at
from .._storage import Versioned
from .._typing import Label
from .._validation import check_share
from .notes import BETWEEN_STORED_CUTS, BY_HAND, notes_on_scale
from .sketch import bars
from .table import Tabular, interval_title, number, span
from .threshold import Report, describe_cut


@dataclass(frozen=True)
class LabelRow(Versioned):
    """One label's cut and what it did on the held-out rows.

    `details` is the label's own `Report`; None if it did not get a cut of its own.

    Examples
    --------
    >>> from skthreshold import MultilabelThresholdClassifier
    >>> scores, y = [[0.1, 0.9], [0.3, 0.7]], [[0, 1], [1, 0]]
    >>> MultilabelThresholdClassifier("precomputed").fit(scores, y).report().rows[0].tp
    1.0
    """

    label: Label
    threshold: float
    tp: float
    fp: float
    fn: float
    tn: float
    score: float
    default_score: float | None
    details: Report | None


@dataclass(frozen=True, repr=False)
class MultilabelReport(Tabular):
    """The report on many labels, with a row for each.

    Attributes
    ----------
    metric, average : str
    level : float
        The level of the intervals.
    score, default_score, expected_score : float
        The averaged metric on the held-out rows, the same at the model's default cut
        (None for markers), and what to expect on new rows.
    rows : tuple of LabelRow
        Each has ``label``, ``threshold``, the four counts, ``score``, ``default_score``
        and, for a label with a cut of its own, a full `Report` as ``details``.
    shared : Report or None
        For ``average="micro"``, the report on the shared cut.
    notes : tuple of str

    Examples
    --------
    >>> from skthreshold import MultilabelThresholdClassifier
    >>> scores, y = [[0.1, 0.9], [0.3, 0.7]], [[0, 1], [1, 0]]
    >>> report = MultilabelThresholdClassifier("precomputed").fit(scores, y).report()
    >>> [row.threshold for row in report.rows]
    [0.2, 0.8]
    """

    metric: str
    average: str
    level: float
    score: float
    default_score: float | None
    expected_score: float
    rows: tuple[LabelRow, ...]
    shared: Report | None
    notes: tuple[str, ...] = ()

    def _picture(self) -> str:
        scores = [(row.label, row.score) for row in self.rows]
        return bars(f"{self.metric} of each label on the held-out rows", scores)

    def _records(self) -> Sequence[Mapping[str, Any]]:
        records = []
        for row in self.rows:
            record = {k: v for k, v in vars(row).items() if k != "details"}
            expected, low, high = np.nan, np.nan, np.nan
            if row.details is not None:
                expected = row.details.expected_score
                low, high = row.details.expected_score_interval
            records.append(
                record | {"expected_score": expected, "low": low, "high": high}
            )
        return records

    def _table(self) -> Sequence[Sequence[str]]:
        def scores(own: "LabelRow | MultilabelReport") -> list[str]:
            return [number(s) for s in (own.score, own.default_score) if s is not None]

        def outlook(report: Report | None) -> tuple[str, ...]:
            if report is None:
                return "", ""
            return number(report.expected_score), span(report.expected_score_interval)

        titles = [self.metric, "at default"][: len(scores(self))]
        return [
            (
                "label",
                "threshold",
                "tp",
                "fp",
                "fn",
                *titles,
                "expected",
                interval_title(self.level),
            ),
            *(
                (
                    str(row.label),
                    *map(number, (row.threshold, row.tp, row.fp, row.fn)),
                    *scores(row),
                    *outlook(row.details),
                )
                for row in self.rows
            ),
            (
                *(f"{self.average} average", "", "", "", ""),
                *scores(self),
                number(self.expected_score),
                outlook(self.shared)[1],
            ),
        ]


def _notes(tuning: LabelTuning, rows: Sequence[LabelRow]) -> list[str]:
    if not tuning.is_by_hand:
        shares = any(row.details is None for row in rows)
        notes = ["Labels without an interval take the shared cut."] * shares
        if moved := sum(bool(r.details and r.details.exact_score) for r in rows):
            notes.append(
                f"The cuts of {moved} labels were smoothed; their details give the "
                "exact maximum."
            )
        return notes
    evidence, cuts = tuning.evidence, enumerate(tuning.rule._rising_thresholds)
    is_exact = isinstance(evidence, Evidence) or all(
        evidence.counted(label).tally.is_exact_at(cut) for label, cut in cuts
    )
    return [BY_HAND] + [BETWEEN_STORED_CUTS] * (not is_exact)


def report_on_labels(tuning: LabelTuning, level: float) -> MultilabelReport:
    """Describe each label's cut, and their average."""
    level = check_share(level, "level")
    rule, goal, evidence = tuning.rule, tuning.goal, tuning.evidence
    thresholds, output = rule._rising_thresholds, evidence.output
    counts = counts_at(evidence, thresholds)
    defaults: Sequence[float | None] = [None] * len(thresholds)
    default_score = None
    for default in output.default_cuts:
        at_default = counts_at(evidence, np.full(len(thresholds), default))
        defaults, default_score = goal.values(at_default), goal.averaged(at_default)

    def describe(counted: Counted, own: Goal, threshold: float) -> Report:
        by_hand = tuning.is_by_hand
        return describe_cut(counted, own, output, threshold, level, is_by_hand=by_hand)

    rows, scores, is_own = [], goal.values(counts), goal.has_own_cut(counts)
    for k, name in enumerate(rule.labels.tolist()):
        details = None
        if is_own[k]:
            details = describe(
                evidence.counted(k), goal.of_label[k], thresholds[k].item()
            )
        tp, fp, fn, tn = counts[:, k].tolist()
        threshold = rule.thresholds[k].item()
        rows.append(
            LabelRow(name, threshold, tp, fp, fn, tn, scores[k], defaults[k], details)
        )
    outlook = [row.details.expected_score if row.details else row.score for row in rows]
    expected, shared = float(np.mean(outlook)), None
    if goal.average == "micro":
        expected = tuning.score
        if (thresholds == thresholds[0]).all():
            shared = describe(evidence.pooled(), goal.of_all, thresholds[0].item())
            expected = shared.expected_score
    return MultilabelReport(
        metric=goal.of_all.metric.name,
        average=goal.average,
        level=level,
        score=goal.averaged(counts),
        default_score=default_score,
        expected_score=expected,
        rows=tuple(rows),
        shared=shared,
        notes=(*_notes(tuning, rows), *notes_on_scale(output), *tuning.warnings),
    )
