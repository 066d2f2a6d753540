"""Tag short made-up texts, some of whose tags are rare."""

from sklearn.datasets import make_multilabel_classification
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

from skthreshold import MultilabelThresholdClassifier

counts, tags = make_multilabel_classification(
    3000, n_features=300, n_classes=10, length=80, random_state=0
)
texts = [" ".join(f"word{i} " * int(n) for i, n in enumerate(row)) for row in counts]
texts, test_texts, tags, test_tags = train_test_split(texts, tags, random_state=0)

# A plain binary model will do: one copy is fitted for each tag.
tagger = make_pipeline(
    TfidfVectorizer(), MultilabelThresholdClassifier(LogisticRegression())
).fit(texts, tags)
print(tagger[-1].report(), end="\n\n")

for name, predicted in {
    "cut at 0.5": tagger.predict_proba(test_texts) >= 0.5,
    "tuned cuts": tagger.predict(test_texts),
}.items():
    score = f1_score(test_tags, predicted, average="macro")
    print(
        f"{name}: test macro-F1 {score:.3f}, {predicted.sum(1).mean():.1f} tags a text"
    )
