"""Turning SOURCE into data and a classifier: an example data set, a table or a worked model."""

import inspect
import runpy
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import get_tags

import bayeslin as bl
from bayeslin import datasets
from bayeslin._util.formatting import counted
from bayeslin._util.messages import listing, warn
from bayeslin._util.spellings import level_name
from bayeslin.classifiers.outcomes import with_labels
from bayeslin.classifiers.pipelines import final_step
from bayeslin.classifiers.regression_base import RegressionClassifier
from bayeslin.cli.models import DEFAULT_MODEL, MODELS
from bayeslin.data.training import read_labels
from bayeslin.formulas.calls import means_level
from bayeslin.formulas.parsing import sides
from bayeslin.formulas.uses import column_uses
from bayeslin.pymc_model.bambi_models import is_model
from bayeslin.tables.labelled import TableReader, note_omissions
from bayeslin.tables.readers import Table, read_table

_OPTIONAL_DATA = "sample_weight", "X_test", "y_test", "test_weight"


@dataclass(frozen=True, eq=False)
class Source:
    """The data and the classifier that a command works on.

    `code` is Python that defines X and y again, and X_test and y_test if there are any.
    """

    name: str
    about: str
    code: str
    estimator: BaseEstimator
    X: Any = None
    y: Any = None
    X_test: Any = None
    y_test: Any = None
    sample_weight: Any = None
    test_weight: Any = None

    @property
    def is_model(self) -> bool:
        """Whether `estimator` is a PyMC or Bambi model, which holds its own data."""
        return is_model(self.estimator)

    def compare(
        self, methods: list[str] | None = None, reference: bl.NUTS | None = None, seed: int = 0
    ) -> Any:
        """By default, of every method that applies."""
        from bayeslin.pymc_model.methods import METHODS

        if methods is None and self.is_model:
            methods = [method.name for method in METHODS if method.obstacle(None) is None]
        rows = {name: getattr(self, name) for name in _OPTIONAL_DATA}
        judging: Any = {"methods": methods or "all", "reference": reference, "random_state": seed}
        return bl.compare(self.estimator, self.X, self.y, **rows, **judging)


def load_source(
    text: str,
    model: str | None,
    reader: TableReader,
    test: Path | None = None,
    settings: Mapping[str, str] | None = None,
    positive: str | None = None,
) -> Source:
    """`settings` are a regression's arguments, from the flags of the same names."""
    path, estimator = Path(text), MODELS[model or DEFAULT_MODEL]
    if text.lower() in datasets.names():
        source = _example(text.lower(), _with_settings(estimator(), settings), reader)
        _refuse_idle_options(text, replace(reader, features=None, ignore=None, formula=None), test)
    elif not path.is_file():
        raise FileNotFoundError(
            f"There is no file {path}, nor an example data set of that name. "
            f"The examples are {listing(datasets.names())}."
        )
    elif path.suffix.lower() == ".py":
        if model or reader.features or reader.ignore:
            raise ValueError(
                f"{path} sets its own model and columns: drop --model, --features and --ignore."
            )
        _refuse_idle_options(text, reader, test)
        source = _worked_model(path)
        if source.is_model and (test or positive is not None):
            raise ValueError(f"{path} holds its own data in PyMC: drop --test and --positive.")
        _with_settings(source.estimator, settings)
    else:
        source = _table(path, _with_settings(estimator(), settings), reader)
    source = source if test is None else _with_test_table(source, test, reader)
    if reader.weights is not None:
        (name,) = Table(Path(source.name), source.X).find([reader.weights])
        source = _with_weights(source, name, reader.formula)
    source = source if positive is None else _with_event(source, positive)
    if order := (settings or {}).get("order"):
        final_step(source.estimator).set_params(order=_as_labels(order, source))
    return source


def _with_settings(estimator: BaseEstimator, settings: Mapping[str, str] | None) -> BaseEstimator:
    classifier = final_step(estimator)
    for name, value in (settings or {}).items():
        if not (isinstance(classifier, RegressionClassifier) and hasattr(classifier, name)):
            models = "--model ordinal" if name == "order" else "logistic and probit regression"
            raise ValueError(f"--{name} is for {models}, not {type(classifier).__name__}.")
        classifier.set_params(**{name: value})
    return estimator


