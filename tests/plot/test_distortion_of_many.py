import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.calibration import calibration_curve

from skthreshold import UndistortedClassifier
from skthreshold.plot import DistortionDisplay


@pytest.mark.parametrize("has_labels", [False, True])
def test_each_class_or_label_and_all_together(has_labels):
    ax = pytest.importorskip("matplotlib.figure").Figure().subplots()
    rng, factors = np.random.default_rng(0), [1, 3, 9]
    logits = rng.normal(size=(30_000, 3))
    if has_labels:
        y = truth = rng.random(logits.shape) < expit(logits)
        outputs = expit(logits + np.log(factors))
    else:
        y = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
        truth, outputs = np.eye(3)[y], softmax(logits + np.log(factors), axis=1)
    model = UndistortedClassifier("precomputed", pos_weight=factors, method="analytic")
    model.fit(outputs, y)
    display = DistortionDisplay.from_estimator(model, outputs, y, n_bins=3, ax=ax)
    pooled = calibration_curve(
        truth.ravel(), outputs.ravel(), n_bins=3, strategy="uniform"
    )
    np.testing.assert_allclose(display.before_.get_data(), pooled[::-1])
    real = model.predict_proba(outputs)
    pooled = calibration_curve(
        truth.ravel(), real.ravel(), n_bins=3, strategy="uniform"
    )
    np.testing.assert_allclose(display.after_.get_data(), pooled[::-1])
    for k in range(3):
        before, after = display.class_lines_[k]
        expected = calibration_curve(
            truth[:, k], outputs[:, k], n_bins=3, strategy="uniform"
        )
        np.testing.assert_allclose(before.get_data(), expected[::-1])
        expected = calibration_curve(
            truth[:, k], real[:, k], n_bins=3, strategy="uniform"
        )
        np.testing.assert_allclose(after.get_data(), expected[::-1])
        np.testing.assert_allclose(*after.get_data(), atol=0.1)
    assert [text.get_text().strip() for text in ax.texts] == [*"012"]
