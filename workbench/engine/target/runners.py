"""Choose where a run's calls are made."""

from collections.abc import Callable
from functools import partial
from typing import Any

from workbench._checks import check_count
from workbench.engine.calling.calls import Caller
from workbench.engine.target.lookahead import Lookahead
from workbench.engine.target.parallel import Parallel
from workbench.engine.target.pools import OwnProcesses, check_executor, pool_around
from workbench.engine.target.serial import Serial


def choose_runner(
    caller: Caller,
    workers: int | None,
    executor: Any,
    lookahead: Lookahead,
    on_wait: Callable[[], None],
    has_checkpoint: bool,
) -> Serial | Parallel:
    if executor is not None:
        if workers is not None:
            raise ValueError("Give workers or executor, not both: an executor has its workers.")
        check_executor(executor)
        return Parallel(partial(pool_around, executor, caller), caller, lookahead, on_wait)
    if workers is not None and (count := check_count("workers", workers)) > 1:
        return Parallel(partial(OwnProcesses, count, caller), caller, lookahead, on_wait)
    return Serial(one_by_one=has_checkpoint)