def _as_labels(levels: Sequence[str], source: Source) -> list[Any]:
    """Typed levels, each as the label that it names. One may have no rows."""
    labels = pd.Series(with_labels(source.estimator, source.X, source.y)[1]).unique().tolist()
    if not any(isinstance(label, str) for label in labels):
        labels += [int(text) for text in levels if text.removeprefix("-").isdecimal()]
    return [next((label for label in labels if means_level(text, label)), text) for text in levels]


def _with_weights(source: Source, name: str, formula: str | None) -> Source:
    """The source with its rows weighted by a column, which is a feature only if a formula says."""
    is_feature = formula is not None and name in column_uses(sides(formula)[1])
    code = source.code
    changed: dict[str, Any] = {}
    for table, field in ("X", "sample_weight"), ("X_test", "test_weight"):
        if name not in getattr(X := getattr(source, table), "columns", ()):
            continue
        counts = pd.to_numeric(X[name], errors="coerce").astype(float)
        if not (bad := counts.index[~(counts >= 0)]).empty:
            raise ValueError(
                f"--weights needs counts from 0 up, but column {name!r} has "
                f"{listing([X[name][bad[0]]])} in row {bad[0]}."
            )
        changed |= {table: X if is_feature else X.drop(columns=name), field: counts.to_numpy()}
        code += f"\n{field} = {table}" + (f"[{name!r}]" if is_feature else f".pop({name!r})")
    return replace(source, code=code, **changed)


def _with_event(source: Source, text: str) -> Source:
    """The source with two classes, such as `outcome != dead` and `outcome = dead`."""
    if source.y is None:
        raise ValueError(f'Choose the event in the formula, as in column["{text}"] ~ ...')
    labels = pd.Series(source.y).drop_duplicates().tolist()
    if not (chosen := [label for label in labels if means_level(text, label)]):
        raise ValueError(f"--positive {text} is not among the classes: {listing(labels, 40)}.")
    event, column = chosen[0], pd.Series(source.y).name or "y"
    # "!" sorts before "=", so the event is always the second class.
    no, yes = (f"{column} {sign} {level_name(event)}" for sign in ("!=", "="))
    code, changed = source.code, {}
    for name, y in {"y": source.y, "y_test": source.y_test}.items():
        if y is not None:
            changed[name] = np.where(read_labels(y, len(y)) == event, yes, no)
            code += f"\n{name} = [{yes!r} if label == {event!r} else {no!r} for label in {name}]"
    return replace(source, code=code, y=changed["y"], y_test=changed.get("y_test"))


def source_name(path: Path) -> str:
    """The file's name without its endings: `trial` for both trial.csv and trial.csv.gz."""
    return Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem


def _refuse_idle_options(text: str, reader: TableReader, test: Path | None) -> None:
    if test is None and reader.settings:
        flags = ("no-header" if name == "header" else name for name in reader.settings)
        options = ", ".join(f"--{flag.replace('_', '-')}" for flag in flags)
        raise ValueError(f"{text} is not a table file, so it does not take {options}.")


def _example(name: str, estimator: BaseEstimator, reader: TableReader) -> Source:
    X, y = datasets.load(name)
    code = f"X, y = bl.datasets.load({name!r})"
    whole = Table(Path(name), X.join(y))
    table = reader.spelled_as_formula(whole)
    if renamed := {a: b for a, b in zip(whole.names, table.names, strict=True) if a != b}:
        X, y = X.rename(columns=renamed), y.rename(table.names[-1])
        code += f"\nX, y = X.rename(columns={renamed!r}), y.rename({y.name!r})"
    if reader.features or reader.ignore:
        uses = reader.uses(table, [y.name])
        X, code = X[list(uses)], f"{code}\nX = X[{list(uses)!r}]"
        if types := {column: use for column, use in uses.items() if use == "category"}:
            X, code = X.astype(types), f"{code}.astype({types!r})"
        X = note_omissions(X, table, y.name)
    if reader.formula is not None and sides(reader.formula)[0] is not None:
        X, y, code = X.join(y), None, f"{code}\nX, y = X.join(y), None"
    return Source(name, datasets.describe(name), code, estimator, X, y)


