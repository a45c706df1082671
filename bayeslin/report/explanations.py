"""The causes of a difference, in sentences. Each carries the figure that backs it."""

from collections.abc import Iterator
from typing import NamedTuple

from bayeslin.agreement.causes import ROWS_PER_PARAMETER, SURE, Causes, Support
from bayeslin.agreement.findings import Findings
from bayeslin.report import wording as say


class Point(NamedTuple):
    """A few words in bold, the sentences behind them, and perhaps a line of code."""

    head: str
    text: str
    code: str = ""


def explain(findings: Findings, method: str, briefly: bool = False) -> list[Point]:
    """Why `method` differs. `briefly` keeps to what is wrong with the fit itself."""
    questions = [("coefficients", None)] + [
        (question, predictive)
        for question in ("probabilities", "decisions")
        for predictive in say.featured(findings, method)
    ]
    if all(findings.verdict(q, method, predictive) != "differs" for q, predictive in questions):
        return []
    if not findings.measured[method].sound:
        text = f"{say.capital(say.name(method))} stopped short, so its gaps may be due to that."
        return [Point("No convergence", text)]
    causes, fit = Causes(findings, method), findings._classifier(method)
    if fit._method.name == "exact" and findings.verdict("coefficients", method) == "differs":
        text = "An exact posterior has no error of its own. Repeat the run with another seed."
        return [Point("Probably NUTS's error", text)]
    points = [*_modes(causes), *_centre(causes), *_spread(causes), *_plugin(causes)]
    if not (briefly and points):
        points += _shape(causes)
    misshapen = causes.skew or causes.not_gaussian
    if not briefly and (misshapen or fit._method.is_point):
        support = Support.of(findings)
        points += [*(_separation(support) if misshapen else ()), *_few_rows(support)]
    if not briefly or causes.formula_to_blame:
        points += _formula(causes)
    if not (briefly and points):
        points += _decisions(causes)
    unexplained = "None of the causes that this report measures accounts for the gap."
    return points or [Point("No single cause", unexplained)]


def _modes(causes: Causes) -> Iterator[Point]:
    if causes.several_modes and (found := causes.findings._second_mode):
        yield Point(
            "One peak of several",
            f"{say.capital(say.name(causes.label))} sees only the peak that it climbed, and "
            f"{found.visited:.0%} of NUTS's draws lie about another.",
        )


def _centre(causes: Causes) -> Iterator[Point]:
    findings, who = causes.findings, say.name(causes.label)
    if not (causes.skew or causes.differs("shift") or causes.centre_moves_probabilities):
        return
    fit = findings._classifier(causes.label)
    found, centre = causes.lopsidedness, say.centre(findings)
    which = say.parameter(findings, found.parameter)
    side = "below" if found.shift > 0 else "above"
    effect = _effect(causes, "mean", "with_mean") if causes.centre_moves_probabilities else ""
    if causes.skew:
        yield Point(
            "Skew",
            f"{say.capital(who)} is centred on the posterior's peak, its mode. This posterior is "
            f"lopsided, so its mode is not its {centre}: for {which}, {found.beyond:.0%} of NUTS's "
            f"draws lie {side} the mode, where a symmetric posterior would have half.{effect}",
        )
    elif getattr(fit._predictor, "on_edge", False):
        yield Point(
            "An estimate on the edge",
            f"{say.capital(who)} sets a probability or a rate to zero, so it puts {which} "
            "at the very end of its scale. The prior keeps the posterior away from there.",
        )
    else:
        ignores = fit._method.name == "mle"
        how = " uses no prior and stops at the likelihood's peak. It" * ignores
        yield Point(
            "A shifted centre",
            f"{say.capital(who)}{how} puts {which} {abs(found.shift):.2f} NUTS sds from the "
            f"posterior's {centre}, with {found.beyond:.0%} of NUTS's draws {side} it.{effect}",
        )


def _spread(causes: Causes) -> Iterator[Point]:
    if not (causes.differs("sd_ratio") or causes.spread_moves_probabilities):
        return
    findings = causes.findings
    table = findings.coefficients.loc[causes.label]
    low, high = table["sd_ratio"].min(), table["sd_ratio"].max()
    sds = (
        f"{say.capital(say.name(causes.label))} has sds from {low:.2f} to {high:.2f} times NUTS's."
    )
    if causes.differs("sd_ratio") and 1 - low > high - 1:
        head = "Too narrow"
        sds += (
            " It is surer than the data allow: one of its 95% intervals holds only "
            f"{table['coverage'].min():.0%} of NUTS's draws."
        )
    else:
        head = "Too wide" if causes.differs("sd_ratio") else "The wrong covariance"
    if causes.spread_moves_probabilities:
        sds += _effect(causes, "covariance", "with_covariance")
    yield Point(head, sds)


def _shape(causes: Causes) -> Iterator[Point]:
    if (found := causes.repairs) is None:
        return
    if causes.not_gaussian:
        yield Point(
            "Not a Gaussian",
            "The right mean and covariance would not mend this. The Gaussian with NUTS's own "
            f"leaves a probability off by {say.probability(found.with_both)}"
            f"{say.among(causes.findings, found.rows)}, also past the tolerance.",
        )
    elif causes.both_move_probabilities and not (
        causes.centre_moves_probabilities or causes.spread_moves_probabilities
    ):
        effect = _effect(causes, "mean and covariance", "with_both")
        yield Point("Centre and spread together", f"Neither alone explains the gap.{effect}")


