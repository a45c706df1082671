"""Formulas, counts, offsets and effects in compare, check, loo, sweep and the report."""

import html
import re
from itertools import islice

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit
from sklearn.metrics import brier_score_loss

import bayeslin as bl
from bayeslin.comparison.experiment import Experiment
from bayeslin.comparison.scores import scores
from bayeslin.inference.laplace import Laplace
from bayeslin.report.effects import effect_blocks
from bayeslin.report.figures import replications
from bayeslin.report.figures.replications import replicate
from tests.classifiers.test_formulas import ANIMALS, DOSES, FORMULA, TABLE

pytestmark = pytest.mark.slow
LOOSE = {"shift": 2, "sd_ratio": 0.9, "interval": 2, "probability": 0.5, "flipped": 0.5}
COUNTED = "cbind(dead, n - dead) ~ dose"


@pytest.mark.filterwarnings("ignore:elpd, se and p")
def test_loo_of_counts_is_that_of_the_trials():
    counted, single = (
        bl.loo(
            bl.LogisticRegression(formula=formula, inference="laplace").fit(table),
            table,
            random_state=0,
        )
        for formula, table in [(COUNTED, DOSES), ("dead ~ dose", ANIMALS)]
    )
    assert_allclose([counted.elpd, counted.se, counted.p], [single.elpd, single.se, single.p], 0.02)
    assert np.bincount(counted.elpd_i["row"]).tolist() == DOSES.n.tolist()


def test_loo_and_the_tree_follow_an_offset():
    fit = bl.LogisticRegression(
        formula="dead ~ offset(dose - 3.5)", random_state=0, inference="laplace"
    ).fit(ANIMALS)
    in_sample = np.log(fit.predict_proba(ANIMALS)[np.arange(120), ANIMALS.dead]).sum()
    result = bl.loo(fit, ANIMALS, random_state=0)
    assert result.elpd + result.p == pytest.approx(in_sample, abs=0.1)
    terms = fit.to_arviz(ANIMALS)["log_likelihood"]["y"].values[0]
    assert np.log(np.exp(terms).mean(axis=0)).sum() == pytest.approx(in_sample, abs=0.1)


@pytest.fixture(scope="module")
def counted():
    model = bl.LogisticRegression(formula=COUNTED, inference="laplace")
    return bl.compare(
        model,
        DOSES,
        methods=["skew_ep", "mle"],
        X_test=DOSES,
        quantities="effects",
        reference=bl.NUTS(draws=8000),
        random_state=0,
    )


def test_effects_go_under_a_verdict(counted, tmp_path):
    assert counted.verdict("quantities", "skew_ep") == "agrees"
    own = counted.fits["skew_ep"].effects(DOSES).loc["dose"]
    found = counted.quantities.loc[("skew_ep", "dose")]
    assert found["mean"] == pytest.approx(own["mean"], abs=4 * own["sd"] / np.sqrt(4000))
    counted.save(tmp_path / "result")
    assert str(bl.load(tmp_path / "result")) == str(counted)


def test_the_event_of_counts_is_named(counted):
    assert "that of the formula's first count" in " ".join(str(counted).split())


def test_test_scores_count_every_trial(counted):
    p = counted.fits["mle"].predict_proba(ANIMALS)[:, 1]
    score = scores(counted)[counted.records["mle"], "plugin"]
    died = ANIMALS.dead == 1
    u = stats.mannwhitneyu(p[died], p[~died]).statistic
    assert score.auc == pytest.approx(u / died.sum() / (~died).sum())
    assert score.brier == pytest.approx(brier_score_loss(died, p))


def test_a_curve_is_the_average_prediction(counted):
    fit = bl.LogisticRegression(formula=FORMULA, inference="map").fit(TABLE)
    lines = bl.plots.effect_curve(fit, TABLE, "age", by="smoke").axes[0].lines
    for smoke, line in enumerate(lines):
        age, drawn = line.get_xydata()[7]
        expected = fit.predict_proba(TABLE.assign(age=age, smoke=smoke))[:, 1].mean()
        assert drawn == pytest.approx(expected)
    assert len(lines) == 2
    legend = bl.plots.effect_curve(counted, DOSES, "dose").axes[0].get_legend()
    assert len(legend.get_texts()) == 3


def test_the_predictive_check_shows_a_missed_curve():
    rng = np.random.default_rng(0)
    p = np.linspace(0.2, 0.8, 2000)
    proba = np.repeat(np.c_[1 - p, p][..., None], 400, axis=2)
    for truth, is_right in [(p, True), (4 * (p - 0.5) ** 2 + 0.3, False)]:
        labels = (rng.random(2000) < truth).astype(int)
        _, observed, simulated = replicate(proba, labels, np.ones(2000), rng)
        z = (observed - simulated.mean(axis=1)) / simulated.std(axis=1)
        assert (abs(z).max() < 4) == is_right


