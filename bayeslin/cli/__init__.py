"""The `bayeslin` command: its arguments, and turning what goes wrong into one line."""

import argparse
import atexit
import csv
import gc
import io
import os
import re
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, NoReturn

from bayeslin._util.interrupts import insistent_interrupts
from bayeslin.cli.models import DEFAULT_MODEL, MODELS

# What shells report for a program that Ctrl-C or a closed pipe has stopped.
_INTERRUPTED, _PIPE_CLOSED = 130, 141


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    if isinstance(sys.stderr, io.TextIOWrapper):
        sys.stderr.reconfigure(errors="backslashreplace")
    # At Python's default, searching for garbage takes a fifth of a short report's time.
    usual = gc.get_threshold()
    gc.set_threshold(2_000_000)
    # Nor need it search as it exits, through all that PyMC and Matplotlib have made.
    atexit.register(gc.freeze)
    try:
        arguments = _parser().parse_args(argv)
        arguments.typed = list(sys.argv[1:] if argv is None else argv)[1:]
        with _plain_warnings(arguments.command), insistent_interrupts():
            from bayeslin.cli import actions

            getattr(actions, arguments.command)(arguments)
            sys.stdout.flush()
    except KeyboardInterrupt:
        _say("interrupted.")
        return _INTERRUPTED
    except BrokenPipeError:
        # Python flushes standard output once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    except (ValueError, OSError, RuntimeError, MemoryError) as error:
        _say(f"error: {str(error) or type(error).__name__}")
        return 1
    finally:
        gc.set_threshold(*usual)
    return 0


def _say(message: str) -> None:
    # A mistake in a formula is shown with a mark on the line under it.
    joiner = "\n" if message.endswith(" ^") else " "
    print("bayeslin:", joiner.join(message.splitlines()), file=sys.stderr)


@contextmanager
def _plain_warnings(command: str) -> Iterator[None]:
    say_once = cache(_say)

    def show(message: Warning | str, *where: Any, **more: Any) -> None:
        say_once(f"warning: {_in_options(message, command)}")

    with warnings.catch_warnings(action="always", category=UserWarning):
        # These are for the authors of the code that causes them.
        warnings.simplefilter("ignore", FutureWarning)
        warnings.showwarning = show
        yield


