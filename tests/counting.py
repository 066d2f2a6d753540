"""A model that counts its fits."""

import numpy as np
from sklearn.linear_model import LogisticRegression


class Counting(LogisticRegression):
    """Logs the settings, the number of rows and the weights of every fit."""

    fits = []  # noqa: RUF012

    def fit(self, X, y, sample_weight=None):
        Counting.fits.append((self.get_params(), np.shape(X)[0], sample_weight))
        return super().fit(X, y, sample_weight)


def fits_of(model, *rows, **params):
    """Fit a model, and return the log of the fits that this took."""
    Counting.fits.clear()
    model.fit(*rows, **params)
    return list(Counting.fits)


def problem(target, rows=200, seed=0):
    """Return features, and labels that are "binary", "classes" or "labels"."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 4))
    noisy = X[:, :3] + rng.normal(0, 0.7, (rows, 3))
    kinds = {"binary": noisy[:, 0] > 0.7, "classes": noisy.argmax(axis=1)}
    return X, kinds.get(target, noisy > 0.5).astype(int)
