"""The causes of a difference, in sentences. Each carries the figure that backs it."""

from collections.abc import Iterator

from bayeslin._util import formatting as fmt
from bayeslin._util.formatting import Note
from bayeslin.comparison.causes import Causes
from bayeslin.comparison.findings import Findings
from bayeslin.report import wording as say


def explain(findings: Findings, label: str, briefly: bool = False) -> list[Note]:
    """Why a fit differs. `briefly` keeps to what is wrong with the fit itself."""
    record, causes = findings.records[label], Causes(findings, label)
    asked = findings.questions(label)
    verdicts = (findings.judge(q, label, p) for q in asked for p in record.featured)
    # Without a trusted reference only the modes' masses show a difference, and caveats give those.
    if findings.subject.lacks or "differs" not in verdicts or not findings.trusted:
        return []
    if not record.sound:
        text = f"{fmt.capital(record.phrase)} stopped short, so its gaps may be due to that."
        return [Note("No convergence", text)]
    if record.method.is_exact and findings.judge("coefficients", label) == "differs":
        text = "An exact posterior has no error of its own. Repeat the run with another seed."
        return [Note(f"Probably {findings.sampling.sampler}'s error", text)]
    notes = [*_modes(causes), *_centre(causes), *_spread(causes), *_plugin(causes)]
    if not (causes.skew or causes.differs("shift") or causes.differs("sd_ratio")):
        notes += _tails(causes)
    notes += findings.subject.notes_on_fit(record, findings.reference)
    if not (briefly and notes):
        notes += _shape(causes)
    misshapen = causes.skew or causes.not_gaussian or causes.differs("interval")
    if not briefly and (misshapen or record.is_point):
        notes += findings.subject.notes_on_data(findings.reference, misshapen)
    if not briefly or causes.formula_to_blame:
        notes += _formula(causes)
    if not (briefly and notes):
        notes += [*_decisions(causes), *([] if notes else _quantities(causes))]
    unexplained = "None of the causes that this report measures accounts for the gap."
    return notes or [Note("No single cause", unexplained)]


