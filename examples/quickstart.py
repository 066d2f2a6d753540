"""Find the handwritten eights, where a miss matters more than a false alarm."""

# ruff: noqa: I001, E501
# fmt: off
from sklearn import datasets, ensemble, model_selection
from skthreshold import ThresholdClassifier, scoring

X, digit = datasets.load_digits(return_X_y=True)
X, X_test, y, y_test = model_selection.train_test_split(X, digit == 8, random_state=0)
model, grid = ensemble.RandomForestClassifier(50, random_state=0), {"max_depth": [4, 8]}

# Rank each candidate at its own best cut, then tune the cut of the winner alone.
search = model_selection.GridSearchCV(model, grid, scoring=scoring.max_metric_scorer("f2"))
tuned = ThresholdClassifier(search, metric="f2", nested=False).fit(X, y)

for name, classifier in {"cut at 0.5": tuned.estimator_, "skthreshold": tuned}.items():
    print(f"{name:>11}: test F2 = {scoring.fbeta_scorer(2)(classifier, X_test, y_test):.3f}")
