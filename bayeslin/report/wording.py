"""The words in which a report speaks of fits, the reference and gaps."""

from bayeslin._util import formatting as fmt
from bayeslin.comparison.causes import Causes
from bayeslin.comparison.estimator_subject import COUNTS
from bayeslin.comparison.findings import Findings, Trial
from bayeslin.comparison.records import Record
from bayeslin.inference.agreement.verdicts import Judgement

MEANINGS = {
    "plugin": "The plug-in predicts from the centre of the posterior alone.",
    "probit": 'The {formula}, predictive="probit", averages over a Gaussian in closed form.',
    "integral": "The integral predictive averages over the fit's posterior with no short cut.",
}
_SUBJECTS = {
    "shift": "shift",
    "sd_ratio": "error in an sd",
    "interval": "error in an interval's end",
    "probability": "probability gap",
    "flipped": "share of changed decisions",
}
_SHARES = ("sd_ratio", "flipped")


def short(record: Record, predictive: str) -> str:
    """A predictive's name in a table or a plot. Plain "probit" would be read as the link."""
    names = {"plugin": "plug-in", "probit": record.predictor.traits.formula_name}
    return names.get(predictive, predictive)


def in_full(trial: Trial) -> str:
    name = short(trial.record, trial.predictive)
    return name if trial.predictive == "probit" else f"{name} predictive"


def name_with(trial: Trial) -> str:
    who = trial.record.phrase
    return f"{who} with the {in_full(trial)}" if trial.record.probabilities else who


def sds(findings: Findings) -> str:
    return f"{findings.sampling.adjective} sds"


def amount(findings: Findings, judgement: Judgement, value: float) -> str:
    """`value` in the units of the judgement's gap."""
    if judgement.measure == "probability":
        return fmt.probability(value)
    if judgement.measure in _SHARES:
        return fmt.percent(value)
    return f"{fmt.fixed(value)} {sds(findings)}"


def limit(judgement: Judgement) -> str:
    if judgement.measure in _SHARES:
        return f"{100 * judgement.tolerance:g}%"
    return fmt.significant(judgement.tolerance)


def subject(judgement: Judgement) -> str:
    return ("largest " if judgement.worst is not None else "") + _SUBJECTS[judgement.measure]


def worst(judgement: Judgement, thing: str) -> str:
    """What to call `judgement.shown`."""
    return f"The worst {thing}" + (" known well enough to judge" if judgement.proof else "")


def centre(findings: Findings) -> str:
    return "median" if findings.robust else "mean"


def formula(findings: Findings) -> str:
    """What the "probit" predictive is for this model."""
    return findings.reference.predictor.traits.formula_name


def meaning(findings: Findings, predictive: str) -> str:
    return MEANINGS[predictive].format(formula=formula(findings))


def rows(findings: Findings) -> str:
    """The rows on which predictions are compared."""
    noun = findings.rows.noun
    if COUNTS in findings.subject.statements:
        noun = noun.replace("row", "trial")
    elif (findings.rows.weights != 1).any():
        noun = f"weighted {noun}"
    return fmt.counted(findings.rows.weights.sum(), noun)


def among(causes: Causes) -> str:
    """A note on repairs that were measured on only some of the rows."""
    if not causes.repairs or causes.repairs.rows == len(causes.rows.weights):
        return ""
    return f" (measured on {causes.repairs.rows:,} of the rows, the worst among them)"


def parameter(findings: Findings, place: int | None) -> str:
    return fmt.quoted(findings.names[place])


def event(findings: Findings) -> str:
    """Of two classes, whose probability is modelled. Past two, nothing needs saying."""
    if findings.subject.rows is None or len(classes := findings.rows.classes) != 2:
        return ""
    if order := findings.subject.statements.get("Order"):
        return f"The order is {order}. Probabilities are those of {fmt.quoted(classes[1])}."
    if COUNTS in findings.subject.statements:
        return "The probability modelled is that of the formula's first count, here called 1."
    return f"The probability modelled is that of {fmt.quoted(classes[1])}."


def narrows_tolerance(findings: Findings) -> bool:
    """Whether a rare class makes any probability's tolerance less than the usual one."""
    if findings.subject.rows is None:
        return False
    limits = findings.trial().rows.limits(findings.tolerances)
    return bool(limits.min() < findings.tolerances.probability)