def _effect(causes: Causes, part: str, repair: str) -> str:
    found = causes.repairs
    assert found is not None
    before, after = map(say.probability, (found.as_fitted, getattr(found, repair)))
    return (
        f" Give the same Gaussian NUTS's {part}, and its largest probability gap falls from "
        f"{before} to {after}{say.among(causes.findings, found.rows)}."
    )


def _plugin(causes: Causes) -> Iterator[Point]:
    findings = causes.findings
    is_used = findings.measured[causes.label].predictive == "plugin"
    if not (is_used and causes.differs("probability", "plugin")):
        return
    left = causes.plugin_gap_at_mean
    if left > findings.tolerances.probability:
        yield Point(
            "No averaging",
            "The plug-in predicts from one value of the parameters, as if that were certain. "
            f"Even at NUTS's own mean it would be off by up to {say.probability(left)}.",
        )
    else:
        yield Point(
            "The point, not the plug-in",
            f"At NUTS's own mean the plug-in would be off by only {say.probability(left)}, so its "
            f"gap of {say.probability(causes.gap('plugin'))} comes from where it is centred.",
        )


def _separation(support: Support) -> Iterator[Point]:
    rows = say.counted(support.rows, "training row")
    parameters = say.counted(support.parameters, "free parameter")
    doubt = (
        f"{say.count(support.in_doubt)} are in any doubt (under {SURE:.0%} for their likeliest "
        f"class), and those must fix {parameters}"
    )
    if support.separation is not None:
        how = f"classifies all {rows} correctly"
        if not support.separation.complete:
            how = f"makes no error on part of the {rows}, such as one whole class or category"
        yield Point(
            "Separation",
            f"Some linear boundary {how}. The data then rule out small weights but never large "
            "ones, which only the prior holds back. That gives the posterior a long tail on one "
            "side.",
        )
    elif support.nearly_separated:
        yield Point(
            "Near-separation",
            f"The boundary misclassifies only {say.count(support.misclassified)} of the {rows}. "
            f"Only {doubt}. Such data limit large weights much less than small ones.",
        )


def _few_rows(support: Support) -> Iterator[Point]:
    if support.few_rows:
        rows = say.counted(support.rows, "training row")
        counts = f"There are {rows} for {say.counted(support.parameters, 'free parameter')}"
        if support.is_regression:
            weights = say.counted(support.parameters // (support.classes - 1), "weight")
            rarest = say.counted(support.rarest, "row")
            counts = f"The smallest class has {rarest}, and a boundary has {weights}"
        yield Point(
            "Few rows per parameter",
            f"{counts}: {say.significant(support.rows_per_parameter, 2)} rows each, where the "
            f"usual rule of thumb asks for {ROWS_PER_PARAMETER}. More rows would make the "
            "posterior narrower and more nearly Gaussian.",
        )


def _formula(causes: Causes) -> Iterator[Point]:
    if causes.formula_gap is None or not causes.differs("probability", "probit"):
        return
    formula, own = say.formula(causes.findings), say.probability(causes.formula_gap)
    total, integral = causes.gap("probit"), causes.gap("integral")
    if causes.formula_to_blame:
        yield Point(
            f"The {formula} itself",
            f"It strays up to {own} from the integral that it stands for. With that integral, the "
            f"largest gap from NUTS is {say.probability(integral)}, not {say.probability(total)}.",
        )
        return
    strays = (
        "is exact for a Gaussian"
        if causes.formula_gap < 1e-6
        else (f"strays at most {own} from the integral that it stands for")
    )
    text = f"It {strays}, and that integral is itself {say.probability(integral)} from NUTS."
    plugin = causes.gap("plugin")
    if plugin < integral * 0.8 and causes.plugin_gap_at_mean > plugin and causes.skew:
        text += (
            f" The plain plug-in comes closer ({say.probability(plugin)}) only because two errors "
            "partly cancel: it is centred off the mean, and it ignores the spread. At NUTS's own "
            f"mean it would be off by {say.probability(causes.plugin_gap_at_mean)}."
        )
    slight = causes.formula_gap < total / 4
    yield Point(f"Not {'' if slight else 'mainly '}the {formula}", text)


def _decisions(causes: Causes) -> Iterator[Point]:
    findings = causes.findings
    for predictive in say.featured(findings, causes.label):
        if findings.verdict("decisions", causes.label, predictive) == "differs":
            gaps = findings._prediction_gaps(causes.label, predictive)
            surest, widest = gaps.reference.value[gaps.flips].max(), gaps.gap[gaps.flips].max()
            yield Point(
                "Close calls" if surest < 0.6 else "Changed decisions",
                f"On the rows that change class, NUTS gives its own choice at most {surest:.2f}, "
                f"and the probabilities differ by up to {say.probability(widest)}.",
            )
            return
