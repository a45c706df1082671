import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

nbformat = pytest.importorskip("nbformat", reason="nbclient is not installed")
nbclient = pytest.importorskip("nbclient", reason="nbclient is not installed")

ROOT = Path(__file__).parents[1]
NOTEBOOK = ROOT / "docs" / "guides" / "tutorial.ipynb"

# What the notebook's text says of its results. This runs as a last cell.
CLAIMS = f"""
import sys
assert sys.prefix == {sys.prefix!r}
assert fit.summary()["97.5%"].iloc[1] < 0
plugin, averaged = (fit.predict_proba(days, how)[0, 1] for how in ("plugin", "integral"))
assert plugin > 0.99 and averaged < plugin - 0.01
assert (upper - lower)[1, 1] > 2 * (upper - lower)[2, 1]
assert result.diagnostics["trusted"]
shifts = result.coefficients["shift"].abs().groupby("method").max()
assert shifts["laplace"] > 3 * shifts[model.inference_]
assert result.verdict("coefficients", method="auto") == "agrees"
assert (loaded.predict_proba(X) == model.predict_proba(X)).all()
"""


def test_it_is_stored_without_outputs():
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    nbformat.validate(notebook)
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in notebook.cells)


def test_it_runs_from_a_first_fit_to_a_report(tmp_path, tmp_path_factory, monkeypatch):
    from ipykernel.kernelspec import write_kernel_spec

    # A kernel of this very interpreter, whichever others the user has installed.
    settings = tmp_path_factory.mktemp("jupyter")
    write_kernel_spec(settings / "kernels" / "under-test")
    monkeypatch.setenv("JUPYTER_PATH", str(settings))
    monkeypatch.setenv("IPYTHONDIR", str(settings / "ipython"))
    monkeypatch.setenv("PYTHONPATH", str(ROOT))

    notebook = nbformat.read(NOTEBOOK, as_version=4)
    notebook.cells.append(nbformat.v4.new_code_cell(CLAIMS))
    nbclient.execute(notebook, cwd=tmp_path, kernel_name="under-test", timeout=600)

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    values = [output.data for output in outputs if output.output_type == "execute_result"]
    assert sum("image/png" in value for value in values) == 3
    assert any("badge agrees" in value.get("text/html", "") for value in values)
    assert sum("bayeslin-fit" in value.get("text/html", "") for value in values) == 2
    assert [output.text for output in outputs if "Warning" in output.get("text", "")] == []
    written = sorted(path.name for path in tmp_path.iterdir())
    assert written == ["trays-report.html", "trays.bayeslin", "trays.csv"]
    assert "Which trays sprout?" in (tmp_path / "trays-report.html").read_text(encoding="utf-8")
