"""The report on the cuts of many labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._label_cuts import LabelCuts
from ._report import Report, Tabular, number, span


@dataclass(frozen=True)
class LabelRow:
    """One label's cut and what it did on the held-out rows.

    `details` is the label's own `Report`; None if it did not get a cut of its own.
    """

    label: Any
    threshold: float
    tp: float
    fp: float
    fn: float
    tn: float
    score: float
    default_score: float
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
        The averaged metric on the held-out rows, the same at the model's default cut,
        and what to expect on new rows.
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
    default_score: float
    expected_score: float
    rows: tuple[LabelRow, ...]
    shared: Report | None
    notes: tuple[str, ...] = ()

    def _table(self) -> Sequence[Sequence[str]]:
        def outlook(report: Report | None) -> tuple[str, ...]:
            if report is None:
                return "", ""
            return number(report.expected_score), span(report.expected_score_interval)

        header = "label", "threshold", "tp", "fp", "fn", self.metric, "at default"
        figures = "threshold", "tp", "fp", "fn", "score", "default_score"
        return [
            (*header, "expected", f"{100 * self.level:g}% interval"),
            *(
                (
                    str(row.label),
                    *(number(getattr(row, f)) for f in figures),
                    *outlook(row.details),
                )
                for row in self.rows
            ),
            (
                *(f"{self.average} average", "", "", "", ""),
                *map(number, (self.score, self.default_score, self.expected_score)),
                outlook(self.shared)[1],
            ),
        ]


def report_on_labels(
    cuts: LabelCuts, names: list[Any], level: float
) -> MultilabelReport:
    """Describe each label's cut, and their average."""
    samples = cuts.samples
    details = {
        k: tuning.with_rows(samples.of(k) if samples else None).report(level)
        for k, tuning in cuts.own.items()
    }
    scores, defaults = cuts.by_label(cuts.counts), cuts.by_label(cuts.default_counts)
    rows = []
    for k, threshold in enumerate(cuts.thresholds().tolist()):
        tp, fp, fn, tn = cuts.counts[:, k].tolist()
        figures = threshold, tp, fp, fn, tn, scores[k], defaults[k]
        rows.append(LabelRow(names[k], *figures, details.get(k)))
    outlook = [row.details.expected_score if row.details else row.score for row in rows]
    expected, shared = float(np.mean(outlook)), None
    if cuts.average == "micro" and cuts.shared is not None:
        shared = cuts.shared.with_rows(samples.flattened() if samples else None).report(
            level
        )
        expected = shared.expected_score
    notes = ["Labels without an interval take the shared cut."] * (
        len(details) < len(rows)
    )
    return MultilabelReport(
        cuts.goals[0].metric.name,
        cuts.average,
        level,
        cuts.averaged(cuts.counts),
        cuts.averaged(cuts.default_counts),
        expected,
        tuple(rows),
        shared,
        tuple(notes),
    )
