"""Where the classes have gone that pickles of formats 1 and 2 name by their paths.

A class whose old name spells its tag, as `GaussianPrior` does "gaussian_prior", needs only its old
module in `FORMER_MODULES`. If that module still exists, end it with
`__getattr__ = moved_classes(__name__)`, from `_util.pickling`. Any other needs a line in `MOVED`.
"""


class FormerObject:
    """Takes the fields of an object that its holder drops, as a cache, or builds anew."""


# By package. Each stands for the modules inside it too.
FORMER_MODULES = {
    "bayeslin": "agreement basis gp grouped posterior predictors priors regression",
    "bayeslin.classifiers": "cloglog fitted_data",
    "bayeslin.generative": "exact",
    "bayeslin.comparison": "estimates",
    "bayeslin.data": "features",
    "bayeslin.families": "chances conjugate directions normal priors rates shares wishart",
    "bayeslin.inference": "exact",
    "bayeslin.report": "quick trend",
}

# From an old path to today's tag, or to today's path for a class that no saved file holds.
MOVED = {
    "families.kernels:Bell": "laplace_law",
    "families.kernels:BentBell": "bent_laplace_law",
    "families.kernels:Peak": "peak_law",
    "families.shapes:Likelihood": "shape_likelihood",
    "generative.laplace_mle:SubmodelLaplace": "piecewise_laplace",
    "generative.laplace_mle:SubmodelMLE": "piecewise_mle",
    "inference.piecewise:PiecewiseMaximum": "piecewise_mle",
    "inference.point_estimates:MaximumLikelihood": "mle",
    "inference.point_estimates:MaximumPosterior": "map",
    "predictors.features:Features": "feature_part",
    "predictors.gaussian:Gaussians": "gaussian_part",
    "predictors.parts:Shares": "class_shares",
    "regression.point_estimates:MaximumLikelihood": "mle",
    "regression.point_estimates:MaximumPosterior": "map",
    "regression.wide.span:Span": "row_span",
    "regression.wide.posterior:LiftedGaussian": "latent.terms.span.posterior:LiftedGaussian",
    "regression.wide.posterior:LiftedSkew": "latent.terms.span.posterior:LiftedSkew",
    "regression.wide.posterior:LiftedChains": "latent.terms.span.posterior:LiftedChains",
    "regression.wide.posterior:LiftedWeighted": "latent.terms.span.posterior:LiftedWeighted",
    "regression.wide.lift:Lift": "latent.terms.span.lift:Lift",
    "grouped.methods:MarginalMaximumLikelihood": "mle",
    "grouped.posterior:MixturePosterior": "nested_posterior",
    "grouped.effects:Component": "effects_component",
    "grouped.mle:Maximum": "marginal_maximum",
    "grouped.predictive:DrawnPredictor": "latent_predictor",
    "grouped.mle:BoundedEstimate": "latent.terms.groups.mle:BoundedEstimate",
    "predictors.factored:FactoredPosterior": "generative.posterior:FactoredPosterior",
    "regression.continued:PastModes": "storage.moved:FormerObject",
    "agreement.modes:SecondMode": "storage.moved:FormerObject",
    "agreement.gaps:ParameterGaps": "storage.moved:FormerObject",
    "agreement.gaps:PredictionGaps": "storage.moved:FormerObject",
    "comparison.gaps:IntervalGaps": "inference.agreement.gaps:IntervalGaps",
    "comparison.gaps:ParameterGaps": "inference.agreement.gaps:ParameterGaps",
    "comparison.gaps:PredictionGaps": "inference.agreement.gaps:PredictionGaps",
    "comparison.verdicts:Judgement": "inference.agreement.verdicts:Judgement",
    "report.archived_check:ArchivedCheck": "check",
}
