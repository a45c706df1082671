"""`bayeslin report` on a file that defines only `pymc_model()`."""

import pytest

from bayeslin import cli
from tests.pymc_model.cases import MODELS

pytestmark = pytest.mark.slow

PETALS = str(MODELS / "iris_petals.py")


def test_a_file_with_only_a_pymc_model_is_reported(tmp_path, capsys):
    page = tmp_path / "page.html"
    assert cli.main(["report", PETALS, "--methods", "laplace", "--out", str(page)]) == 0
    said = capsys.readouterr().out
    assert said.startswith("Laplace ")
    assert "model = runpy.run_path(" in said
    text = page.read_text("utf-8")
    assert "A PyMC model of 3 free variables, with 5 parameters" in text
    assert "First define" not in text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fit"], "is a PyMC model"),
        (["report", "--quick"], "is a PyMC model"),
        (["report", "--weights", "n"], "does not take --weights"),
    ],
)
def test_what_needs_a_classifier_is_refused(arguments, message, capsys):
    assert cli.main([arguments[0], PETALS, *arguments[1:]]) != 0
    assert message in capsys.readouterr().err
