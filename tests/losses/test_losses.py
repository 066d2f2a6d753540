import pickle

import numpy as np
import pytest
from scipy.optimize import minimize_scalar

from skthreshold import DistortionCalibrator, ThresholdWarning, losses


def cross_entropy(t):
    return -np.log1p(-t)


def cross_entropy_slope(t):
    return 1 / (1 - t)


GENERATED = losses.from_generator(cross_entropy, cross_entropy_slope)
LOSSES = [
    *(losses.Logistic(), losses.Squared(), losses.Exponential(), losses.Hinge()),
    *(losses.Quadratic(), losses.Quartic(), losses.Broken(), GENERATED),
    *(losses.Focal(), losses.Focal(0.5)),
]
every_loss = pytest.mark.parametrize("loss", LOSSES, ids=lambda loss: loss.name)


@every_loss
@pytest.mark.parametrize("y", [0, 1])
def test_derivatives_are_numerical_ones(loss, y):
    z, h = np.linspace(-4.03, 4, 24), 1e-6
    for function, derivative in (
        (loss.value, loss.gradient),
        (loss.gradient, loss.hessian),
    ):
        numerical = (function(y, z + h) - function(y, z - h)) / (2 * h)
        np.testing.assert_allclose(derivative(y, z), numerical, rtol=1e-6, atol=1e-7)


@every_loss
@pytest.mark.parametrize("p", [0.02, 0.3, 0.4, 0.55, 0.97])
def test_the_link_minimises_the_expected_loss(loss, p):
    def risk(z):
        return p * loss.value(1, z) + (1 - p) * loss.value(0, z)

    grid = np.linspace(-6, 6, 1201)
    start = grid[risk(grid).argmin()]
    bounds, options = (start - 0.01, start + 0.01), {"xatol": 1e-10}
    best = minimize_scalar(risk, bounds=bounds, options=options).x
    assert loss.link(p) == pytest.approx(best, abs=1e-5)
    if loss.invertible:
        assert loss.inverse_link(best) == pytest.approx(p, abs=1e-6)
    else:
        with pytest.raises(ValueError, match='cannot be inverted.*method="fitted"'):
            loss.inverse_link(best)


@every_loss
def test_extremes_are_stable(loss):
    z = np.array([-700.0, 700.0])
    for y in (0, 1):
        outputs = [loss.value(y, z), loss.gradient(y, z), loss.hessian(y, z)]
        assert np.isfinite(outputs).all()
    gradient, hessian = pickle.loads(pickle.dumps(loss.objective()))([1, 1], z)
    assert (hessian > 0).all()
    assert (np.abs(gradient) <= hessian).all()
    low, high = loss.link([0, 1])
    assert low == -high <= -1
    if loss.invertible:
        for margins in (z, [low, high]):
            assert loss.inverse_link(margins) == pytest.approx([0, 1], abs=1e-15)


UNDISTORTED = [0.091743119, 0.526315789, 0.909090909, 0.989010989]


@pytest.mark.parametrize(
    ("loss", "weight", "sigma"),
    [
        ("logistic", 10, UNDISTORTED),
        ("quadratic", 10, UNDISTORTED),
        (GENERATED, 10, UNDISTORTED),
        ("quartic", 1, [0.028304450, 0.192479321, 0.5, 0.807520679]),
        ("quartic", 10, [0.181497683, 0.515802088, 0.819641000, 0.969068511]),
        ("focal", 1, [0.153624371, 0.305787195, 0.5, 0.694212805]),
        ("Focal", 10, [0.298312098, 0.509840917, 0.702469832, 0.841774175]),
    ],
)
def test_outputs_found_by_direct_minimisation(loss, weight, sigma):
    p = [0.01, 0.1, 0.5, 0.9]
    calibrator = DistortionCalibrator(loss, pos_weight=weight).fit(sigma)
    assert calibrator.inverse_transform(p) == pytest.approx(sigma, abs=1e-7)
    assert calibrator.transform(sigma) == pytest.approx(p, abs=1e-7)


@pytest.mark.parametrize(
    ("f", "derivative", "message"),
    [
        (np.sqrt, lambda t: 0.5 / np.sqrt(t), "not strictly convex"),
        (lambda t: t, lambda t: 1.0, "not strictly convex"),
        (lambda t: (t - 0.5) ** 2, lambda t: 2 * t - 1, "not strictly increasing"),
        (np.sqrt, lambda t: 2 * t, "not the derivative"),
        (lambda t: t * np.inf, lambda t: t, "finite"),
    ],
)
def test_bad_generators(f, derivative, message):
    with pytest.raises(ValueError, match=message):
        losses.from_generator(f, derivative)


def test_a_generator_without_the_boundary_condition_is_named():
    with pytest.warns(ThresholdWarning, match="only from 0.25 to 1 − 0.25"):
        loss = losses.from_generator(lambda t: t + t**2, lambda t: 1 + 2 * t)
    # Within its reach it stays right: f′(σ) / (f′(σ) + f′(1 − σ)) at σ = ¾.
    assert loss.inverse_link(np.log(3)) == pytest.approx(2.5 / 4)


@pytest.mark.parametrize(
    ("f", "derivative"),
    [
        (lambda t: t**1.5, lambda t: 1.5 * t**0.5),
        (lambda t: 1 - np.sqrt(1 - t), lambda t: 0.5 / np.sqrt(1 - t)),
    ],
)
def test_either_boundary_condition_reaches_every_probability(f, derivative):
    ends = losses.from_generator(f, derivative).inverse_link([-40, 40])
    assert ends == pytest.approx([0, 1], abs=1e-7)


def test_bad_arguments():
    with pytest.raises(ValueError, match="labels 0/1"):
        losses.Logistic().value([1, 2], [0.0, 0.0])
    with pytest.raises(ValueError, match="between 0 and 1"):
        losses.Logistic().link(1.5)
    with pytest.raises(ValueError, match="two classes"):
        losses.Focal().objective()([0, 1], np.zeros((2, 3)))


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
@pytest.mark.parametrize(
    "loss", [x for x in LOSSES if x.invertible], ids=lambda x: x.name
)
def test_boosters_reach_the_weighted_minimiser(library, loss):
    module = pytest.importorskip(library)
    x, y = np.repeat([0.0, 1.0], 200)[:, None], np.tile([0, 0, 0, 1], 100)
    weights = np.where((x[:, 0] == 1) & (y == 1), 4.0, 1.0)
    settings = {
        "objective": loss.objective(2),
        "learning_rate": 0.7,
        "n_estimators": 60,
    }
    if library == "lightgbm":
        model, raw = (
            module.LGBMClassifier(verbose=-1, n_jobs=1, **settings),
            "raw_score",
        )
    else:
        model, raw = module.XGBClassifier(**settings), "output_margin"
    model = pickle.loads(pickle.dumps(model.fit(x, y, sample_weight=weights)))
    booster = model.booster_ if library == "lightgbm" else model
    margins = booster.predict(x[[0, -1]], **{raw: True})
    assert loss.inverse_link(margins) == pytest.approx([2 / 5, 8 / 11], abs=2e-3)
