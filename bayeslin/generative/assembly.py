"""From a classifier's settings and rows to its generative model (§4.2): sums, and then priors."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bayeslin._util.arrays import BLOCK_CELLS, Array, is_rounding, name_array
from bayeslin._util.messages import listing, warn
from bayeslin.data.rows import Rows
from bayeslin.data.training import Training, check_left_out, warn_of_no_spread
from bayeslin.generative.factors import ClassProbabilities
from bayeslin.generative.families import priors
from bayeslin.generative.families.conjugate import DirichletDistribution
from bayeslin.generative.families.distributions import refuse_large_matrices, rows_of
from bayeslin.generative.families.gamma_beta import NonconjugateFamily
from bayeslin.generative.families.normal import Normal
from bayeslin.generative.families.poisson_exponential import Exponential, Poisson
from bayeslin.generative.families.priors import WIDTH, NormalInverseWishart, setting
from bayeslin.generative.families.sufficient_statistics import Moments, ScatterMatrices
from bayeslin.generative.families.wishart import NormalWishartDistribution
from bayeslin.generative.gaussian_factor import GaussianFactor
from bayeslin.generative.model import GenerativeModel, Submodel
from bayeslin.generative.naive_bayes_factor import NaiveBayesFactor
from bayeslin.generative.predictive import GenerativePredictor


def describe(
    training: Training, shares: ClassProbabilities, groups: Sequence[NaiveBayesFactor]
) -> GenerativeModel:
    """The model for these groups of features, less the columns that are constant or empty."""
    submodels, likelihoods, beliefs = [], [], []
    for features in groups:
        if not features.family.has_default_prior:
            levels = () if features.level_names is None else features.level_names
            for names in (features.column_names.ravel(), *features.column_names, *levels):
                priors.check_order(features.family.prior, names)
        sums = summarise(features, training)
        if not (kept := _informative(features, sums, training)).any():
            continue
        given, family, sums = features.family, features.family.adapted(sums, kept), sums.only(kept)
        part = replace(rows_of(features, kept), family=family, fewest_rows=float(sums.count.min()))
        if isinstance(family, Poisson | Exponential) and family.has_default_prior:
            part = replace(part, sums=sums)
        submodels.append(Submodel.of(part, sums, family.prior_for(sums)))
        columns, default = listing(part.column_names.ravel()), family.prior_type.__name__
        likelihoods.append(f"{family.name} for {columns}")
        prior = f"the default {default}" if given.has_default_prior else repr(given.prior)
        beliefs.append(f"{prior} for {columns}")
    likelihood = f"The features are independent within each class: {'; '.join(likelihoods)}."
    prior = f"In each class, {'; '.join(beliefs)}"
    return joint_model(training, shares, submodels, likelihood, prior)


def _informative(features: NaiveBayesFactor, sums: Any, training: Training) -> Array:
    """A mask of the features to keep. One that is constant stays if later batches may vary it."""
    varies, more_to_come = features.family.informative(sums), training.more_to_come
    if isinstance(features.family, NonconjugateFamily):
        with np.errstate(invalid="ignore"):  # An empty column has no average.
            return varies & ~_constant(features, sums, training.rows)
    if more_to_come and features.levels is None:
        seen = sums.count.sum(axis=0) > 0
        # A rate's default prior follows the later batches.
        if features.family.has_default_prior and isinstance(sums, Moments):
            warn_of_no_spread(list(features.column_names[seen & ~varies, 0]))
        return seen
    if features.are_flags and not more_to_come:
        # A number that never varies is left out, whether or not it is 0 or 1.
        outcomes: Any = features.family.likelihood(sums)
        return outcomes.counts.reshape(-1, len(varies), 2).any(axis=0).all(axis=1)
    return varies


def _constant(features: Any, sums: Any, rows: Rows) -> Array:
    """A mask of the constant features. One whose spread is only lost in rounding is refused."""
    family = features.family
    if not (is_even := family.likelihood(sums).unbounded().reshape(sums.count.shape)).any():
        return is_even[0]
    is_flat = family.dispersion(sums.overall()) < family.least_dispersion
    # A few rows may be close by chance, and the prior then sets their spread.
    for k, j in np.argwhere(is_flat | (is_even & (sums.count >= priors.ENOUGH_ROWS))):
        x = rows.X[:, features.columns[j]][is_flat[j] | (rows.labels == k)].astype(float)
        low, high = np.fmin.reduce(x), np.fmax.reduce(x)
        if not is_rounding(high - low, high).all():
            raise features.too_even(k * len(is_flat) + j)
    return is_flat


def summarise(features: NaiveBayesFactor, training: Training) -> Any:
    """The features' sufficient statistics, once their values have been checked."""
    rows, family, classes = training.rows, features.family, len(training.classes)
    warnings = set()

    def as_stored(block: Rows) -> Any:
        return family.summarise(features.cells(block.X), None, block, classes)

    def with_gaps(block: Rows) -> Any:
        x, present = features.read(block.X)
        warnings.add(family.warning(x))
        return family.summarise(x, present, block, classes)

    if family.log_h_marks_support and not rows.is_sparse:
        # A missing value shows in ln h too, so clean data take one pass.
        sums = total_by_blocks(rows, as_stored, 16 * classes)
        if np.isfinite(sums.log_h).all():
            return sums
    is_batch_of_flags = features.are_flags and training.more_to_come
    if is_batch_of_flags and (unseen := features.unseen(rows.X, training.positions)):
        raise ValueError(
            f"{unseen} The earlier rows made it Bernoulli. Start again with its family named, "
            "as in family={column: 'normal'}."
        )
    # Dask's rows cannot be indexed. They reach only the normal family, which takes any number.
    if rows.is_array or rows.is_sparse:
        features.check(rows.X, training.positions)
    if rows.is_sparse:
        sums = total_by_blocks(rows, features.summarise_sparse, 1, classes * rows.X.shape[1])
    else:
        sums = total_by_blocks(rows, with_gaps, 16 * classes)
    for warning in warnings - {None}:
        warn(f"The {family.name} family of {listing(features.column_names.flat)} {warning}")
    refuse_overflow(np.dstack([*vars(sums).values()]), features.column_names)
    return sums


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

    if prior:
        priors.check_order(prior, names)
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
    return joint_model(training, shares, submodels, likelihood, words)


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
        refuse_overflow(sums.overall()[1][None, :, None], names)
    return sums


