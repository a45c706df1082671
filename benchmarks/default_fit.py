"""The default fit on real tables: its held-out log loss and its time, beside a tuned scikit-learn.

The peer is `StandardScaler` and `LogisticRegressionCV(scoring="neg_log_loss", cv=3)`. Log loss is
over three stratified folds, and a time is that of one fit to all the rows.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
import real_tables
from harness import best_seconds, logistic_data, record
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import bayeslin as bl

FOLDS = StratifiedKFold(3, shuffle=True, random_state=0)


def rivals(name):
    """y, and then the default fit, the peer and the base rate, each with its X."""
    X, y = real_tables.load(name)
    coded = pd.get_dummies(X, drop_first=True).to_numpy(float)
    peer = make_pipeline(StandardScaler(), LogisticRegressionCV(scoring="neg_log_loss", cv=3))
    return y, [(bl.LogisticRegression(), X), (peer, coded), (DummyClassifier(), coded)]


def held_out(names):
    shares = {}
    for name in names:
        y, models = rivals(name)
        predicted = (
            cross_val_predict(m, X, y, cv=FOLDS, method="predict_proba") for m, X in models
        )
        ours, peer, base = (log_loss(y, proba) for proba in predicted)
        shares[name] = ours / base, peer / base
        limit = 0.14 if name == "digits" else round(base, 3)
        record(
            f"{name}: held-out log loss", ours, at_most=limit, detail=f"the peer's is {peer:.3f}"
        )
    ours, peer = np.mean(list(shares.values()), axis=0)
    record("held-out log loss: mean share of the base rate's", ours, at_most=round(peer, 3))


def times(names):
    ratios = []
    for name in names:
        y, models = rivals(name)
        ours, peer = best_seconds(*(lambda m=m, X=X, y=y: m.fit(X, y) for m, X in models[:2]))
        ratios.append(ours / peer)
        detail = f"{ours:.3f} s by {models[0][0].inference_}"
        limit = 3 if len(set(y)) == 2 else 10
        record(f"{name}: times the peer's time", ratios[-1], at_most=limit, detail=detail)
    record("time to fit: geometric mean over the peer's", np.exp(np.log(ratios).mean()), at_most=1)


def over_laplace(_):
    for rows, columns, rare in (1000, 4, 0), (10_000, 20, 0), (10**6, 50, 0), (10**6, 50, 5):
        X, y = logistic_data(rows, columns)
        if rare:
            X[:, -1], y[:rare] = np.arange(rows) < rare, 0
        models = bl.LogisticRegression(), bl.LogisticRegression(inference="laplace")
        jobs = (lambda m=m, X=X, y=y: m.fit(X, y) for m in models)
        auto, laplace = best_seconds(*jobs, repeats=3 if rows > 10**5 else 20)
        work = f"{rows:,} × {columns}{' with a rare level' if rare else ''}: times Laplace's time"
        detail = f"{auto * 1000:.1f} ms by {models[0].inference_}"
        record(work, auto / laplace, at_most=2 if rare else 1.3, detail=detail)


def predicting(_):
    for name in "challenger", "wdbc", "pd_speech", "wine":
        X, y = real_tables.load(name)
        many = X.sample(1000 if name == "wine" else 20_000, replace=True, random_state=0)
        fits = (bl.LogisticRegression(inference=method).fit(X, y) for method in ("skew_ep", "ep"))
        skew, ep = best_seconds(*(lambda f=f, many=many: f.predict_proba(many) for f in fits))
        record(f"{name}: predicting by skew EP, times EP's time", skew / ep, at_most=10)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (held_out, times, over_laplace, predicting)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--only", nargs="+", default=real_tables.NAMES, help="these tables")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for part in options.parts:
        parts[part](options.only)
