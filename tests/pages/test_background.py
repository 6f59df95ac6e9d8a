import threading

import pytest

from workbench.pages.background import Worker


@pytest.mark.parametrize("fails", [False, True])
def test_nothing_of_a_replaced_job_is_painted(fails):
    started, release, painted = threading.Event(), threading.Event(), []

    def painting(word):
        return lambda job: worker.publish(job, lambda: painted.append(word))

    def slow(job):
        painting("early")(job)
        started.set()
        assert release.wait(60)
        if fails:
            raise ValueError("stale")
        painting("late")(job)

    worker = Worker(lambda job, error: painting("error")(job))
    worker.restart(slow)
    assert started.wait(60)
    for word in ("skipped", "newest"):
        worker.restart(painting(word))
    for word in ("overtaken", "redrawn"):
        worker.then(painting(word))
    release.set()
    assert worker.wait(60)
    assert painted == ["newest", "redrawn"]