def _default(
    part: GaussianFactor, sums: ScatterMatrices, means: int
) -> tuple[NormalWishartDistribution, str]:
    """The prior on Σ and so many `means`, in standardised units, and the same in words."""
    d, share = len(part.columns), priors.variance_share(sums)
    kappa = priors.default_kappa(sums, part.scale, share).min(initial=priors.DEFAULT_KAPPA)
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
    scale, df = priors.scale_matrix(prior, len(kept), part.columns), float(setting(prior, "df")[0])
    if df <= len(kept) - 1:
        raise ValueError(f"The prior's df must be above {len(kept) - 1} for {len(kept)} columns.")
    law = NormalWishartDistribution(
        centre=np.tile((mean - part.centre) / part.scale, (means, 1)),
        kappa=setting(prior, "kappa").repeat(means),
        scale=scale / part.scale / part.scale[:, None],
        # The marginal of an inverse-Wishart has a degree of freedom less for each column less.
        df=df - int((~kept).sum()),
    )
    return law, repr(prior)


def updated(so_far: GenerativePredictor, batch: Training, prior: object) -> GenerativeModel:
    """The model of `so_far` on `batch` alone, with the posterior so far as its prior (§2.4.2).

    A conjugate posterior has the prior's own form, so this has no error at all.
    """
    fitted: Any = so_far
    _, *given_class = parts = fitted.parts
    used = used_columns(given_class, batch)
    if not used.all():
        names = name_array(batch.columns.names)[~used]
        cells: Any = batch.rows.take(slice(None)).X[:, ~used]
        cells = cells.toarray() if batch.rows.is_sparse else cells
        varies = ~(np.isclose(cells, so_far.blank_row[~used], 1e-12, 0) | np.isnan(cells))
        check_left_out(list(names), list(names[varies.any(axis=0)]))
    sums: list[Any] = [batch.rows.class_totals(len(batch.classes))]
    if isinstance(parts[-1], GaussianFactor):
        sums += [scatter_of(batch, shared=parts[-1].alone is None).only(used)] * len(given_class)
    else:
        sums += [summarise(part, batch) for part in given_class]
    shares, *laws = fitted.found
    first, log_jacobian = Submodel.of(parts[0], sums[0], shares), 0.0
    for k, (part, own, law) in enumerate(zip(given_class, sums[1:], laws, strict=True)):
        if isinstance(part, GaussianFactor) and isinstance(prior, str):
            means = np.vstack([each.centre for each in laws])
            squares = np.array([np.diag(each.scale) for each in laws])
            unit = _first_spread(part.centre, part.scale, means, squares, own)
            given_class[k] = replace(part, scale=part.scale * unit)
            log_jacobian -= (shares.counts[0, part.classes] - 1).sum() * np.log(unit).sum()
        elif isinstance(family := getattr(part, "family", 0), Normal) and family.has_default_prior:
            (centre, _), (scale, _) = (each.T for each in family.units())
            means, squares, df = np.reshape([law.centre, law.scale, law.df], (3, -1, len(scale)))
            unit = _first_spread(centre, scale, means, squares, own)
            given_class[k] = replace(part, family=replace(family, _scale=scale * unit))
            log_jacobian -= (df - 3).sum(axis=0) @ np.log(unit)
    first = replace(first, log_h=first.log_h + log_jacobian)
    submodels = first, *map(_continued, given_class, sums[1:], laws)
    return GenerativeModel(submodels, batch.rows, so_far.blank_row, {})


