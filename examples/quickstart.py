"""Find the handwritten eights, where a miss matters more than a false alarm."""

# ruff: noqa: I001, E501
# fmt: off
from sklearn import datasets, linear_model, metrics, model_selection
from skthreshold import ThresholdClassifier

X, digit = datasets.load_digits(return_X_y=True)
X, X_test, y, y_test = model_selection.train_test_split(X / 16, digit == 8, random_state=0)
model, f2 = linear_model.LogisticRegression(), metrics.make_scorer(metrics.fbeta_score, beta=2)
theirs = model_selection.TunedThresholdClassifierCV(model, scoring=f2)
ours = ThresholdClassifier(model, metric="f2")
for name, classifier in {"cut at 0.5": model, "scikit-learn": theirs, "skthreshold": ours}.items():
    print(f"{name:>12}: test F2 = {f2(classifier.fit(X, y), X_test, y_test):.3f}")
