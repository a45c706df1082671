"""The format is a promise: old files load, and no stored class changes unnoticed."""

import inspect
import json
import subprocess
import sys
from dataclasses import is_dataclass
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import BaseEstimator

import bayeslin as bl
from bayeslin.families import Family
from bayeslin.generative.factors import JointFactor
from bayeslin.generative.families.distributions import Distribution
from bayeslin.inference.base import Method
from bayeslin.inference.predictor import Predictor
from bayeslin.latent.terms.priors import WeightPrior
from bayeslin.likelihoods.base import Likelihood
from bayeslin.storage import migrations
from bayeslin.storage.tags import stored_classes, tag_of
from bayeslin.storage.values import FORMS
from tests.storage.write_samples import answers, closed_forms, fit, layouts

HERE = Path(__file__).parent
INDEXES = {
    version: json.loads((HERE / f"v{version}" / "index.json").read_text())
    for version in range(1, migrations.current_version() + 1)
}
SAMPLES = [(version, name) for version, index in INDEXES.items() for name in index["samples"]]


@pytest.mark.slow
@pytest.mark.parametrize(("version", "name"), SAMPLES)
def test_a_file_of_any_version_gives_the_answers_that_it_gave(version, name):
    sample = INDEXES[version]["samples"][name]
    loaded = bl.load(HERE / f"v{version}" / f"{name}.bayeslin")
    # Format 2's skew EP kept rows. They are summed into moments, which moves a log odds a little.
    lost_rows = version == 2 and getattr(loaded, "inference_", None) == "skew_ep"
    found = answers(loaded, sample["table"])
    np.testing.assert_allclose(found, sample["answers"], 1e-6, 0.01 if lost_rows else 1e-9)


@pytest.mark.slow
def test_no_stored_class_has_changed_its_fields_without_a_new_version():
    """If this fails, see bayeslin/storage/migrations.py."""
    today = layouts(fit(*sample) for sample in closed_forms().values())
    assert today == INDEXES[migrations.current_version()]["fields"]


def descendants(kind):
    for child in kind.__subclasses__():
        if child.__module__.startswith("bayeslin."):
            yield child
        yield from descendants(child)


def test_every_class_that_a_fit_can_hold_has_one_tag():
    """If this fails, make the class extend `Stored`, or give it a name of its own."""
    tags = [tag_of(kind) for kind in set(stored_classes())]
    bases = (
        BaseEstimator,
        Method,
        Predictor,
        JointFactor,
        Likelihood,
        WeightPrior,
        Family,
        Distribution,
    )
    usable = {
        kind
        for base in bases
        for kind in descendants(base)
        if not (inspect.isabstract(kind) or any(descendants(kind)) or "<" in kind.__qualname__)
    }
    usable |= {getattr(bl.families, name) for name in bl.families.__all__} - {Family}
    assert [kind for kind in usable if tag_of(kind) is None] == []
    assert len(set(tags)) == len(tags)
    assert all(is_dataclass(kind) or issubclass(kind, BaseEstimator) for kind in usable)
    assert not set(tags) & {"array", *FORMS, *migrations.NEW_TAGS}


def test_a_migration_step_reaches_old_files_only(monkeypatch, tmp_path):
    mark = {"column": lambda state: state | {"name": state["name"] + "!"}}
    old = tmp_path / "old"
    fit(*closed_forms()["probit"]).save(old)
    monkeypatch.setattr(migrations, "STEPS", [*migrations.STEPS, mark])
    bl.load(old).save(tmp_path / "new")
    assert bl.load(tmp_path / "new").feature_names_in_.tolist() == ["length!", "width!"]


@pytest.mark.slow
def test_a_new_process_finds_every_tag_and_imports_no_sampler_and_no_plots():
    code = (
        "import sys, bayeslin as bl; bl.load(sys.argv[1]).predict([[0, 1]]);"
        "list(map(bl.storage.tags.class_of, sys.argv[2:]));"
        "print({'pymc', 'arviz_base', 'matplotlib'} & set(sys.modules))"
    )
    tags = INDEXES[migrations.current_version()]["fields"]
    command = [sys.executable, "-c", code, HERE / "v1" / "gaussian_nuts.bayeslin", *tags]
    assert subprocess.check_output(command, cwd=HERE.parents[1], text=True).strip() == "set()"
