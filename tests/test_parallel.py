import io
import os
import threading
from concurrent.futures import CancelledError

import joblib
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from threadpoolctl import threadpool_info, threadpool_limits

from fps_admm import FantopePCA, FantopePCACV, progress, stability_selection
from fps_admm.parallel import run_parallel, share_blas_threads
from fps_admm.threads import count_blas_threads
from verification.models import ordinary


def test_backend_without_generator_support():
    with joblib.parallel_config(backend="multiprocessing"):
        assert run_parallel(pow, [(2, 3), (3, 2)], 2, "fold") == [8, 9]


def test_folds_and_subsamples_run_on_dask_cluster(groups, tmp_path):
    distributed = pytest.importorskip("distributed")

    def run_fits(n_jobs):
        cv_results = FantopePCACV(n_rhos=4, cv=3, n_jobs=n_jobs).fit(groups).cv_results_
        estimator = FantopePCA(max_features=14)
        return cv_results, stability_selection(estimator, groups, n_subsamples=4, n_jobs=n_jobs)

    with (
        distributed.LocalCluster(
            n_workers=1,
            threads_per_worker=2,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=str(tmp_path),
        ) as cluster,
        distributed.Client(cluster) as client,
        joblib.parallel_config(backend="dask"),
    ):
        cv_results, frequency = run_fits(-1)
        workers = client.run(lambda dask_worker: (os.getpid(), dask_worker.state.executed_count))
    ((pid, executed_count),) = workers.values()
    assert pid != os.getpid()
    assert executed_count >= 2  # joblib may send several fits as one task.
    expected_cv_results, expected_frequency = run_fits(None)
    assert_allclose(cv_results["split_test_scores"], expected_cv_results["split_test_scores"])
    pd.testing.assert_series_equal(frequency, expected_frequency)


def test_cancelled_tasks_are_resubmitted():
    calls = []

    def run_task(index):
        calls.append(index)
        if calls == [0, 1]:
            raise CancelledError
        if calls == [0, 1, 1]:
            raise TimeoutError
        return -index

    assert run_parallel(run_task, [(0,), (1,), (2,)], None, "fold") == [0, -1, -2]
    assert calls == [0, 1, 1, 1, 2]


def test_repeated_cancellation_raises():
    def cancel_task():
        raise CancelledError

    with pytest.raises(RuntimeError, match="0 of 1 folds complete"):
        run_parallel(cancel_task, [()], None, "fold")


def test_fit_works_without_stderr(groups, monkeypatch):
    monkeypatch.setattr("sys.stderr", None)
    monkeypatch.setattr(progress, "DELAY", 0)
    assert run_parallel(pow, [(2, 3)], None, "fold") == [8]
    assert FantopePCA().fit(groups).get_support()[:10].all()


@pytest.mark.parametrize("is_terminal", [False, True])
def test_progress_is_shown_only_on_terminal(monkeypatch, is_terminal):
    stream = io.StringIO()
    stream.isatty = lambda: is_terminal
    monkeypatch.setattr("sys.stderr", stream)
    monkeypatch.setattr(progress, "DELAY", 0)
    assert run_parallel(pow, [(2, 3), (3, 2)], None, "fold") == [8, 9]
    assert ("Fitting folds" in stream.getvalue()) == is_terminal


def test_fit_preserves_blas_settings(groups):
    with threadpool_limits(2):
        expected = threadpool_info()
        with joblib.parallel_config(backend="threading"):
            FantopePCACV(rhos=[1.0], cv=4, n_jobs=4).fit(groups)
        assert threadpool_info() == expected


@pytest.mark.parametrize(
    ("n_jobs", "cell_count", "is_threaded"),
    [(None, 10**6, True), (1, 10**6, False), (None, 1000, False), (None, 10**9, False)],
)
def test_tasks_on_medium_data_share_blas_threads(n_jobs, cell_count, is_threaded):
    def get_threads():
        return threading.current_thread() is not threading.main_thread(), count_blas_threads()

    with threadpool_limits(2):
        with share_blas_threads(n_jobs, cell_count):
            results = run_parallel(get_threads, [(), ()], n_jobs, "fold")
        assert count_blas_threads() == 2
    assert results == [(is_threaded, 1 if is_threaded else 2)] * 2


def test_importing_conic_solver_keeps_thread_count():
    pytest.importorskip("scs")
    with threadpool_limits(2):
        assert count_blas_threads() == 2


def test_shared_threads_do_not_change_results():
    X, model = ordinary.factors(440, 300, (30, 20))[0], FantopePCA(2)
    expected = stability_selection(model, X, n_subsamples=4, n_jobs=1)
    with threadpool_limits(2):
        pd.testing.assert_series_equal(stability_selection(model, X, n_subsamples=4), expected)


def test_interrupted_solve_shows_elapsed_time_and_joins_thread(groups, monkeypatch):
    stream, has_output = io.StringIO(), threading.Event()
    stream.isatty, stream.flush = lambda: True, lambda: stream.getvalue() and has_output.set()
    monkeypatch.setattr("sys.stderr", stream)
    monkeypatch.setattr(progress, "DELAY", 0.01)

    class InterruptedWeights:
        def __array__(self, dtype=None, copy=None):
            has_output.wait(10)
            raise KeyboardInterrupt

    threads = set(threading.enumerate())
    with pytest.raises(KeyboardInterrupt):
        FantopePCA(feature_weights=InterruptedWeights()).fit(groups)
    assert "Solving: 00:0" in stream.getvalue()
    assert set(threading.enumerate()) <= threads