def _in_options(message: Warning | str, command: str) -> str:
    """A warning, with any remedy for a shifted fit as the command spells it."""
    from bayeslin.inference.laplace import LaplaceShiftWarning

    if not isinstance(message, LaplaceShiftWarning):
        return str(message)
    # The first part holds the user's own names, which stay as they are.
    finding, use, remedy = str(message).rpartition(" Use ")
    option = "--methods" if command == "report" else "--inference"
    remedy = re.sub(r"inference='(\w+)'", rf"{option} \1", remedy)
    return finding + use + remedy.removesuffix(" See estimated_shift_.")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        _say(f"error: {message}. See {self.prog} --help.")
        self.exit(2)


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="bayeslin",
        description="Fit Bayesian linear classifiers, and test fast approximations against NUTS.",
        epilog="To begin: bayeslin report wdbc",
    )
    parser.add_argument("--version", action="version", version=f"bayeslin {version('bayeslin')}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, purpose: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=purpose, description=f"{name}: {purpose}.")

    report = command("report", "compare fast methods with NUTS, and write a page of the findings")
    _add_source(report)
    add = report.add_argument
    add("--methods", type=_names, metavar="A,B", help="those to compare (default: all that apply)")
    add("--test", type=Path, metavar="TABLE", help="labelled rows to compare predictions on")
    add("--nuts", metavar="SETTINGS", help="the reference's, such as draws=4000,target_accept=0.95")
    add("--quick", action="store_true", help="check one method by importance sampling, not NUTS")
    add("--out", type=Path, metavar="FILE", help="the page (default: NAME.html; none if --quick)")

    fit = command("fit", "fit a classifier, and print its parameters")
    _add_source(fit)
    add = fit.add_mutually_exclusive_group().add_argument
    add("--nuts", metavar="SETTINGS", help="fit by NUTS, as in report")
    add("--inference", metavar="NAME", help="such as laplace or nuts (default: auto)")
    fit.add_argument("--save", type=Path, metavar="FILE", help="keep the fit, for predict")

    predict = command("predict", "give each row of a table its class and probabilities")
    add = predict.add_argument
    add("saved", type=Path, metavar="SAVED", help="a file from fit --save")
    add("table", type=Path, metavar="TABLE", help="a CSV, TSV, xlsx, Parquet or Stata file")
    add("--out", type=Path, metavar="FILE", help="a table to write (default: CSV on the screen)")
    add("--keep", type=_names, metavar="A,B", help="columns to copy over, such as identifiers")
    add("--intervals", action="store_true", help="add the 95%% interval of each probability")
    _add_table_options(predict, choose_columns=False)

    add = command("lesson", "write an illustrated lesson on linear classifiers").add_argument
    add("--out", type=Path, metavar="FILE", help="default: lesson.html")
    add("--figures", type=Path, metavar="DIR", help="also write each figure into this folder")
    return parser


def _add_source(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "source",
        metavar="SOURCE",
        help="an example data set, such as wdbc, iris or challenger; a CSV, TSV, xlsx, Parquet "
        "or Stata file; or a worked model's Python file",
    )
    models = f"{', '.join(MODELS)} (default: {DEFAULT_MODEL})"
    add("--model", choices=MODELS, metavar="NAME", help=models)
    add(
        "--prior",
        choices=("auto", "weak", "evidence"),
        help="a regression's prior: weak has a fixed scale, and evidence takes it from the data",
    )
    add("--formula", metavar="TEXT", help="a regression, such as 'low ~ age * smoke + C(race)'")
    add("--order", type=_names, metavar="A,B", help="an ordinal model's levels, from the lowest")
    add("--weights", metavar="COLUMN", help="a column that says how many times each row counts")
    add("--positive", metavar="LABEL", help="model this class against the rest")
    add(
        "--missing",
        choices=("error", "indicator"),
        help="indicator lets a regression fit and score rows that have missing values",
    )
    add("--seed", type=partial(_whole, 0), default=0, metavar="N", help="default: %(default)s")
    _add_table_options(parser, choose_columns=True)


def _add_table_options(parser: argparse.ArgumentParser, choose_columns: bool) -> None:
    add = parser.add_argument_group("reading tables").add_argument
    if choose_columns:
        add("--target", metavar="COLUMN", help="the column of classes")
        add("--features", type=_names, metavar="A,B", help="columns to use (default: the rest)")
        add("--ignore", type=_names, metavar="A,B", help="columns to leave out")
    add("--drop-missing", action="store_true", help="drop rows that have missing values")
    add("--na", type=_cells, metavar="A,B", help="the marks of a missing value, or '' for none")
    add("--keep-case", action="store_true", help="keep labels such as AA and Aa apart")
    add("--merge-case", action="store_true", help="read labels such as Red and red as one")
    add("--sep", type=_separator, metavar="CHAR", help="what separates cells, such as ';' or tab")
    add("--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark, '.' or ','")
    add("--header-row", type=partial(_whole, 1), metavar="N", help="the row of names, from 1")
    add("--no-header", dest="header", action="store_false", help="name the columns x0, x1, ...")
    add("--sheet", metavar="NAME", help="a workbook's sheet, by name or by number from 1")
    add("--encoding", metavar="NAME", help="the text encoding (default: UTF-8)")


def _cells(text: str) -> list[str]:
    (cells,) = csv.reader([text.replace("\n", " ")], skipinitialspace=True)
    return list(dict.fromkeys(cell.strip() for cell in cells))


def _names(text: str) -> list[str]:
    if not (names := [*filter(None, _cells(text))]):
        raise argparse.ArgumentTypeError("give one or more names, separated by commas")
    return names


def _whole(least: int, text: str) -> int:
    if not (text.isdecimal() and int(text) >= least):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from {least} up")
    return int(text)


def _separator(text: str) -> str:
    sep = {"tab": "\t", "\\t": "\t", "space": " "}.get(text, text)
    if len(sep) != 1 or not sep.isascii() or sep in '"\r\n':
        raise argparse.ArgumentTypeError(f"{text!r} is not one character such as ';', or tab")
    return sep
