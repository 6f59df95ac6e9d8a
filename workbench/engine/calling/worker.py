"""What runs inside a worker, and how the function and its outcomes travel."""

import copyreg
import io
import os
import pickle
import shutil
import signal
import threading
import time
import traceback
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from workbench._typing import Array
from workbench.engine.calling.calls import Caller, CallOutcome
from workbench.engine.variables import describe_point
from workbench.errors import EvaluationError

# A piece that turns out slower than expected comes back early, and others share the rest.
_PIECE_SECONDS = 0.25
_FUNCTIONS_KEPT = 2
_WATCH_SECONDS = 1.0

# The reply to a task that was taken back before it began.
WITHDRAWN = b""

# The function of each run and the process that runs it, so that threads and forks need no copy.
at_home: dict[str, tuple[Caller, int]] = {}
_received: dict[str, Caller] = {}
_receiving = threading.Lock()


@dataclass(frozen=True)
class Task:
    """`token` names the function. `ticket` keeps executors from merging equal tasks."""

    token: str
    ticket: int
    points: Array
    probe: bool
    of_gradient: bool


# One item: the arguments of `serve`, which the sender may replace by None until they have left.
Parcel = list[tuple[Task, bytes | None] | None]


def serve(task: Task, function: bytes | Path | None = None) -> CallOutcome | bytes | None:
    """The outcome, packed if it must travel; or None to ask for the function."""
    caller, home = at_home.get(task.token, (None, None))
    if caller is not None:
        outcome = _attempt(caller, task)
        return outcome if home == os.getpid() else _pack(outcome)
    try:
        caller = _receive(task.token, function)
    except Exception as cause:
        error = EvaluationError(
            f"A worker could not load the function: {cause!r}. Every module that it uses must be "
            "importable on the workers."
        )
        error.__cause__ = cause
        return _pack(CallOutcome(error=error))
    if caller is None:
        return None
    return _pack(_attempt(caller, task))


def serve_parcel(parcel: Parcel) -> CallOutcome | bytes | None:
    contents = parcel[0]
    return WITHDRAWN if contents is None else serve(*contents)


def dumps(thing: Any) -> bytes:
    import cloudpickle

    return cloudpickle.dumps(thing)


def unpack(reply: CallOutcome | bytes) -> CallOutcome:
    if isinstance(reply, CallOutcome):
        return reply
    calls, pickled = pickle.loads(reply)
    try:
        outcome, cause, raised = pickle.loads(pickled)
    except Exception as problem:
        return _with_lost_extras(calls, problem)
    if cause is not None:
        outcome.error.__cause__ = _restored(*cause)
    outcome.raised = raised and _restored(*raised)
    return outcome


def begin(parent: int, folder: Path) -> None:
    """Leave Ctrl-C to the parent, and do not outlive it."""

    def watch() -> None:
        while os.getppid() == first_parent:
            time.sleep(_WATCH_SECONDS)
        shutil.rmtree(folder, ignore_errors=True)
        os._exit(1)

    # On Windows a launcher may stand between the two processes.
    first_parent = parent if os.name == "posix" else os.getppid()
    signal.signal(signal.SIGINT, lambda *_: None)
    threading.Thread(target=watch, daemon=True).start()


def _attempt(caller: Caller, task: Task) -> CallOutcome:
    chosen = caller.gradient if task.of_gradient else caller
    assert chosen is not None
    try:
        return chosen.attempt(task.points, _PIECE_SECONDS, task.probe)
    except BaseException as cause:
        if isinstance(cause, Exception):
            raise
        # SystemExit and its like would end the worker, and some pools then wait for ever.
        error = EvaluationError(
            f"The function raised {cause!r} in a worker. Points under way: {len(task.points):,}, "
            f"beginning with {describe_point(caller.variables, task.points[0])}.",
            task.points[0] if len(task.points) == 1 else None,
        )
        error.__cause__ = cause
        return CallOutcome(calls=1, error=error)


def _receive(token: str, function: bytes | Path | None) -> Caller | None:
    with _receiving:
        if token not in _received and function is not None:
            data = function.read_bytes() if isinstance(function, Path) else function
            _received[token] = pickle.loads(data)
            for old in list(_received)[:-_FUNCTIONS_KEPT]:
                del _received[old]
        return _received.get(token)


def _pack(outcome: CallOutcome) -> bytes:
    cause = _portable(outcome.error and outcome.error.__cause__)
    try:
        pickled = _dumps_reply((replace(outcome, raised=None), cause, _portable(outcome.raised)))
    except Exception as problem:
        pickled = dumps((_with_lost_extras(outcome.calls, problem), None, None))
    return pickle.dumps((outcome.calls, pickled))


def _with_lost_extras(calls: int, problem: Exception) -> CallOutcome:
    error = EvaluationError(
        f"The function's extras cannot be sent back from a worker: {problem!r}. Return numbers, "
        "strings and arrays."
    )
    return CallOutcome(calls=calls, error=error)


def _dumps_reply(thing: Any) -> bytes:
    file = io.BytesIO()
    _reply_pickler()(file).dump(thing)
    return file.getvalue()


@cache
def _reply_pickler() -> type:
    import cloudpickle

    class Pickler(cloudpickle.Pickler):
        """Unpickling calls an exception's class with its `args`, which many classes refuse."""

        def reducer_override(self, thing: Any) -> Any:
            if not isinstance(thing, BaseException) or _has_own_reducer(type(thing)):
                return super().reducer_override(thing)
            try:
                reduced: Any = thing.__reduce_ex__(self.proto)
                reduced[0](*reduced[1])
            except Exception:
                return _without_init, (type(thing), thing.args), vars(thing)
            return reduced

    return Pickler


def _has_own_reducer(kind: type) -> bool:
    """Dask registers tblib's for all exceptions. It takes their causes along, picklable or not."""
    reducer = copyreg.dispatch_table.get(kind)
    return reducer is not None and not getattr(reducer, "__module__", "").startswith("tblib")


def _without_init(kind: type[BaseException], args: tuple[Any, ...]) -> BaseException:
    error = kind.__new__(kind)
    error.args = args
    return error


def _portable(error: BaseException | None) -> tuple[bytes, str, str] | None:
    """Pickling drops an exception's traceback, and many exceptions do not survive it at all."""
    if error is None:
        return None
    try:
        pickled = _dumps_reply(error)
    except Exception:
        pickled = b""
    return pickled, repr(error), "".join(traceback.format_exception(error))


def _restored(pickled: bytes, description: str, trace: str) -> BaseException:
    try:
        error = pickle.loads(pickled)
    except Exception:
        error = RuntimeError(description)
    error.add_note(f"In the worker:\n{trace}")
    return error
