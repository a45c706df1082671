"""How a comparison shows itself: as text, as plots and as a page.

Matplotlib and ArviZ's plots are imported only when something is drawn.
"""

from typing import TYPE_CHECKING

from bayeslin.agreement.findings import Findings
from bayeslin.files import PathLike, check_destination, write_text
from bayeslin.report.answer import Answer, headline
from bayeslin.report.pages import render

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Presented(Findings):
    """A plot's `method` is a label of this comparison, and by default the first."""

    def __repr__(self) -> str:
        return Answer.of(self).as_text()

    def _repr_html_(self) -> str:
        return render("notebook.html", answer=Answer.of(self))

    def _headline(self) -> str:
        """The first method's three verdicts, in one plain sentence."""
        return headline(self)

    def to_html(
        self,
        path: PathLike,
        *,
        title: str | None = None,
        about: str | None = None,
        data_code: str | None = None,
    ) -> None:
        """Write the report, as one HTML file that needs no other.

        `about` is plain text on the data. `data_code` is Python source that defines X and y, and
        X_test, y_test and sample_weight if they were given. It opens the code that repeats this
        comparison, and may use `bl`.
        """
        check_destination(path)
        from bayeslin.report.document import report_page

        write_text(path, report_page(self, title, about, data_code))

    def plot_trace(self) -> "Figure":
        """ArviZ's trace plot of the reference's chains, for the parameters that mix worst."""
        from bayeslin.report.figures.chains import trace

        return trace(self)

    def plot_energy(self) -> "Figure":
        """ArviZ's energy plot of the reference's chains."""
        from bayeslin.report.figures.chains import energy

        return energy(self)

    def plot_forest(self) -> "Figure":
        """ArviZ's forest plot of every method, in NUTS sds. A wide model shows its worst."""
        from bayeslin.report.figures.parameters import forest

        return forest(self)

    def plot_parameter_gaps(self) -> "Figure":
        """Every parameter's shift against its sd ratio, with the tolerances as a box."""
        from bayeslin.report.figures.parameters import gaps

        return gaps(self)

    def plot_marginals(self) -> "Figure":
        """Every method's density over NUTS's draws, for the first method's worst parameters."""
        from bayeslin.report.figures.parameters import marginals

        return marginals(self)

    def plot_pair(self, method: str | None = None) -> "Figure":
        """NUTS's draws of the method's two worst parameters, under its ellipses."""
        from bayeslin.report.figures.parameters import pair

        return pair(self, self._label(method))

    def plot_predictions(self) -> "Figure":
        """Each predictive's gap from NUTS, row by row."""
        from bayeslin.report.figures.predictions import against_nuts

        return against_nuts(self)

    def plot_error_steps(self, method: str | None = None) -> "Figure":
        """The worst rows' probabilities at each step from the plug-in to NUTS."""
        from bayeslin.report.figures.predictions import error_steps

        return error_steps(self, self._label(method))

    def plot_contours(self) -> "Figure":
        """Probability contours over two features, or curves over one, before any pipeline."""
        from bayeslin.report.figures.surfaces import contours

        return contours(self)

    def plot_calibration(self) -> "Figure":
        """Forecast against observed frequency on the test rows. It needs `y_test`."""
        from bayeslin.report.figures.predictions import calibration

        return calibration(self)

    def plot_cost(self) -> "Figure":
        """Each method's error against its time."""
        from bayeslin.report.figures.costs import error_against_time

        return error_against_time(self)
