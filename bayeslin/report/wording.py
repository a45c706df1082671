"""The words and number formats that a report uses everywhere."""

from collections.abc import Iterable

import numpy as np

from bayeslin.agreement.findings import REFERENCE, Findings
from bayeslin.agreement.verdicts import Judgement
from bayeslin.likelihoods.probit import Probit

# In a table or a legend, and in a sentence.
_METHODS = {
    "nuts": ("NUTS", "NUTS"),
    "second nuts": ("second NUTS", "the second NUTS run"),
    "laplace": ("Laplace", "Laplace"),
    "ep": ("EP", "EP"),
    "variational": ("variational", "the variational fit"),
    "exact": ("exact", "the exact fit"),
    "auto": ("closed form", "the closed form"),
    "mle": ("MLE", "maximum likelihood"),
    "map": ("MAP", "MAP"),
}
PREDICTIVES = {"plugin": "plug-in", "probit": "probit", "integral": "integral"}
_MEANINGS = {
    "plugin": "The plug-in predicts from the centre of the posterior alone.",
    "probit": "The probit predictive averages over a Gaussian posterior by the {formula}.",
    "integral": "The integral predictive averages over the fit's posterior with no short cut.",
}


def tag(method: str) -> str:
    return _METHODS[method][0] if method in _METHODS else method


def name(method: str) -> str:
    return _METHODS[method][1] if method in _METHODS else f"the fit {quoted(method)}"


def name_with(method: str, predictive: str) -> str:
    return f"{name(method)} with the {PREDICTIVES[predictive]} predictive"


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def quoted(text: object) -> str:
    return f"“{text}”"


def joined(items: Iterable[str]) -> str:
    *first, last = items
    return f"{', '.join(first)} and {last}" if first else last


def count(number: float) -> str:
    """Rows can be weighted, so a count need not be whole."""
    return f"{number:,.0f}" if number >= 100 or number == round(number) else f"{number:.3g}"


def counted(number: float, noun: str) -> str:
    return f"{count(number)} {noun}{'' if number == 1 else 's'}"


def fixed(value: float, places: int = 2, sign: str = "") -> str:
    return "n/a" if np.isnan(value) else f"{value:{sign}z.{places}f}"


def significant(value: float, digits: int = 3) -> str:
    if np.isnan(value):
        return "n/a"
    return (
        np.format_float_positional(value, digits, False, False, "-")
        if (1e-4 <= abs(value) < 1e7)
        else f"{value:.{digits}g}"
    )


def probability(value: float) -> str:
    return f"{value:.3f}" if value >= 0.001 or value == 0 else significant(value, 1)


def with_error(value: float, error: float, places: int = 2, sign: str = "") -> str:
    """`value ± error`, with one more place if the error would otherwise read as zero."""
    places += bool(0 < error < 0.5 * 10.0**-places)
    return f"{fixed(value, places, sign)} ± {fixed(error, places)}"


def percent(share: float) -> str:
    if not np.isfinite(share):
        return "n/a"
    return f"{significant(100 * share, 2 if abs(share) < 0.1 else 3)}%"


def seconds(value: float, unit: str = "seconds") -> str:
    figure = significant(max(value, 0), 2)
    return f"{'1.0' if figure == '1' else figure} {unit}"


_UNITS = {
    "shift": lambda value: f"{fixed(value)} NUTS sds",
    "sd_ratio": percent,
    "probability": probability,
    "flipped": percent,
}
_SUBJECTS = {
    "shift": "shift",
    "sd_ratio": "error in an sd",
    "probability": "probability gap",
    "flipped": "share of changed decisions",
}


def amount(judgement: Judgement, value: float) -> str:
    """`value` in the units of the judgement's gap."""
    return _UNITS[judgement.measure](value)


def limit(judgement: Judgement) -> str:
    is_share = _UNITS[judgement.measure] is percent
    return f"{100 * judgement.tolerance:g}%" if is_share else f"{judgement.tolerance:g}"


def subject(judgement: Judgement) -> str:
    return "largest " * (judgement.worst is not None) + _SUBJECTS[judgement.measure]


def nuts_seconds(findings: Findings) -> float:
    """The last run's time, less the share of any draws that served only the verdicts."""
    first, last = findings.runs[0], findings.runs[-1]
    share = (first.draws + last.tuning_steps) / (last.draws + last.tuning_steps)
    return share * findings.measured[REFERENCE].seconds


def nuts_time(findings: Findings) -> str:
    first = findings.runs[0]
    about = "about " * (findings.runs[-1].draws > first.draws)
    return f"{about}{seconds(nuts_seconds(findings))} for {first.chains * first.draws:,} draws"


def centre(findings: Findings) -> str:
    return "median" if findings.robust else "mean"


def formula(findings: Findings) -> str:
    """What the "probit" predictive is for this likelihood."""
    likelihood = getattr(findings._classifier(REFERENCE)._predictor, "likelihood", None)
    return "probit formula" if isinstance(likelihood, Probit) else "κ formula"


def meaning(findings: Findings, predictive: str) -> str:
    return _MEANINGS[predictive].format(formula=formula(findings))


def rows(findings: Findings) -> str:
    """The rows on which predictions are compared."""
    kind = "test" if findings.test else "training"
    return counted(findings._compared.weights.sum(), f"{kind} row")


def among(findings: Findings, examined: int) -> str:
    """A note on a figure that was measured on only some of the rows."""
    if examined == len(findings._compared.weights):
        return ""
    return f" (measured on {examined:,} of the rows, the worst among them)"


def parameter(findings: Findings, place: int | None) -> str:
    return quoted(findings._classifier(REFERENCE).posterior_.names[place])


def featured(findings: Findings, method: str) -> list[str]:
    """The predictives that a report leads with: the probit if there is one, and the fit's own."""
    found = findings.measured[method]
    return [p for p in dict.fromkeys(["probit", found.predictive]) if p in found.probabilities]
