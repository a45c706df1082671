"""What `compare` and `check` return: verdicts and tables, and the way to their text and plots.

Showing a result is the one place where this package reaches up, to `report`. Those imports wait
until they are needed, since Matplotlib and ArviZ's plots take seconds to load.
"""

from collections.abc import Callable, Mapping
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pandas as pd

from bayeslin._util.files import PathLike, check_destination, write_text
from bayeslin._util.formatting import printable
from bayeslin.comparison.findings import Findings, Trial
from bayeslin.comparison.references import GivenSampling, ImportanceSampling, NutsSampling
from bayeslin.inference.agreement.verdicts import Verdict
from bayeslin.inference.diagnostics import Diagnostics

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def _report(module: str) -> Any:
    return import_module(f"bayeslin.report.{module}")


class Result(Findings):
    """The tables, text, page and plots that a comparison and a check share."""

    def __repr__(self) -> str:
        return _report("answer").Answer(self).as_text()

    def __str__(self) -> str:
        return printable(repr(self))

    def _repr_html_(self) -> str:
        return _report("answer").Answer(self).as_html()

    @cached_property
    def coefficients(self) -> pd.DataFrame:
        """A row per parameter of each fit. `shift` is in the reference's sds."""
        return self._by_method(Trial.coefficient_table)

    @cached_property
    def quantities(self) -> pd.DataFrame:
        """A row per quantity of each fit. It is empty if no quantities were given."""
        return self._by_method(Trial.quantity_table)

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """A row per predictive of each fit. `flipped` is the share of rows that change class."""
        return self._by_method(Trial.prediction_table)

    def _by_method(self, table: Callable[[Trial], pd.DataFrame]) -> pd.DataFrame:
        if not self.records:
            return pd.DataFrame(index=pd.Index([], name="method"))
        return pd.concat({trial.label: table(trial) for trial in self.trials}, names=["method"])

    def to_html(
        self,
        path: PathLike,
        *,
        title: str | None = None,
        about: str | None = None,
        data_code: str | None = None,
    ) -> None:
        """Write the report, as one HTML file that needs no other.

        Parameters
        ----------
        path : str or path-like
            The file is either written whole or left as it was.
        title : str, optional
            Opens the heading. The default is the classifier's name.
        about : str, optional
            Plain text on the data, with blank lines between paragraphs.
        data_code : str, optional
            Python source that defines X and y, and any other data that were given. It opens the
            code that repeats this result, and may use `bl`.
        """
        check_destination(path)
        write_text(path, _report("document").report_page(self, title, about, data_code))

    def _figures(self, module: str) -> Any:
        """A module of figures that draw the fits, or a ValueError if there is no fit to draw."""
        self.trial()
        if self.subject.lacks:
            raise ValueError(f"There is nothing to draw: {self.subject.lacks}.")
        return _report(f"figures.{module}")

    def plot_forest(self) -> "Figure":
        """A forest plot of each fit, in the reference's sds. A wide model shows its worst."""
        return self._figures("parameters").forest(self)

    def plot_parameter_gaps(self) -> "Figure":
        """Every parameter's shift against its sd ratio, with the tolerances as a box."""
        return self._figures("parameters").gaps(self)

    def plot_marginals(self) -> "Figure":
        """Each fit's density over the reference's draws, for the worst parameters."""
        return self._figures("parameters").marginals(self)

    def plot_pair(self, method: str | None = None) -> "Figure":
        """The reference's draws of a fit's two worst parameters, under that fit's ellipses.

        `method` is a fit's label. The default is the first.
        """
        return self._figures("parameters").pair(self.trial(method))

    def plot_predictions(self) -> "Figure":
        """Each predictive's gap from the reference, row by row."""
        return self._figures("predictions").against_reference(self)

    def plot_error_steps(self, method: str | None = None) -> "Figure":
        """The worst rows' probabilities at each step from the plug-in to the reference.

        `method` is a fit's label. The default is the first.
        """
        return self._figures("predictions").error_steps(self.trial(method))

    def plot_contours(self) -> "Figure":
        """Probability contours over two features, or curves over one, before any pipeline."""
        return self._figures("surfaces").contours(self)

    def plot_calibration(self) -> "Figure":
        """Forecast against observed frequency on the test rows. It needs `y_test`."""
        return self._figures("predictions").calibration(self)


