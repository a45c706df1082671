import threading
import time
from concurrent.futures import ThreadPoolExecutor
from operator import add

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import bayeslin as bl
from bayeslin._util import progress
from bayeslin._util.threads import each_block, fold_blocks, threads_of_blas

BLOCKS = [slice(i, i + 1) for i in range(12)]


def blas_threads():
    return {
        library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"
    }


def sample(rows):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, 20))
    return X, X[:, 0] + rng.logistic(size=rows) > 0


@pytest.mark.parametrize("allowed", [1, 3])
def test_blocks_borrow_the_threads_of_blas_and_give_them_back(allowed):
    def work(block):
        time.sleep(0.01)
        return [(block.start, threading.get_ident(), max(blas_threads()))]

    with threadpool_limits(allowed, "blas"):
        before = blas_threads()
        order, threads, inner = zip(*fold_blocks(work, BLOCKS, add), strict=True)
        assert blas_threads() == before
    assert order == tuple(range(12))
    assert len(set(threads)) == min(before)
    assert set(inner) == {1}


def test_threads_held_over_several_passes_serve_each_and_no_nested_one():
    def threads_used(_):
        time.sleep(0.01)
        return [threading.get_ident()]

    def nested(_):
        return [len(set(fold_blocks(threads_used, BLOCKS[:4], add)))]

    with threadpool_limits(2, "blas"):
        before = blas_threads()
        with threads_of_blas():
            for _ in range(2):
                assert len(set(fold_blocks(threads_used, BLOCKS, add))) == min(before)
                assert blas_threads() == {1}
            assert fold_blocks(nested, BLOCKS[:4], add) == [1] * 4
        assert blas_threads() == before


def test_the_first_error_comes_out_and_the_threads_go_back():
    def work(block):
        time.sleep(0.02 * (block.start == 2))
        if block.start >= 2:
            raise ValueError(f"block {block.start}")

    with threadpool_limits(2, "blas"):
        before = blas_threads()
        with pytest.raises(ValueError, match="block 2"):
            each_block(work, BLOCKS)
        assert blas_threads() == before


def test_a_slow_block_leaves_only_a_few_results_waiting():
    begun = []

    def work(block):
        begun.append(block)
        time.sleep(0.05 * (block.start == 0))
        return [len(begun)]

    with threadpool_limits(2, "blas"):
        assert fold_blocks(work, BLOCKS, add)[0] <= 4


def test_fits_side_by_side_leave_blas_as_it_was():
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(4) as pool:
        before = blas_threads()
        sums = pool.map(lambda _: fold_blocks(lambda b: b.start, BLOCKS, add), range(40))
        assert set(sums) == {66}
        assert blas_threads() == before


@pytest.mark.parametrize(("columns", "threads"), [(3, 1), (1000, 2)])
def test_only_a_large_fit_wakes_the_threads_of_blas(columns, threads, monkeypatch):
    def stop(*_):
        raise RuntimeError(blas_threads())

    monkeypatch.setattr(bl.LogisticRegression, "_describe", stop)
    X = np.random.default_rng(0).standard_normal((2000, columns))
    with threadpool_limits(2, "blas"):
        with pytest.raises(RuntimeError) as stopped:
            bl.LogisticRegression().fit(X, X[:, 0] > 0)
        assert stopped.value.args == ({threads},)
        assert blas_threads() == {2}


def test_the_number_of_threads_changes_no_result():
    X, y = sample(120_000)
    results = []
    for threads in (1, 3):
        with threadpool_limits(threads, "blas"):
            fit = bl.LogisticRegression(inference="laplace").fit(X, y)
            results.append((fit.posterior_.mean, fit.posterior_.cov, fit.predict_proba(X)))
    for one, many in zip(*results, strict=True):
        np.testing.assert_allclose(one, many, rtol=1e-11, atol=1e-18)


def wait_for_the_timer():
    for thread in threading.enumerate():
        if thread.name.endswith("(_tick)"):
            thread.join(10)
            assert not thread.is_alive()


def test_only_a_long_fit_shows_progress_and_only_on_standard_error(capsys, monkeypatch):
    X, y = sample(60_000)
    monkeypatch.setattr(progress, "QUIET_SECONDS", 600.0)
    bl.LogisticRegression(inference="laplace").fit(X, y)
    assert capsys.readouterr() == ("", "")
    wait_for_the_timer()
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0.001)
    bl.LogisticRegression(inference="laplace").fit(X, y)
    out, err = capsys.readouterr()
    assert not out
    assert err.startswith("LogisticRegression: fitting for ")
    wait_for_the_timer()


@pytest.mark.slow
def test_a_long_fit_to_one_block_and_a_long_check_show_progress(capsys, monkeypatch):
    X, y = sample(2000)
    wait_for_the_timer()
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0.001)
    fit = bl.LogisticRegression(prior="evidence", inference="laplace").fit(X, y)
    assert "LogisticRegression: fitting for " in capsys.readouterr().err
    bl.check(fit, X, y, random_state=0)
    assert "check: sampling for " in capsys.readouterr().err


def test_an_interrupt_before_the_progress_thread_begins_stays_an_interrupt(monkeypatch):
    def interrupted(_):
        raise KeyboardInterrupt

    wait_for_the_timer()
    monkeypatch.setattr(threading.Thread, "start", interrupted)
    with pytest.raises(KeyboardInterrupt), progress.reporting("work"):
        progress.advance(0, 2)
