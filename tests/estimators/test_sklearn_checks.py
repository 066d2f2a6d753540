import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import parametrize_with_checks

import skthreshold as st

ESTIMATORS = [
    st.ThresholdClassifier(LogisticRegression(tol=1e-10), cv=2),
    st.ThresholdClassifier(LinearSVC(dual=False, tol=1e-10), cv=2, refit=False),
]


def excuses(estimator):
    if hasattr(estimator, "predict_proba"):
        return {"check_classifiers_train": "predict is not the argmax of predict_proba"}
    return {}


# The checks' tiny random data draws warnings from us and from the inner models.
@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(ESTIMATORS, expected_failed_checks=excuses)
def test_scikit_learn_check(estimator, check):
    check(estimator)
