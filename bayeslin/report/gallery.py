"""An index page over several reports."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from bayeslin.agreement.findings import Findings
from bayeslin.agreement.verdicts import QUESTIONS, Verdict
from bayeslin.report.pages import render


@dataclass(frozen=True)
class Exhibit:
    page: str
    title: str
    lesson: str
    verdicts: Mapping[str, Sequence[Verdict]]

    @classmethod
    def of(cls, findings: Findings, page: str, about: str) -> Self:
        """`about` is a worked model's docstring: a title, and then what the model teaches."""
        title, _, lesson = about.partition("\n")
        verdicts = {
            method: [findings.verdict(question, method) for question in QUESTIONS]
            for method in findings._methods
        }
        return cls(page, title.rstrip("."), lesson.strip(), verdicts)


def gallery_page(exhibits: Sequence[Exhibit]) -> str:
    return render("gallery.html", title="Worked models", exhibits=exhibits, questions=QUESTIONS)
