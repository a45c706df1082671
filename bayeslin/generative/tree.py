"""A generative fit's tree: `theta` as `posterior_` has it, and the twin's free variables."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import cast

import numpy as np
from scipy import stats
from scipy.special import gammaln, softmax

from bayeslin._util.arrays import BLOCK_CELLS, Array, Seed, row_slices
from bayeslin._util.messages import warn
from bayeslin.generative.factors import ClassProbabilities, JointFactor, scorer_at
from bayeslin.generative.families import catalogue
from bayeslin.generative.families.conjugate import DirichletDistribution, log_shares
from bayeslin.generative.families.distributions import GaussianDistribution
from bayeslin.generative.families.priors import WIDTH, NormalInverseWishart, wishart_scale
from bayeslin.generative.families.wishart import NormalWishartDistribution
from bayeslin.generative.gaussian_factor import GaussianFactor
from bayeslin.generative.methods import ExactWherePossible
from bayeslin.generative.model import GenerativeModel, Submodel
from bayeslin.generative.naive_bayes_factor import NaiveBayesFactor
from bayeslin.generative.posterior import FactoredPosterior, flattened, split_by_part, user_units
from bayeslin.generative.predictive import GenerativePredictor
from bayeslin.inference.base import Method
from bayeslin.inference.posterior import SampledPosterior
from bayeslin.inference.tree import Contents, TreeVariable, draw_labels, draws_of


def affixes(parts: Sequence[JointFactor]) -> Iterator[str]:
    """What tells each part's variables apart in the twin: a family's name, or a class's number."""
    seen: Counter[str] = Counter()
    for part in parts:
        if isinstance(part, NaiveBayesFactor):
            seen[name := part.family.name] += 1
            yield name + (str(seen[name]) if seen[name] > 1 else "")
        elif isinstance(part, GaussianFactor) and part.alone is not None:
            yield f"_{part.alone}"
        else:
            yield ""


def bartlett_root(parts: Sequence[JointFactor], prior: object, width: int) -> Array | None:
    """The R for which the twin's `diagonal` and `below` make up chol(Σ)⁻¹R, if there is a Σ.

    It is the root of the prior's scale. A fit does not keep by how much an "auto" prior was
    narrowed, so there it is the root of the scale before that. `width` counts X's columns.
    """
    if not isinstance(part := parts[-1], GaussianFactor):
        return None
    if not isinstance(prior, NormalInverseWishart):
        return np.diag(part.scale / np.sqrt(WIDTH))
    scale = wishart_scale(prior, width)
    scale = np.diag(scale) if scale.ndim == 1 else scale
    return np.linalg.cholesky(scale[np.ix_(part.columns, part.columns)])


def root_for(model: GenerativeModel, fit: GenerativePredictor, prior: object) -> Array | None:
    """The `bartlett_root` under which `model`'s twin reads the fit's tree, if it can."""
    ours, theirs = model.parts[-1], fit.parts[-1]
    if not (isinstance(ours, GaussianFactor) and isinstance(theirs, GaussianFactor)):
        return None
    same = np.array_equal(ours.column_names, theirs.column_names)
    return bartlett_root(fit.parts, prior, len(model.blank_row)) if same else None


