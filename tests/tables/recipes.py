from bayeslin.data.columns import Accepts
from bayeslin.data.recipe import learn_columns


def learn(text, table, weights=None):
    return learn_columns(text, table, weights, Accepts(categories=True), "The test")
