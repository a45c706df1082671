"""The verdicts must be able to fail in both directions."""

from dataclasses import dataclass, replace

import arviz_stats
import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn import config_context, linear_model
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import bayeslin as bl
from bayeslin.classifiers.internals import fit_state
from bayeslin.comparison import compare as comparing
from bayeslin.inference.agreement.estimates import probabilities
from bayeslin.inference.chains import mean_error
from bayeslin.inference.laplace import Laplace
from tests import resampled
from tests.inference.test_nuts import on_a_grid

pytestmark = pytest.mark.slow

QUESTIONS = ("coefficients", "probabilities", "decisions")
CHALLENGER = bl.datasets.load("challenger")


@dataclass(frozen=True)
class Distorted(Laplace):
    shift: float = 0.0
    width: float = 1.0

    def fit(self, description, random_state):
        fit = super().fit(description, random_state)
        q = fit.posterior
        moved = replace(q, centre=q.centre + self.shift * q.sd, root=self.width * q.root)
        return replace(fit, posterior=moved)


def verdicts(result, *which):
    return [result.verdict(question, *which) for question in QUESTIONS]


def simulated(rows, columns=1):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, columns))
    return X, rng.random(rows) < expit(X.sum(axis=1) / np.sqrt(columns))


@pytest.fixture(scope="module")
def plentiful():
    methods = {
        "laplace": "laplace",
        "shifted": Distorted(shift=5),
        "nudged": Distorted(shift=0.5),
        "narrowed": Distorted(width=0.7),
        "again": "nuts",
        "starved": bl.NUTS(draws=20),
        "mle": "mle",
    }
    with pytest.warns(ConvergenceWarning):
        return bl.compare(
            bl.LogisticRegression(inference="laplace"),
            *simulated(3000, 3),
            methods=methods,
            reference=bl.NUTS(),
            random_state=0,
        )


@pytest.fixture(scope="module")
def wdbc():
    return bl.compare(
        bl.LogisticRegression(inference="laplace"), *bl.datasets.load("wdbc"), random_state=0
    )


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ("laplace", ["agrees"] * 3),
        ("again", ["agrees"] * 3),
        ("mle", ["agrees"] * 3),
        ("shifted", ["differs"] * 3),
        ("narrowed", ["differs", "agrees", "agrees"]),
        ("starved", ["inconclusive"] * 3),
    ],
)
def test_verdicts_on_plenty_of_rows(plentiful, method, expected):
    assert verdicts(plentiful, method) == expected


def test_the_table_measures_what_was_done_on_purpose(plentiful):
    table = plentiful.coefficients
    narrowed, nudged = table.loc["narrowed"], table.loc["nudged"]
    assert (abs(narrowed["sd_ratio"] - 0.7) < 4 * narrowed["sd_ratio_mcse"]).all()
    moved = nudged["shift"] - table.loc["laplace", "shift"]
    np.testing.assert_allclose(moved[1:], 0.5 * nudged["sd_ratio"][1:])
    # 95% of a Gaussian narrowed to 0.7 holds 83% of the original.
    np.testing.assert_allclose(narrowed["coverage"], 0.83, atol=4 * np.sqrt(0.83 * 0.17 / 2000))
    assert plentiful.verdict("coefficients", "nudged") == "differs"
    assert (table.loc["again", "shift"] != 0).all()


def test_laplace_differs_on_wdbc_by_the_known_amounts(wdbc):
    assert verdicts(wdbc, "laplace", "probit") == ["differs", "differs", "agrees"]
    intercept = wdbc.coefficients.loc[("laplace", "intercept")]
    assert abs(intercept["shift"]) == pytest.approx(0.79, abs=0.005 + 4 * intercept["shift_mcse"])
    for predictive, expected in (("plugin", 0.07), ("probit", 0.14), ("integral", 0.14)):
        row = wdbc.predictions.loc[("laplace", predictive)]
        assert row["max_gap"] == pytest.approx(expected, abs=0.005 + 4 * row["gap_mcse"])


def test_errors_and_diagnostics_are_arvizs(wdbc):
    X, _ = bl.datasets.load("wdbc")
    reference = wdbc.fits["nuts"]
    tree = reference.to_arviz()
    assert wdbc.diagnostics["r_hat"] == pytest.approx(float(arviz_stats.rhat(tree)["w"].max()))
    assert wdbc.diagnostics["ess_bulk"] == pytest.approx(float(arviz_stats.ess(tree)["w"].min()))

    gaps = abs(wdbc.fits["laplace"].predict_proba(X) - reference.predict_proba(X))[:, 1]
    per_draw = expit(reference.posterior_.draws @ np.append(1, X.iloc[gaps.argmax()]))
    row = wdbc.predictions.loc[("laplace", "integral")]
    error, state = float(arviz_stats.mcse(per_draw)), fit_state(reference)
    plain = probabilities(state.predictor, state.read(X), "integral")
    assert plain.error[gaps.argmax(), 1] == pytest.approx(error, rel=0.01)
    # Control variates move the table's figures within that error, and cut it.
    assert row["max_gap"] == pytest.approx(gaps.max(), abs=4 * error)
    assert row["mean_gap"] == pytest.approx(gaps.mean(), abs=4 * plain.error.mean())
    assert row["gap_mcse"] < error