def contents(
    fit: GenerativePredictor,
    prior: object,
    random_state: Seed,
    data: tuple[GenerativeModel, Array | range] | None = None,
) -> Contents:
    """`prior` is the estimator's. `data` is the model on the training rows, and their positions."""
    if isinstance(fit.found, SampledPosterior):
        draws, tree, rng = draws_of(fit.found, random_state)
    else:
        posterior = FactoredPosterior(fit.parts, fit.found, standardised=True)
        is_exact = not any(isinstance(law, GaussianDistribution) for law in fit.found)
        draws, tree, rng = draws_of(posterior, random_state, is_exact)
    offset, factor = user_units(fit.parts)
    variables = {"theta": TreeVariable(("parameter",), offset + factor * draws)}
    if fit.on_edge:
        warn(
            "This maximum-likelihood fit has a probability or a rate of zero, so it has no "
            "standard errors: the twin's variables hold the estimate in every draw, and theta's "
            "spread means nothing. Use the default inference."
        )
        draws = np.broadcast_to(flattened(fit.means), draws.shape)
    # PyMC ignores the draws of a variable whose coordinates are not the twin's.
    tree.coords |= {"parameter": list(fit.posterior.names), "class": list(fit.parts[0].labels)}
    thetas = split_by_part(fit.parts, draws)
    variables["shares"] = TreeVariable(("class",), np.exp(log_shares(thetas[0][:, 0])))
    root = bartlett_root(fit.parts, prior, len(fit.blank_row))
    for part, theta, affix in zip(fit.parts, thetas, affixes(fit.parts), strict=True):
        if isinstance(part, GaussianFactor):
            tree.coords["column"] = part.column_names.tolist()
            variables |= _gaussians(part, theta, affix, cast(Array, root))
        elif isinstance(part, NaiveBayesFactor):
            is_direction = isinstance(part.family, catalogue.VonMisesFisher)
            usual = {"natural": part.by_class(theta)} if is_direction else part.parameters(theta)
            dims = "class", f"{affix}_column", f"{affix}_component"
            tree.coords[dims[1]] = [", ".join(names) for names in part.column_names]
            for name, values in usual.items():
                variables[f"{affix}_{name}"] = TreeVariable(dims[: values.ndim - 1], values)
                if values.ndim == 4:
                    tree.coords[dims[2]] = np.arange(values.shape[-1])
    tree.groups["posterior"] = variables
    if data is not None:
        model, positions = data
        # A fit in batches was standardised by its first one, and `model` by all the rows.
        new_offset, new_factor = user_units(model.parts)
        thetas = split_by_part(model.parts, (offset - new_offset + factor * draws) / new_factor)
        terms, predicted = _by_row(model, thetas, rng)
        tree.add_rows(positions, model.rows.labels, model.rows.weights, {"joint": terms}, predicted)
        tree.groups["log_prior"] = _log_priors(model, thetas, root)
    return tree


def refuse_other_rows(fit: GenerativePredictor, model: GenerativeModel, method: Method) -> None:
    """A fit keeps nothing of its rows, but fitting them again is cheap and gives the same."""
    sampled = isinstance(fit.found, SampledPosterior)
    again = model.predictor((ExactWherePossible() if sampled else method).fit(model, 0).posterior)
    ours, theirs = fit.posterior, again.posterior
    if np.array_equal(ours.names, theirs.names):
        # Chains can only be held against a closed form, which may itself be approximate.
        allowed = 3 * ours.sd if sampled else 1e-6 * (user_units(fit.parts)[1] + abs(ours.mean))
        if (abs(ours.mean - theirs.mean) <= allowed).all():
            return
    raise ValueError(
        "to_arviz needs the X, y and sample_weight that the fit was made from, and these give "
        "another posterior. After partial_fit under an 'auto' prior, use fit on all the rows."
    )


def _bartlett(part: GaussianFactor, theta: Array, root: Array) -> tuple[Array, Array, Array]:
    """The standardised means and root of Σ, and the triangle chol(Σ)⁻¹R."""
    means, lower = part.unpack(theta)
    return means, lower, np.linalg.solve(lower, (root / part.scale[:, None])[None])


def _gaussians(
    part: GaussianFactor, theta: Array, suffix: str, root: Array
) -> dict[str, TreeVariable]:
    means, _, triangle = _bartlett(part, theta, root)
    means = part.centre + part.scale * means
    dims = ("class", "column") if part.alone is None else ("column",)
    variables = {
        f"diagonal{suffix}": TreeVariable(("column",), np.einsum("sii->si", triangle) ** 2),
        f"mean{suffix}": TreeVariable(dims, means if part.alone is None else means[:, 0]),
    }
    if len(root) > 1:
        i, j = np.tril_indices(len(root), -1)
        variables[f"below{suffix}"] = TreeVariable(("pair",), triangle[:, i, j])
    return variables


