"""Two copies of a column under a Cauchy prior: the modes are mirror images, of equal mass."""

from dataclasses import replace
from unittest import mock

import numpy as np
import pytest

import bayeslin as bl
from bayeslin.report.answer import Answer
from tests import resampled
from tests.two_peaks import Y, Z, quadrature


def compared(X, y, mirrored=0):
    """`mirrored` draws in every four go to the other mode."""

    def sample(*arguments):
        fit = one_mode(*arguments)
        draws = fit.posterior.draws.copy()
        pooled = draws.reshape(-1, 4, 3)
        pooled[:, :mirrored] = pooled[:, :mirrored][..., [0, 2, 1]]
        return replace(fit, posterior=replace(fit.posterior, draws=draws))

    one_mode = resampled._fit
    with mock.patch.object(resampled, "_fit", sample):
        model = bl.LogisticRegression(prior=bl.StudentTPrior(1, [5, 0.1, 0.1]), inference="laplace")
        return resampled.compare(model, X, y)


@pytest.fixture(scope="module")
def repeated():
    x, y = resampled.simulated(300, [3.0])
    return np.hstack([x, x]), y


@pytest.mark.slow
def test_two_equal_modes_are_not_called_skew(repeated):
    result = compared(*repeated, mirrored=2)
    found, mode = result.second_mode, result.fits["laplace"].posterior_.mean
    j = list(result.names).index(found.name)
    assert (found.here, found.there) == pytest.approx(mode[[j, 3 - j]])
    assert found.mass == pytest.approx(0.5)
    assert found.visited == pytest.approx(0.5, abs=0.02)
    answer = Answer(result)
    assert answer.causes[0].head == "One mode of several"
    assert "Skew" not in repr(result)
    assert "no fit can" not in answer.caveats[0].text


@pytest.mark.slow
def test_a_mode_that_the_chains_missed_is_found_and_lets_nothing_agree(repeated, tmp_path):
    X, y = repeated
    nearly = X + 1e-2 * np.random.default_rng(1).normal(size=X.shape)
    result = compared(nearly, y)
    answer = Answer(result)
    (note,) = [p for p in answer.caveats if p.head == "Several modes"]
    assert "0% of its draws there" in note.text
    assert result.diagnostics["trusted"]
    assert [result.verdict(q) for q in result.questions()] == 2 * ["differs"] + 2 * ["inconclusive"]
    assert "has several modes" in answer.headline
    assert [point.head for point in answer.advice] == ["Change the model first"]
    result.to_html(tmp_path / "report.html")
    assert "has several modes" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.slow
def test_unrelated_columns_have_one_mode():
    assert compared(*resampled.simulated(300, [3.0, -2.0])).second_mode is None


@pytest.mark.slow
def test_a_reference_that_stays_on_a_negligible_mode_gives_no_verdict():
    # The resampled reference draws around the mode nearest zero.
    estimator = bl.LogisticRegression(prior=bl.StudentTPrior(7, [10, 2.5]), inference="laplace")
    result = resampled.compare(estimator, Z[:, None] / 1000, Y)
    assert result.diagnostics["trusted"]
    assert {result.verdict(question) for question in result.questions()} == {"inconclusive"}
    assert "missed a second mode" in Answer(result).headline
    found = result.second_mode
    assert found.there == pytest.approx(1000 * quadrature(7, 2.5e-3).quantile(0.5), rel=0.02)
    assert (found.mass, found.visited) == pytest.approx((1, 0), abs=1e-3)
