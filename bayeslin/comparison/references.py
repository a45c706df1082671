"""The ways to the true posterior: NUTS, importance sampling or a user's draws, and their checks."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Self, TypeAlias

from bayeslin._util import formatting as fmt
from bayeslin._util.pickling import Stored
from bayeslin._util.source import Writer
from bayeslin.inference.diagnostics import MAX_R_HAT, MIN_ESS, Diagnostics, diagnose, faults
from bayeslin.inference.nuts import NUTS
from bayeslin.inference.posterior import SampledPosterior
from bayeslin.inference.psis import MAX_PARETO_K
from bayeslin.inference.weighted_posterior import WeightedPosterior, weight_faults

MAX_DRAWS = 16 * NUTS().draws
_ACCEPTANCE_TARGETS = (0.95, 0.99)
# Past this many draws per chain, sampling for longer is no remedy.
_MOST_ADVISED_DRAWS = 200_000
# What is checked, what was found, what is needed, and whether that passes.
Diagnostic: TypeAlias = tuple[str, str, str, bool]


class Cost(NamedTuple):
    seconds: float
    draws: int
    # Whether `seconds` is scaled down from a longer run.
    is_scaled: bool
    setup_seconds: float

    def __str__(self) -> str:
        about = "about " if self.is_scaled else ""
        return f"{about}{fmt.seconds(self.seconds)} for {self.draws:,} draws"


@dataclass(frozen=True, eq=False)
class Sampling(Stored, ABC):
    """How a reference's draws were made, in figures and in words."""

    # The true ln evidence and its standard error, where it can be had.
    log_evidence: tuple[float, float] | None

    sampler: ClassVar[str]
    # As in "NUTS sds" and "true sds".
    adjective: ClassVar[str]
    introduction: ClassVar[str]
    diagnostics_caption: ClassVar[str]

    @property
    @abstractmethod
    def faults(self) -> list[str]:
        """Why the draws cannot be trusted, if they cannot."""

    @abstractmethod
    def checks(self) -> list[Diagnostic]: ...

    @abstractmethod
    def summary(self) -> str:
        """Whether the draws can be trusted, and how they were made."""

    @abstractmethod
    def settings(self) -> str: ...

    def longer(self, factor: float) -> NUTS | None:
        """A `reference` with about `factor` times the draws, unless that is too many."""
        return None

    def repaired(self) -> NUTS | None:
        """The `reference` to compare against where this one failed. None is the default."""
        return None

    def for_fitting(self) -> NUTS:
        """The settings to fit by, where no approximation will do."""
        return NUTS()

    def as_given(self) -> NUTS | None:
        """The `reference` argument that repeats this."""
        return None

    def cost(self, seconds: float | None) -> Cost | None:
        """What it would cost to fit by this sampler, given the time of its last run."""
        return None


