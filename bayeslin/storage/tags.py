"""The name that each stored class has in files.

A tag is for ever. If its class moves or is renamed, change the right-hand side only. Pickles of
formats 1 and 2 name paths, which `moved.py` maps to tags. Each class extends
`_util.pickling.Stored`.
"""

from importlib import import_module

CLASSES = {
    # Estimators
    "logistic_regression": "classifiers.regression:LogisticRegression",
    "probit_regression": "classifiers.regression:ProbitRegression",
    "cloglog_regression": "classifiers.regression:CloglogRegression",
    "ordinal_regression": "classifiers.ordinal:OrdinalRegression",
    "gaussian_classifier": "classifiers.gaussian:GaussianClassifier",
    "gaussian_process_classifier": "classifiers.gaussian_process:GaussianProcessClassifier",
    "naive_bayes": "classifiers.naive_bayes:NaiveBayes",
    "least_squares": "classifiers.least_squares:LeastSquaresClassifier",
    "fisher_discriminant": "classifiers.fisher:FisherDiscriminant",
    "perceptron": "classifiers.perceptron:Perceptron",
    "one_vs_rest": "classifiers.multiclass:OneVsRest",
    "one_vs_one": "classifiers.multiclass:OneVsOne",
    "gaussian_basis": "classifiers.basis:GaussianBasis",
    "sigmoid_basis": "classifiers.basis:SigmoidBasis",
    # What they know of their data
    "accepts": "data.columns:Accepts",
    "column": "data.columns:Column",
    "columns": "data.columns:Columns",
    "formula": "formulas.formula:Formula",
    "coding": "formulas.coding:Coding",
    "expression": "formulas.expressions:Expression",
    "variable": "formulas.variables:Variable",
    "indicators": "formulas.variables:Indicators",
    "polynomial": "formulas.variables:Polynomial",
    "spline": "formulas.variables:Spline",
    "natural_spline": "formulas.variables:NaturalSpline",
    "smooth": "formulas.smooths:Smooth",
    "smooth_level": "formulas.smooths:Level",
    "group_term": "formulas.groups:GroupTerm",
    "design": "data.design:Design",
    "centred_design": "data.centred_design:CentredDesign",
    "mixing": "data.centred_design:Mixing",
    "fitted_data": "latent.fingerprint:FittedData",
    "past_batches": "latent.continued:PastBatches",
    # Inference methods
    "mle": "latent.point_estimates:MaximumLikelihood",
    "map": "latent.point_estimates:MaximumPosterior",
    "laplace": "inference.laplace:Laplace",
    "ep": "inference.ep:ExpectationPropagation",
    "skew_ep": "inference.skew_ep:SkewEP",
    "variational": "inference.variational:Variational",
    "nuts": "inference.nuts:NUTS",
    "importance": "inference.importance:Importance",
    "auto": "inference.auto:Auto",
    "exact": "generative.methods:Exact",
    "exact_where_possible": "generative.methods:ExactWherePossible",
    "piecewise_laplace": "generative.methods:SubmodelLaplace",
    "piecewise_mle": "generative.methods:SubmodelMLE",
    # Likelihoods and priors
    "logistic": "likelihoods.logistic:Logistic",
    "probit": "likelihoods.probit:Probit",
    "cloglog": "likelihoods.cloglog:Cloglog",
    "cumulative": "likelihoods.cumulative:Cumulative",
    "softmax": "likelihoods.softmax:Softmax",
    "gaussian_prior": "latent.terms.priors:GaussianPrior",
    "default_prior": "latent.terms.default_priors:DefaultPrior",
    "student_t_prior": "latent.terms.priors:StudentTPrior",
    "beta_prior": "families:BetaPrior",
    "dirichlet_prior": "families:DirichletPrior",
    "gamma_prior": "families:GammaPrior",
    "normal_prior": "families:NormalPrior",
    "normal_inverse_wishart": "families:NormalInverseWishart",
    # Families
    "bernoulli": "families:Bernoulli",
    "beta": "families:Beta",
    "binomial": "families:Binomial",
    "categorical": "families:Categorical",
    "chisquared": "families:ChiSquared",
    "dirichlet": "families:Dirichlet",
    "exponential": "families:Exponential",
    "gamma": "families:Gamma",
    "geometric": "families:Geometric",
    "inverse_gaussian": "families:InverseGaussian",
    "lognormal": "families:LogNormal",
    "multinomial": "families:Multinomial",
    "negative_binomial": "families:NegativeBinomial",
    "normal": "families:Normal",
    "pareto": "families:Pareto",
    "poisson": "families:Poisson",
    "von_mises": "families:VonMises",
    "von_mises_fisher": "families:VonMisesFisher",
    # Posteriors
    "gaussian_posterior": "inference.posterior:GaussianPosterior",
    "sampled_posterior": "inference.posterior:SampledPosterior",
    "weighted_posterior": "inference.weighted_posterior:WeightedPosterior",
    "weight_diagnostics": "inference.weighted_posterior:WeightDiagnostics",
    "skew_posterior": "inference.skew_posterior:SkewPosterior",
    "skew_correction": "inference.skew_correction:SkewCorrection",
    "skewness_by_row": "inference.skewness:SkewnessByRow",
    "skewness_tensor": "inference.skewness:SkewnessTensor",
    "dirichlet_law": "generative.families.conjugate:DirichletDistribution",
    "gamma_law": "generative.families.conjugate:GammaDistribution",
    "normal_gamma_law": "generative.families.conjugate:NormalGammaDistribution",
    "wishart_law": "generative.families.wishart:NormalWishartDistribution",
    "laplace_law": "generative.families.distributions:LaplaceGaussian",
    "bent_laplace_law": "generative.families.distributions:TransformedGaussian",
    "peak_law": "generative.families.distributions:ClosedFormMLE",
    "gaussian_likelihood": "generative.families.wishart:GaussianLikelihood",
    "shape_likelihood": "generative.families.gamma_beta:NonconjugateLikelihood",
    # What predicts
    "linear_map": "classifiers.discriminant:LinearMap",
    "latent_predictor": "latent.predictor:LatentPredictor",
    "fixed_term": "latent.terms.fixed:FixedTerm",
    "cut_points": "latent.ordinal.term:CutPoints",
    "ordered_posterior": "latent.ordinal.term:OrderedPosterior",
    "span_term": "latent.terms.span.term:SpanTerm",
    "row_span": "latent.terms.span.basis:Span",
    "kernel_term": "latent.terms.kernel.term:KernelTerm",
    "kernel_basis": "latent.terms.kernel.basis:KernelBasis",
    "generative_predictor": "generative.predictive:GenerativePredictor",
    "class_shares": "generative.factors:ClassProbabilities",
    "feature_part": "generative.naive_bayes_factor:NaiveBayesFactor",
    "gaussian_part": "generative.gaussian_factor:GaussianFactor",
    # Group effects
    "nested_quadrature": "latent.hyper.methods:Quadrature",
    "groups_term": "latent.terms.groups.term:WithGroups",
    "group_covariance": "latent.terms.groups.covariance:GroupCovariance",
    "block_inverse": "latent.solvers.schur:BlockInverse",
    "conditional_effects": "latent.terms.groups.laplace:ConditionalEffects",
    "effects_component": "latent.terms.groups.effects:Component",
    "nested_posterior": "latent.hyper.mixture:MixturePosterior",
    "marginal_maximum": "latent.terms.groups.mle:Maximum",
    # Smooths
    "sds_term": "latent.terms.with_sds:WithSds",
    "penalty": "latent.terms.smooth.penalty:Penalty",
    # Comparisons
    "comparison": "comparison.results:Comparison",
    "subject": "comparison.estimator_subject:EstimatorSubject",
    "model_subject": "comparison.user_model:ModelSubject",
    "compared_rows": "comparison.subject:ComparedRows",
    "given_sampling": "comparison.references:GivenSampling",
    "mode_mixture": "inference.mode_mixture:ModeMixture",
    "model_predictor": "pymc_model.predictor:ModelPredictor",
    "advi": "pymc_model.methods:MeanFieldADVI",
    "fullrank_advi": "pymc_model.methods:FullRankADVI",
    "pathfinder": "pymc_model.methods:Pathfinder",
    "own_gaussian": "classifiers.given:OwnGaussian",
    "own_draws": "classifiers.given:OwnDraws",
    "given_draws": "pymc_model.methods:GivenDraws",
    "sample": "data.sample:Sample",
    "record": "comparison.records:Record",
    "nuts_sampling": "comparison.references:NutsSampling",
    "marginals": "inference.agreement.estimates:Marginals",
    "quantiles": "inference.agreement.estimates:Quantiles",
    "probabilities": "inference.agreement.estimates:Probabilities",
    "tolerances": "inference.agreement.verdicts:Tolerances",
    "check": "comparison.results:Check",
    "sweep": "comparison.sweep:Sweep",
}


def class_of(tag: str) -> type:
    return class_at(CLASSES[tag])


def class_at(path: str) -> type:
    """Imported on demand, so that loading a closed-form fit imports no more than fitting it."""
    module, name = path.split(":")
    return getattr(import_module(f"bayeslin.{module}"), name)


def tag_of(kind: type) -> str | None:
    """The tag of exactly this class. A subclass has none: its code could not be loaded."""
    if not kind.__module__.startswith("bayeslin."):
        return None
    namesakes = (tag for tag, home in CLASSES.items() if home.endswith(f":{kind.__name__}"))
    return next((tag for tag in namesakes if class_of(tag) is kind), None)
