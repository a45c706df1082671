"""The causes of a difference, in sentences. Each carries the figure that backs it."""

from collections.abc import Iterator

from bayeslin._util import formatting as fmt
from bayeslin._util.formatting import Note
from bayeslin.comparison.causes import EXPLAINED, Causes
from bayeslin.comparison.findings import Trial
from bayeslin.report import wording as say

# The share of a shift that a parameter's own skew must make, for its picture to show the cause.
_VISIBLE = 1 / 3


def explain(trial: Trial, briefly: bool = False) -> list[Note]:
    """Why a fit differs. `briefly` keeps to what is wrong with the fit itself."""
    findings, record, causes = trial.findings, trial.record, Causes(trial)
    # Without a trusted reference only the modes' masses show a difference, and caveats give those.
    if findings.subject.lacks or all(t.may_agree for t in trial.featured) or not findings.trusted:
        return []
    if not record.sound:
        text = f"{fmt.capital(record.phrase)} stopped short, so its gaps may be due to that."
        return [Note("No convergence", text)]
    if record.method.is_exact and trial.verdict("coefficients") == "differs":
        text = "An exact posterior has no error of its own. Repeat the run with another seed."
        return [Note(f"Probably {findings.sampling.sampler}'s error", text)]
    notes = [*_modes(causes), *_centre(causes), *_spread(causes), *_plugin(causes)]
    if not (causes.skew or causes.differs("shift") or causes.differs("sd_ratio")):
        notes += _tails(causes)
    notes += findings.subject.notes_on_fit(record)
    if not (briefly and notes):
        notes += _shape(causes)
    not_gaussian = causes.repairs is not None and causes.repairs.still_differs
    misshapen = causes.skew or not_gaussian or causes.differs("interval")
    if not briefly and (misshapen or record.is_point):
        notes += findings.subject.notes_on_data(findings.reference, misshapen)
    if not briefly or causes.formula_to_blame:
        notes += _formula(causes)
    if not (briefly and notes):
        notes += [*_decisions(causes), *([] if notes else _quantities(causes))]
    unexplained = "None of the causes that this report measures accounts for the gap."
    return notes or [Note("No single cause", unexplained)]


def _modes(causes: Causes) -> Iterator[Note]:
    if causes.is_at_mode and (found := causes.findings.second_mode):
        yield Note(
            "One mode of several",
            f"{fmt.capital(causes.record.phrase)} sees only the mode that it climbed, and "
            f"{found.visited:.0%} of {causes.truth}'s draws lie about another.",
            # The first parameter stands in for one that is not among those judged.
            parameter=int((causes.findings.names == found.name).argmax()),
        )


def _centre(causes: Causes) -> Iterator[Note]:
    if not (causes.skew or causes.differs("shift") or causes.is_mended_by("mean")):
        return
    findings, record, found = causes.findings, causes.record, causes.asymmetry
    who, centre = fmt.capital(record.phrase), say.centre(findings)
    which = say.parameter(findings, found.parameter)
    side = "below" if found.shift > 0 else "above"
    draws = f"{found.beyond:.0%} of {causes.truth}'s draws"
    effect = _effect(causes, "mean")
    if causes.skew and found.own_share <= _VISIBLE:
        note = Note(
            "A mode away from the mean",
            f"{who} is centred on the mode of all the parameters together, and {draws} of "
            f"{which} lie {side} it. Its own skew makes at most a third of this shift. The rest "
            f"is skew in combinations of parameters, which moves the mode in each.{effect}",
        )
    elif causes.skew:
        note = Note(
            "Skew",
            f"{who} is centred on the mode of a lopsided posterior, which is not its {centre}. "
            f"For {which}, {draws} lie {side} the mode, where a symmetric posterior would have "
            f"half.{effect}",
        )
    else:
        how = " uses no prior and stops at the likelihood's peak, which"
        how = "" if record.method.uses_prior else how
        note = record.predictor.note_on_centre(who, which) or Note(
            "A shifted centre",
            f"{who}{how} puts {which} {abs(found.shift):.2f} {say.sds(findings)} from the "
            f"posterior's {centre}, with {draws} {side} it.{effect}",
        )
    yield note._replace(parameter=found.parameter)


def _spread(causes: Causes) -> Iterator[Note]:
    if not (causes.differs("sd_ratio") or causes.is_mended_by("covariance")):
        return
    ratios, who = causes.parameters.sd_ratio, fmt.capital(causes.record.phrase)
    low, high = ratios.min(), ratios.max()
    sds = f"{who} has sds from {low:.2f} to {high:.2f} times {causes.truth}'s."
    if causes.differs("sd_ratio") and 1 - low > high - 1:
        # Another parameter's interval may hold fewer draws, only because it is shifted.
        head, held = "Too narrow", causes.coefficient_table()["coverage"].iloc[ratios.argmin()]
        sds += (
            " It is surer than the data allow: one of its 95% intervals holds only "
            f"{held:.0%} of {causes.truth}'s draws."
        )
    else:
        head = "Too wide" if causes.differs("sd_ratio") else "The wrong covariance"
    yield Note(head, sds + _effect(causes, "covariance"), parameter=int(abs(ratios - 1).argmax()))


