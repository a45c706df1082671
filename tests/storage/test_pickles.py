"""Pickles and comparisons of the first release open whole. `write_released.py` made them."""

import copy
import json
import pickle
import re
import subprocess
import sys
from dataclasses import fields, is_dataclass, replace
from functools import cache
from importlib import import_module
from pathlib import Path

import joblib
import numpy as np
import pytest
from scipy.special import softmax
from sklearn.base import clone

import bayeslin as bl
from bayeslin._util.pickling import Stored
from bayeslin.classifiers.pipelines import final_step
from bayeslin.comparison.results import Check
from bayeslin.storage import migrations
from bayeslin.storage.tags import class_of, stored_classes
from tests import resampled
from tests.storage.write_samples import tables

# The samples are cut short and say so, and scikit-learn warns of any other release's pickles.
pytestmark = pytest.mark.filterwarnings("ignore")

FOLDER = Path(__file__).with_name("released")
INDEX = json.loads((FOLDER / "index.json").read_text())
TABLES = tables()


def unpickled(name):
    return pickle.loads((FOLDER / f"{name}.pickle").read_bytes())


@cache
def pickled_samples(source):
    """The "used" fits had filled their caches before they were pickled, and the "fresh" had not."""
    return unpickled(source) if source == "fresh" else joblib.load(FOLDER / f"{source}.joblib")


def old_fit(name):
    """A copy of the fit, and its data."""
    return copy.deepcopy(pickled_samples("used")[name]), *TABLES[INDEX["fits"][name]["table"]]


def softmax_by_quadrature(fitted, X):
    """The predictive of three classes, by a fine grid over each row's two differences of scores."""
    axis = np.linspace(-8, 8, 81)
    z = np.array(np.meshgrid(axis, axis)).reshape(2, -1)
    masses, found = softmax(-(z**2).sum(axis=0) / 2), []
    for row in np.asarray(X, dtype=float):
        differences = np.kron([[-1, 1, 0], [-1, 0, 1]], [1, *row])
        root = np.linalg.cholesky(differences @ fitted.posterior_.cov @ differences.T)
        scores = (differences @ fitted.posterior_.mean)[:, None] + root @ z
        found.append(softmax(np.vstack([0 * masses, scores]), axis=0) @ masses)
    return np.array(found)


def assert_old_answers(name, fitted, X):
    for question, expected in INDEX["fits"][name]["answers"].items():
        if question in ("mean", "sd"):
            found = getattr(fitted.posterior_, question)[:6]
        else:
            found = getattr(fitted, question)(X[:3])
        if name == "softmax_laplace" and question not in ("mean", "sd"):
            # The release's points rested on the signs of eigenvectors, which vary with the
            # processor. So both answers are held against the true integral. Other signs move
            # one row's error by up to twice.
            truth = softmax_by_quadrature(fitted, X[:3])
            truth = truth if question == "predict_proba" else np.log(truth)
            assert abs(found - truth).max() < 2 * abs(expected - truth).max() < 1e-3, question
        else:
            np.testing.assert_allclose(found, expected, 1e-6, 1e-9, err_msg=question)


@pytest.mark.slow
@pytest.mark.parametrize("source", ["fresh", "used"])
@pytest.mark.parametrize("name", INDEX["fits"])
def test_an_old_pickle_gives_the_answers_that_it_gave(name, source):
    assert_old_answers(name, pickled_samples(source)[name], TABLES[INDEX["fits"][name]["table"]][0])


@pytest.mark.slow
@pytest.mark.parametrize("name", INDEX["fits"])
def test_an_old_pickle_saves_and_refits_as_a_new_fit_does(name, tmp_path, monkeypatch):
    """If the attributes differ, extend bayeslin/storage/migrations.py."""
    monkeypatch.setattr(bl.NUTS, "fit", resampled._fit)
    fitted, X, y = old_fit(name)
    if name != "scaled":
        bl.save(fitted, tmp_path / "fit")
        assert_old_answers(name, bl.load(tmp_path / "fit"), X)
    new = clone(fitted).fit(X, y)
    assert set(vars(final_step(fitted))) == set(vars(final_step(new)))
    np.testing.assert_allclose(fitted.fit(X, y).decision_function(X), new.decision_function(X))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["logistic", "probit", "logistic_nuts", "gaussian", "diagonal"])
def test_an_old_pickle_summarises_itself_and_opens_in_arviz(name):
    fitted, _, _ = old_fit(name)
    expected = INDEX["fits"][name]["answers"]["mean"]
    np.testing.assert_allclose(fitted.summary()["mean"][:6], expected, 1e-6, 1e-9)
    assert {"chain", "draw"} <= set(fitted.to_arviz()["posterior"].dims)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["probit", "scaled"])
