import warnings
from dataclasses import dataclass

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

import bayeslin as bl
from bayeslin._util.messages import warn
from bayeslin.classifiers.display import fit_html
from bayeslin.classifiers.internals import specification
from bayeslin.cli import main
from bayeslin.inference import assessments
from bayeslin.inference.auto import Assessment, Auto, Ladder, LadderStep
from bayeslin.inference.base import Fit, Method, NotApplicableError
from bayeslin.inference.ep_steps import EPSteps
from bayeslin.latent import auto
from tests.exact_posterior import exact, rare_level

AUTO = bl.LogisticRegression(inference="auto", random_state=0)
pytestmark = pytest.mark.filterwarnings("error")


@dataclass(frozen=True)
class Scripted(Method):
    phrase: str
    warning: str = ""
    converges: bool = True
    applies: bool = True
    evidence: float | None = None

    def fit(self, description, random_state):
        if not self.applies:
            raise NotApplicableError("It has no answer.")
        if self.warning:
            warn(self.warning)
        return Fit(None, self.evidence, converged=self.converges)


def climb(*steps):
    ladder = [LadderStep(m, lambda _, holds=holds: Assessment(holds, "so")) for m, holds in steps]
    return Auto().fit(Ladder(None, ladder, "Do this."), 0)


def test_it_stops_at_the_first_step_that_holds_and_drops_earlier_warnings():
    fit = climb(
        (Scripted("one"), False),
        (Scripted("two", warning="Far off. Try more."), True),
        (Scripted("three", applies=False), True),
        (Scripted("four"), True),
        (Scripted("five"), True),
    )
    assert fit.method.phrase == "four"
    assert fit.choice == (
        'Chose four: so. One fell short: so. Two fell short: its fit warned "Far off".'
    )


def test_if_none_holds_it_keeps_the_last_that_converged_and_warns():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fit = climb(
            (Scripted("one", warning="Own fault."), True),
            (Scripted("two", warning="Other fault.", converges=False), True),
        )
    own, summary = (str(warning.message) for warning in caught)
    assert (fit.method.phrase, own) == ("one", "Own fault.")
    assert "No method is shown to be within" in summary
    assert summary.endswith("Do this.")


def test_if_none_applies_the_refusal_is_passed_on():
    with pytest.raises(NotApplicableError, match="no answer"):
        climb((Scripted("one", applies=False), True))


def plentiful(rows):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, 3))
    return X, rng.random(rows) < expit(X @ [1, -0.5, 0.2])


@pytest.mark.parametrize(
    ("rows", "kind"), [(2000, np.asarray), (2000, sparse.csr_array), (40_000, np.asarray)]
)
def test_plenty_of_rows_get_the_laplace_fit_itself(rows, kind):
    X, y = plentiful(rows)
    fit, laplace = clone(AUTO).fit(kind(X), y), bl.LogisticRegression(inference="laplace").fit(X, y)
    assert fit.inference_ == fit.summary().attrs["inference"] == "laplace"
    assert fit.predict_proba(X[:5]) == pytest.approx(laplace.predict_proba(X[:5]))
    assert fit.estimated_shift_ == pytest.approx(laplace.estimated_shift_, abs=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize(
    "level",
    [(1000, 5), (2000, 2), (1000, 2, 1)],
    ids=["no event in 5 rows", "no event in 2 rows", "symmetric, so with no shift"],
)
def test_on_a_rare_level_it_is_within_the_tolerances(level):
    X, y = rare_level(*level)
    fit = clone(AUTO).fit(X, y)
    truth, posterior = exact(X[:, 0], y, fit.posterior_), fit.posterior_
    assert "Laplace fell short" in fit.summary().attrs["choice"]
    assert (abs(posterior.mean - truth.mean) < 0.25 * truth.sd).all()
    assert posterior.sd == pytest.approx(truth.sd, rel=0.15)
    assert truth.interval_gap(posterior.interval()) < 0.25
    x = np.array([0.0, 1.0])
    assert fit.predict_proba(x[:, None])[:, 1] == pytest.approx(truth.proba(x), abs=0.01)


def test_a_flat_top_among_many_rows_turns_laplace_down_though_it_shifts_nothing():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.standard_normal(5000), np.arange(5000) < 2])
    y = X[:, 0] + rng.logistic(size=5000) > 0
    X[:2, 0], y[:2] = 0, [True, False]
    fit = bl.LogisticRegression(prior=bl.GaussianPrior(0, 10**2)).fit(X, y)
    assert "Laplace fell short: its estimated error in an interval" in fit.summary().attrs["choice"]


