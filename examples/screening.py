"""Screen clinic visits so that 90% of those shortly before a death are flagged.

Runs on made-up rows, or on pbcseq.npz: arrays X, y and groups (the patient), from the
Mayo Clinic trial in primary biliary cirrhosis (Murtaugh and others, 1994).
"""

from _data import load
from _pictures import save
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import recall_score
from sklearn.model_selection import GroupShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skthreshold import InfeasibleError, ThresholdClassifier, TriageClassifier, plot

data = load("pbcseq.npz", __doc__)
X, y, patient = data["X"], data["y"], data["groups"]
split = GroupShuffleSplit(test_size=0.3, random_state=0).split(X, groups=patient)
train, test = next(split)

screen = ThresholdClassifier(
    make_pipeline(SimpleImputer(), StandardScaler(), LogisticRegression()),
    metric="specificity",
    at_least={"recall": 0.9},
    confidence=0.95,
).fit(X[train], y[train], groups=patient[train])
print(screen.report())

flagged = screen.predict(X[test])
recall, specificity = recall_score(y[test], flagged, labels=[1, 0], average=None)
print(f"\nNew patients: recall {recall:.3f}, specificity {specificity:.3f}")

try:
    screen.retune(at_least={"recall": 0.98})
except InfeasibleError as error:
    print(f"\n{error}")

triage = TriageClassifier(
    screen.estimator, rule_out={"recall": 0.95}, rule_in={"specificity": 0.95}
).fit(X[train], y[train], groups=patient[train])
print("\nRule out, test further or rule in, on new patients:")
print(triage.evaluate(X[test], y[test], groups=patient[test]))
save(plot.ZoneDisplay.from_estimator(triage, X[test], y[test]), "zones")
