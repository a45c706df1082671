from bayeslin.data.columns import Accepts
from bayeslin.data.recipe import Recipe


def learn(text, table, weights=None):
    return Recipe(text, Accepts(categories=True), "The test", 20_000).learn(table, weights)
