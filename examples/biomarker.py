"""Find a cut on a questionnaire's score, and judge it on people who did not choose it.

Needs pandas. Runs on made-up rows, or on suicide.csv: the columns age, gender, dsi (the
score) and suicide (an earlier attempt, yes or no), from von Glischinski and others
(2016), as in R's cutpointr.
"""

from _data import load
from _pictures import save
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split

from skthreshold import Precomputed, ThresholdClassifier, compare, plot

people = load("suicide.csv", __doc__)
X, y = people.drop(columns="suicide"), people["suicide"] == "yes"
X, X_test, y, y_test = train_test_split(X, y, test_size=0.5, stratify=y, random_state=0)

cut = ThresholdClassifier(Precomputed("dsi", scale="marker"), metric="youden").fit(X, y)
print(f"The cut\n{cut.report()}")
print(f"\nOn new people\n{cut.evaluate(X_test, y_test, by='gender')}")

any_symptom = X_test["dsi"] > 0
gap = compare(y_test, cut.predict(X_test), any_symptom, "youden")
print(f"\nThe cut (a) against flagging any score above 0 (b)\n{gap}")

risks = {}
for columns in (["dsi"], ["dsi", "age"]):
    model = LogisticRegression().fit(X[columns], y)
    risks[" and ".join(columns)] = model.predict_proba(X_test[columns])[:, 1]
curve = plot.DecisionCurveDisplay.from_predictions(
    y_test, risks, risk_thresholds=[percent / 100 for percent in range(1, 41)]
)
save(curve, "decision_curve")
