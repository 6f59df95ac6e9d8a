import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from workbench.engine.kernels.blas import _libraries, one_blas_thread


def thread_counts():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_the_last_to_leave_lifts_the_limit_even_after_an_error():
    _libraries.cache_clear()
    with threadpool_limits(2, "blas"):
        before = thread_counts()
        with pytest.raises(ZeroDivisionError), one_blas_thread():
            with one_blas_thread():
                pass
            assert thread_counts() == {1}
            raise ZeroDivisionError
        assert thread_counts() == before