def test_an_old_pickle_is_checked_as_a_new_fit_is(name):
    fitted, X, y = old_fit(name)
    # So wide that the first draws settle every verdict.
    wide = {"shift": 2, "sd_ratio": 0.9, "interval": 2, "probability": 0.5, "flipped": 0.9}
    fits = fitted, clone(fitted).fit(X, y)
    old, new = (bl.check(fit, X, y, tolerances=wide, random_state=0) for fit in fits)
    np.testing.assert_allclose(old.coefficients["shift"], new.coefficients["shift"], atol=1e-3)


@pytest.mark.parametrize("name", ["logistic", "softmax_laplace", "gaussian", "naive_bayes_exact"])
def test_an_old_pickle_learns_another_batch_as_a_new_fit_does(name):
    fitted, X, y = old_fit(name)
    old, new = (f.partial_fit(X[:12], y[:12]) for f in (fitted, clone(fitted).fit(X, y)))
    np.testing.assert_allclose(old.predict_proba(X), new.predict_proba(X), atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("source", ["file", "pickle"])
@pytest.mark.parametrize("name", INDEX["comparisons"])
def test_an_old_comparison_keeps_its_verdicts_and_gains_one_on_intervals(name, source):
    old = INDEX["comparisons"][name]
    is_file = source == "file"
    result = (
        bl.load(FOLDER / f"{name}.bayeslin") if is_file else pickled_samples("comparisons")[name]
    )
    for method, verdicts in old["verdicts"].items():
        assert {question: result.verdict(question, method) for question in verdicts} == verdicts
    for table in ("coefficients", "predictions"):
        for column, expected in old[table].items():
            found = getattr(result, table)[column]
            np.testing.assert_allclose(found, expected, 1e-6, 1e-9, err_msg=column)
    assert list(result.fits) == [*old["verdicts"], "nuts"]
    assert f"Intervals: {result.verdict('intervals')}." in str(result)
    # So few draws cannot settle the usual tolerance.
    lenient = replace(result, tolerances=replace(result.tolerances, interval=2.0))
    assert lenient.verdict("intervals") == "agrees"


@pytest.mark.slow
def test_an_old_sweep_keeps_its_table_and_prints_and_plots():
    sweep = unpickled("sweep")
    assert sweep.table[list(INDEX["sweep"])].to_dict("list") == INDEX["sweep"]
    assert f"{INDEX['sweep']['shift'][0]:.3f}" in str(sweep)
    assert sweep.plot().axes[0].lines[0].get_ydata().tolist() == INDEX["sweep"]["shift"]


@pytest.mark.slow
def test_an_old_check_keeps_its_verdicts_table_and_page(tmp_path):
    old = INDEX["check"]
    again = (FOLDER.with_name("second_release") / "first_check.pickle").read_bytes()
    for result in map(pickle.loads, (pickle.dumps(unpickled("check")), again)):
        assert type(result) is Check
        for predictive, verdicts in old["verdicts"].items():
            assert {q: result.verdict(q, predictive) for q in verdicts} == verdicts
        assert {name: getattr(result, name) for name in old["figures"]} == old["figures"]
        for column, expected in old["coefficients"].items():
            np.testing.assert_allclose(result.coefficients[column], expected)
    assert f"{old['figures']['draws']:,} draws" in str(result)
    result.to_html(tmp_path / "check.html", about="<b>")
    page = (tmp_path / "check.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;" in page
    assert f"{old['coefficients']['true_sd'][2]:.3g}" in page
    with pytest.raises(ValueError, match=r"call bayeslin\.check on the fit again"):
        result.verdict("intervals")
    with pytest.raises(ValueError, match=r"call bayeslin\.check on the fit again"):
        result.plot_forest()
    result = replace(result, tolerances=replace(result.tolerances, sd_ratio=0.01, probability=1e-3))
    assert "Coefficients: differs" in str(result)
    assert [result.verdict(q) for q in ("coefficients", "probabilities")] == ["differs"] * 2


@pytest.mark.parametrize("ess", [5000.0, 50.0])
def test_an_old_check_of_failed_chains_keeps_its_faults_and_its_evidence(ess, monkeypatch):
    # As the first release wrote them. Only the weights' own faults cost it the evidence.
    faults, changed = ("the fit's own chains failed their diagnostics",), {"ess": ess}
    if ess < 400:
        faults += ("the weights' ESS is 50, under 400",)
        changed |= {"log_evidence": np.nan, "log_evidence_error": np.nan}
    step = migrations.STEPS[0]["check"]
    monkeypatch.setitem(
        migrations.STEPS[0], "check", lambda state: step(state | changed | {"faults": faults})
    )
    result, old = unpickled("check"), INDEX["check"]["figures"] | changed
    assert tuple(result.faults) == faults
    for name in "log_evidence", "log_evidence_error":
        np.testing.assert_equal(getattr(result, name), old[name])


def test_old_settings_and_posteriors_load_on_their_own():
    nuts, prior, family, unfitted = unpickled("settings")
    assert nuts == bl.NUTS(draws=20, tune=100, chains=2, progress=False)
    assert (prior, family) == (bl.StudentTPrior(4, 2), bl.families.Pareto(0.5))
    assert vars(unfitted) == vars(bl.ProbitRegression(inference="laplace"))
    expected = INDEX["fits"]["gaussian"]["answers"]["sd"]
    np.testing.assert_allclose(unpickled("posterior").sd[:6], expected)
    # Of exp(−(w − 3)²/8).
    gaussian = unpickled("approximation")
    found = [*gaussian.mean, *gaussian.sd, gaussian.log_evidence]
    np.testing.assert_allclose(found, [3, 2, np.log(8 * np.pi) / 2], 1e-4)


def test_every_released_class_is_found_under_its_old_path():
    """If this fails, see bayeslin/storage/pickles.py."""
    for tag, (module, name) in INDEX["classes"].items():
        assert getattr(import_module(module), name) is class_of(migrations.NEW_TAGS.get(tag, tag))


def test_a_pickle_names_tags_and_no_class_of_ours():
    fit = bl.LogisticRegression().fit(*bl.datasets.load("challenger"))
    modules = set(re.findall(rb"bayeslin\.[\w.]+", pickle.dumps(fit, protocol=0)))
    assert modules == {b"bayeslin._util.pickling"}


def test_what_never_existed_is_still_not_found():
    with pytest.raises(ModuleNotFoundError):
        import_module("bayeslin.prior")
    assert not hasattr(import_module("bayeslin.priors"), "FlatPrior")


def test_every_stored_class_records_its_format_in_a_pickle():
    """If this fails, make these classes extend `bayeslin._util.pickling.Stored`."""
    kinds = set(stored_classes())
    assert [kind for kind in kinds if kind.__getstate__ is not Stored.__getstate__] == []


def test_a_migration_step_reaches_old_pickles_only(monkeypatch):
    mark = {"column": lambda state: state | {"name": state["name"] + "!"}}
    old = pickle.dumps(old_fit("probit")[0])
    monkeypatch.setattr(migrations, "STEPS", [*migrations.STEPS, mark])
    new = pickle.dumps(pickle.loads(old))
    assert pickle.loads(new).feature_names_in_.tolist() == ["length!", "width!"]
    monkeypatch.undo()
    with pytest.raises(ValueError, match="newer bayeslin"):
        pickle.loads(new)


def test_a_users_subclass_migrates_as_its_base_does():
    class Own(bl.LogisticRegression):
        pass

    class AsOwn(pickle.Unpickler):
        def find_class(self, module, name):
            return Own if name == "LogisticRegression" else super().find_class(module, name)

    with (FOLDER / "fresh.pickle").open("rb") as file:
        own = AsOwn(file).load()["logistic"]
    assert type(own) is Own
    assert set(vars(own)) == set(vars(old_fit("logistic")[0]))


class WithOwnState(bl.LogisticRegression):
    def __getstate__(self):
        return dict(vars(self))


def test_a_subclass_that_leaves_out_the_version_keeps_its_newer_settings():
    fitted = WithOwnState(inference="laplace", missing="indicator").fit(*TABLES["two"])
    loaded = pickle.loads(pickle.dumps(fitted))
    assert loaded.get_params() == fitted.get_params()
    np.testing.assert_array_equal(loaded.estimated_shift_, fitted.estimated_shift_)


def test_caches_are_neither_loaded_nor_pickled():
    loaded = joblib.load(FOLDER / "used.joblib")["logistic_nuts"]
    parts = [part for part in vars(loaded).values() if is_dataclass(part)]
    assert [set(vars(part)) for part in parts] == [{f.name for f in fields(p)} for p in parts]
    size = len(pickle.dumps(loaded))
    assert_old_answers("logistic_nuts", loaded, TABLES["two"][0])
    assert len(pickle.dumps(loaded)) == size


@pytest.mark.slow
def test_a_new_process_needs_nothing_but_pickle():
    code = (
        "import pickle, sys; fits = pickle.load(open(sys.argv[1], 'rb'));"
        "print(*fits['gaussian_nuts'].decision_function([[0, 1]]));"
        "print({'pymc', 'arviz_base', 'matplotlib'} & set(sys.modules))"
    )
    command = [sys.executable, "-W", "ignore", "-c", code, FOLDER / "fresh.pickle"]
    score, imported = subprocess.check_output(command, cwd=FOLDER.parents[2], text=True).split()
    assert float(score) == pytest.approx(old_fit("gaussian_nuts")[0].decision_function([[0, 1]])[0])
    assert imported == "set()"
