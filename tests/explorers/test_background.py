import asyncio
import threading

import pytest

from workbench.explorers.background import LatestRun


def returning(value):
    yield
    return value


@pytest.mark.parametrize("fails", [False, True])
def test_a_run_leaves_the_loop_free_and_stops_once_stale(fails):
    started, release, taken = threading.Event(), threading.Event(), []

    def slow():
        started.set()
        assert release.wait(60)
        if fails:
            raise ValueError("stale")
        for step in range(100):
            taken.append(step)
            yield

    async def overlap():
        runs = LatestRun()
        first = asyncio.create_task(runs.finish(slow()))
        await asyncio.to_thread(started.wait)
        second = asyncio.create_task(runs.finish(returning("newer")))
        await asyncio.sleep(0)
        release.set()
        return await asyncio.gather(first, second)

    assert asyncio.run(overlap()) == [None, "newer"]
    assert len(taken) <= 1
