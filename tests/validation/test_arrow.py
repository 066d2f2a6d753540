"""An Arrow table gives what a pandas frame gives."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from skthreshold import (
    CostClassifier,
    MulticlassThresholdClassifier,
    MultilabelThresholdClassifier,
    Precomputed,
    UndistortedClassifier,
)

pyarrow = pytest.importorskip("pyarrow")
pandas = pytest.importorskip("pandas")

RNG = np.random.default_rng(0)
NAMES = ["cat", "dog", "fox"]
P = RNG.dirichlet(np.ones(3), 300)
CLASSES = np.array([RNG.choice(NAMES, p=p) for p in P])
LABELS = {name: (name == CLASSES).astype(int) for name in NAMES}
SHUFFLED = {NAMES[column]: P[:, column] for column in (2, 0, 1)}


def test_the_labels_in_the_json_are_the_column_names():
    tuned = MultilabelThresholdClassifier(LogisticRegression())
    assert tuned.fit(P, pyarrow.table(LABELS)).to_dict()["labels"] == NAMES


@pytest.mark.parametrize(
    ("kind", "y"),
    [
        (MultilabelThresholdClassifier, pyarrow.table(LABELS)),
        (MulticlassThresholdClassifier, CLASSES),
        (UndistortedClassifier, CLASSES),
    ],
)
def test_columns_of_scores_are_paired_by_name(kind, y):
    scores = pyarrow.table(SHUFFLED)
    np.testing.assert_array_equal(
        kind("precomputed").fit(scores, y).predict(scores),
        kind("precomputed").fit(P, y).predict(P),
    )


def test_a_column_of_costs_is_found():
    columns = {"amount": RNG.uniform(1, 9, len(P)), "p": P[:, 0]}
    model = CostClassifier(Precomputed("p"), fp=2, fn="amount")
    arrow, frame = (
        model.fit(X, LABELS["cat"]).decision_function(X)
        for X in (pyarrow.table(columns), pandas.DataFrame(columns))
    )
    np.testing.assert_array_equal(arrow, frame)


def test_the_columns_of_a_cost_matrix_are_paired_as_in_pandas():
    costs = {"fox": [0, 4, 2], "cat": [3, 0, 1], "dog": [5, 1, 0]}
    arrow, frame = (
        MulticlassThresholdClassifier("precomputed", cost_matrix=table).fit(P, CLASSES)
        for table in (pyarrow.table(costs), pandas.DataFrame(costs, list(costs)))
    )
    np.testing.assert_array_equal(arrow.cost_matrix_, frame.cost_matrix_)
