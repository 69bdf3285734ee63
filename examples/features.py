"""Which groups of features does a classifier need? Run it with `python examples/features.py`.

The data is scikit-learn's copy of the Wisconsin breast cancer set (Wolberg et al. 1995).
"""

from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split

import ablations

X, y = load_breast_cancer(return_X_y=True, as_frame=True)
X_train, X_val, y_train, y_val = train_test_split(X, y, test_size=0.4, random_state=0)
GROUPS = ["mean", "error", "worst"]


def train(seed, without=None):
    columns = [name for name in X if without not in name.split()]
    model = RandomForestClassifier(50, min_samples_leaf=5, random_state=seed)
    model.fit(X_train[columns], y_train)
    return {"log_loss": log_loss(y_val, model.predict_proba(X_val[columns]))}


result = ablations.run(
    {
        "function": train,
        "metrics": {"log_loss": "min"},
        "vary": {"args.without": GROUPS},
        "seeds": 5,
    }
)
print(result)
