"""Write the sample files of the current format version, which every later release must load.

    python tests/storage/write_samples.py

Run it after adding a tag or a step in bayeslin/storage/migrations.py. It keeps the files that
exist. Only while a version is in no release may `--overwrite` replace them.
"""

import argparse
import json
import shutil
import warnings
from dataclasses import fields, is_dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import multivariate_normal
from sklearn.pipeline import make_pipeline

import bayeslin as bl
from bayeslin import families
from bayeslin.storage.migrations import current_version
from bayeslin.storage.tags import stored_classes, tag_of

SHORT_RUN = bl.NUTS(draws=20, tune=100, chains=2, progress=False)
FAMILIES = {
    "length": "normal",
    "positive 0": families.LogNormal(),
    "positive 1": families.Exponential(prior=families.GammaPrior(1, 1)),
    "positive 2": "gamma",
    "positive 3": "chisquared",
    "positive 4": "inverse_gaussian",
    "positive 5": families.Pareto(0.5),
    "count 0": "poisson",
    "count 1": "geometric",
    "count 2": families.Binomial(9, prior=families.BetaPrior(1, 2)),
    "count 3": families.NegativeBinomial(2),
    ("count 4", "count 5"): families.Multinomial(prior=families.DirichletPrior(2)),
    "share": "beta",
    ("p", "q"): "dirichlet",
    "angle": families.VonMises(prior=families.NormalPrior(0, 3)),
    ("cos", "sin"): "von_mises_fisher",
}

FORMULA = "~ bs(length) + poly(width, 2) + colour + log1p(tall) + offset(width)"


