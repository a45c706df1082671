import numpy as np
import pytest

_SEARCHES = {}


@pytest.fixture(autouse=True)
def one_search_for_each_model(monkeypatch):
    """The search for modes takes seconds, and its result depends on the model alone."""
    from bayeslin.pymc_model import mode_search, model

    def search(flat):
        target = flat.target(flat.start(), np.ones(flat.size))
        key = target.key, target.data["numbers"].tobytes()
        if key not in _SEARCHES:
            _SEARCHES[key] = mode_search.search_for_modes(flat)
        return _SEARCHES[key]

    monkeypatch.setattr(model, "search_for_modes", search)