def _modes(causes: Causes) -> Iterator[Note]:
    if causes.several_modes and (found := causes.findings.second_mode):
        yield Note(
            "One mode of several",
            f"{fmt.capital(causes.record.phrase)} sees only the mode that it climbed, and "
            f"{found.visited:.0%} of {causes.findings.reference.phrase}'s draws lie about another.",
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
    draws = f"{found.beyond:.0%} of {findings.reference.phrase}'s draws"
    effect = _effect(causes, "mean")
    if causes.skew and not found.shows_skew:
        note = Note(
            "A mode away from the mean",
            f"{who} is centred on the mode of all the parameters together, and {draws} of "
            f"{which} lie {side} it. That parameter alone is nearly symmetric: the posterior's "
            f"skew lies in combinations of parameters, and moves the mode in each.{effect}",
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
    table, reference = causes.findings.coefficient_table(causes.label), causes.findings.reference
    low, high = table["sd_ratio"].min(), table["sd_ratio"].max()
    who = fmt.capital(causes.record.phrase)
    sds = f"{who} has sds from {low:.2f} to {high:.2f} times {reference.phrase}'s."
    if causes.differs("sd_ratio") and 1 - low > high - 1:
        head = "Too narrow"
        sds += (
            " It is surer than the data allow: one of its 95% intervals holds only "
            f"{table['coverage'].min():.0%} of {reference.phrase}'s draws."
        )
    else:
        head = "Too wide" if causes.differs("sd_ratio") else "The wrong covariance"
    worst = int(abs(table["sd_ratio"] - 1).argmax())
    yield Note(head, sds + _effect(causes, "covariance"), parameter=worst)


def _tails(causes: Causes) -> Iterator[Note]:
    """For a fit whose centres and spreads are not shown to be wrong."""
    if not causes.differs("interval"):
        return
    findings, gaps = causes.findings, causes.findings.interval_gaps(causes.label)
    j = gaps.judgements(findings.tolerances)[0].shown.worst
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
    if causes.not_gaussian:
        cancel = (
            f" The mean alone does better ({fmt.probability(found.with_mean)}) only because two "
            "errors partly cancel: the fit's own covariance, and the Gaussian's shape."
        )
        yield Note(
            "Not a Gaussian",
            "The right mean and covariance would not mend this. The Gaussian with "
            f"{causes.findings.reference.phrase}'s own leaves a probability off by "
            f"{fmt.probability(found.with_both)}{say.among(causes.findings, found.rows)}, also "
            f"past the tolerance.{cancel if causes.spread_hides_shape else ''}",
        )
    elif not (causes.is_mended_by("mean") or causes.is_mended_by("covariance")) and (
        effect := _effect(causes, "both")
    ):
        yield Note("Centre and spread together", f"Neither alone explains the gap.{effect}")


def _effect(causes: Causes, part: str) -> str:
    """What that part of the reference does for the probabilities, if it mends them."""
    if not ((found := causes.repairs) and causes.is_mended_by(part)):
        return ""
    before, after = map(fmt.probability, (found.as_fitted, getattr(found, f"with_{part}")))
    part = part.replace("both", "mean and covariance")
    return (
        f" Give the same Gaussian {causes.findings.reference.phrase}'s {part}, and its largest "
        f"probability gap falls from {before} to {after}{say.among(causes.findings, found.rows)}."
    )


def _plugin(causes: Causes) -> Iterator[Note]:
    if not (causes.record.predictive == "plugin" and causes.differs("probability", "plugin")):
        return
    mean = f"{causes.findings.reference.phrase}'s own mean"
    left = fmt.probability(causes.plugin_gap_at_mean)
    if causes.needs_averaging:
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
    total, integral = causes.gap("probit"), causes.gap("integral")
    truth = causes.findings.reference.phrase
    if causes.formula_to_blame:
        yield Note(
            f"The {formula} itself",
            f"It strays up to {own} from the integral that it stands for. With that integral, the "
            f"largest gap from {truth} is {fmt.probability(integral)}, not "
            f"{fmt.probability(total)}.",
        )
        return
    strays = (
        "is exact for a Gaussian"
        if causes.formula_gap < 1e-6
        else f"strays at most {own} from the integral that it stands for"
    )
    text = f"It {strays}, and that integral is itself {fmt.probability(integral)} from {truth}."
    plugin = causes.gap("plugin")
    if plugin < 0.8 * min(integral, causes.plugin_gap_at_mean) and causes.skew:
        text += (
            f" The plain plug-in comes closer ({fmt.probability(plugin)}) only because two errors "
            f"partly cancel: it is centred off the mean, and it ignores the spread. At {truth}'s "
            f"own mean it would be off by {fmt.probability(causes.plugin_gap_at_mean)}."
        )
    slight = causes.formula_gap < total / 4
    yield Note(f"Not {'' if slight else 'mainly '}the {formula}", text)


def _decisions(causes: Causes) -> Iterator[Note]:
    findings = causes.findings
    for predictive in causes.record.featured if causes.record.probabilities else ():
        if findings.judge("decisions", causes.label, predictive) == "differs":
            gaps = findings.prediction_gaps(causes.label, predictive)
            truth, widest = gaps.reference.value[gaps.flips], gaps.gap[gaps.flips].max()
            if gaps.threshold == 0.5:
                is_close, sureness = truth.max() < 0.6, f"its own choice at most {truth.max():.2f}"
            else:
                distance = abs(truth[:, 1] - gaps.threshold).max()
                is_close = distance < min(gaps.threshold, 1 - gaps.threshold) / 5
                sureness = f"probabilities within {fmt.probability(distance)} of the threshold"
            yield Note(
                "Close calls" if is_close else "Changed decisions",
                f"On the rows that change class, {findings.reference.phrase} gives {sureness}, "
                f"and the probabilities differ by up to {fmt.probability(widest)}.",
            )
            return


def _quantities(causes: Causes) -> Iterator[Note]:
    findings, label = causes.findings, causes.label
    if "quantities" in findings.questions(label) and (
        findings.judge("quantities", label) == "differs" != findings.judge("coefficients", label)
    ):
        yield Note(
            "Errors that a quantity magnifies",
            "No single parameter is shown to be off. But a quantity also depends on how parameters "
            "vary together, and a curved one stretches a tail.",
        )
