"""The cheapest method that holds on these data, from a ladder of steps for the model."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from sklearn.exceptions import ConvergenceWarning

from bayeslin._util.arrays import Seed
from bayeslin._util.formatting import capital
from bayeslin._util.messages import HeldWarning, holding_warnings, warn
from bayeslin.inference import tolerances
from bayeslin.inference.base import Fit, Method, NotApplicableError

# An error that is only estimated must be under this share of each tolerance.
WELL_INSIDE = 0.6


class Assessment(NamedTuple):
    """Whether a fit is within the default tolerances of the truth, and a clause that says why."""

    holds: bool
    reason: str


def by_estimates(errors: Iterable[tuple[str, float]], most: float = WELL_INSIDE) -> Assessment:
    """From each kind of error in its tolerances. None is asked for after one that is too large."""
    found = []
    for what, share in errors:
        if not share <= most:
            near = ", which is too near it for an estimate" if share <= 1 else ""
            error = tolerances.in_words(share) + near
            return Assessment(False, f"its estimated error in {what} is {error}")
        found.append((share, what))
    share, what = max(found)
    return Assessment(
        True, f"its largest estimated error, in {what}, is {tolerances.in_words(share)}"
    )


class LadderStep(NamedTuple):
    """`assess` is asked only of a fit that converged without a warning."""

    method: Method
    assess: Callable[[Fit], Assessment]
    # In place of the method's own, where steps share their work.
    fit: Callable[[], Fit] | None = None


class Ladder(NamedTuple):
    """A model, its steps from the cheapest, and what the user can do if none of them holds."""

    model: Any
    steps: list[LadderStep]
    remedy: str = "Use a narrower prior, or a long run such as inference=NUTS(draws=20000)."


class _Attempt(NamedTuple):
    method: Method
    fit: Fit
    assessment: Assessment
    warnings: list[HeldWarning]


@dataclass(frozen=True)
class Auto(Method[Ladder]):
    """Climbs a model's ladder. The fit that it returns names the method, and says why."""

    name = title = "auto"
    phrase = "the automatic choice"
    is_choice = True

    def fit(
        self, ladder: Ladder, random_state: Seed, to_sample: Callable[[], Ladder] | None = None
    ) -> Fit:
        """`to_sample` gives the same posterior in another form, if the samplers are reached."""

        def steps() -> Iterator[tuple[LadderStep, Any]]:
            yield from ((step, ladder.model) for step in ladder.steps if not step.method.is_sampler)
            if any(step.method.is_sampler for step in ladder.steps):
                own = to_sample() if to_sample else ladder
                yield from ((step, own.model) for step in own.steps if step.method.is_sampler)

        # The same data give the same fit, whichever step is reached.
        attempts = _climb(steps(), 0 if random_state is None else random_state)
        kept = next((one for one in reversed(attempts) if one.fit.converged), attempts[-1])
        for message, category in kept.warnings:
            warn(message, category)
        if kept.assessment.holds:
            choice = f"Chose {kept.method.phrase}: {kept.assessment.reason}."
        else:
            choice = (
                f"No method is shown to be within the default tolerances. Kept "
                f"{kept.method.phrase}, though {kept.assessment.reason}."
            )
            warn(f"inference='auto': {choice} {ladder.remedy}", ConvergenceWarning)
        for one in attempts:
            if one is not kept:
                is_same = one.method.phrase == kept.method.phrase
                other = "Another run" if is_same else capital(one.method.phrase)
                choice += f" {other} fell short: {one.assessment.reason}."
        # NUTS gives no evidence, so the closest fit that has one lends it.
        fits = [one.fit for one in attempts if one.fit.converged] + [kept.fit]
        evidences = [fit.log_evidence for fit in fits if fit.log_evidence is not None]
        return replace(
            kept.fit,
            log_evidence=evidences[-1] if evidences else None,
            setup_seconds=sum(one.fit.setup_seconds for one in attempts),
            method=kept.method,
            choice=choice,
        )


def _climb(steps: Iterable[tuple[LadderStep, Any]], seed: Seed) -> list[_Attempt]:
    """Try each step that applies, up to the first that holds. Their warnings are held back."""
    attempts, refusal = [], NotApplicableError("inference='auto' has no method for this model.")
    for (method, assess, own_fit), description in steps:
        if method.obstacle(description):
            continue
        try:
            with holding_warnings() as held:
                fit = own_fit() if own_fit else method.fit(description, seed)
        except NotApplicableError as error:
            refusal = error
            continue
        if held:
            # A warning's first sentence gives the cause, and the rest a remedy.
            cause = held[0].message.split(". ")[0].removesuffix(".")
            assessment = Assessment(False, f'its fit warned "{cause}"')
        else:
            assessment = assess(fit) if fit.converged else Assessment(False, "it did not converge")
        attempts.append(_Attempt(method, fit, assessment, held))
        if assessment.holds:
            break
    if not attempts:
        raise refusal
    return attempts
