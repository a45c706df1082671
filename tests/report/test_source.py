import html
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.gaussian_process.kernels import RBF
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, PolynomialFeatures, StandardScaler

import bayeslin as bl
from bayeslin.comparison.estimator_subject import EstimatorSubject
from bayeslin.report.source import Writer, reproducing_code
from tests.pages import skip_figures
from tests.resampled import compare, simulated

DATA = """
X, y = bl.datasets.load("challenger")
X = X[["temperature"]]
X, y, X_test, y_test = X[:18], y[:18], X[18:], y[18:]
"""


@pytest.mark.slow
def test_the_code_on_the_page_repeats_the_comparison(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    skip_figures(monkeypatch)
    data = {"bl": bl}
    exec(DATA, data)
    prior = bl.GaussianPrior(0.0, np.array([9.0, 4.0]))
    result = bl.compare(
        make_pipeline(
            StandardScaler(),
            bl.LogisticRegression(prior=prior, predictive="probit", inference="laplace"),
        ),
        **{name: data[name] for name in ("X", "y", "X_test", "y_test")},
        methods={'the "fast" one': "laplace", "point": "map"},
        reference=bl.NUTS(draws=700, progress=False),
        tolerances={"shift": 0.5},
    )
    result.to_html("first.html", data_code=DATA)
    page = (tmp_path / "first.html").read_text(encoding="utf-8")
    again = {}
    exec(html.unescape(re.findall("<code>(.*?)</code>", page, re.DOTALL)[-1]), again)
    pd.testing.assert_frame_equal(again["result"].coefficients, result.coefficients)
    pd.testing.assert_frame_equal(again["result"].predictions, result.predictions)
    assert again["result"].tolerances == result.tolerances
    assert (tmp_path / "report.html").exists()


@pytest.mark.parametrize(
    "estimator",
    [
        bl.ProbitRegression(prior=bl.StudentTPrior(1, 2.5, standardize=True), fit_intercept=False),
        bl.LogisticRegression(inference=bl.NUTS(chains=2, sampler="pymc")),
        bl.GaussianClassifier(
            prior=bl.NormalInverseWishart(np.zeros(2), 1.0, 4.0, np.eye(2)),
            class_prior={"it's\n\\": 0.5, '"': 0.5},
        ),
        bl.NaiveBayes(family={("a",): "dirichlet", "b": bl.families.Binomial(3)}),
        make_pipeline(
            ColumnTransformer([("log", FunctionTransformer(np.log1p), [0])]),
            PolynomialFeatures(3, include_bias=False),
            bl.GaussianBasis(centres=np.array([[0.1, 1 / 3, np.pi]])),
            bl.LogisticRegression(),
        ),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_an_estimator_is_rebuilt_from_its_source(estimator):
    writer, names = Writer(), {"bl": bl}
    source = writer.write(estimator)
    exec("\n".join(writer.imports), names)
    assert not writer.missing
    assert repr(eval(source, names).get_params()) == repr(estimator.get_params())


def test_what_cannot_be_written_is_asked_for():
    model = make_pipeline(FunctionTransformer(lambda X: X), bl.LogisticRegression())
    result = compare(model, *simulated(20), sample_weight=np.arange(20))
    code = reproducing_code(result, None)
    assert "# First define X, y, sample_weight, your_value_1 (<lambda>)" in code
    compile(code, "report", "exec")


def test_rows_left_out_at_the_end_still_call_for_the_weights():
    result = compare(
        bl.LogisticRegression(inference="laplace"), *simulated(20), sample_weight=np.arange(20) < 17
    )
    assert "sample_weight=sample_weight" in reproducing_code(result, None)
    assert result.subject.statements["Left out"] == "3 rows with a sample_weight of zero"


def test_the_code_of_a_check_repeats_it(monkeypatch):
    monkeypatch.setattr("bayeslin.comparison.results.Result.to_html", lambda *_: None)
    X, y = simulated(30)
    data = {"X": X, "y": y, "sample_weight": 1 + np.arange(30) % 2}
    model = make_pipeline(
        PolynomialFeatures(include_bias=False), bl.ProbitRegression(inference="laplace")
    )
    model.fit(X, y, probitregression__sample_weight=data["sample_weight"])
    result = bl.check(model, X, y, sample_weight=data["sample_weight"], threshold=0.3)
    exec(reproducing_code(result, None), data)
    pd.testing.assert_frame_equal(data["result"].predictions, result.predictions)


@pytest.mark.parametrize(
    "estimator",
    [
        bl.GaussianProcessClassifier(kernel=4.0 * RBF(), optimize=False),
        bl.LogisticRegression(prior=bl.GaussianPrior(0.0, np.array([9.0, 4.0]))),
        bl.NaiveBayes(family=bl.families.Poisson(prior=bl.families.GammaPrior(2, 1))),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_the_line_that_selects_a_method_runs_with_public_names_alone(estimator):
    subject = EstimatorSubject(estimator, {}, None, None, {})
    *imports, line = subject.selecting(bl.NUTS()).splitlines()
    assert not any("bayeslin" in text for text in imports)
    exec("\n".join(imports), names := {"bl": bl})
    assert repr(eval(line, names)) == repr(clone(estimator).set_params(inference="nuts"))
