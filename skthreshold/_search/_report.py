"""The report on a chosen cut, and its two presentations."""

import html
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass


class Rates(Mapping[str, float]):
    """A read-only mapping that, unlike a mapping proxy, can be pickled."""

    def __init__(self, values: Mapping[str, float]) -> None:
        self._values = dict(values)

    def __getitem__(self, name: str) -> float:
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return repr(self._values)


def number(value: float) -> str:
    """Format a count or a metric compactly."""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"


def span(interval: tuple[float, float]) -> str:
    """Format an interval."""
    return " to ".join(map(number, interval))


class Tabular:
    """Prints as a plain table, and shows as HTML in a notebook."""

    notes: tuple[str, ...]

    def _table(self) -> Sequence[Sequence[str]]:
        """Return the header and then the rows."""
        raise NotImplementedError

    def __repr__(self) -> str:
        rows = self._table()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        return "\n".join([*lines, *self.notes])

    def _repr_html_(self) -> str:
        def row(cells: Sequence[str], tag: str) -> str:
            opening = f'<{tag} style="text-align: left">'
            inner = "".join(f"{opening}{html.escape(c)}</{tag}>" for c in cells)
            return f"<tr>{inner}</tr>"

        header, *rows = self._table()
        body = "".join(row(cells, "td") for cells in rows)
        notes = "".join(f"<p>{html.escape(note)}</p>" for note in self.notes)
        return (
            f"<table><thead>{row(header, 'th')}</thead><tbody>{body}</tbody></table>"
            + notes
        )


@dataclass(frozen=True, repr=False)
class Report(Tabular):
    """What a tuned cut did on the held-out rows, and what to expect on new ones.

    Attributes
    ----------
    metric : str
        The metric's name.
    level : float
        The level of both intervals.
    threshold : float
    threshold_interval : (float, float)
        Where the best threshold for new rows lies.
    tp, fp, fn, tn : float
        The held-out counts.
    rates : mapping
        ``precision``, ``recall``, ``specificity``, ``npv``, ``fpr`` and ``alert_rate``.
    score : float
        The metric on the held-out rows, which chose the cut.
    default_threshold, default_score : float
        The model's own cut, 0.5 for probabilities and 0 for margins, and its metric.
    expected_score : float
        The metric to expect on new rows: `score` less the optimism of tuning.
    expected_score_interval : (float, float)
    notes : tuple of str
        What else a reader of the figures must know.

    Examples
    --------
    >>> from skthreshold import ThresholdClassifier
    >>> scores, y = [0.1, 0.2, 0.3, 0.4], [0, 0, 1, 1]
    >>> ThresholdClassifier("precomputed").fit(scores, y).report().gain
    0.5
    """

    metric: str
    level: float
    threshold: float
    threshold_interval: tuple[float, float]
    tp: float
    fp: float
    fn: float
    tn: float
    rates: Mapping[str, float]
    score: float
    default_threshold: float
    default_score: float
    expected_score: float
    expected_score_interval: tuple[float, float]
    notes: tuple[str, ...] = ()

    @property
    def gain(self) -> float:
        """The held-out metric at the tuned cut minus that at the default cut."""
        return self.score - self.default_score

    def _table(self) -> Sequence[Sequence[str]]:
        counts = (self.tp, self.fp, self.fn, self.tn)
        return [
            ("", "value", f"{100 * self.level:g}% interval"),
            ("threshold", number(self.threshold), span(self.threshold_interval)),
            (
                f"{self.metric}, expected on new rows",
                number(self.expected_score),
                span(self.expected_score_interval),
            ),
            (f"{self.metric}, held-out rows", number(self.score), ""),
            (
                f"{self.metric} at the default cut {self.default_threshold:g}",
                number(self.default_score),
                "",
            ),
            ("gain over the default cut", f"{self.gain:+.4g}", ""),
            *((name, number(rate), "") for name, rate in self.rates.items()),
            *zip(("tp", "fp", "fn", "tn"), map(number, counts), [""] * 4, strict=True),
        ]
