"""Gaussian classes (§4.2.2): from rows and a prior to a generative model."""

from dataclasses import replace

import numpy as np

from bayeslin._util.arrays import Array, name_array
from bayeslin._util.messages import listing
from bayeslin.data.batches import warn_of_no_spread
from bayeslin.data.training import Training
from bayeslin.generative.factors import ClassProbabilities
from bayeslin.generative.families.distributions import refuse_large_matrices
from bayeslin.generative.families.normal import Normal
from bayeslin.generative.families.priors import (
    DEFAULT_KAPPA,
    WIDTH,
    NormalInverseWishart,
    default_kappa,
    setting,
    variance_share,
    wishart_scale,
)
from bayeslin.generative.families.sufficient_statistics import ScatterMatrices
from bayeslin.generative.families.wishart import NormalWishartDistribution
from bayeslin.generative.gaussian_factor import GaussianFactor
from bayeslin.generative.model import (
    GenerativeModel,
    Submodel,
    joint_model,
    refuse_overflow,
    total_by_blocks,
)
from bayeslin.generative.naive_bayes_factor import NaiveBayesFactor
from bayeslin.generative.naive_bayes_model import describe


def describe_gaussians(
    training: Training,
    shares: ClassProbabilities,
    prior: NormalInverseWishart | None,
    covariance: str,
) -> GenerativeModel:
    """The model with a "shared", "separate" or "diagonal" Σ. A `prior` of None is the default."""
    classes, names = len(shares.labels), name_array(training.columns.names)
    if covariance == "diagonal":
        # That is naive Bayes with the normal family.
        family, columns = Normal(prior=prior or "auto"), np.arange(len(names))[:, None]
        features = NaiveBayesFactor(shares.labels, family, columns, names[columns])
        return describe(training, shares, [features])

    shared = covariance == "shared"
    sums = scatter_of(training, shared)
    centre, scale = sums.overall()
    if training.more_to_come:
        warn_of_no_spread(list(names[scale == 0]) if prior is None else [])
        scale = np.where(scale > 0, scale, 1.0)
    kept = scale > 0
    whole = GaussianFactor(
        shares.labels, None, np.flatnonzero(kept), names[kept], centre[kept], scale[kept]
    )
    sums, means = sums if kept.all() else sums.only(kept), classes if shared else 1
    law, words = _given(prior, whole, kept, means) if prior else _default(whole, sums, means)
    parts = [whole] if shared else [replace(whole, alone=k) for k in range(classes)]
    submodels = [Submodel.of(part, sums, law) for part in parts if kept.any()]
    whose = "one covariance for all classes" if shared else "a covariance of its own"
    likelihood = f"Each class is Gaussian, with its own mean and {whose}."
    return joint_model(training, shares, submodels, likelihood, f"{words}.")


def scatter_of(training: Training, shared: bool) -> ScatterMatrices:
    """The class means and scatter matrices, in one pass over X."""
    classes, names = len(training.classes), name_array(training.columns.names)
    shape = (1 if shared else classes, len(names), len(names))
    remedy = "Use covariance='diagonal', or fewer columns."
    refuse_large_matrices(*shape[:2], "The covariance of these columns", remedy)
    sums = total_by_blocks(
        training.rows,
        lambda block: ScatterMatrices.of(block.X, None, block, classes, shape),
        least=min(4 * len(names), 2048) * classes,
    )
    with np.errstate(over="ignore", invalid="ignore"):
        refuse_overflow(np.isfinite(sums.overall()[1]), names)
    return sums


def _default(
    part: GaussianFactor, sums: ScatterMatrices, means: int
) -> tuple[NormalWishartDistribution, str]:
    """The prior on Σ and so many `means`, in standardised units, and the same in words."""
    d, share = len(part.columns), variance_share(sums)
    kappa = default_kappa(sums, part.scale, share).min(initial=DEFAULT_KAPPA)
    words = (
        f"Normal-inverse-Wishart, centred on the columns' means with kappa = {kappa:.3g}, "
        f"df = {d + 2} and scale = their variances / {WIDTH:g}"
    )
    if (narrowed := part.column_names[share < 1]).size:
        words += f", or less where a class is far narrower than its column: {listing(narrowed)}"
    # With d + 2 degrees of freedom, Σ has a mean, which is the scale.
    settings = np.zeros((means, d)), np.full(means, kappa), np.diag(share) / WIDTH, d + 2
    return NormalWishartDistribution(*settings), words


def _given(
    prior: NormalInverseWishart, part: GaussianFactor, kept: Array, means: int
) -> tuple[NormalWishartDistribution, str]:
    """The same for the user's prior, over the kept columns."""
    mean = setting(prior, "mean", len(kept), positive=False)[kept]
    scale, df = wishart_scale(prior, len(kept)), float(setting(prior, "df")[0])
    if df <= len(kept) - 1:
        raise ValueError(f"The prior's df must be above {len(kept) - 1} for {len(kept)} columns.")
    scale = np.diag(scale[kept]) if scale.ndim == 1 else scale[np.ix_(kept, kept)]
    law = NormalWishartDistribution(
        centre=np.tile((mean - part.centre) / part.scale, (means, 1)),
        kappa=setting(prior, "kappa").repeat(means),
        scale=scale / part.scale / part.scale[:, None],
        # The marginal of an inverse-Wishart has a degree of freedom less for each column less.
        df=df - int((~kept).sum()),
    )
    return law, repr(prior)
