"""Jobs that are shared between forked copies give what they would give in turn."""

import multiprocessing
import os
import signal
import sys
import warnings
from contextlib import nullcontext
from functools import partial
from unittest.mock import Mock

import pytest

import bayeslin as bl
from bayeslin.cli import second_core
from bayeslin.cli.second_core import on_two_cores
from bayeslin.report.document import report_page

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux forks.")


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr(second_core, "threads_of_blas", lambda: nullcontext(2))


def test_two_copies_work_at_once_and_are_gone_afterwards():
    both = multiprocessing.Barrier(2)
    copies = {pid for _, pid in on_two_cores([lambda: (both.wait(60), os.getpid())] * 2)}
    assert len(copies - {os.getpid()}) == 2
    for copy in copies:
        with pytest.raises(ProcessLookupError):
            os.kill(copy, 0)


def test_results_keep_their_order_however_large():
    jobs = [partial(bytes.__mul__, bytes([k]), 200_000) for k in range(12)]
    assert on_two_cores(jobs) == [bytes([k]) * 200_000 for k in range(12)]


def test_the_jobs_are_done_here_if_a_copy_dies():
    here = os.getpid()
    jobs = [lambda: os.getpid() == here or signal.raise_signal(signal.SIGKILL)] * 2
    assert on_two_cores(jobs) == [True, True]


def test_the_jobs_are_done_here_if_no_copy_can_be_made(monkeypatch):
    monkeypatch.setattr(os, "fork", Mock(side_effect=BlockingIOError))
    assert on_two_cores([os.getpid] * 2) == [os.getpid()] * 2


@pytest.mark.parametrize(
    ("job", "error"),
    [
        (lambda: 1 / 0, ZeroDivisionError),
        (lambda: warnings.warn("look", stacklevel=1), UserWarning),
    ],
)
def test_a_copy_hands_back_its_errors_and_follows_the_rules_for_warnings(job, error):
    with pytest.raises(error):
        on_two_cores([os.getpid, job])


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
