"""A generative fit's tree: `theta` as `posterior_` has it, and the twin's free variables."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy import stats
from scipy.special import gammaln, softmax

from bayeslin._util.arrays import BLOCK_CELLS, Array, Seed, row_slices
from bayeslin._util.messages import warn
from bayeslin.generative.factors import ClassProbabilities
from bayeslin.generative.families import catalogue
from bayeslin.generative.families.conjugate import DirichletDistribution, log_shares
from bayeslin.generative.families.priors import WIDTH, NormalInverseWishart, scale_matrix
from bayeslin.generative.gaussian_factor import GaussianFactor
from bayeslin.generative.methods import ExactWherePossible
from bayeslin.generative.model import GenerativeModel
from bayeslin.generative.naive_bayes_factor import NaiveBayesFactor
from bayeslin.generative.posterior import FactoredPosterior, flattened, split_by_part, user_units
from bayeslin.generative.predictive import GenerativePredictor, scorer_at
from bayeslin.inference.base import Method
from bayeslin.inference.posterior import SampledPosterior
from bayeslin.inference.tree import Contents, TreeVariable, draw_labels, draws_of


def affixes(parts: Sequence[Any]) -> Iterator[str]:
    """What tells the parts after p(Cₖ) apart in the twin: a family's name, or a class's number."""
    seen: Counter[str] = Counter()
    for part in parts[1:]:
        if isinstance(part, NaiveBayesFactor):
            seen[name := part.family.name] += 1
            yield name + (str(seen[name]) if seen[name] > 1 else "")
        else:
            yield "" if part.alone is None else f"_{part.alone}"


def bartlett_root(fit: GenerativePredictor, prior: object) -> Array | None:
    """The R for which the twin's `diagonal` and `below` make up chol(Σ)⁻¹R, if there is a Σ.

    It is the root of the prior's scale. A fit does not keep by how much an "auto" prior was
    narrowed, so there it is the root of the scale before that.
    """
    if not isinstance(part := fit.parts[-1], GaussianFactor):
        return None
    if not isinstance(prior, NormalInverseWishart):
        return np.diag(part.scale / np.sqrt(WIDTH))
    return np.linalg.cholesky(scale_matrix(prior, len(fit.blank_row), part.columns))


def root_for(model: GenerativeModel, fit: GenerativePredictor, prior: object) -> Array | None:
    """The `bartlett_root` under which `model`'s twin reads the fit's tree, if it can."""
    ours, theirs = (getattr(own.parts[-1], "column_names", ()) for own in (model, fit))
    return bartlett_root(fit, prior) if np.array_equal(ours, theirs) else None


def contents(
    fit: GenerativePredictor,
    prior: object,
    random_state: Seed,
    data: tuple[GenerativeModel, Array | range] | None = None,
) -> Contents:
    """`prior` is the estimator's. `data` is the model on the training rows, and their positions."""
    working: Any = fit.found
    if not isinstance(working, SampledPosterior):
        working = FactoredPosterior(fit.parts, working, standardised=True)
    draws, tree, rng = draws_of(working, random_state, fit.is_exact)
    (offset, factor), variables = user_units(fit.parts), tree.groups["posterior"]
    variables["theta"] = TreeVariable(("parameter",), offset + factor * draws)
    if fit.on_edge:
        warn(
            "This maximum-likelihood fit has a probability or a rate of zero, so it has no "
            "standard errors: the twin's variables hold the estimate in every draw, and theta's "
            "spread means nothing. Use the default inference."
        )
        draws = np.broadcast_to(flattened(fit.means), draws.shape)
    # PyMC ignores the draws of a variable whose coordinates are not the twin's.
    tree.coords |= {"parameter": list(fit.posterior.names), "class": list(fit.parts[0].labels)}
    thetas, root = split_by_part(fit.parts, draws), bartlett_root(fit, prior)
    variables["shares"] = TreeVariable(("class",), np.exp(log_shares(thetas[0][:, 0])))
    for part, theta, affix in zip(fit.parts[1:], thetas[1:], affixes(fit.parts), strict=True):
        if isinstance(part, NaiveBayesFactor):
            _add_features(tree, part, theta, affix)
        else:
            _add_gaussians(tree, part, theta, affix, root)
    if data is not None:
        # A fit in batches was standardised by its first one, and this model by all the rows.
        new_offset, new_factor = user_units(data[0].parts)
        draws = (offset - new_offset + factor * draws) / new_factor
        _add_densities(tree, *data, split_by_part(data[0].parts, draws), root, rng)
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


