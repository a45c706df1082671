import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import norm

import bayeslin as bl
from bayeslin.comparison.causes import Causes
from tests.resampled import changed, compare, simulated

LINE = np.linspace(-1, 1, 20)[:, None]
SIDE = (LINE[:, 0] > 0).astype(int)


@pytest.fixture(scope="module")
def separated():
    model = bl.LogisticRegression(
        prior=bl.GaussianPrior(0, 100), fit_intercept=False, inference="laplace"
    )
    methods = ["laplace", "map", "variational"]
    return compare(model, LINE, SIDE, methods=methods, reference=bl.NUTS(draws=4000))


@pytest.fixture(scope="module")
def truth():
    """The one weight of `separated`, on a grid, with its posterior mass."""
    w = np.linspace(-20, 70, 9001)
    mass = expit(abs(LINE) * w).prod(axis=0) * norm.pdf(w, 0, 10)
    return w, mass / mass.sum()


def test_the_share_of_draws_beyond_the_mode_matches_quadrature(separated, truth):
    w, mass = truth
    causes = Causes(separated.trial("laplace"))
    assert causes.skew
    assert causes.asymmetry.shift < 0
    # Four standard errors of a share of 16,000 draws.
    assert causes.asymmetry.beyond == pytest.approx(mass[w > w[mass.argmax()]].sum(), abs=0.017)


def test_repairs_match_quadrature(separated, truth):
    w, mass = truth
    own, found = separated.fits["laplace"].posterior_, Causes(separated.trial("laplace")).repairs
    mean = mass @ w
    sd = np.sqrt(mass @ (w - mean) ** 2)

    def gap(centre, spread):
        gaussian = norm.pdf(w, centre, spread)
        return abs(expit(LINE * w) @ (gaussian / gaussian.sum() - mass)).max()

    expected = [
        gap(own.mean, own.sd),
        gap(mean, own.sd),
        gap(own.mean, sd),
        gap(mean, sd),
    ]
    measured = [found.as_fitted, *found.left.values()]
    assert measured == pytest.approx(expected, abs=0.003)


def test_the_price_of_a_plugin_matches_quadrature(separated, truth):
    w, mass = truth
    expected = abs(expit(LINE[:, 0] * (mass @ w)) - expit(LINE * w) @ mass).max()
    assert Causes(separated.trial("map")).plugin_gaps_at_mean.max() == pytest.approx(
        expected, abs=0.002
    )


def test_skew_is_not_laid_on_a_fit_that_is_not_at_the_mode(separated):
    assert Causes(separated.trial("variational")).differs("sd_ratio")
    assert not Causes(separated.trial("variational")).skew


def test_skew_is_not_laid_on_a_fit_that_did_not_converge(separated):
    assert not Causes(changed(separated, laplace={"sound": False}).trial("laplace")).skew


@pytest.mark.slow
def test_the_formula_is_blamed_only_when_the_integral_would_do(separated):
    assert not Causes(separated.trial("laplace")).formula_to_blame
    # A strong prior makes the posterior Gaussian, and far rows make σₐ large.
    model = bl.LogisticRegression(
        prior=bl.GaussianPrior(1.0, 1.0), fit_intercept=False, inference="laplace"
    )
    result = compare(
        model,
        LINE / 1000,
        SIDE,
        X_test=[[2.0], [30.0]],
        tolerances={"probability": 0.003},
        reference=bl.NUTS(draws=50_000),
    )
    causes = Causes(result.trial("laplace"))
    assert causes.formula_to_blame
    assert not causes.skew
    assert "The κ formula itself" in repr(result)


def notes_of(result):
    notes = result.subject.notes_on_data(result.reference, misshapen=True)
    return {note.head: note.text for note in notes}


def test_separation_is_found_and_counted_by_weight():
    result = compare(
        bl.LogisticRegression(inference="laplace"), LINE, SIDE, sample_weight=1 + 2 * SIDE
    )
    notes = notes_of(result)
    assert "classifies all 40 training rows correctly" in notes["Separation"]
    assert "10 rows, and a boundary has 2 weights: 5 rows each" in notes["Few rows per parameter"]


def test_one_stray_row_turns_separation_into_near_separation():
    X = np.r_[np.linspace(-2, -1, 40), np.linspace(1, 2, 40)][:, None]
    y = (X[:, 0] > 0).astype(int)
    y[30] = 1
    notes = notes_of(compare(bl.LogisticRegression(inference="laplace"), X, y))
    assert list(notes) == ["Near-separation"]
    assert "misclassifies only 1 of the 80" in notes["Near-separation"]


def test_a_rare_class_is_not_taken_for_separation():
    X, _ = simulated(300)
    notes = notes_of(compare(bl.LogisticRegression(inference="laplace"), X, np.arange(300) < 4))
    assert list(notes) == ["Few rows per parameter"]
