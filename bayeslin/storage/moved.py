"""Where the classes have gone that pickles of formats 1 and 2 name by their paths.

A stored class that has kept its name, or whose old name spells its tag, needs only its old module
in `FORMER_MODULES`. If that module still exists, end it with
`__getattr__ = moved_classes(__name__)`, from `_util.pickling`. Any other needs a line in `MOVED`.
"""


class FormerObject:
    """Takes the fields of an object that its holder drops, as a cache, or builds anew."""


# By package. Each stands for the modules inside it too.
FORMER_MODULES = {
    "bayeslin": "agreement basis gp grouped posterior predictors priors regression",
    "bayeslin.classifiers": "cloglog fitted_data",
    "bayeslin.generative": "exact laplace_mle",
    "bayeslin.comparison": "estimates",
    "bayeslin.data": "features",
    "bayeslin.families": "chances conjugate directions normal priors rates shares wishart",
    "bayeslin.inference": "exact point_estimates",
    "bayeslin.report": "quick trend",
}

# From an old path to today's name, or to today's path for a class that is not `Stored`.
MOVED = {
    "families.kernels:Bell": "LaplaceGaussian",
    "families.kernels:BentBell": "TransformedGaussian",
    "families.kernels:Peak": "ClosedFormMLE",
    "families.shapes:Likelihood": "NonconjugateLikelihood",
    "inference.piecewise:PiecewiseMaximum": "SubmodelMLE",
    "predictors.features:Features": "NaiveBayesFactor",
    "predictors.gaussian:Gaussians": "GaussianFactor",
    "predictors.parts:Shares": "ClassProbabilities",
    "regression.wide.lift:Lift": "latent.terms.span.lift:Lift",
    "grouped.methods:MarginalMaximumLikelihood": "MaximumLikelihood",
    "grouped.predictive:DrawnPredictor": "LatentPredictor",
    "regression.continued:PastModes": "storage.moved:FormerObject",
    "agreement.modes:SecondMode": "storage.moved:FormerObject",
    "agreement.gaps:ParameterGaps": "storage.moved:FormerObject",
    "agreement.gaps:PredictionGaps": "storage.moved:FormerObject",
    "comparison.gaps:IntervalGaps": "inference.agreement.gaps:IntervalGaps",
    "comparison.gaps:ParameterGaps": "inference.agreement.gaps:ParameterGaps",
    "comparison.gaps:PredictionGaps": "inference.agreement.gaps:PredictionGaps",
    "comparison.verdicts:Judgement": "inference.agreement.verdicts:Judgement",
    "report.archived_check:ArchivedCheck": "Check",
}
