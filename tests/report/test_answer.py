import io
import re
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest

import bayeslin as bl
from bayeslin.inference.agreement.verdicts import Judgement, Tolerances
from bayeslin.report.answer import Answer, headline
from bayeslin.report.caveats import _remedy
from bayeslin.report.tables import cost_table
from tests.resampled import changed, compare, simulated


@pytest.fixture(scope="module")
def challenger():
    X, y = bl.datasets.load("challenger")
    methods = ["laplace", "ep", "variational"]
    return compare(
        bl.LogisticRegression(inference="laplace"), X[["temperature"]], y, methods=methods
    )


def text(result):
    return " ".join(repr(result).split())


def heads(points):
    return [point.head for point in points]


def test_the_answer_leads_with_the_probit_predictive_of_the_first_method(challenger):
    assert headline(challenger) == (
        "Laplace with the κ formula differs from NUTS on coefficients, intervals and "
        "probabilities, and agrees on decisions."
    )
    assert text(challenger).startswith(headline(challenger))
    found = Answer(challenger).verdicts["probabilities"]
    for finding, predictive in zip(found, ["probit", "integral"], strict=True):
        gap = challenger.predictions.loc[("laplace", predictive), "max_gap"]
        assert finding.predictive.startswith(predictive.replace("probit", "κ formula"))
        assert f"{gap:.3f} ±" in finding.text
        assert "tolerance 0.02" in finding.text


def test_the_headline_does_not_hide_a_worse_verdict_on_the_estimators_own_predictive(challenger):
    X, y = challenger.subject.training.X, challenger.subject.training.y
    result = compare(
        bl.LogisticRegression(inference="ep", predictive="plugin"), X, y, tolerances={"interval": 1}
    )
    assert headline(result).startswith("EP with the κ formula agrees")
    assert headline(result).endswith("plug-in predictive it differs from NUTS on probabilities.")
    assert heads(Answer(result).causes) == ["No averaging"]


def test_causes_are_those_that_the_figures_back(challenger):
    expected = ["Skew", "Few rows per parameter", "Not the κ formula"]
    assert heads(Answer(challenger).causes) == expected


def test_the_recommended_line_builds_the_method_that_agrees(challenger):
    (point,) = Answer(replace(challenger, tolerances=Tolerances(interval=1))).advice
    assert point.head == "Use EP"
    assert eval(point.code).get_params() == bl.LogisticRegression(inference="ep").get_params()


def test_where_none_agrees_nuts_is_recommended_and_the_closest_named(challenger):
    strict = replace(challenger, tolerances=Tolerances(probability=0))
    (point,) = [p for p in Answer(strict).advice if p.head == "Use NUTS"]
    assert "The closest is EP with the integral predictive: on probabilities" in point.text
    assert eval(point.code).inference == "nuts"


@pytest.mark.slow
def test_an_agreeing_fit_is_given_no_cause():
    result = compare(
        bl.ProbitRegression(inference="laplace"),
        *simulated(600),
        tolerances={"flipped": 0.05, "interval": 0.4},
    )
    answer = Answer(result)
    assert (
        "agrees with NUTS on coefficients, intervals, probabilities and decisions"
        in answer.headline
    )
    assert (answer.causes, answer.caveats, heads(answer.advice)) == ([], [], ["Keep Laplace"])
    assert "κ" not in result._repr_html_()


def test_the_variational_fit_is_called_too_narrow():
    result = compare(bl.LogisticRegression(inference="variational"), *simulated(60, [4.0, 1.0]))
    (point,) = [p for p in Answer(result).causes if p.head == "Too narrow"]
    assert f"from {result.coefficients['sd_ratio'].min():.2f} to" in point.text


def test_an_untrusted_reference_gets_a_remedy_and_no_cause():
    result = compare(
        bl.LogisticRegression(inference="laplace"), *simulated(20), reference=bl.NUTS(draws=20)
    )
    answer = Answer(result)
    assert "NUTS failed its checks" in answer.headline
    assert "take more draws" in answer.caveats[0].text
    assert (answer.causes, heads(answer.advice)) == ([], ["Repair the reference first"])


