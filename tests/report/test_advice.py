"""What a report advises, and what its first screen blames."""

import shlex
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

import bayeslin as bl
from bayeslin import cli
from bayeslin._util.formatting import Note
from bayeslin.comparison.causes import Causes
from bayeslin.inference.agreement.estimates import Probabilities, Quantiles
from bayeslin.inference.agreement.gaps import PredictionGaps
from bayeslin.inference.agreement.verdicts import Tolerances
from bayeslin.report import document
from bayeslin.report.answer import Answer
from bayeslin.report.caveats import unsettled
from bayeslin.report.command import Command
from bayeslin.report.explanations import explain
from bayeslin.report.figures.replications import predictive_check, replicate
from bayeslin.report.tables import prediction_table
from tests import resampled
from tests.resampled import changed, compare


@pytest.fixture(scope="module")
def result():
    methods = ["laplace", "skew_ep", "ep", "variational", "map"]
    model, data = bl.LogisticRegression(inference="laplace"), bl.datasets.load("challenger")
    found = compare(model, *data, methods=methods, reference=bl.NUTS(draws=5000))
    return changed(found, {"seconds": 5.0}, skew_ep={"seconds": 0.1})


@pytest.mark.parametrize(("truth", "verdict"), [(0.501, "agrees"), (0.55, "differs")])
def test_a_row_that_the_reference_cannot_place_counts_against_no_fit(truth, verdict):
    def probabilities(first, error):
        p = np.append(first, np.full(83, 0.9))
        return Probabilities(np.c_[1 - p, p], np.full((84, 2), error), np.zeros(84, bool))

    own, reference = probabilities(0.499, 0), probabilities(truth, 0.002)
    gaps = PredictionGaps(own, reference, np.ones(84), np.array([0.5, 0.5]))
    assert gaps.on_decisions(Tolerances())[0].verdict == verdict
    assert gaps.on_decisions(Tolerances(allows_ties=False))[0].verdict != "agrees"


@pytest.mark.parametrize(
    ("own", "opening"),
    [
        (0.502, "none of 23 training rows"),
        (0.499, "1 of 23 training rows, or 0 without ties that NUTS itself cannot place"),
    ],
)
def test_the_figure_beside_a_verdict_on_decisions_leaves_ties_out(result, own, opening):
    def fields(first, error):
        p = np.append(first, np.full(22, 0.9))
        found = Probabilities(np.c_[1 - p, p], np.full((23, 2), error), np.zeros(23, bool))
        return {"probabilities": {"integral": found}}

    tied = changed(result, fields(0.501, 0.002), laplace=fields(own, 0))
    (found,) = Answer(tied).verdicts["decisions"]
    assert found[1:] == ("agrees", f"The class changes for {opening}: 0.00% (tolerance 1%).")
    assert prediction_table(tied).rows[0][-2:] == ["0.00%", "agrees"]


def test_nothing_slower_than_the_reference_is_advised(result):
    assert Answer(result).advice[0].head == "Use skew EP"
    note = Answer(changed(result, {"seconds": 0.18}, skew_ep={"seconds": 23.0})).advice[0]
    assert note.head == "Use NUTS"
    assert note.text.startswith("Skew EP agrees on every question, but took 23 seconds.")


def test_a_fit_that_is_only_a_little_slower_is_not_advised_either(result):
    slow = changed(result, {"seconds": 0.18}, skew_ep={"seconds": 0.3})
    assert Answer(slow).advice[0].head == "Use NUTS"


def test_the_command_is_told_where_a_cautions_settings_go(result):
    note = Note("Too few inducing points", "Double `inducing`.")
    with mock.patch.object(type(result.subject), "cautions", return_value=[note]):
        assert note in Answer(result).caveats
        found = Answer(result, Command.of(["challenger"])).caveats
    assert any(caveat.text.endswith("classifier() in a Python file.") for caveat in found)


def test_a_cause_is_said_once(result):
    copies = {f"copy {i}": replace(result.records["laplace"], label=f"copy {i}") for i in range(3)}
    gap = result.predictions.loc[("laplace", "integral"), "max_gap"]
    many = replace(result, records=result.records | copies, tolerances=Tolerances(probability=gap))
    (note,) = unsettled(many, in_headline=False)
    assert all(label in note.head for label in copies)
    heads = [note.head for note in document._others(many)]
    assert sum(head.endswith(": skew") for head in heads) == 1