def _tails(causes: Causes) -> Iterator[Note]:
    """For a fit whose centres and spreads are not shown to be wrong."""
    if not causes.differs("interval"):
        return
    findings, gaps = causes.findings, causes.intervals
    j = causes.measures["interval"].shown.worst
    own, true = (
        abs(ends.value[:, j] - marginals.centre[j]) / gaps.scale.spread[j]
        for ends, marginals in ((gaps.own, causes.record.marginals), (gaps.reference, gaps.scale))
    )
    yield Note(
        "The wrong tails",
        f"The true 95% interval of {say.parameter(findings, j)} reaches {true[0]:.2f} sds below "
        f"its {say.centre(findings)} and {true[1]:.2f} above. That of {causes.record.phrase} "
        f"reaches {own[0]:.2f} and {own[1]:.2f}.",
        parameter=j,
    )


def _shape(causes: Causes) -> Iterator[Note]:
    if (found := causes.repairs) is None:
        return
    if found.still_differs:
        mean, _, both = found.left.values()
        cancel = (
            f" The mean alone does better ({fmt.probability(mean)}) only because two "
            "errors partly cancel: the fit's own covariance, and the Gaussian's shape."
        )
        cancel = cancel if mean <= EXPLAINED * both else ""
        yield Note(
            "Not a Gaussian",
            "The right mean and covariance would not mend this. The Gaussian with "
            f"{causes.truth}'s own leaves a probability off by {fmt.probability(both)}"
            f"{say.among(causes)}, also past the tolerance.{cancel}",
        )
    elif [*filter(causes.is_mended_by, found.left)] == [together := "mean and covariance"]:
        text = f"Neither alone explains the gap.{_effect(causes, together)}"
        yield Note("Centre and spread together", text)


def _effect(causes: Causes, part: str) -> str:
    """What that part of the reference does for the probabilities, if it mends them."""
    if not ((found := causes.repairs) and causes.is_mended_by(part)):
        return ""
    before, after = map(fmt.probability, (found.as_fitted, found.left[part]))
    return (
        f" Give the same Gaussian {causes.truth}'s {part}, and its largest "
        f"probability gap falls from {before} to {after}{say.among(causes)}."
    )


def _plugin(causes: Causes) -> Iterator[Note]:
    if not (causes.record.predictive == "plugin" and causes.differs("probability", "plugin")):
        return
    mean, left = f"{causes.truth}'s own mean", fmt.probability(causes.plugin_gaps_at_mean.max())
    if (causes.plugin_gaps_at_mean > causes.rows.limits(causes.findings.tolerances)).any():
        yield Note(
            "No averaging",
            "The plug-in predicts from one value of the parameters, as if that were certain. "
            f"Even at {mean} it would be off by up to {left}.",
        )
    else:
        yield Note(
            "The point, not the plug-in",
            f"At {mean} the plug-in would be off by only {left}, so its gap of "
            f"{fmt.probability(causes.gap('plugin'))} comes from where it is centred.",
        )


def _formula(causes: Causes) -> Iterator[Note]:
    if causes.formula_gap is None or not causes.differs("probability", "probit"):
        return
    formula, own = say.formula(causes.findings), fmt.probability(causes.formula_gap)
    total, integral, truth = causes.gap("probit"), causes.gap("integral"), causes.truth
    if causes.formula_to_blame:
        yield Note(
            f"The {formula} itself",
            f"It strays up to {own} from the integral that it stands for. With that integral, the "
            f"largest gap from {truth} is {fmt.probability(integral)}, not "
            f"{fmt.probability(total)}.",
        )
        return
    strays = f"strays at most {own} from the integral that it stands for"
    strays = "is exact for a Gaussian" if causes.formula_gap < 1e-6 else strays
    text = f"It {strays}, and that integral is itself {fmt.probability(integral)} from {truth}."
    plugin, at_mean = causes.gap("plugin"), causes.plugin_gaps_at_mean.max()
    if plugin < 0.8 * min(integral, at_mean) and causes.skew:
        text += (
            f" The plain plug-in comes closer ({fmt.probability(plugin)}) only because two errors "
            f"partly cancel: it is centred off the mean, and it ignores the spread. At {truth}'s "
            f"own mean it would be off by {fmt.probability(at_mean)}."
        )
    slight = causes.formula_gap < total / 4
    yield Note(f"Not {'' if slight else 'mainly '}the {formula}", text)


def _decisions(causes: Causes) -> Iterator[Note]:
    for gaps in [t.rows for t in causes.featured if t.verdicts.get("decisions") == "differs"][:1]:
        truth, widest = gaps.reference.value[gaps.flips], gaps.gap[gaps.flips].max()
        if gaps.threshold == 0.5:
            is_close, sureness = truth.max() < 0.6, f"its own choice at most {truth.max():.2f}"
        else:
            distance = abs(truth[:, 1] - gaps.threshold).max()
            is_close = distance < min(gaps.threshold, 1 - gaps.threshold) / 5
            sureness = f"probabilities within {fmt.probability(distance)} of the threshold"
        yield Note(
            "Close calls" if is_close else "Changed decisions",
            f"On the rows that change class, {causes.truth} gives {sureness}, "
            f"and the probabilities differ by up to {fmt.probability(widest)}.",
        )


def _quantities(causes: Causes) -> Iterator[Note]:
    if causes.verdicts.get("quantities") == "differs" != causes.verdicts["coefficients"]:
        yield Note(
            "Errors that a quantity magnifies",
            "No single parameter is shown to be off. But a quantity also depends on how parameters "
            "vary together, and a curved one stretches a tail.",
        )
