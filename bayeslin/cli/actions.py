"""One function for each subcommand. Results go to standard output, and all else to error."""

import sys
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, is_classifier

import bayeslin as bl
from bayeslin._util.files import check_destination, write_text
from bayeslin._util.formatting import printable
from bayeslin._util.messages import labelling_rows, listing
from bayeslin._util.threads import threads_for
from bayeslin.classifiers.internals import fit_state, input_columns
from bayeslin.classifiers.outcomes import check_weighted_dispersion, with_labels
from bayeslin.classifiers.pipelines import final_step
from bayeslin.classifiers.probabilistic import ProbabilisticClassifier
from bayeslin.classifiers.regression_base import RegressionClassifier
from bayeslin.cli import predictions
from bayeslin.cli.second_core import on_two_cores
from bayeslin.cli.sources import Source, load_source, source_name, warn_of_new_groups
from bayeslin.data.columns import grouping_items
from bayeslin.tables.labelled import TableReader


def report(arguments: Namespace) -> None:
    if arguments.quick and (arguments.test or arguments.nuts or len(arguments.methods or ()) > 1):
        raise ValueError("--quick checks one method, and takes neither --test nor --nuts.")
    reference = _nuts(arguments.nuts)
    default = None if arguments.quick else f"{source_name(Path(arguments.source))}.html"
    out = _page(arguments.out, default, arguments.source, arguments.test)
    source, methods, seed = _source(arguments), arguments.methods, arguments.seed
    if arguments.quick:
        fitted, X, y = _fitted(source, methods[0] if methods else None, seed), source.X, source.y
        with _step("Checking"):
            result = bl.check(fitted, X, y, sample_weight=source.sample_weight, random_state=seed)
    else:
        named = listing(methods) if methods else "every method that applies"
        print(f"Comparing {named} with NUTS on {source.name}.", file=sys.stderr)
        threads = nullcontext() if source.is_model else threads_for(np.shape(source.X))
        with _step("Comparing"), threads:
            result = source.compare(methods, reference, seed)
    if source.is_model:
        # A remedy's code names `model`, which a user of the command has yet to define.
        subject: Any = result.subject
        result = replace(result, subject=replace(subject, setup=f"{source.code}\n"))
    from bayeslin.report.answer import Answer
    from bayeslin.report.command import Command

    command = Command.of(arguments.typed)
    answer = Answer(result, command)
    if out is not None:
        with _step(f"Writing {out}"):
            from bayeslin.report.document import report_page

            about = source.name, source.about, source.code
            page = report_page(result, *about, command=command, answer=answer, run=on_two_cores)
            write_text(out, page)
    print(printable(answer.as_summary()))
    print("\nFor the evidence, add --out FILE." if out is None else f"\nThe report is in {out}.")


def fit(arguments: Namespace) -> None:
    if arguments.save is not None:
        from bayeslin.storage.archive import refuse_to_replace_other_file

        _check_output(arguments.save, arguments.source)
        refuse_to_replace_other_file(arguments.save)
    source = _source(arguments)
    fitted = _fitted(source, _nuts(arguments.nuts) or arguments.inference, arguments.seed)
    if arguments.save is not None:
        with _step(f"Writing {arguments.save}"):
            bl.save(fitted, arguments.save)
    print(_fit_summary(fitted, source))


def predict(arguments: Namespace) -> None:
    if arguments.out is not None:
        _check_output(arguments.out, arguments.saved, arguments.table)
        predictions.check_table_destination(arguments.out)
    fitted = bl.load(arguments.saved)
    if not (hasattr(fitted, "classes_") and is_classifier(fitted)):
        raise ValueError(
            f"{arguments.saved} holds a {type(fitted).__name__}, not a classifier. "
            "Make one with bayeslin fit SOURCE --save FILE."
        )
    columns = input_columns(fitted)
    reader = replace(_reader(arguments), missing_ok=columns.accepts.missing)
    wanted = {column.name: column for column in grouping_items(columns)}
    groups = list(wanted)
    wanted |= {column.name: column for column in columns.items}
    X, _ = reader.like(arguments.table, [*wanted.values()], groups, dict(columns.reading))
    kept = X[[]]
    if arguments.keep:
        kept = reader.untouched(arguments.table, [*wanted.values()], arguments.keep).loc[X.index]
    with labelling_rows(X.index):
        table = predictions.prediction_table(fitted, X, kept, arguments.intervals)
    for group in {group.name: group for group in columns.groups}.values():
        warn_of_new_groups(arguments.table, X.loc[group.find_levels(X) < 0, list(group.by)])
    if arguments.out is None:
        predictions.write_delimited(table, sys.stdout)
    else:
        with _step(f"Writing {arguments.out}"):
            predictions.write_table(table, arguments.out)


def lesson(arguments: Namespace) -> None:
    out: Any = _page(arguments.out, "lesson.html")
    with _step(f"Writing {out}"):
        from bayeslin.lesson import write_lesson

        write_lesson(out, figures=arguments.figures)


def _reader(arguments: Namespace) -> TableReader:
    given = vars(arguments)
    return TableReader(**{f.name: given[f.name] for f in fields(TableReader) if f.name in given})


