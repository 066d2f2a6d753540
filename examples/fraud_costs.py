"""Review the card payments where the amount at risk is worth the fee.

Runs on made-up rows, or on credit_card_fraud.npz: arrays X (the amount is its last
column) and y (1 is fraud), from the data of Worldline and the ULB Machine Learning
Group, with all frauds and a sample of the other payments.
"""

import numpy as np
from _data import load
from _pictures import save
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skthreshold import ActionClassifier, CostClassifier, plot

FEE = 5
BASE_RATE = 492 / 284_807  # before the legitimate payments were undersampled


def amount(X):
    return X[:, -1]  # with a data frame, fn="Amount" does the same


data = load("credit_card_fraud.npz", __doc__)
X, X_test, y, y_test = train_test_split(
    data["X"], data["y"], test_size=0.5, stratify=data["y"], random_state=0
)
share = y_test.mean()
natural = np.where(y_test, BASE_RATE / share, (1 - BASE_RATE) / (1 - share))

loss = np.average(y_test * amount(X_test), weights=natural)
print(f"{'no reviews':>16}: {1000 * loss:6.1f} for 1,000 payments")
for name, at_most in {
    "no budget": None,
    "budget of 0.1%": {"alert_rate": 1e-3},
}.items():
    model = CostClassifier(
        make_pipeline(StandardScaler(), LogisticRegression()),
        fn=amount,
        fp=FEE,
        tp=FEE,
        prevalence=BASE_RATE,
        at_most=at_most,
    ).fit(X, y)
    alerts = np.average(model.predict(X_test), weights=natural)
    print(
        f"{name:>16}: {-1000 * model.score(X_test, y_test):6.1f} for 1,000 payments; "
        f"reviews {alerts:.3%}, each to save at least {model.saving_threshold_:.2f}"
    )

# A block needs no analyst, but annoys an honest customer.
model = ActionClassifier(
    make_pipeline(StandardScaler(), LogisticRegression()),
    costs={"approve": {1: amount}, "review": {0: FEE, 1: FEE}, "block": {0: 50}},
    prevalence=BASE_RATE,
    at_most={"review": 1e-3},
).fit(X, y)
print(
    f"{'with blocks too':>16}: {-1000 * model.score(X_test, y_test):6.1f} for 1,000 "
    "payments"
)
print(f"\n{model.evaluate(X_test, y_test)}")
save(plot.ActionDisplay.from_estimator(model, X_test), "actions")
