"""Made-up rows in the form of each public data set that an example can take."""

import numpy as np
from scipy.special import expit


def _two_clouds(rng, rows, share, shifts):
    y = (rng.random(rows) < share).astype(int)
    return rng.normal(np.outer(y, shifts)), y


def payments(rng):
    X, y = _two_clouds(rng, 20_000, 0.05, [2.5, 2, 1, 0])
    return {"X": np.c_[X, rng.lognormal(4, 1.2, len(y))], "y": y}


def collisions(rng):
    X, y = _two_clouds(rng, 10_000, 0.5, [1.5, 1.2, 0.8, 0.5])
    # As in a simulation, background that looks like signal is drawn more often.
    return {"X": X, "y": y, "weight": np.where(y, 0.001, expit(-2 * X[:, 0]))}


def images(rng):
    X, y = _two_clouds(rng, 8000, 0.03, [1.5, 1, 0, 0])
    X[:, 2] *= 1 + 2 * y
    return {"X": X, "y": y, "feature_names": ["area", "contrast", "noise", "depth"]}


def visits(rng):
    frailty, patient = rng.normal(size=500), np.arange(500).repeat(4)
    X = rng.normal(frailty[patient, None], 0.5, (len(patient), 3))
    y = rng.random(len(patient)) < expit(2.5 * frailty[patient] - 2)
    return {"X": X, "y": y.astype(int), "groups": patient}


def questionnaires(rng):
    import pandas as pd

    attempted = rng.random(800) < 0.1
    return pd.DataFrame(
        {
            "age": rng.integers(18, 65, 800),
            "gender": rng.choice(["female", "male"], 800, p=[0.7, 0.3]),
            "dsi": rng.negative_binomial(np.where(attempted, 5, 0.6), 0.5),
            "suicide": np.where(attempted, "yes", "no"),
        }
    )


def market(rng):
    """A year and a half of half hours, in which the price's usual level wanders."""
    level = np.sin(np.arange(78 * 7 * 48) / 2500)
    X = rng.normal(size=(len(level), 3))
    y = rng.random(len(level)) < expit(2 * X[:, 0] + X[:, 1] - 0.5)
    X[:, 0] += level
    return {"X": X, "y": y.astype(int)}


STAND_INS = {
    "credit_card_fraud.npz": payments,
    "higgs.npz": collisions,
    "mammography.npz": images,
    "pbcseq.npz": visits,
    "suicide.csv": questionnaires,
    "drift_electricity.npz": market,
}