def _source(arguments: Namespace) -> Source:
    given = {name: value for name, value in vars(arguments).items() if value is not None}
    settings = {k: given[k] for k in given if k in ("prior", "formula", "missing", "order")}
    test, positive, reader = given.get("test"), arguments.positive, _reader(arguments)
    with redirect_stdout(sys.stderr):
        return load_source(arguments.source, arguments.model, reader, test, settings, positive)


def _check_output(path: Path | None, *inputs: str | Path | None) -> None:
    if path is None or not check_destination(path).exists():
        return
    if any(Path(read).exists() and path.samefile(read) for read in inputs if read is not None):
        raise ValueError(f"Cannot write {path}: it is also the input. Give another name.")


def _page(named: Path | None, default: str | None, *inputs: str | Path | None) -> Path | None:
    """Where a page goes. It replaces one of bayeslin's own, or else only one that is named."""
    path = named or (Path(default) if default else None)
    _check_output(path, *inputs)
    if path is None or not path.exists() or (named and path.suffix.lower() in (".html", ".htm")):
        return path
    if (text := path.read_bytes()) and b"<footer>Written by bayeslin." not in text:
        raise FileExistsError(
            f"Cannot write {path}: it exists, and is not a page that bayeslin wrote. "
            "Give another name with --out."
        )
    return path


@contextmanager
def _step(doing: str) -> Iterator[None]:
    """Time a step, and keep any progress that it prints out of the results."""
    start = time.perf_counter()
    with redirect_stdout(sys.stderr):
        yield
    print(f"{doing} took {time.perf_counter() - start:.1f} s.", file=sys.stderr)


def _nuts(settings: str | None) -> bl.NUTS | None:
    if settings is None:
        return None
    kinds = {"draws": int, "tune": int, "chains": int, "target_accept": float, "sampler": str}
    try:
        pairs = (pair.split("=") for pair in settings.replace(" ", "").split(","))
        found: dict[str, Any] = {key: kinds[key](value) for key, value in pairs}
    except (KeyError, ValueError):
        raise ValueError(
            f"--nuts takes pairs such as draws=4000,target_accept=0.95, not {settings!r}. "
            f"Its names are {listing(kinds)}."
        ) from None
    return bl.NUTS(**found)


def _fitted(source: Source, inference: str | bl.NUTS | None, seed: int) -> BaseEstimator:
    if source.is_model:
        raise ValueError(f"{source.name} is a PyMC model. Use bayeslin report, without --quick.")
    # A pipeline's parameters have their steps' names in front.
    settings = source.estimator.get_params()
    unseeded = [key for key in settings if key.endswith("random_state") and settings[key] is None]
    source.estimator.set_params(**dict.fromkeys(unseeded, seed))
    if inference is not None:
        if not (keys := [key for key in settings if key.split("__")[-1] == "inference"]):
            owner = type(final_step(source.estimator)).__name__
            raise ValueError(f"{owner} has no inference to choose.")
        source.estimator.set_params(**dict.fromkeys(keys, inference))
    with _step("Fitting"):
        if source.sample_weight is None:
            return source.estimator.fit(source.X, source.y)
        fitted = source.estimator.fit(source.X, source.y, sample_weight=source.sample_weight)
        if isinstance(fitted, RegressionClassifier):
            check_weighted_dispersion(fitted, source.X, source.y, source.sample_weight)
        return fitted


def _fit_summary(fitted: BaseEstimator, source: Source) -> str:
    classifier = final_step(fitted)
    X, y, weights = with_labels(fitted, source.X, source.y, source.sample_weight)
    right = np.average(fitted.predict(X) == np.asarray(y), weights=weights)
    rows = f"{np.shape(source.X)[0]:,} rows"
    rows += "" if weights is None else f", counted as {np.sum(weights):,.10g}"
    state = fit_state(fitted) if isinstance(classifier, ProbabilisticClassifier) else None
    method = f" by {state.method.name}" if state else ""
    lines = [
        f"{type(classifier).__name__}{method} on {source.name}: {rows}.",
        f"Classes: {listing(getattr(classifier, 'order_', fitted.classes_), 40)}.",
    ]
    if len(fitted.classes_) == 2 and not hasattr(classifier, "order_"):
        lines[-1] += f" The fit models the probability of {listing(fitted.classes_[1:])}."
    if hasattr(classifier, "formula") and (groups := input_columns(classifier).groups):
        counts = dict.fromkeys(f"{len(group.levels):,} of {group.name!r}" for group in groups)
        lines.append(f"Groups: {', '.join(counts)}.")
    if hasattr(classifier, "summary"):
        table = classifier.summary()
        lines += ["", table.to_string(float_format="{:.4g}".format)]
        lines += [*table.attrs.get("caption", "").splitlines(), ""]
    if state:
        lines += map(str, filter(None, [state.choice, state.predictor.posterior.health()]))
    if hasattr(classifier, "log_evidence_"):
        caveat = "" if weights is None else ", without binomial coefficients"
        lines.append(f"Log evidence: {classifier.log_evidence_:.2f}{caveat}")
    # Zeros mean that no shift was estimated, and not that the fit is exact.
    if np.any(getattr(classifier, "estimated_shift_", 0)):
        shifts = np.abs(classifier.estimated_shift_)
        lines.append(
            f"Worst estimated shift from the posterior's mean: {shifts.max():.2f} sds, "
            f"for {classifier.posterior_.names[shifts.argmax()]}"
        )
    return "\n".join([*lines, f"Accuracy on the training rows: {right:.1%}"])
