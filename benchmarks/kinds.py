"""Nineteen kinds of model that people bring, tame and awkward."""

from lightgbm import LGBMClassifier
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import (
    AdaBoostClassifier,
    ExtraTreesClassifier,
    HistGradientBoostingClassifier,
)
from sklearn.linear_model import (
    LogisticRegression,
    Perceptron,
    RidgeClassifier,
    SGDClassifier,
)
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier


def _scaled(model):
    return make_pipeline(StandardScaler(), model)


def _lightgbm(**settings):
    return LGBMClassifier(n_estimators=60, verbose=-1, n_jobs=1, **settings)


_LOGISTIC = LogisticRegression(max_iter=300)
KINDS = {
    "logistic": _scaled(_LOGISTIC),
    "logistic, C=1e-4": _scaled(LogisticRegression(C=1e-4)),
    "logistic, searched": _scaled(
        GridSearchCV(_LOGISTIC, {"C": [1e-3, 0.1, 10]}, scoring="roc_auc_ovr", cv=3)
    ),
    "LinearSVC": _scaled(LinearSVC(random_state=0)),
    "SVC": _scaled(SVC()),
    "ridge": _scaled(RidgeClassifier()),
    "SGD": _scaled(SGDClassifier(random_state=0)),
    "SGD, unscaled": SGDClassifier(random_state=0),
    "perceptron": _scaled(Perceptron()),
    "naive Bayes, unscaled": GaussianNB(),
    "LDA": _scaled(LinearDiscriminantAnalysis()),
    "five neighbours": _scaled(KNeighborsClassifier()),
    "tree of depth 4": DecisionTreeClassifier(max_depth=4, random_state=0),
    "extra trees": ExtraTreesClassifier(30, random_state=0),
    "AdaBoost": AdaBoostClassifier(n_estimators=25, random_state=0),
    "boosting, stopped early": HistGradientBoostingClassifier(
        early_stopping=True, random_state=0
    ),
    "LightGBM, rate 0.3": _lightgbm(learning_rate=0.3),
    "LightGBM, balanced": _lightgbm(class_weight="balanced"),
    "MLP": _scaled(MLPClassifier(16, random_state=0)),
}