def _continued(part: Any, batch_sums: Any, law: Any) -> Submodel:
    """A factor on one more batch. Its evidence is that of the batch, given the earlier rows."""
    if getattr(part, "sums", None) is None:
        return Submodel.of(part, batch_sums, law)
    # A rate's prior from the first batch could outweigh a class that comes later, so it is remade.
    before, now = (
        Submodel.of(replace(part, sums=sums), sums, part.family.prior_for(sums))
        for sums in (part.sums, part.sums + batch_sums)
    )
    return replace(now, log_h=now.log_h - before.constant - law.log_normaliser())


def _first_spread(centre: Array, scale: Array, means: Array, squares: Array, sums: Any) -> Array:
    """The unit of each column that varies for the first time in these `sums`, and else 1.

    Such a column had no scale. Its earlier rows all lie at `centre`, so the posterior of the
    standardised column, whose `means` and `squares` these are, holds in any unit.
    """
    is_at_centre = is_rounding(abs(means).max(axis=0), centre) & (squares < 1).all(axis=0)
    was_flat = is_at_centre & (scale == 1)
    mean, sd = sums.overall()
    spread = np.hypot(sd, mean - centre)
    return np.where(was_flat & sums.count.any(axis=0) & ~is_rounding(spread, centre), spread, 1.0)


def joint_model(
    training: Training,
    shares: ClassProbabilities,
    given_class: Sequence[Submodel],
    likelihood: str,
    prior: str,
) -> GenerativeModel:
    """p(Cₖ) under a flat Dirichlet, times p(x | Cₖ). `likelihood` and `prior` are in words."""
    rows, classes = training.rows, len(shares.labels)
    flat = DirichletDistribution(np.ones((1, classes)))
    submodels = Submodel.of(shares, rows.class_totals(classes), flat), *given_class
    prior += ". The class shares have a flat Dirichlet prior."
    if shares.fixed is not None:
        prior += f" For prediction they are fixed at {listing(shares.fixed.round(4))}."
    blank_row = _leave_out(training, ~used_columns([s.part for s in given_class], training))
    return GenerativeModel(submodels, rows, blank_row, {"Likelihood": likelihood, "Prior": prior})


def used_columns(parts: Sequence[Any], training: Training) -> Array:
    """A mask of the columns of X that these class-conditional factors read."""
    used = np.zeros(len(training.columns), dtype=bool)
    for part in parts:
        used[part.columns] = True
    return used


def _leave_out(training: Training, unused: Array) -> Array:
    """Warn of the `unused` columns, and return a row that holds their constant values."""
    rows, blank_row = training.rows, np.full(len(unused), np.nan)
    if unused.any():
        names = listing(name_array(training.columns.names)[unused])
        warn(f"These columns are constant or empty, so they are left out: {names}.")
        # The first rows hold the value, unless some of it is missing.
        first: Any = rows.first_block().X[:, unused]
        blank_row[unused] = np.fmax.reduce(first[:1].toarray() if rows.is_sparse else first)
        for j in np.flatnonzero(unused & np.isnan(blank_row)):
            blank_row[j] = np.fmax.reduce(rows.X[:, j])
    return blank_row


def total_by_blocks(rows: Rows, of_block: Callable[[Rows], Any], least: int, cells: int = 0) -> Any:
    """Add up the statistics of blocks of at least so many rows, and about so many numbers."""
    with np.errstate(over="ignore", invalid="ignore"):
        return rows.total(lambda block: (of_block(block),), max(cells, BLOCK_CELLS), least=least)[0]


def refuse_overflow(sums: Array, names: Array) -> None:
    """`sums` are (classes, features, statistics)."""
    if (broken := names[~np.isfinite(sums).all(axis=(0, 2))]).size:
        raise ValueError(
            f"The values in {listing(broken.flat)} are so extreme that their sums overflow. "
            "Change their units."
        )
