"""The model that the sections on posteriors share. One shape means one compilation for NUTS."""

from bayeslin.lesson.parts import Slider

SLIDERS = (
    Slider("rows", "Training points", (4, 12, 40, 200), start=12),
    Slider("prior_sd", "Prior width (sd)", (1, 3, 10), start=3),
)

DATA = """
rng = np.random.default_rng(4)
y = np.arange(rows) % 2
X = rng.normal(np.outer(2 * y - 1, [0.9, 0.5]), 1.0)
"""

MODEL = """\
prior = bl.GaussianPrior(0, prior_sd**2)


def fit(inference):
    settings = {"prior": prior, "fit_intercept": False, "random_state": 0}
    named = pd.DataFrame(X, columns=["w1", "w2"])  # a weight takes its column's name
    return bl.LogisticRegression(inference=inference, **settings).fit(named, y)

"""

TWELVE_POINTS = "rows, prior_sd = 12, 3\n" + DATA + MODEL

# It needs `ticks`, the values of each weight.
GRID = """\
W = np.stack(np.meshgrid(*ticks), axis=-1)
log_prior = -(W**2).sum(axis=-1) / (2 * prior_sd**2)
log_likelihood = log_expit((2 * y - 1) * (W @ X.T)).sum(axis=-1)
exact = softmax(log_prior + log_likelihood)  # sums to 1 over the grid
"""
MOMENTS = """\
mean = np.tensordot(exact, W)
sd = np.sqrt(np.tensordot(exact, (W - mean) ** 2))
"""