def _add_features(tree: Contents, part: NaiveBayesFactor, theta: Array, affix: str) -> None:
    is_direction = isinstance(part.family, catalogue.VonMisesFisher)
    usual = {"natural": part.by_class(theta)} if is_direction else part.parameters(theta)
    dims = "class", f"{affix}_column", f"{affix}_component"
    tree.coords[dims[1]] = [", ".join(names) for names in part.column_names]
    for name, values in usual.items():
        tree.groups["posterior"][f"{affix}_{name}"] = TreeVariable(dims[: values.ndim - 1], values)


def _add_gaussians(tree: Contents, part: Any, theta: Array, suffix: str, root: Any) -> None:
    (means, lower), variables = part.unpack(theta), tree.groups["posterior"]
    squares, below = _bartlett(lower, root / part.scale[:, None])
    means = part.centre + part.scale * (means if part.alone is None else means[:, 0])
    tree.coords["column"] = part.column_names.tolist()
    variables[f"diagonal{suffix}"] = TreeVariable(("column",), squares)
    variables[f"mean{suffix}"] = TreeVariable(("class", "column")[3 - means.ndim :], means)
    if below.size:
        variables[f"below{suffix}"] = TreeVariable(("pair",), below)


def _bartlett(lower: Array, root: Array) -> tuple[Array, Array]:
    """Of each triangle chol(Σ)⁻¹R, the squares of its diagonal and the entries below that."""
    triangle = np.linalg.solve(lower, root[None])
    return np.einsum("sii->si", triangle) ** 2, triangle[:, *np.tril_indices(len(root), -1)]


def _add_densities(
    tree: Contents,
    model: GenerativeModel,
    positions: Array | range,
    thetas: Sequence[Array],
    root: Any,
    rng: np.random.Generator,
) -> None:
    """Each row's ln p(x, t | θ) and new label, and the prior density of the twin's variables."""
    (shares, *parts), every = model.parts, model.rows
    # The class shares are those learnt from these rows, whatever `class_prior` says of others.
    score, width = scorer_at([ClassProbabilities(shares.labels), *parts], thetas)
    terms = np.empty((len(thetas[0]), len(every)))
    predicted = np.empty(terms.shape, dtype=np.int32)
    for rows in row_slices(len(every), width, 16 * BLOCK_CELLS):
        joint = score(every.take(rows).X)
        terms[:, rows] = joint[np.arange(len(joint)), every.labels[rows]].T
        predicted[:, rows] = draw_labels(softmax(joint, axis=1), rng)
    tree.add_rows(positions, every.labels, every.weights, {"joint": terms}, predicted)

    log_prior = {"shares": np.full(len(terms), gammaln(len(shares.labels)))}
    given_class = zip(model.submodels[1:], thetas[1:], affixes(model.parts), strict=True)
    for own, theta, affix in given_class:
        if isinstance(own.part, NaiveBayesFactor):
            log_prior[affix] = _feature_prior(own.part.family, own.prior, theta)
        else:
            log_prior[f"gaussian{affix}"] = _gaussian_prior(own.part, own.prior, theta, root)
    tree.groups["log_prior"] = {name: TreeVariable((), v) for name, v in log_prior.items()}


def _gaussian_prior(part: Any, prior: Any, theta: Array, root: Array) -> Array:
    (means, lower), root, d = part.unpack(theta), root / part.scale[:, None], len(root)
    (squares, below), stretch = _bartlett(lower, root), np.diag(root) / np.diag(prior.lower)
    total = stats.chi2.logpdf(squares, prior.df - np.arange(d)[::-1], scale=stretch**2).sum(axis=1)
    total += stats.norm.logpdf(below, scale=stretch[np.tril_indices(d, -1)[1]]).sum(axis=1)
    # Each mean is N(centre, Σ/κ), in X's units.
    white = np.linalg.solve(lower, (means - prior.centre).mT) * np.sqrt(prior.kappa)
    log_det = np.log(np.einsum("sii->si", lower) * part.scale).sum(axis=1)
    total += stats.norm.logpdf(white).sum(axis=(1, 2)) - len(prior.kappa) * log_det
    return total + d / 2 * np.log(prior.kappa).sum()


def _feature_prior(family: Any, prior: Any, theta: Array) -> Array:
    """The density of θ, less the Jacobian that takes it to the usual parameters."""
    if isinstance(family, catalogue.Normal):
        scale = np.resize(family.units()[1][:, 0], theta.shape[1])
        log_jacobian = np.log(2 * scale**3) + 2 * theta[..., 1]
    elif isinstance(prior, DirichletDistribution):
        log_jacobian = log_shares(theta)
    else:
        log_jacobian = 0 * theta if isinstance(family, catalogue.VonMisesFisher) else theta
    of_theta = np.array([prior.value(draw).sum() for draw in theta]) - prior.log_normaliser().sum()
    return of_theta - log_jacobian.reshape(len(theta), -1).sum(axis=1)