@dataclass(frozen=True, eq=False)
class NutsSampling(Sampling):
    # Every run, in order. The last is the one measured.
    runs: tuple[NUTS, ...]
    # Whether the user chose the settings, so that they were run as given.
    explicit: bool
    diagnostics: Diagnostics
    setup_seconds: float
    # The draws of each chain that were not timed, in a saved comparison that extended its chains.
    untimed_draws: int = 0

    sampler = adjective = "NUTS"
    introduction = "The yardstick is NUTS, a slow but accurate sampler."
    diagnostics_caption = (
        "The usual diagnostics, each for its worst parameter. ESS is the effective sample size: "
        "how many independent draws would tell as much."
    )

    @property
    def faults(self) -> list[str]:
        return faults(self.diagnostics)

    def next_run(self, in_doubt: bool) -> NUTS | None:
        """Settings that may settle what the last run left open, or None to stop."""
        last = self.runs[-1]
        if self.explicit:
            return None
        if self.diagnostics["divergences"]:
            # More draws would only bring more divergences.
            higher = [target for target in _ACCEPTANCE_TARGETS if target > last.target_accept]
            return replace(last, target_accept=higher[0], tune=500) if higher else None
        if not in_doubt or last.draws >= MAX_DRAWS:
            return None
        return replace(last, draws=min(4 * last.draws, MAX_DRAWS))

    def checks(self) -> list[Diagnostic]:
        return _chain_checks(self.diagnostics)

    def summary(self) -> str:
        found, last = self.diagnostics, self.runs[-1]
        ran = f"{fmt.counted(last.chains, 'chain')} of {last.draws:,} draws"
        if self.faults:
            return f"NUTS cannot be trusted after {ran}: {'; '.join(self.faults)}.{self._reruns()}"
        return (
            f"NUTS passes its checks after {ran}: R-hat is at most {found['r_hat']:.3f}, every "
            f"effective sample size is at least {min(found['ess_bulk'], found['ess_tail']):,.0f}, "
            f"and nothing diverged.{self._reruns()}"
        )

    def _reruns(self) -> str:
        first, last = self.runs[0], self.runs[-1]
        changes = []
        if last.target_accept > first.target_accept:
            rise = f"from {first.target_accept:g} to {last.target_accept:g}"
            changes.append(f"its acceptance target rose {rise} after divergences")
        if last.draws > first.draws:
            rise = f"from {first.draws:,} to {last.draws:,}"
            changes.append(f"its draws per chain rose {rise} to settle a verdict or a diagnostic")
        if not changes:
            return ""
        return f" It was run {len(self.runs)} times: {fmt.joined(changes)}. The last run counts."

    def settings(self) -> str:
        last = self.runs[-1]
        return (
            f"{Writer().write(last)}: {fmt.counted(last.chains, 'chain')} by {last.sampler}, each "
            f"of {last.tuning_steps:,} tuning steps and {last.draws:,} draws"
        )

    def longer(self, factor: float) -> NUTS | None:
        # The last run's other settings may be what kept it from diverging.
        return _with_draws(self.runs[-1], self.runs[-1].draws * factor)

    def repaired(self) -> NUTS:
        last, usual = self.runs[-1], NUTS()
        # Whatever care the last run took may be what kept it from diverging.
        draws, target = 4 * last.draws, max(last.target_accept, usual.target_accept)
        tune = last.tune if last.tuning_steps > usual.tuning_steps else None
        if self.diagnostics["divergences"]:
            draws, tune = last.draws, max(last.tuning_steps, 1000)
            target = round(max(0.95, 1 - (1 - last.target_accept) / 5), 6)
        draws = max(draws, usual.draws)
        return NUTS(draws=draws, tune=tune, sampler=last.sampler, target_accept=target)

    def for_fitting(self) -> NUTS:
        # Extra draws served the verdicts. The rest of the last run's settings served the sampler.
        return replace(self.runs[-1], draws=self.runs[0].draws)

    def as_given(self) -> NUTS | None:
        return self.runs[0] if self.explicit else None

    def cost(self, seconds: float | None) -> Cost | None:
        if seconds is None:
            return None
        first, last = self.runs[0], self.runs[-1]
        timed_draws = last.draws - self.untimed_draws
        share = (first.draws + last.tuning_steps) / (timed_draws + last.tuning_steps)
        return Cost(share * seconds, first.chains * first.draws, share < 1, self.setup_seconds)


def _with_draws(settings: NUTS, draws: float) -> NUTS | None:
    if draws > _MOST_ADVISED_DRAWS:
        return None
    return replace(settings, draws=int(float(f"{draws:.1g}")))


def _ess_check(what: str, value: float) -> Diagnostic:
    return what, f"{value:,.0f}", f"≥ {MIN_ESS}", value >= MIN_ESS