def test_a_remedy_keeps_the_data_and_the_care_of_the_last_run(challenger):
    X, y = simulated(20)
    given = {"sample_weight": np.arange(1, 21), "X_test": X[:5]}
    starved = bl.NUTS(draws=20, tune=500, target_accept=0.95)
    result = compare(
        bl.LogisticRegression(inference="laplace"), X, y, methods=["ep"], reference=starved, **given
    )
    names = {"bl": bl, "estimator": None, "X": X, "y": y, **given}
    with mock.patch.object(bl, "compare") as called:
        eval(Answer(result).advice[0].code, names)
    reference = replace(starved, draws=1000)
    called.assert_called_once_with(
        None, X, y, methods=["ep"], reference=reference, random_state=0, **given
    )
    gap = challenger.predictions.loc[("laplace", "probit"), "max_gap"]
    near = replace(challenger, tolerances=Tolerances(probability=gap + 2e-3))
    near = changed(near, sampling={"runs": (reference,)})
    assert re.search(r"NUTS\(draws=\d+, tune=500, target_accept=0.95\)", text(near))


def test_a_closest_method_within_its_tolerance_is_called_too_close(challenger):
    gap = challenger.predictions["max_gap"].min()
    assert "), too close to call." in text(
        replace(challenger, tolerances=Tolerances(9, 9, gap, 1, 9))
    )


def test_a_gap_near_its_tolerance_is_explained(challenger):
    gap = challenger.predictions.loc[("laplace", "probit"), "max_gap"]
    near, level = (
        replace(challenger, tolerances=Tolerances(probability=gap + d)) for d in (2e-3, 0)
    )
    assert "Why probabilities are inconclusive" in text(near)
    assert int(re.search(r"NUTS\(draws=(\d+)\)", text(near))[1]) > 1000
    assert "borderline" in text(level)


def test_a_rough_gap_on_its_tolerance_asks_for_more_draws(challenger):
    rough = Judgement("shift", gap=0.25, low=0.02, high=0.8, tolerance=0.25)
    assert "More draws may settle it" in _remedy(challenger, challenger.records["ep"], rough, None)


def test_each_limit_is_stated_only_when_it_applies(challenger):
    averaged = challenger.reference.probabilities["integral"]
    shaky = {"integral": replace(averaged, shaky=np.arange(23) < 3)}
    reruns = (bl.NUTS(), bl.NUTS(target_accept=0.95), bl.NUTS(target_accept=0.95, draws=4000))
    for words, result in {
        "Medians stand in for means": replace(challenger, robust=True),
        "EP did not converge": changed(challenger, ep={"sound": False}),
        "Laplace with the κ formula, which did not converge,": changed(
            challenger, laplace={"sound": False}
        ),
        "On 3 of the 23 training rows": changed(challenger, reference={"probabilities": shaky}),
        "run 3 times: its acceptance target rose from 0.8 to 0.95": changed(
            challenger, sampling={"runs": reruns}
        ),
    }.items():
        assert words not in text(challenger)
        assert words in text(result)


def test_nuts_is_not_charged_for_draws_that_served_only_the_verdicts(challenger):
    runs = (bl.NUTS(), bl.NUTS(draws=11_800))
    result = changed(challenger, {"seconds": 50.0}, {"runs": runs}, laplace={"seconds": 0.5})
    assert re.search(r"NUTS took about 5(\.0)? seconds for 4,000 draws", text(result))
    assert cost_table(result).rows[0][2] == "10×"


@pytest.mark.slow
def test_no_point_estimate_is_offered_in_place_of_a_posterior():
    options = {"methods": ["laplace", "map", "mle"], "tolerances": {"interval": 0.4}}
    result = compare(bl.LogisticRegression(inference="laplace"), *simulated(3000), **options)
    slow = changed(
        result,
        {"seconds": 9.0},
        laplace={"seconds": 4.0},
        map={"seconds": 0.1},
        mle={"seconds": 0.1},
    )
    assert heads(Answer(slow).advice) == ["Keep Laplace"]
    only_points_agree = replace(slow, tolerances=Tolerances(sd_ratio=0))
    assert only_points_agree.verdict("coefficients", "mle") == "agrees"
    assert heads(Answer(only_points_agree).advice)[0].startswith("Use NUTS")


def test_the_answer_names_the_class_whose_probability_is_modelled(challenger):
    for shown in text(challenger), challenger._repr_html_():
        assert "The probability modelled is that of “damaged”" in shown


def test_a_result_prints_on_a_stream_that_lacks_its_characters(challenger, monkeypatch):
    X, y = challenger.subject.training.X.set_axis(["気温"], axis=1), challenger.subject.training.y
    checked = bl.check(bl.LogisticRegression(inference="laplace").fit(X, y), X, y, random_state=0)
    stream = io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True)
    monkeypatch.setattr("sys.stdout", stream)
    print(challenger, checked)
    printed = " ".join(stream.buffer.getvalue().decode("cp1252").split())
    assert all(words in printed for words in ("kappa formula", "Pareto k-hat", r"\u6c17"))