def _by_row(
    model: GenerativeModel, thetas: Sequence[Array], rng: np.random.Generator
) -> tuple[Array, Array]:
    """ln p(x, t | θ) and a new label from p(Cₖ | x, θ), each as (draws, rows).

    The class shares are those learnt from these rows, whatever `class_prior` says of others.
    """
    shares, *parts = model.parts
    score, width = scorer_at([ClassProbabilities(shares.labels), *parts], thetas)
    terms = np.empty((len(thetas[0]), len(model.rows)))
    predicted = np.empty(terms.shape, dtype=np.int32)
    for rows in row_slices(len(model.rows), width, 16 * BLOCK_CELLS):
        block = model.rows.take(rows)
        joint = score(block.X)
        terms[:, rows] = joint[np.arange(len(block)), block.labels].T
        predicted[:, rows] = draw_labels(softmax(joint, axis=1), rng)
    return terms, predicted


def _log_priors(
    model: GenerativeModel, thetas: Sequence[Array], root: Array | None
) -> dict[str, TreeVariable]:
    """Each part's prior density, over the twin's variables."""
    flat = np.full(len(thetas[0]), gammaln(len(model.parts[0].labels)))
    variables = {"shares": TreeVariable((), flat)}
    for submodel, theta, affix in zip(model.submodels, thetas, affixes(model.parts), strict=True):
        if isinstance(submodel.part, GaussianFactor):
            law = cast(NormalWishartDistribution, submodel.prior)
            density = _gaussian_prior(submodel.part, law, theta, cast(Array, root))
            variables[f"gaussian{affix}"] = TreeVariable((), density)
        elif isinstance(submodel.part, NaiveBayesFactor):
            variables[affix] = TreeVariable((), _feature_prior(submodel, submodel.part, theta))
    return variables


def _gaussian_prior(
    part: GaussianFactor, prior: NormalWishartDistribution, theta: Array, root: Array
) -> Array:
    means, lower, triangle = _bartlett(part, theta, root)
    d, stretch = len(root), np.diag(root) / part.scale / np.diag(prior.lower)
    i, j = np.tril_indices(d, -1)
    squares, df = np.einsum("sii->si", triangle) ** 2, prior.df - d + 1 + np.arange(d)
    total = stats.chi2.logpdf(squares, df, scale=stretch**2).sum(axis=1)
    total += stats.norm.logpdf(triangle[:, i, j], scale=stretch[j]).sum(axis=1)
    # Each mean is N(centre, Σ/κ), in X's units.
    white = np.linalg.solve(lower, (means - prior.centre).mT) * np.sqrt(prior.kappa)
    log_det = np.log(np.einsum("sii->si", lower) * part.scale).sum(axis=1)
    total += stats.norm.logpdf(white).sum(axis=(1, 2)) - len(prior.kappa) * log_det
    return total + d / 2 * np.log(prior.kappa).sum()


def _feature_prior(submodel: Submodel, part: NaiveBayesFactor, theta: Array) -> Array:
    """The density of θ, less the Jacobian that takes it to the usual parameters."""
    of_theta = np.array([submodel.prior.value(draw).sum() for draw in theta])
    if isinstance(part.family, catalogue.Normal):
        scale = np.resize(part.family.units()[1][:, 0], theta.shape[1])
        log_jacobian = np.log(2 * scale**3) + 2 * theta[..., 1]
    elif isinstance(submodel.prior, DirichletDistribution):
        log_jacobian = log_shares(theta)
    elif isinstance(part.family, catalogue.VonMisesFisher):
        log_jacobian = np.zeros(len(theta))
    else:
        log_jacobian = theta
    log_prior = of_theta - submodel.prior.log_normaliser().sum()
    return log_prior - log_jacobian.reshape(len(theta), -1).sum(axis=1)