def test_stated_errors_match_the_scatter_between_seeds():
    runs = [
        bl.compare(
            bl.LogisticRegression(inference="laplace"),
            *CHALLENGER,
            reference=bl.NUTS(),
            random_state=seed,
        )
        for seed in range(24)
    ]
    for table, figure, error in (
        ("coefficients", "shift", "shift_mcse"),
        ("coefficients", "sd_ratio", "sd_ratio_mcse"),
        ("predictions", "max_gap", "gap_mcse"),
    ):
        found, stated = np.array([getattr(run, table).iloc[1][[figure, error]] for run in runs]).T
        # An sd from 24 runs is itself known to 15%.
        assert found.std(ddof=1) / stated.mean() == pytest.approx(1, abs=3.5 * 0.15)


def test_a_starved_reference_is_run_as_given_and_settles_nothing():
    with pytest.warns(ConvergenceWarning, match="cannot be trusted"):
        result = bl.compare(
            bl.LogisticRegression(inference="laplace"),
            *CHALLENGER,
            methods=[Distorted(shift=9)],
            reference=bl.NUTS(draws=40),
        )
    assert not result.diagnostics["trusted"]
    assert result.fits["nuts"].posterior_.draws.shape[1] == 40
    assert verdicts(result) == ["inconclusive"] * 3


def test_a_gap_on_its_tolerance_draws_more_and_stays_inconclusive():
    model = bl.LogisticRegression(inference="laplace")
    (X, y), (weights, mass) = CHALLENGER, on_a_grid(*CHALLENGER)
    truth = expit(weights[:, 0] + X.to_numpy() * weights[:, 1]) @ mass
    gap = abs(model.fit(X, y).predict_proba(X)[:, 1] - truth).max()
    result = bl.compare(model, *CHALLENGER, tolerances={"probability": gap}, random_state=0)
    assert [run.draws for run in result.sampling.runs] == [1000, 4000, 16_000]
    assert result.fits["nuts"].posterior_.draws.shape[1] == 16_000
    assert result.fits["nuts"].inference == bl.NUTS(draws=16_000)
    # The last run tuned for 200 steps and drew 16,000 times, where a fit would draw 1,000 times.
    assert result.sampling.cost(16.2).seconds == pytest.approx(1.2)
    assert result.verdict("probabilities") == "inconclusive"


def test_the_first_run_is_sized_to_settle_an_exact_fit():
    rough, fine = (
        bl.compare(bl.NaiveBayes(), *CHALLENGER, tolerances={"probability": gap}, random_state=0)
        for gap in (0.2, 0.01)
    )
    assert [run.draws for run in rough.sampling.runs] == [1000]
    (run,) = fine.sampling.runs
    assert 1000 < run.draws < 16_000
    assert fine.verdict("probabilities") == "agrees"


def test_a_divergence_raises_the_acceptance_target(monkeypatch):
    @dataclass(frozen=True, kw_only=True)
    class Reckless(bl.NUTS):
        target_accept: float = 0.1

    monkeypatch.setattr(comparing, "NUTS", Reckless)
    # Separable rows under a wide prior put a wall on one side of the posterior.
    model = bl.LogisticRegression(
        prior=bl.GaussianPrior(0, 400, standardize=True), inference="laplace"
    )
    X = np.linspace(-1, 1, 200)[:, None]
    result = bl.compare(model, X, X[:, 0] > 0, random_state=0)
    assert [run.target_accept for run in result.sampling.runs[:2]] == [0.1, 0.95]
    assert result.diagnostics["trusted"]


def test_weights_pipelines_and_test_rows():
    X, y = CHALLENGER
    weights = np.arange(len(y)) % 3
    pipeline = make_pipeline(
        StandardScaler(), bl.LogisticRegression(prior=bl.GaussianPrior(0, 4), inference="laplace")
    )
    options = {"reference": bl.NUTS(), "random_state": 0}
    weighted = bl.compare(pipeline, X, y, sample_weight=weights, **options)
    repeated = X.loc[X.index.repeat(weights)], y.repeat(weights)
    expected = bl.compare(pipeline, *repeated, **options).predictions
    allowed = 4 * np.sqrt(2) * expected["gap_mcse"].max()
    np.testing.assert_allclose(weighted.predictions["mean_gap"], expected["mean_gap"], atol=allowed)
    assert not hasattr(pipeline[-1], "classes_")
    assert list(weighted.coefficients.loc["laplace"].index) == ["intercept", "temperature"]
    np.testing.assert_allclose(
        weighted.fits["laplace"].predict_proba(X),
        pipeline.fit(*repeated).predict_proba(X),
        atol=1e-8,
    )

    launch_day = X.iloc[:1].assign(temperature=31.0)
    tested = bl.compare(pipeline, X, y, X_test=launch_day, **options)
    laplace, nuts = (fit.predict_proba(launch_day)[0, 0] for fit in tested.fits.values())
    # The gap's reference has less Monte Carlo error than the plain average of the same draws.
    scaler, sampled = tested.fits["nuts"]
    scores = sampled.posterior_.draws @ [1, scaler.transform(launch_day).item()]
    assert tested.predictions.loc[("laplace", "integral"), "max_gap"] == pytest.approx(
        abs(laplace - nuts), abs=4 * mean_error(expit(scores)[None]).item()
    )