def tables():
    """The data of the samples, by name. Old samples are scored on them, so they never change."""
    i = np.arange(24)
    wave, other = np.sin(2.0 * i) + i % 3, np.cos(5.0 * i) + i % 2
    numbers = pd.DataFrame({"length": wave, "width": other})
    mixed = numbers.assign(colour=np.array(["red", "blue"])[i // 5 % 2], tall=i % 5 < 2)
    share = (wave + 1.5) / 5
    supports = mixed.assign(
        **{f"positive {k}": 2 + np.sin((k + 1.0) * i) for k in range(6)},
        **{f"count {k}": 1 + (i * i + k * i) % 7 for k in range(6)},
        **{"share": share, "p": share, "q": 1 - share, "angle": other},
        **{"cos": np.cos(wave), "sin": np.sin(wave)},
    )
    two, three = i % 4 < 2, np.array(["a", "b", "c"])[i % 3]
    return {
        "two": (numbers, two),
        "batches": (numbers, two),
        "three": (numbers, three),
        "mixed": (mixed, two),
        "supports": (supports, three),
        "wide": (supports[:6], two[:6]),
    }


def closed_forms():
    """Each sample's table and unfitted estimator."""
    wishart = bl.NormalInverseWishart(mean=0, kappa=1, df=5, scale=1)
    student = bl.StudentTPrior(4, 2)
    bases = bl.SigmoidBasis(centres=2), bl.GaussianBasis(centres=2)
    return {
        "logistic": (
            "mixed",
            bl.LogisticRegression(prior=bl.GaussianPrior(0, np.ones(5)), inference="laplace"),
        ),
        "softmax": ("three", bl.LogisticRegression(inference="map", prior=student)),
        "evidence": ("two", bl.LogisticRegression(inference="variational", prior="evidence")),
        "formula": (
            "mixed",
            bl.LogisticRegression(formula=FORMULA, missing="indicator", inference="laplace"),
        ),
        "probit": ("two", bl.ProbitRegression(inference="ep")),
        "skew_ep": ("two", bl.LogisticRegression(inference="skew_ep")),
        "softmax_skew_ep": ("three", bl.LogisticRegression(inference="skew_ep")),
        "batches": ("batches", bl.LogisticRegression()),
        "products": ("mixed", bl.LogisticRegression(formula="~ length * colour + ns(width, 2)")),
        "ordinal": ("three", bl.OrdinalRegression(order=["b", "a", "c"])),
        "auto": ("two", bl.LogisticRegression(inference="auto", random_state=0)),
        "importance": ("two", bl.LogisticRegression(inference="importance", random_state=0)),
        "groups": (
            "mixed",
            bl.LogisticRegression(formula="~ length + (1 | colour)", inference="laplace"),
        ),
        **{
            f"groups_{name}": (
                "mixed",
                bl.LogisticRegression(formula="~ (1 | colour)", inference=name, random_state=0),
            )
            for name in ("ep", "skew_ep", "quadrature", "mle", "importance")
        },
        **{
            f"smooth_{name}": (
                "mixed",
                bl.LogisticRegression(formula="~ s(length, k=4)", inference=name),
            )
            for name in ("laplace", "ep", "skew_ep")
        },
        "smooth_mle": (
            "mixed",
            bl.LogisticRegression(formula="~ s(length, k=4, by=colour)", inference="mle"),
        ),
        "ordinal_groups": (
            "supports",
            bl.OrdinalRegression(formula="~ (1 | colour)", order=[*"bac"], inference="laplace"),
        ),
        "wide": (
            "wide",
            bl.LogisticRegression(prior=bl.GaussianPrior(0.1, 0.2), inference="laplace"),
        ),
        "wide_auto": ("wide", bl.LogisticRegression(prior=bl.GaussianPrior(0, 0.3, True))),
        "cloglog": ("two", bl.CloglogRegression(inference="laplace")),
        "gp": ("two", bl.GaussianProcessClassifier(inference="ep")),
        "gp_skew": ("two", bl.GaussianProcessClassifier(inference="skew_ep", inducing=3)),
        "gp_importance": (
            "two",
            bl.GaussianProcessClassifier(inference="importance", inducing=2, random_state=0),
        ),
        "gaussian": ("three", bl.GaussianClassifier(prior=wishart)),
        "quadratic": ("three", bl.GaussianClassifier(covariance="separate", inference="mle")),
        "diagonal": ("two", bl.GaussianClassifier(covariance="diagonal", inference="laplace")),
        "naive_bayes": ("supports", bl.NaiveBayes(family=FAMILIES)),
        "naive_bayes_mle": ("supports", bl.NaiveBayes(family=FAMILIES, inference="mle")),
        "naive_bayes_laplace": ("supports", bl.NaiveBayes(family=FAMILIES, inference="laplace")),
        "gaussian_laplace": ("two", bl.GaussianClassifier(inference="laplace")),
        "fisher": ("three", bl.FisherDiscriminant()),
        "one_vs_rest": ("three", bl.OneVsRest(bl.Perceptron(max_epochs=2), reference="a")),
        "one_vs_one": ("three", bl.OneVsOne(bl.LeastSquaresClassifier())),
        "pipeline": ("two", make_pipeline(*bases, bl.LogisticRegression(inference="mle"))),
    }


def fit(table, estimator):
    with warnings.catch_warnings():
        # The fits are cut short to keep the files small, and say so.
        warnings.simplefilter("ignore")
        X, y = tables()[table]
        if table == "batches":
            return estimator.fit(X[:16], y[:16]).partial_fit(X[16:], y[16:])
        return estimator.fit(X, y)


def comparison(**settings):
    X, y = tables()["two"]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return bl.compare(
            bl.LogisticRegression(inference="laplace"),
            X,
            y,
            X_test=X[:6],
            y_test=y[:6],
            reference=SHORT_RUN,
            random_state=0,
            **settings,
        )


def own_methods():
    draws = np.random.default_rng(0).normal(size=(400, 3))
    table = pd.DataFrame(draws, columns=["intercept", "length", "width"])
    return comparison(methods={"gaussian": multivariate_normal(np.zeros(3)), "draws": table})


def model_comparison():
    import pymc as pm

    with pm.Model() as model:
        pm.Deterministic("p", pm.math.exp(-pm.Exponential("rate", 1, shape=2)))
    exact = {"rate": np.random.default_rng(0).exponential(size=(400, 2))}
    # Draws for both sides keep the file small.
    return bl.compare(model, methods={"exact": exact}, reference=exact, probabilities="p")


def answers(saved, table):
    """What a loaded sample must go on saying."""
    if isinstance(saved, bl.Comparison):
        return saved.coefficients[["mean", "sd", "shift"]].to_numpy()
    return saved.decision_function(tables()[table][0][:3])


def layouts(fits):
    """The field names of every tag. An estimator's are the attributes that `fits` have."""
    found = {
        tag_of(kind): {item.name for item in fields(kind)} if is_dataclass(kind) else set()
        for kind in stored_classes()
        if is_dataclass(kind) or kind.__name__ in bl.__all__
    }
    for fitted in fits:
        inner = [step for _, step in getattr(fitted, "steps", [])]
        for part in [fitted, *inner, *getattr(fitted, "estimators_", [])]:
            if tag := tag_of(type(part)):
                found[tag] |= set(vars(part))
    return {tag: " ".join(sorted(names)) for tag, names in found.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--overwrite", action="store_true")
    folder = Path(__file__).with_name(f"v{current_version()}")
    if parser.parse_args().overwrite:
        shutil.rmtree(folder, ignore_errors=True)
    samples = {name: (table, fit(table, new)) for name, (table, new) in closed_forms().items()}
    found = {"fields": layouts(fitted for _, fitted in samples.values()), "samples": {}}
    sampled = bl.GaussianClassifier(inference=SHORT_RUN, random_state=0)
    samples |= {"gaussian_nuts": ("two", fit("two", sampled)), "comparison": ("two", comparison())}
    samples["model_comparison"] = "two", model_comparison()
    samples["own_methods"] = "two", own_methods()

    folder.mkdir(exist_ok=True)
    index = folder / "index.json"
    kept = json.loads(index.read_text()) if index.exists() else {"fields": {}, "samples": {}}
    for name, (table, saved) in samples.items():
        if name not in kept["samples"]:
            bl.save(saved, folder / f"{name}.bayeslin")
            found["samples"][name] = {"table": table, "answers": answers(saved, table).tolist()}
    index.write_text(json.dumps({key: found[key] | kept[key] for key in found}, indent=1) + "\n")


if __name__ == "__main__":
    main()
