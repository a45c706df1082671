"""An index page over several reports."""

from collections.abc import Iterable

from bayeslin.comparison.findings import Findings
from bayeslin.report.caveats import why_inconclusive
from bayeslin.report.pages import render
from bayeslin.report.tables import ReportTable, verdicts_of


def gallery_page(reports: Iterable[tuple[str, str, Findings]]) -> str:
    """Each report is its page's address, its worked model's docstring, and what was found."""
    exhibits = []
    for page, about, findings in reports:
        title, _, lesson = about.partition("\n")
        verdicts = ReportTable(
            f"Each method, as fitted, against {findings.reference.phrase}.",
            ["method", *findings.questions()],
            [[fit.record.title, *verdicts_of(fit)] for fit in findings.trials],
        )
        doubt = why_inconclusive(findings, verdicts)
        exhibits.append((page, title.rstrip("."), lesson.strip(), verdicts, doubt))
    return render("gallery.html", title="Worked models", exhibits=exhibits)
