"""Test log loss of distorted models: raw, undistorted, and calibrated by scikit-learn.

Each of the binary sets is split three times, with half its rows, at most 2,500, for
training.
"""

import warnings

import numpy as np
from common import BINARY_SETS, race, split, table
from imblearn.pipeline import make_pipeline
from imblearn.under_sampling import RandomUnderSampler
from joblib import Parallel, delayed
from lightgbm import LGBMClassifier
from scipy import special
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier

from skthreshold import DistortionCalibrator, UndistortedClassifier, losses

METHODS = ["raw", "formula", "ours", "sigmoid", "isotonic"]


def models(odds):
    quiet = {"verbose": -1, "n_jobs": 1, "n_estimators": 60}
    return {
        "balanced logistic regression": make_pipeline(
            StandardScaler(), LogisticRegression(class_weight="balanced", max_iter=500)
        ),
        "LightGBM, focal loss, 4 leaves": LGBMClassifier(
            objective=losses.Focal().objective(), num_leaves=4, **quiet
        ),
        "XGBoost, weighted": XGBClassifier(scale_pos_weight=odds, n_jobs=1),
        "balanced random forest": RandomForestClassifier(
            50, class_weight="balanced", random_state=0
        ),
        "LightGBM, undersampled": make_pipeline(
            RandomUnderSampler(random_state=0), LGBMClassifier(**quiet)
        ),
    }


def losses_on(name, seed):
    warnings.filterwarnings("ignore", "Cannot compute class probabilities")
    X, X_test, y, y_test = split(name, seed)
    rows = []
    for model in models((1 - y.mean()) / y.mean()).values():
        rivals = [
            model,
            UndistortedClassifier(model, method="analytic"),
            UndistortedClassifier(model),
            CalibratedClassifierCV(model, method="sigmoid", ensemble=False),
            CalibratedClassifierCV(model, method="isotonic", ensemble=False),
        ]
        outputs = [rival.fit(X, y).predict_proba(X_test) for rival in rivals]
        outputs = [special.expit(p) if p.ndim == 1 else p[:, 1] for p in outputs]
        rows.append([log_loss(y_test, p.astype(float)) for p in outputs])
    return rows


if __name__ == "__main__":
    results = Parallel(2)(
        delayed(losses_on)(name, seed) for name in BINARY_SETS for seed in range(3)
    )
    means = np.mean(results, axis=0)
    rows = zip([*models(1), "mean"], [*means, means.mean(axis=0)], strict=True)
    table(["model", *METHODS], ([k, *(f"{v:.4f}" for v in row)] for k, row in rows))

    scores = np.random.default_rng(0).random(10**7)
    calibrator = DistortionCalibrator("focal", pos_weight=10).fit(scores[:9])
    small, large = race(
        lambda: calibrator.transform(scores[: 10**6]),
        lambda: calibrator.transform(scores),
    )
    print(
        f"\nThe calibrator takes {large / small:.1f}× as long on 1e7 as on 1e6 scores."
    )
