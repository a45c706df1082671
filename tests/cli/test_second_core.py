"""Jobs that are shared with a forked copy give what they would give in turn."""

import multiprocessing
import os
import signal
import sys
import warnings
from contextlib import nullcontext
from functools import partial

import pytest

import bayeslin as bl
from bayeslin.cli import second_core
from bayeslin.cli.second_core import on_two_cores
from bayeslin.report.document import report_page

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux forks.")


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr(second_core, "threads_of_blas", lambda: nullcontext(2))


def one_each(in_copy=lambda: None, here=lambda: None):
    """Two jobs that give their process. The copy is sure to begin one."""
    own, began = os.getpid(), multiprocessing.Barrier(2)
    met = []

    def job():
        if not met:
            met.append(began.wait(60))
        (here if os.getpid() == own else in_copy)()
        return os.getpid()

    return [job, job]


def test_both_processes_work_and_the_copy_is_gone_afterwards():
    (copy,) = set(on_two_cores(one_each())) - {os.getpid()}
    with pytest.raises(ProcessLookupError):
        os.kill(copy, 0)


def test_results_keep_their_order_however_large():
    jobs = [partial(bytes.__mul__, bytes([k]), 200_000) for k in range(12)]
    assert on_two_cores(jobs) == [bytes([k]) * 200_000 for k in range(12)]


@pytest.mark.filterwarnings("always")
@pytest.mark.parametrize(
    "mishap",
    [
        lambda: 1 / 0,
        lambda: warnings.warn("look", stacklevel=1),
        lambda: signal.raise_signal(signal.SIGKILL),
    ],
)
def test_a_job_that_goes_wrong_in_the_copy_is_done_here(mishap):
    assert on_two_cores(one_each(mishap)) == [os.getpid()] * 2


def test_an_error_here_does_not_wait_for_the_copy():
    with pytest.raises(ZeroDivisionError):
        on_two_cores(one_each(signal.pause, lambda: 1 / 0))


def test_one_thread_means_one_process(monkeypatch):
    monkeypatch.setattr(second_core, "threads_of_blas", lambda: nullcontext(1))
    monkeypatch.delattr(os, "fork")
    assert on_two_cores([os.getpid] * 2) == [os.getpid()] * 2


def test_the_page_is_the_same():
    X, y = bl.datasets.load("challenger")
    model = bl.LogisticRegression(inference="laplace")
    result = bl.check(model.fit(X, y), X, y, random_state=0)
    page = partial(report_page, result, None, None, None)
    assert page(run=on_two_cores) == page()