def test_the_command_is_given_remedies_that_it_can_run(result, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    command = Command.of(shlex.split("challenger --out 'a b.html' --methods ep --prior weak"))
    line = Answer(result, command).advice[0].code
    assert line == "bayeslin fit challenger --prior weak --inference skew_ep"
    assert cli.main(shlex.split(line)[1:]) == 0
    assert "by skew_ep" in capsys.readouterr().out

    failed = {"diagnostics": {**result.diagnostics, "divergences": 9, "trusted": False}}
    untrusted = changed(result, sampling=failed)
    line = Answer(untrusted, command).advice[-1].code
    with mock.patch.object(bl, "compare", side_effect=ValueError) as called:
        cli.main(shlex.split(line)[1:])
    assert called.call_args.kwargs["reference"] == untrusted.sampling.repaired()
    assert called.call_args.kwargs["methods"] == ["ep"]

    gap = result.predictions.loc[("laplace", "probit"), "max_gap"]
    near = replace(result, tolerances=Tolerances(probability=gap + 1e-3))
    assert "add --nuts draws=" in Answer(near, command).as_text()


@pytest.mark.parametrize("settings", ["draws", "steps=5", "draws=many"])
def test_bad_settings_for_nuts_are_named(settings, capsys):
    assert cli.main(["fit", "challenger", "--nuts", settings]) == 1
    assert f"not {settings!r}" in capsys.readouterr().err


def test_the_command_fits_by_the_settings_given(capsys):
    with mock.patch.object(bl.NUTS, "fit", autospec=True, side_effect=resampled._fit) as fit:
        assert cli.main(["fit", "challenger", "--nuts", "draws=500,target_accept=0.9"]) == 0
    assert fit.call_args.args[0] == bl.NUTS(draws=500, target_accept=0.9)


def test_skew_is_blamed_only_beside_a_density_that_shows_it(result):
    assert Answer(result).cause.head == "Skew"
    predictor, draws = result.reference.predictor, result.reference.predictor.working_draws
    mirrored = np.concatenate([draws.draws[:2], 2 * draws.mean - draws.draws[:2]])
    symmetric = replace(predictor, weights=replace(draws, draws=mirrored))
    assert Answer(changed(result, {"predictor": symmetric})).cause.head.startswith("A mode away")


def moved(result, label, shifts, ratios):
    """The causes by head, for a Gaussian this far from the reference, and its intervals."""
    true = result.reference.marginals
    own = stats.norm(true.centre + shifts * true.spread, ratios * true.spread)
    ends = own.ppf([[0.025], [0.975]])
    marginals = replace(result.records[label].marginals, centre=own.mean(), spread=own.std())
    figures = {"marginals": marginals, "measured_interval": Quantiles(ends, 0 * ends)}
    notes = explain(changed(result, **{label: figures}).trial(label))
    return {note.head: note.text for note in notes}, ends


def test_a_skewed_parameter_is_not_called_symmetric_because_its_shift_is_large(result):
    assert stats.skew(result.reference.posterior.pooled[:, 1]) < -0.5
    notes, _ = moved(result, "laplace", shifts=np.array([0, 2]), ratios=1)
    assert "own skew makes at most a third" in notes["A mode away from the mean"]
    assert "symmetric" not in notes["A mode away from the mean"]


def test_a_narrow_fit_is_shown_by_its_narrow_interval_and_not_by_a_shifted_one(result):
    notes, (lower, upper) = moved(result, "ep", shifts=np.array([0, 3]), ratios=np.array([0.5, 1]))
    draws = result.reference.posterior.pooled
    narrow, shifted = ((lower < draws) & (draws < upper)).mean(axis=0)
    assert shifted < narrow - 0.3
    assert f"holds only {narrow:.0%}" in notes["Too narrow"]


def test_the_first_picture_is_of_the_parameter_that_the_cause_names(result):
    # Under these tolerances the worst parameter is the one with the worst sd.
    strict = replace(result, tolerances=Tolerances(sd_ratio=1e-3))
    with mock.patch.object(document, "picture"), mock.patch.object(document, "parameters") as drawn:
        list(document._gap(strict, Answer(strict)))
    (shown,) = drawn.marginals.call_args.args[1]
    assert shown == Causes(strict.trial()).asymmetry.parameter
    assert f"“{strict.names[shown]}”" in Answer(strict).causes[0].text


def test_the_model_check_passes_small_groups_drawn_from_the_model():
    """Each group's effect is drawn from its exact posterior, on a grid."""
    rng, grid = np.random.default_rng(0), np.linspace(-9, 9, 181)
    labels = rng.random((300, 4)) < expit(-2 + rng.normal(0, 2.2, (300, 1)))
    p, events = expit(-2 + grid), labels.sum(axis=1, keepdims=True)
    masses = np.exp(-(grid**2) / 2 / 2.2**2) * p**events * (1 - p) ** (4 - events)
    draws = np.repeat([rng.choice(p, 400, p=row / row.sum()) for row in masses], 4, axis=0)
    proba = np.stack([1 - draws, draws], axis=1)
    _, observed, simulated = replicate(proba, labels.ravel().astype(int), np.ones(1200), rng)
    assert (abs(observed - simulated.mean(axis=1)) < 2 * simulated.std(axis=1)).all()


def test_no_bar_of_the_model_check_is_drawn_below_zero(result):
    figure = predictive_check(result)
    (ax,) = figure.axes
    assert min(min(line.get_ydata()) for line in ax.lines) == 0
    figure.canvas.draw()
    pixels = np.asarray(figure.canvas.buffer_rgba())[::-1].astype(int)
    lowest_blue = np.flatnonzero((pixels[..., 2] - pixels[..., 0] > 50).any(axis=1))[0]
    assert lowest_blue == pytest.approx(ax.transData.transform((0, 0))[1], abs=1)