def _chain_checks(found: Diagnostics) -> list[Diagnostic]:
    r_hat, diverged = found["r_hat"], found["divergences"]
    return [
        ("R-hat: do the chains agree?", fmt.fixed(r_hat, 3), f"≤ {MAX_R_HAT}", r_hat <= MAX_R_HAT),
        _ess_check("Bulk ESS: draws' worth for a mean", found["ess_bulk"]),
        _ess_check("Tail ESS: the same for an interval", found["ess_tail"]),
        ("Divergences: steps that broke down", str(diverged), "0", not diverged),
    ]


@dataclass(frozen=True, eq=False)
class GivenSampling(Sampling):
    """Draws that the user brought. Independent ones have no chains, and an R-hat of 1."""

    chains: int
    draws: int
    diagnostics: Diagnostics

    sampler = "the reference"
    adjective = "reference"
    introduction = "The yardstick is a set of draws that you gave."
    diagnostics_caption = (
        "These checks are of the draws alone, and not of the model. ESS is the effective "
        "sample size: how many independent draws would tell as much."
    )

    @classmethod
    def of(cls, posterior: SampledPosterior | WeightedPosterior) -> Self:
        if isinstance(posterior, SampledPosterior):
            return cls(None, len(posterior.draws), len(posterior.pooled), diagnose(posterior))
        count = len(posterior.points)
        found = Diagnostics(
            r_hat=1.0, ess_bulk=count, ess_tail=count, divergences=0, trusted=count >= MIN_ESS
        )
        return cls(None, 0, count, found)

    @property
    def faults(self) -> list[str]:
        return faults(self.diagnostics)

    def checks(self) -> list[Diagnostic]:
        r_hat, bulk, tail, divergences = _chain_checks(self.diagnostics)
        # Draws may come without a record of divergences, so none is no pass.
        found = [r_hat, bulk, tail] if self.chains else [bulk]
        return [*found, divergences] if self.diagnostics["divergences"] else found

    def summary(self) -> str:
        if self.faults:
            return f"The reference cannot be trusted: {'; '.join(self.faults)}."
        return f"The reference, {self.settings()}, passes its checks."

    def settings(self) -> str:
        if self.chains:
            return f"your {self.draws:,} draws, read as {fmt.counted(self.chains, 'chain')}"
        return f"your {self.draws:,} independent draws"

    def longer(self, factor: float) -> NUTS | None:
        return _with_draws(NUTS(), self.draws * factor / NUTS().chains)

    def repaired(self) -> NUTS:
        return NUTS()


@dataclass(frozen=True, eq=False)
class ImportanceSampling(Sampling):
    # The shape of the weights' tail, and where it would fall under nine seeds in ten.
    pareto_k: float
    pareto_k_range: tuple[float, float]
    ess: float
    draws: int
    # Reasons for doubt that more draws would not remove.
    lasting_faults: tuple[str, ...]

    sampler = "importance sampling"
    adjective = "true"
    introduction = "The yardstick is the true posterior, found by importance sampling."
    diagnostics_caption = (
        "No Markov chain was run. Draws from a heavy-tailed distribution were weighted by the true "
        "posterior. ESS is the effective sample size: how many independent draws it is worth."
    )

    @property
    def faults(self) -> list[str]:
        return [*self.lasting_faults, *weight_faults(self.pareto_k_range[1], self.ess)]

    def checks(self) -> list[Diagnostic]:
        (low, high), what = self.pareto_k_range, "Pareto k̂: how heavy is the weights' tail?"
        tail = what, f"{low:.2f} to {high:.2f}", f"≤ {MAX_PARETO_K}", high <= MAX_PARETO_K
        return [tail, _ess_check("ESS: draws' worth", self.ess)]

    def summary(self) -> str:
        low, high = self.pareto_k_range
        state = "cannot be trusted" if self.faults else "passes its checks"
        return (
            f"Importance sampling {state}: Pareto k̂ is {self.pareto_k:.2f} ({low:.2f} to "
            f"{high:.2f} across seeds), and {self.draws:,} draws are worth {self.ess:,.0f}."
        )

    def settings(self) -> str:
        return f"Pareto-smoothed importance sampling, with {self.draws:,} draws"
