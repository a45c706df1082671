"""The reference: PyMC's model under the No-U-Turn sampler, in whitened coordinates."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from numbers import Real

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from bayeslin._util.arrays import Array, Seed, generator, name_array
from bayeslin._util.messages import check_count, listing, warn
from bayeslin.inference.base import Fit, Method
from bayeslin.inference.density import Density
from bayeslin.inference.laplace import gaussian_at
from bayeslin.inference.model import Description, Target, Whitening, twin_of
from bayeslin.inference.modes import Modes, squared_distance
from bayeslin.inference.posterior import GaussianPosterior, SampledPosterior
from bayeslin.inference.samplers import SAMPLERS, Run, RunSettings, Starts


@dataclass(frozen=True, kw_only=True)
class NUTS(Method[Description]):
    """Settings for the No-U-Turn sampler, to pass as `inference=` or as `compare`'s `reference=`.

    A run whose diagnostics fail gives a `ConvergenceWarning` with the cause and the remedy. Under
    a `StudentTPrior` the posterior may have several modes, and chains start at each heavy one.

    Parameters
    ----------
    draws : int, default=1000
        The draws kept from each chain.
    tune : int, optional
        The warm-up steps of each chain, which are discarded. The default is 200 with `whiten`,
        and 1,000 without.
    chains : int, default=4
        The number of chains. R-hat needs two or more.
    sampler : {"nutpie", "pymc"}, default="nutpie"
        nutpie is the faster, and runs the chains side by side. PyMC's own sampler runs them one
        after another.
    whiten : bool, default=True
        Whether the chains move in coordinates where the Laplace fit is a standard normal. That
        change is linear, so it alters the speed and not the posterior.
    target_accept : float, default=0.8
        The acceptance rate that tuning aims for. Closer to 1, steps are shorter and diverge less.
    progress : bool, default=True
        Whether to report progress on standard error.

    Attributes
    ----------
    tuning_steps : int
        `tune`, or its default.

    Examples
    --------
    >>> import bayeslin as bl
    >>> X, y = bl.datasets.load("challenger")
    >>> nuts = bl.NUTS(draws=2000, target_accept=0.9, progress=False)
    >>> fit = bl.LogisticRegression(inference=nuts, random_state=0).fit(X, y)
    >>> fit.posterior_.draws.shape
    (4, 2000, 2)
    >>> fit.converged_
    True
    """

    draws: int = 1000
    tune: int | None = None
    chains: int = 4
    sampler: str = "nutpie"
    whiten: bool = True
    target_accept: float = 0.8
    progress: bool = True

    name = "nuts"
    title = phrase = "NUTS"
    is_sampler = True

    def __post_init__(self) -> None:
        check_count("NUTS's draws", self.draws, 4)
        check_count("NUTS's tune", self.tuning_steps, 1)
        check_count("NUTS's chains", self.chains, 1)
        if not (isinstance(self.target_accept, Real) and 0 < self.target_accept < 1):
            raise ValueError(
                f"NUTS's target_accept must lie between 0 and 1, not {self.target_accept!r}."
            )
        if self.sampler not in SAMPLERS:
            raise ValueError(
                f"NUTS has no sampler={self.sampler!r}. Choose from {listing(SAMPLERS)}."
            )

    @property
    def tuning_steps(self) -> int:
        if self.tune is not None:
            return self.tune
        return 200 if self.whiten else 1000

    def fit(self, description: Description, random_state: Seed) -> Fit:
        rng, factors = generator(random_state), description.factors()

        def sample(whitening: Whitening, chains: int) -> Run:
            # The twin is imported only now, as part of the setup that the sampler times.
            def target() -> Target:
                return twin_of(description).target(description, whitening)

            seed = int(rng.integers(2**31))
            return run_chains(replace(self, chains=chains), target, seed)

        if coordinates := description.own_coordinates(self.whiten):
            z, stats, seconds, gradients = sample(coordinates, self.chains)
            fit = Fit(coordinates.posterior(z, stats), iterations=self.draws)
            return replace(fit, setup_seconds=seconds, gradients=gradients)
        searched = [self._search(factor) for factor in factors]
        frames = [self._frames(*pair) for pair in zip(factors, searched, strict=True)]
        # Chains start about z = 0, so those that start elsewhere get coordinates of their own.
        groups = min(max(map(len, frames)), self.chains)
        runs = []
        for group, chains in enumerate([self.chains - groups + 1] + [1] * (groups - 1)):
            whitening = [own[group % len(own)] for own in frames]
            run = sample(whitening, chains)
            runs.append(run._replace(draws=_unwhiten(run.draws, whitening)))
        draws = np.concatenate([run.draws for run in runs])
        stats = {name: np.concatenate([run.stats[name] for run in runs]) for name in runs[0].stats}
        names = name_array(name for factor in factors for name in factor.names)
        posterior = SampledPosterior(names, draws, stats)
        # A regression is its own only factor.
        crossed = searched[0] is None or _warn_unless_crossed(factors[0], searched[0], posterior)
        return Fit(
            posterior,
            converged=crossed,
            iterations=self.draws,
            setup_seconds=sum(run.setup_seconds for run in runs),
            gradients=runs[0].gradients if groups == 1 else None,
        )

    def _search(self, factor: Density) -> Modes | None:
        if self.whiten or factor.may_be_multimodal:
            return factor.modes(factor.quick_mode())
        return None

    def _frames(self, factor: Density, modes: Modes | None) -> list[GaussianPosterior]:
        """A centre and a root for each place where chains should start, the likeliest first."""
        size = len(factor.names)
        if modes is None:
            return [GaussianPosterior(factor.names, factor.start(), np.eye(size))]
        frames = [gaussian_at(mode, factor.names)[0] for mode in modes.holding()]
        # A chain that comes in from far away may meet mass that the search did not.
        for start in modes.starts:
            if all(squared_distance(mode, start) > 4 * size for mode in modes.found):
                frames.append(replace(frames[0], centre=start))
        return frames if self.whiten else [replace(own, root=np.eye(size)) for own in frames]


def run_chains(nuts: NUTS, target: Callable[[], Target], seed: int, starts: Starts = None) -> Run:
    own = nuts.draws, nuts.tuning_steps, nuts.chains, nuts.target_accept, nuts.progress
    return SAMPLERS[nuts.sampler](target, RunSettings(*own), seed, starts)


def _warn_unless_crossed(density: Density, modes: Modes, chains: SampledPosterior) -> bool:
    """Return whether every chain visited the modes in proportion, or else warn."""
    mixture = modes.visited_by(density, chains)
    if not ((second := mixture and mixture.second_mode()) and second.missed):
        return True
    warn(
        f"{second}. NUTS's chains seldom cross between them, so its draws do not weigh them "
        f"rightly. {second.remedy}",
        ConvergenceWarning,
    )
    return False


def _unwhiten(z: Array, whitening: Sequence[GaussianPosterior]) -> Array:
    ends = np.cumsum([len(gaussian.names) for gaussian in whitening])
    pieces = zip(np.split(z, ends[:-1], axis=-1), whitening, strict=True)
    return np.concatenate([g.centre + piece @ g.root.T for piece, g in pieces], axis=-1)