@pytest.fixture(scope="module")
def many_counts():
    """More rows than a page takes, from the model that is fitted. Some have no trials."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"dose": rng.normal(size=3000), "n": rng.lognormal(4, 2, 3000) // 1})
    table["dead"] = rng.binomial(table.n.astype(int), expit(2 * table.dose - 1))
    fit = bl.LogisticRegression(formula=COUNTED, inference="laplace").fit(table)
    return table, fit, bl.check(fit, table, tolerances=LOOSE, random_state=0)


def test_a_page_of_many_counts_has_the_effects_of_all_the_trials(many_counts):
    table, fit, result = many_counts
    p = fit.predict_proba(table)[:, 1]
    slope = fit.coef_[0, 0] * np.average(p * (1 - p), weights=table.n)
    _, effects = islice(effect_blocks(result), 2)
    assert float(effects.rows[0][-1].split()[0]) == pytest.approx(slope, abs=6e-4)
    assert result.subject.statements["Left out"].startswith(f"{sum(table.n == 0)} rows with no t")


def test_the_predictive_check_of_many_counts_passes_the_true_model(many_counts, monkeypatch):
    found = []
    monkeypatch.setattr(replications, "draw_predictive_intervals", lambda *a: found.extend(a[1:3]))
    replications.predictive_check(many_counts[2])
    simulated, observed = found
    assert (abs(observed - simulated.mean(axis=0)) < 4 * simulated.std(axis=0)).all()


def test_a_comparison_numbers_scores_by_the_rows_as_given():
    model, X, y = bl.GaussianProcessClassifier(optimize=False), TABLE[["age"]][:8], [0, 1] * 4
    fits = Experiment.prepare(model, X, y, [0, 1, 1, 0, 1, 1, 1, 1]).fit(Laplace(), 0)
    assert list(fits[0].posterior_.names) == [f"f[{row}]" for row in (1, 2, 4, 5, 6, 7)]


def test_the_report_reaches_every_coefficient(tmp_path):
    fit = bl.LogisticRegression(
        formula="low ~ age * smoke * C(race) + poly(lwt, 2)", inference="laplace"
    ).fit(TABLE)
    bl.check(fit, TABLE, tolerances=LOOSE, random_state=0).to_html(tmp_path / "page.html")
    page = html.unescape((tmp_path / "page.html").read_text("utf-8"))
    folded = re.search("<details>.*?</details>", page, re.S).group()
    assert [name for name in fit.posterior_.names if f">{name}<" not in folded] == []
    assert "has no single odds ratio" in page
    for words in ("Effects on the probability", "Risk curves", "Posterior predictive", "fit(X)"):
        assert words in page


def test_a_sweep_shows_how_the_estimates_move():
    model = bl.LogisticRegression(formula=COUNTED, inference="laplace")
    result = bl.sweep(
        model, DOSES, over="prior_scale", values=[0.1, 2.5], reference=bl.NUTS(), random_state=0
    )
    slopes = result.estimates["mean"].xs("dose", level="parameter")
    assert slopes["laplace", 2.5] == pytest.approx(model.fit(DOSES).coef_[0, 0])
    assert slopes["nuts", 0.1] < slopes["nuts", 2.5] / 3
    assert f"{slopes['nuts', 2.5]:.3g}" in str(result)
    assert result.plot().axes[-1].get_title().startswith(("dose", "intercept"))


@pytest.mark.parametrize("terms", ["dose", "."])
def test_a_sweep_over_the_rows_of_counts_takes_some_of_their_trials(terms):
    model = bl.LogisticRegression(formula=f"cbind(dead, n - dead) ~ {terms}", inference="laplace")
    result = bl.sweep(model, DOSES, values=[30, 120], reference=bl.NUTS(), random_state=0)
    few, every = (result.estimates.loc["laplace", size] for size in (30, 120))
    assert_allclose(every, model.fit(DOSES).summary()[["mean", "2.5%", "97.5%"]], rtol=1e-5)
    assert (few["upper"] - few["lower"] > every["upper"] - every["lower"]).all()


def test_the_true_evidence_has_the_weights_that_maximum_likelihood_would_drop():
    cells = pd.DataFrame({"u": list("aab") * 30, "v": list("cdc") * 30})
    y, model = np.arange(90) % 4 == 0, bl.LogisticRegression(formula="~ u * v", inference="mle")
    options = {"methods": ["ep"], "reference": bl.NUTS(), "random_state": 0}
    found = bl.compare(model, cells, y, **options)
    # EP's evidence is all but exact on so many rows.
    value, error = found.sampling.log_evidence
    assert value == pytest.approx(found.fits["ep"].log_evidence_, abs=0.005 + 4 * error)
    expected = bl.compare(model.set_params(inference="ep"), cells, y, **options)
    assert (value, error) == expected.sampling.log_evidence