class Comparison(Result):
    """What `compare` returns: verdicts, the tables behind them, plots and a report.

    Printing it gives the answer in words. Each `plot_*` method returns a Matplotlib `Figure`, or
    raises a ValueError that says why it does not apply. Members not listed here are internal.

    Attributes
    ----------
    coefficients : DataFrame
        A row per method and parameter. `shift` is the fit's mean less NUTS's, in NUTS sds, and
        `lower_shift` and `upper_shift` are the same for the ends of its 95% interval. `sd_ratio`
        is its sd over NUTS's. Each has its Monte Carlo standard error, `*_mcse`.
    quantities : DataFrame
        The same, with a row per method and quantity.
    predictions : DataFrame
        A row per method and predictive: the largest and mean gaps in probability, and the share
        of rows that change class.
    diagnostics : dict
        NUTS's worst `r_hat`, `ess_bulk` and `ess_tail`, its `divergences`, and `trusted`.
    fits : dict
        The fitted estimators by label, with the reference under "nuts". For a PyMC model, each
        is a dict of draws by variable, and a reference that was given is under "reference".

    Examples
    --------
    >>> import bayeslin as bl
    >>> X, y = bl.datasets.load("challenger")
    >>> result = bl.compare(bl.LogisticRegression(), X, y, methods=["ep"], random_state=0)
    >>> result.verdict("probabilities"), result.verdict("intervals")
    ('agrees', 'differs')
    >>> list(result.fits)
    ['ep', 'nuts']
    """

    refits = True

    def verdict(
        self, question: str, method: str | None = None, predictive: str | None = None
    ) -> Verdict:
        """Whether a method agrees with NUTS on one question.

        Parameters
        ----------
        question : {"coefficients", "intervals", "probabilities", "decisions", "quantities"}
            One that does not apply raises a ValueError that says why.
        method : str, optional
            A label of this comparison. The default is the first. What an "auto" estimator chose
            also answers to "auto".
        predictive : {"plugin", "probit", "integral"}, optional
            The default is the estimator's own.

        Returns
        -------
        {"agrees", "differs", "inconclusive"}
            The last where NUTS cannot be trusted, or its Monte Carlo error spans the tolerance.
        """
        return self.judge(question, method, predictive)

    @property
    def diagnostics(self) -> Diagnostics:
        """The worst value of each of NUTS's diagnostics, and whether they all pass."""
        return cast(NutsSampling | GivenSampling, self.sampling).diagnostics

    @property
    def fits(self) -> Mapping[str, Any]:
        """The fitted estimators by label, with the reference under "nuts"."""
        return self.subject.fits

    def plot_trace(self) -> "Figure":
        """ArviZ's trace plot of NUTS's chains, for the parameters that mix worst."""
        return _report("figures.chains").trace(self)

    def plot_energy(self) -> "Figure":
        """ArviZ's energy plot of NUTS's chains."""
        return _report("figures.chains").energy(self)

    def plot_cost(self) -> "Figure":
        """Each method's error against its time."""
        return self._figures("costs").error_against_time(self)

    def save(self, path: PathLike) -> None:
        """Write this comparison, with its data and draws, to a file that `bayeslin.load` reads.

        Quantities are kept by their values, and never by their functions.
        """
        from bayeslin.storage import save

        save(self, path)


class Check(Result):
    """What `check` returns: one fit's verdicts, and the figures that say how far to trust them.

    It prints, plots and writes its report as a `Comparison` does.

    Attributes
    ----------
    coefficients, quantities, predictions : DataFrame
        As in a `Comparison`, without the level for the method.
    trusted : bool
        Whether the weighted draws stand for the posterior. If not, `faults` says why, and every
        verdict is "inconclusive".
    pareto_k : float
        The shape of the weights' tail. `pareto_k_range` holds it under nine seeds in ten.
    ess : float
        How many independent draws the `draws` weighted ones are worth.
    log_evidence, log_evidence_error : float
        The true ln evidence and its standard error, or NaN where the draws cannot be trusted.
    method, predictive : str
        Those of the fit.
    """

    refits = False

    def verdict(self, question: str, predictive: str | None = None) -> Verdict:
        """Whether the fit agrees with the true posterior, as in `Comparison.verdict`."""
        return self.judge(question, None, predictive)

    def _by_method(self, table: Callable[[Trial], pd.DataFrame]) -> pd.DataFrame:
        return table(self.trial())

    @property
    def _weights(self) -> ImportanceSampling:
        return cast(ImportanceSampling, self.sampling)

    method = property(lambda self: self.lead)
    predictive = property(lambda self: self.records[self.lead].predictive)
    faults = property(lambda self: tuple(self.sampling.faults))
    pareto_k = property(lambda self: self._weights.pareto_k)
    pareto_k_range = property(lambda self: self._weights.pareto_k_range)
    ess = property(lambda self: self._weights.ess)
    draws = property(lambda self: self._weights.draws)
    log_evidence = property(lambda self: (self.sampling.log_evidence or (np.nan, np.nan))[0])
    log_evidence_error = property(lambda self: (self.sampling.log_evidence or (np.nan, np.nan))[1])