def _table(path: Path, estimator: BaseEstimator, reader: TableReader) -> Source:
    reader = _for_estimator(reader, estimator)
    X, y = reader.training(path)
    classes = "" if y is None else f", with the classes in its column {y.name!r}"
    about = f"{len(X):,} rows of {path.name}{classes}."
    code = f"X, y = {_reading_code(path, reader)}"
    return Source(source_name(path), about, code, estimator, X, y)


def _with_test_table(source: Source, path: Path, reader: TableReader) -> Source:
    reader, X = _for_estimator(reader, source.estimator), source.X
    like = "X"
    if reader.weights and not read_table(path, reader, [*X.columns]).matches(reader.weights):
        # Without a column of weights, each test row counts once.
        (name,) = Table(Path(source.name), X).find([reader.weights])
        X, like = X.drop(columns=name), f"X.drop(columns={name!r})"
    X_test, y_test = reader.test(path, X, source.y)
    for name in reader.groups:
        warn_of_new_groups(path, X_test.loc[~X_test[name].isin(X[name]), [name]])
    code = f"{source.code}\nX_test, y_test = {_reading_code(path, reader, f'like=({like}, y)')}"
    return replace(source, code=code, X_test=X_test, y_test=y_test)


def warn_of_new_groups(path: Path, rows: pd.DataFrame) -> None:
    """`rows` are those whose group training lacks, with the columns that name it."""
    if levels := rows.drop_duplicates().astype(str).to_numpy().tolist():
        warn(
            f"{path} has {counted(len(levels), 'new group')} of {':'.join(rows)!r}, in "
            f"{counted(len(rows), 'row')}: {listing(map(':'.join, levels))}. A new group is "
            "predicted from the spread of the known ones."
        )


def _for_estimator(reader: TableReader, estimator: BaseEstimator) -> TableReader:
    ordered = isinstance(estimator, bl.OrdinalRegression)
    return replace(reader, missing_ok=get_tags(estimator).input_tags.allow_nan, ordered=ordered)


def _reading_code(path: Path, reader: TableReader, *more: str) -> str:
    settings = (f"{name}={value!r}" for name, value in reader.settings.items())
    return f"bl.datasets.read({', '.join([repr(str(path)), *settings, *more])})"


def _worked_model(path: Path) -> Source:
    with _blamed_on(path):
        defined = runpy.run_path(str(path))
    about, running = inspect.cleandoc(defined["__doc__"] or ""), f"runpy.run_path({str(path)!r})"

    def result(function: str, needed: str, is_right: Callable[[Any], bool]) -> Any:
        with _blamed_on(path):
            found = defined[function]()
        if not is_right(found):
            kind = type(found).__name__
            raise ValueError(f"{path}: {function}() must return {needed}, not {kind}.")
        return found

    def rows(function: str) -> Any:
        return result(function, "X and y", lambda xy: isinstance(xy, tuple | list) and len(xy) == 2)

    absent = [name for name in ("data", "classifier") if not callable(defined.get(name))]
    if len(absent) == 2 and callable(defined.get("pymc_model")):
        model = result("pymc_model", "a PyMC or Bambi model", is_model)
        code = f"import runpy\n\nmodel = {running}['pymc_model']()"
        return Source(path.stem, about, code, model)
    if absent:
        raise ValueError(
            f"{path} is not a worked model: it has no function {listing(absent)}. "
            "Define data() and classifier(), or only pymc_model()."
        )
    data, code = [*rows("data")], f"import runpy\n\nworked = {running}\nX, y = worked['data']()"
    if "test_data" in defined:
        data += rows("test_data")
        code += "\nX_test, y_test = worked['test_data']()"
    estimator = result("classifier", "a classifier", lambda made: isinstance(made, BaseEstimator))
    return Source(path.stem, about, code, estimator, *data)


@contextmanager
def _blamed_on(path: Path) -> Iterator[None]:
    """Report whatever the user's code raises by its last line in their file."""
    try:
        yield
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(path)]
        where = f"{path}, line {lines[-1]}" if lines else str(path)
        raise ValueError(f"{where}: {type(error).__name__}: {error}") from error
