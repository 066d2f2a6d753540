"""Rates: the share that some cells of the confusion matrix have of some others."""

from dataclasses import dataclass

from numpy import ndarray

from ._base import Metric, ratio

TP, FP, FN, TN = range(4)

# For each rate, the cells that count for it and those that count against it.
CELLS = {
    "precision": ((TP,), (FP,)),
    "recall": ((TP,), (FN,)),
    "specificity": ((TN,), (FP,)),
    "npv": ((TN,), (FN,)),
    "fpr": ((FP,), (TN,)),
    "alert_rate": ((TP, FP), (FN, TN)),
}


@dataclass(frozen=True)
class Rate(Metric):
    """One of the rates in `CELLS`; 0/0 is 0."""

    rate: str

    @property
    def name(self) -> str:
        return self.rate

    def _value(self, tp: ndarray, fp: ndarray, fn: ndarray, tn: ndarray) -> ndarray:
        counts = (tp, fp, fn, tn)
        part, rest = (
            sum((counts[cell] for cell in cells[1:]), counts[cells[0]])
            for cells in CELLS[self.rate]
        )
        return ratio(part, part + rest)
