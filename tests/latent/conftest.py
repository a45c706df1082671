from contextlib import contextmanager

import pytest

from bayeslin.latent import assembly


@pytest.fixture
def in_full_space(monkeypatch):
    """A context in which a wide regression is fitted as a tall one is, over all its weights."""

    @contextmanager
    def context():
        with monkeypatch.context() as patch:
            patch.setattr(assembly, "_may_use_span", lambda *_: False)
            yield

    return context
