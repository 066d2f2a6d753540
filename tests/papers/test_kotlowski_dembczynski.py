"""Kotłowski and Dembczyński's qualitative claims hold in small seeded runs."""

from functools import partial

import numpy as np
import pytest

from benchmarks.papers import kotlowski_real as real
from benchmarks.papers import kotlowski_synthetic as synthetic
from skthreshold.losses import Hinge, Logistic
from tests.helpers import data_file

SIZES = (100, 30_000)


def load(name):
    with np.load(data_file(f"{name}.npz")) as data:
        return dict(data)


def test_regrets_of_a_world_worked_by_hand():
    world = synthetic.World(np.eye(2), np.array([0.2, 0.8]))
    flag_all = np.array([True, True])
    assert world.regret(synthetic.METRICS["AM"], flag_all) == pytest.approx(0.8 - 0.5)
    assert world.regret(synthetic.METRICS["F1"], flag_all) == pytest.approx(0.8 - 2 / 3)
    assert world.surrogate_regret(Hinge(), np.zeros(2)) == pytest.approx(1 - 0.4)


def test_regrets_vanish_with_the_logistic_loss():
    found = synthetic.regrets(synthetic.categorical_world, Logistic(), SIZES, 8)
    for few, many in found.values():
        assert many < 1e-3 < 0.01 < few


def test_only_its_own_regret_vanishes_with_the_hinge_loss():
    found = synthetic.regrets(synthetic.categorical_world, Hinge(), SIZES[1:], 12)
    assert found["surrogate"] < 1e-3
    assert found["F1"] > 0.01
    assert found["AM"] > 1e-3


def test_the_bound_holds():
    for pairs in synthetic.bounds_and_regrets((30, 3000), 5).values():
        bound, regret = pairs.T
        assert regret.max() > 0
        assert (regret <= bound).all()


def test_regrets_stay_unless_the_class_holds_the_best_function():
    linear, quadratic = (
        synthetic.regrets(
            partial(synthetic.curved_world, degree=d), Logistic(), SIZES[1:], 8
        )
        for d in (1, 2)
    )
    for name in linear:
        assert quadratic[name] < 1e-3 < 0.01 < linear[name]


def test_the_hinge_loss_keeps_up_on_covtype():
    scores = real.learning_curves(load("covtype"), (100, 2000), 1)
    for metric in synthetic.METRICS:
        logistic, hinge = (scores[metric, loss][0] for loss in real.LOSSES)
        assert logistic[1] > logistic[0]
        assert hinge[1] == pytest.approx(logistic[1], abs=0.01)


@pytest.mark.parametrize("metric", synthetic.METRICS)
def test_each_average_is_best_served_by_its_own_tuning_on_yeast(metric):
    scores = real.cross_evaluation(load("ml_yeast"), 1, ["logistic"])
    gain = partial(real.gain_of_separate_cuts, scores, metric, "logistic")
    assert gain("macro") > 0 > gain("micro")