def test_skew_ep_is_turned_down_where_it_is_outside_the_tolerances():
    X, species = bl.datasets.load("iris")
    model = clone(AUTO).set_params(prior=bl.GaussianPrior(0, [25] + [100] * 4, standardize=True))
    description = specification(model).describe(
        specification(model).read_training(X, species == "setosa", None)
    )
    _, assess, own_fit = auto.ladder(description).steps[2]
    fit = own_fit()
    truth = model.set_params(inference="importance").fit(X, species == "setosa")
    found = np.exp(description.predictor(fit.posterior).log_proba(X.to_numpy(), "integral"))
    assert abs(found - truth.predict_proba(X)).max() > 0.02
    assert not assess(fit).holds


def test_with_no_seed_a_sampled_choice_is_the_same_each_time():
    X, y = bl.datasets.load("challenger")
    model = bl.LogisticRegression(prior=bl.StudentTPrior(7, 2.5, standardize=True))
    one, other = (clone(model).fit(X, y) for _ in range(2))
    assert one.inference_ == "importance"
    np.testing.assert_array_equal(one.coef_, other.coef_)
    assert not one.estimated_shift_.any()


@pytest.mark.parametrize("columns", [30, 2])
def test_a_small_sparse_table_is_sampled_as_the_dense_one_is(columns, monkeypatch):
    monkeypatch.setattr(EPSteps, "steps", lambda _: [])
    X, y = np.random.default_rng(0).normal(size=(4, columns)), [0, 1, 0, 1]
    dense, thin = (clone(AUTO).fit(rows, y) for rows in (X, sparse.csr_array(X)))
    assert thin.inference_ == "importance"
    np.testing.assert_allclose(thin.predict_proba(X), dense.predict_proba(X), atol=1e-6)


def test_a_fit_without_an_evidence_borrows_the_closest_one():
    steps = [Scripted("one", evidence=-3.0), Scripted("two", evidence=-2.0), Scripted("three")]
    assert climb(*zip(steps, [False, False, True], strict=True)).log_evidence == -2.0


def test_past_its_budget_it_keeps_the_closest_closed_form_and_states_the_error(monkeypatch):
    monkeypatch.setattr(assessments, "_BUDGET", 0)
    X, species = bl.datasets.load("iris")
    model = clone(AUTO).set_params(prior=bl.GaussianPrior(0, 30**2, standardize=True))
    with pytest.warns(ConvergenceWarning, match="Kept skew EP, though its estimated error.*times"):
        model.fit(X, species == "setosa")


def test_laplaces_decisions_count_each_row_by_its_weight():
    x, t = np.array([-1.0, -1, 1, 1]), np.array([0, 1, 0, 1])
    weights = np.array([1500, 500, 1000, 3000])
    mode = bl.LogisticRegression(inference="laplace").fit(x[:, None], t, weights).posterior_
    mean = exact(x.repeat(weights), t.repeat(weights), mode).mean
    # One more row, of next to no weight, between the boundaries of the mode and of the mean.
    between = -(mode.mean[0] / mode.mean[1] + mean[0] / mean[1]) / 2
    fit = clone(AUTO).fit(np.append(x, between)[:, None], [*t, 1], [*weights, 1e-6])
    assert fit.inference_ == "laplace"


@pytest.mark.slow
def test_the_choice_is_stated_and_saved(tmp_path, capsys):
    main(["fit", "challenger", "--inference", "auto", "--save", str(tmp_path / "fit.bayeslin")])
    fit = bl.load(tmp_path / "fit.bayeslin")
    assert (fit.inference, fit.inference_) == ("auto", "skew_ep")
    for text in (capsys.readouterr().out, fit.summary().attrs["choice"], fit_html(fit)):
        assert "Chose skew EP: its largest estimated error" in text
        assert "Laplace fell short" in text
    refitted = fit.set_params(inference="ep").fit(*bl.datasets.load("challenger"))
    assert "choice" not in refitted.summary().attrs


@pytest.mark.slow
def test_compare_judges_it_as_what_it_became():
    X, y = bl.datasets.load("challenger")
    model = clone(AUTO).set_params(prior=bl.StudentTPrior(7, 2.5, standardize=True))
    result = bl.compare(model, X, y, reference=bl.NUTS(progress=False), random_state=0)
    record = result.records["importance"]
    assert list(record.probabilities) == ["integral"]
    assert (record.marginals.centre_error > 0).all()
    assert result.verdict("coefficients", method="auto") == "agrees"
