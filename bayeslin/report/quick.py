"""How a check without MCMC shows itself: as text and as a small page."""

import textwrap
from typing import NamedTuple

from bayeslin.agreement.checked import Checked
from bayeslin.agreement.verdicts import QUESTIONS, Judgement, Verdict
from bayeslin.files import PathLike, write_text
from bayeslin.report.wording import joined, limit, with_error

_MOST_ROWS = 40


class _Answer(NamedTuple):
    question: str
    verdict: Verdict
    reasons: list[str]


class Check(Checked):
    """What `check` returns: three verdicts, and the figures that say how far to trust them."""

    def __repr__(self) -> str:
        lines = [self._heading()]
        for question, verdict, reasons in self._answers():
            lead = f"  {question:<15}{verdict:<14}"
            for reason in reasons or [""]:
                lines += textwrap.wrap(
                    reason, 100, initial_indent=lead, subsequent_indent=" " * len(lead)
                ) or [lead.rstrip()]
                lead = " " * len(lead)
        notes = (*self._notes(), *self._on_closed_form(), self._advice())
        return "\n".join([*lines, *(textwrap.fill(note, 100) for note in notes)])

    def to_html(
        self,
        path: PathLike,
        *,
        title: str | None = None,
        about: str | None = None,
        data_code: str | None = None,
    ) -> None:
        """Write a page that needs no other file. `about` and `data_code` describe the data."""
        from bayeslin.report.pages import render

        page = render(
            "check.html",
            title=title or "A check without MCMC",
            heading=self._heading(),
            summary=self._summary(),
            closed_form=self._on_closed_form(),
            answers=self._answers(),
            advice=self._advice(),
            notes=self._notes(),
            parameters=self._parameter_table() if self.trusted else None,
            statements=self._statements,
            about=about,
            data_code=data_code,
        )
        write_text(path, page)

    def _heading(self) -> str:
        return (
            f"The {self.method!r} fit and its {self.predictive!r} predictive against the true "
            "posterior, by importance sampling"
        )

    def _summary(self) -> str:
        verdicts = {question: self.verdict(question) for question in QUESTIONS}
        if differing := [question for question in QUESTIONS if verdicts[question] == "differs"]:
            return f"This fit differs from the true posterior on {joined(differing)}."
        if "inconclusive" in verdicts.values():
            return "This check cannot say whether the fit is good enough."
        return "This fit agrees with the true posterior on all three questions."

    def _on_closed_form(self) -> list[str]:
        """The book's predictive, where the fit has it and predicts with another."""
        if not self.trusted or self.predictive == "probit" or "probit" not in self._predictions:
            return []
        (worst,) = self._judgements("probabilities", "probit")
        return [
            f"With the 'probit' predictive, the worst probability is off by {worst.gap:.3f} "
            f"({worst.verdict}), and the verdict on decisions is "
            f"{self.verdict('decisions', 'probit')!r}."
        ]

    def _answers(self) -> list[_Answer]:
        return [
            _Answer(
                question,
                self.verdict(question),
                [self._reason(found) for found in self._judgements(question) if self.trusted],
            )
            for question in QUESTIONS
        ]

    def _reason(self, found: Judgement) -> str:
        centre, spread = ("median", "spread") if self.robust else ("mean", "sd")
        wording, form = {
            "shift": (f"The worst {centre} is off by {{}} {spread}s", ".2f"),
            "sd_ratio": (f"The worst {spread} is off by {{}}", ".1%"),
            "probability": ("The worst probability is off by {}", ".3f"),
            "flipped": ("{} of rows change class", ".1%"),
        }[found.measure]
        gap, low, high = (format(figure, form) for figure in (found.gap, found.low, found.high))
        where = ""
        if found.worst is not None:
            by_row = found.measure == "probability"
            place = f"row {self._positions[found.worst]}" if by_row else self._names[found.worst]
            where = f", at {place}"
        return f"{wording.format(gap)}{where} ({low} to {high}; tolerance {limit(found)})."

    def _notes(self) -> list[str]:
        low, high = self.pareto_k_range
        notes = [
            f"Pareto k̂ is {self.pareto_k:.2f} ({low:.2f} to {high:.2f} across seeds), and "
            f"{self.draws:,} draws are worth {self.ess:,.0f}."
        ]
        if self.trusted:
            own = self._own_log_evidence
            notes.append(
                f"The true ln evidence is {with_error(self.log_evidence, self.log_evidence_error)}"
                + ("." if own is None else f", and the fit gives {own:.2f}.")
            )
        if self.robust:
            notes.append(
                "The posterior may have no variance, so medians stand in for means, and the "
                "spread is half the central 68% interval."
            )
        return notes

    def _advice(self) -> str:
        verdicts = {self.verdict(question) for question in QUESTIONS}
        if not self.trusted:
            return f"No verdict, since {' and '.join(self.faults)}. Use bayeslin.compare."
        if "differs" in verdicts and all(
            self.verdict(question, "integral") == "agrees" for question in QUESTIONS
        ):
            return "The fault is the predictive's. With predictive='integral' this fit agrees."
        if "differs" in verdicts and self._ep_may_help:
            return "Refit with inference='ep', which is usually much closer, and check that."
        if "differs" in verdicts:
            return "Where that gap matters, refit with inference='nuts'."
        if "inconclusive" in verdicts:
            return "A gap is too near its tolerance to call. bayeslin.compare may settle it."
        return "This fit is good enough on all three questions."

    def _parameter_table(self) -> dict[str, object]:
        table = self.coefficients
        worst = table.iloc[(-table["shift"].abs().to_numpy()).argsort()[:_MOST_ROWS]]
        centre, spread = ("median", "spread") if self.robust else ("mean", "sd")
        shown = (
            "Parameters" if len(worst) == len(table) else f"{len(worst)} of {len(table)} parameters"
        )
        return {
            "caption": f"{shown}, largest shift first. ± is one Monte Carlo standard error.",
            "columns": [
                *("parameter", centre, f"true {centre}", f"true {spread}"),
                *(f"shift in {spread}s", f"{spread} ratio"),
            ],
            "labels": 1,
            "rows": [
                [
                    name,
                    *(f"{row[column]:.4g}" for column in ("mean", "true_mean", "true_sd")),
                    *(
                        f"{row[gap]:.2f} ± {row[f'{gap}_mcse']:.2f}"
                        for gap in ("shift", "sd_ratio")
                    ),
                ]
                for name, row in worst.iterrows()
            ],
        }
