import warnings
from dataclasses import dataclass, replace
from types import SimpleNamespace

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
from bayeslin.inference.auto import Assessment, Auto, Ladder, LadderStep
from bayeslin.inference.base import Fit, Method, NotApplicableError
from tests.exact_posterior import exact, rare_level

AUTO = bl.LogisticRegression(inference="auto", random_state=0)
pytestmark = pytest.mark.filterwarnings("error")


@dataclass(frozen=True)
class Scripted(Method):
    phrase: str
    warning: str = ""
    converges: bool = True
    applies: bool = True

    def fit(self, description, random_state):
        if not self.applies:
            raise NotApplicableError("It has no answer.")
        if self.warning:
            warn(self.warning)
        return Fit(None, converged=self.converges)


def climb(*steps):
    ladder = [LadderStep(m, lambda _, holds=holds: Assessment(holds, "so")) for m, holds in steps]
    return Auto().fit(SimpleNamespace(ladder=lambda: Ladder(ladder, "Do this.")), 0)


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


@pytest.mark.slow
def test_skew_ep_is_turned_down_if_its_correction_fails():
    X, y = rare_level(300, 3)
    model = specification(AUTO)
    description = model.describe(model.read_training(X, y, None))
    method, assess = description.ladder().steps[1]
    fit = method.fit(description, 0)
    none = replace(fit.posterior.correction, counts=0 * fit.posterior.correction.counts)
    fit = replace(fit, posterior=replace(fit.posterior, correction=none))
    posterior = description.predictor(fit.posterior).posterior
    assert exact(X[:, 0], y, posterior).interval_gap(posterior.interval()) > 0.3
    assert not assess(fit).holds


@pytest.mark.slow
def test_a_doubtful_k_hat_gets_more_draws_before_skew_ep_is_turned_down():
    X, y = bl.datasets.load("challenger")
    assert clone(AUTO).fit(X, y, 0.4 * (np.arange(len(y)) % 3)).inference_ == "skew_ep"


def test_laplaces_decisions_count_each_row_by_its_weight():
    x, t = np.array([-1.0, -1, 1, 1]), np.array([0, 1, 0, 1])
    weights = np.array([1500, 500, 1000, 3000])
    mode = bl.LogisticRegression(inference="laplace").fit(x[:, None], t, weights).posterior_
    mean = exact(x.repeat(weights), t.repeat(weights), mode).mean
    # One more row, of next to no weight, between the boundaries of the mode and of the mean.
    between = -(mode.mean[0] / mode.mean[1] + mean[0] / mean[1]) / 2
    fit = clone(AUTO).fit(np.append(x, between)[:, None], [*t, 1], [*weights, 1e-6])
    assert fit.inference_ == "laplace"


def test_sparse_rows_that_need_more_than_laplace_are_warned_of():
    X, y = rare_level(1000, 5)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The Laplace fit of")
        with pytest.warns(ConvergenceWarning, match="Kept Laplace.*need X dense"):
            clone(AUTO).fit(sparse.csr_array(X), y)


@pytest.mark.slow
def test_the_choice_is_stated_and_saved(tmp_path, capsys):
    main(["fit", "challenger", "--inference", "auto", "--save", str(tmp_path / "fit.bayeslin")])
    fit = bl.load(tmp_path / "fit.bayeslin")
    assert (fit.inference, fit.inference_) == ("auto", "skew_ep")
    for text in (capsys.readouterr().out, fit.summary().attrs["choice"], fit_html(fit)):
        assert "Chose skew EP: against importance sampling" in text
        assert "Laplace fell short" in text
    refitted = fit.set_params(inference="ep").fit(*bl.datasets.load("challenger"))
    assert "choice" not in refitted.summary().attrs


@pytest.mark.slow
def test_compare_judges_it_as_what_it_became():
    X, y = bl.datasets.load("challenger")
    model = clone(AUTO).set_params(prior=bl.StudentTPrior(7, 2.5, standardize=True))
    result = bl.compare(model, X, y, reference=bl.NUTS(progress=False), random_state=0)
    record = result.records["auto"]
    assert (record.method.name, record.title) == ("importance", "auto (importance)")
    assert list(record.probabilities) == ["integral"]
    assert (record.marginals.centre_error > 0).all()
    assert result.verdict("coefficients") == "agrees"
