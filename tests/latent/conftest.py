from contextlib import contextmanager

import pytest

from bayeslin.classifiers.regression_base import RegressionClassifier


@pytest.fixture
def in_full_space(monkeypatch):
    """A context in which a wide regression is fitted as a tall one is, over all its weights."""

    @contextmanager
    def context():
        with monkeypatch.context() as patch:
            patch.setattr(RegressionClassifier, "_works_in_span", lambda *_: False)
            yield

    return context