@pytest.mark.parametrize("name", ["iris", "penguins"])
def test_softmax_is_compared_on_centred_weights(name):
    X, y = bl.datasets.load(name)
    result = bl.compare(bl.LogisticRegression(inference="laplace"), X, y, random_state=0)
    assert result.diagnostics["trusted"]
    assert result.verdict("decisions") == "agrees"
    np.testing.assert_allclose(result.fits["nuts"].coef_.sum(axis=0), 0, atol=1e-9)
    assert result.coefficients.index[0] == ("laplace", f"{min(y)}: intercept")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"estimator": bl.Perceptron()}, "no likelihood.*LogisticRegression"),
        ({"estimator": bl.FisherDiscriminant()}, "no likelihood.*GaussianClassifier"),
        ({"estimator": linear_model.LogisticRegression()}, "one of bayeslin's"),
        ({"methods": ["laplace", "laplace"]}, "twice"),
        ({"methods": {"nuts": "laplace"}}, "the reference's"),
        ({"methods": []}, "empty"),
        ({"estimator": bl.LogisticRegression(predictive="prboit")}, "predictive='prboit'"),
        ({"estimator": bl.GaussianClassifier(predictive="probit")}, "predictive='probit'"),
        ({"tolerances": {"gap": 0.1}}, "no key 'gap'"),
        ({"tolerances": {"shift": -1}}, "from 0 up"),
        ({"threshold": 1}, "threshold must be a probability"),
        ({"quantities": ["odds"]}, "quantities must be a dict"),
        ({"quantities": {"odds": 2}}, "must be a function"),
        ({"quantities": {"odds": lambda w: w["temp"]}}, "asks for 'temp'.*'temperature'"),
        ({"quantities": {"odds": lambda w: w.mean()}}, "a number for each"),
        ({"quantities": {"odds": lambda w: w["intercept"] * np.nan}}, "NaN or infinite"),
        ({"quantities": {"odds": lambda w: w["intercept"] * 0}}, "one value in every draw"),
        ({"reference": "laplace"}, "reference must be"),
        ({"y_test": CHALLENGER[1]}, "without X_test"),
        ({"X_test": [[1, 2]]}, "In the test data: X has 2 features"),
        ({"X_test": [[60]], "y_test": ["?"]}, "y_test has labels that are not among"),
        (
            {"X": np.arange(51 * 49).reshape(51, 49) % 97, "y": np.arange(51) % 50},
            "2,450 parameters.*limit of 2,000",
        ),
    ],
)
def test_bad_arguments_are_refused_before_sampling(change, message, monkeypatch):
    monkeypatch.setattr(bl.NUTS, "fit", lambda *_: pytest.fail("sampled"))
    model = bl.LogisticRegression(prior="weak")
    arguments = {"estimator": model, "X": CHALLENGER[0], "y": CHALLENGER[1]}
    with pytest.raises(ValueError, match=message):
        bl.compare(**arguments | change)


@pytest.mark.parametrize(
    "asked", [("speed",), ("decisions", "ep"), ("decisions", "laplace", "exact")]
)
def test_a_verdict_that_was_not_reached_is_refused(wdbc, asked):
    with pytest.raises(ValueError, match=f"'{asked[-1]}'.*Choose from"):
        wdbc.verdict(*asked)


@pytest.mark.parametrize("scaler_takes", [True, False])
@pytest.mark.parametrize("classifier_takes", [True, False])
def test_a_pipelines_weights_go_where_they_were_requested(scaler_takes, classifier_takes):
    X, y = CHALLENGER
    weights = np.arange(len(y)) % 3
    with config_context(enable_metadata_routing=True):
        classifier = bl.LogisticRegression(prior=bl.GaussianPrior(0, 1), inference="laplace")
        pipeline = make_pipeline(
            StandardScaler().set_fit_request(sample_weight=scaler_takes),
            classifier.set_fit_request(sample_weight=classifier_takes),
        )
        result = resampled.compare(pipeline, X, y, sample_weight=weights)
        options = {"sample_weight": weights} if scaler_takes or classifier_takes else {}
        expected = pipeline.fit(X, y, **options).predict_proba(X)
    np.testing.assert_allclose(result.fits["laplace"].predict_proba(X), expected, atol=1e-8)


def test_test_rows_from_polars_are_matched_by_name():
    X, y = simulated(40, 2)
    X = pl.DataFrame({"a": X[:, 0], "b": X[:, 1]})
    straight, swapped = (
        resampled.compare(bl.LogisticRegression(), X, y, X_test=X[order]).predictions
        for order in (["a", "b"], ["b", "a"])
    )
    np.testing.assert_allclose(straight, swapped, atol=1e-12)
