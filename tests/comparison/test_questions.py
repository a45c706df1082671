"""Intervals, the user's quantities and a threshold, against a grid over Challenger's posterior."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, log_expit, softmax

import bayeslin as bl
from tests import resampled

pytestmark = pytest.mark.slow

X, Y = bl.datasets.load("challenger")
DEGREES = X["temperature"].to_numpy()
QUANTITIES = {
    "risk at 60": lambda w: expit(w["intercept"] + 60 * w["temperature"]),
    "even odds at": lambda w: -w["intercept"] / w["temperature"],
}


@pytest.fixture(scope="module")
def grid():
    """The weights in the user's units at each point, and the mass there."""
    axes = np.meshgrid(np.linspace(-6, 3, 701), np.linspace(-9, 3, 700))
    level, slope = (axis.ravel() for axis in axes)
    w = {"temperature": slope / DEGREES.std()}
    w["intercept"] = level - w["temperature"] * DEGREES.mean()
    scores = w["intercept"][:, None] + w["temperature"][:, None] * DEGREES
    log_f = log_expit(scores * np.where(Y == "damaged", 1, -1)).sum(axis=1)
    return w, softmax(log_f + stats.norm.logpdf(level, 0, 5) + stats.norm.logpdf(slope, 0, 2.5))


def quantile(values, mass, levels):
    return np.quantile(values, levels, weights=mass, method="inverted_cdf")


@pytest.fixture(scope="module", params=["compare", "check"])
def judged(request):
    """EP's result, and its tables of coefficients and quantities."""
    model = bl.LogisticRegression(inference="ep")
    if request.param == "check":
        result = bl.check(model.fit(X, Y), X, Y, quantities=QUANTITIES, random_state=0)
        return result, result.coefficients, result.quantities
    options = {"reference": bl.NUTS(draws=8000, progress=False), "random_state": 0}
    result = bl.compare(model, X, Y, quantities=QUANTITIES, **options)
    return result, result.coefficients.loc["ep"], result.quantities.loc["ep"]


def test_ep_has_the_moments_right_and_the_intervals_wrong(judged, grid):
    (result, table, _), (w, mass) = judged, grid
    assert [result.verdict(q) for q in ("coefficients", "intervals")] == ["agrees", "differs"]
    ends = bl.LogisticRegression(inference="ep").fit(X, Y).summary()[["2.5%", "97.5%"]]
    for name, row in table.iterrows():
        sd = np.sqrt(mass @ (w[name] - mass @ w[name]) ** 2)
        shifts = (ends.loc[name].to_numpy() - quantile(w[name], mass, [0.025, 0.975])) / sd
        for end, shift in zip(("lower", "upper"), shifts, strict=True):
            # The grid's own step is 0.02 sds.
            assert row[f"{end}_shift"] == pytest.approx(shift, abs=0.02 + 4 * row[f"{end}_mcse"])
    assert "The wrong tails" in repr(result)


def test_a_quantity_is_judged_by_its_mean_unless_its_tails_are_heavy(judged, grid):
    (result, _, table), (w, mass) = judged, grid
    assert list(table["by_median"]) == [False, True]
    risk, ratio = (function(w) for function in QUANTITIES.values())
    truths = mass @ risk, quantile(ratio, mass, 0.5)
    for (_, row), truth in zip(table.iterrows(), truths, strict=True):
        assert row["true_mean"] == pytest.approx(truth, abs=4 * row["shift_mcse"] * row["true_sd"])
    assert "Quantities: " + result.verdict("quantities") in repr(result)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_check_takes_an_odds_ratio_and_a_nearly_certain_yes_or_no(grid):
    w, mass = grid
    quantities = {
        "odds ratio": lambda w: np.exp(10 * w["temperature"]),
        "cold does harm": lambda w: w["temperature"] < -0.05,
    }
    fit = bl.LogisticRegression(inference="skew_ep").fit(X, Y)
    table = bl.check(fit, X, Y, quantities=quantities, random_state=0).quantities
    assert not table.loc["cold does harm", "by_median"]
    for name, row in table.iterrows():
        values = quantities[name](w)
        truth = quantile(values, mass, 0.5) if row["by_median"] else mass @ values
        assert row["true_mean"] == pytest.approx(truth, abs=4 * row["shift_mcse"] * row["true_sd"])


def test_a_saved_comparison_keeps_the_values_of_its_quantities(tmp_path):
    options = {"methods": ["laplace", "map"], "quantities": QUANTITIES}
    result = resampled.compare(bl.LogisticRegression(inference="laplace"), X, Y, **options)
    result.save(tmp_path / "saved")
    assert bl.load(tmp_path / "saved").quantities.equals(result.quantities)
    mode = result.fits["map"]
    assert result.quantities.loc[("map", "even odds at"), "mean"] == pytest.approx(
        -mode.intercept_.item() / mode.coef_.item()
    )


def test_decisions_change_where_the_fits_straddle_the_threshold(grid):
    w, mass = grid
    fit = bl.LogisticRegression(inference="laplace").fit(X, Y)
    own = fit.predict_proba(X)[:, 1]
    truth = mass @ expit(w["intercept"][:, None] + w["temperature"][:, None] * DEGREES)
    row = abs(own - truth).argmax()
    threshold = (own[row] + truth[row]) / 2
    result = bl.check(fit, X, Y, threshold=threshold, random_state=0)
    assert result.verdict("decisions") == "differs"
    expected = np.mean((own > threshold) != (truth > threshold))
    assert result.predictions.loc["integral", "flipped"] == pytest.approx(expected)
    assert f"At a threshold of {threshold:g}" in " ".join(repr(result).split())


def test_a_question_that_does_not_apply_says_why():
    result = resampled.compare(bl.LogisticRegression(inference="map"), X, Y)
    with pytest.raises(ValueError, match="'map' is a point estimate"):
        result.verdict("intervals")
    with pytest.raises(ValueError, match="no quantities were given"):
        result.verdict("quantities")
    assert result.quantities.empty
    with pytest.raises(ValueError, match="threshold is for two classes"):
        bl.compare(
            bl.LogisticRegression(inference="laplace"), *bl.datasets.load("iris"), threshold=0.2
        )
