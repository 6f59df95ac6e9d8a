"""Share a function's calls among MPI ranks that each hold their own copy of it.

The function is never pickled, and every rank calls it in its main thread, rank 0 included. An
executor would give up both, which the compiled theory codes of a Cobaya model cannot afford.
"""

import time
import traceback
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

_FIRST_SLEEP, _LONGEST_SLEEP = 1e-5, 2e-3


class Ranks:
    """Every rank makes one. Rank 0 calls `map` and at last `dismiss`; the others call `serve`."""

    def __init__(self, communicator: Any, function: Callable[[Any], Any]) -> None:
        self._communicator, self._function = communicator.Dup(), function
        self._others = range(1, communicator.size)
        self._sends: list[Any] = []
        self._failure: Exception | None = None

    def map(self, items: Sequence[Any]) -> list[Any]:
        """The function's values, in order. After one call has failed, every `map` raises that."""
        if self._failure is not None:
            raise self._failure
        try:
            return self._map(items)
        except Exception as error:
            self._failure = error
            raise

    def serve(self) -> None:
        while (task := self._receive()) is not None:
            index, item = task
            try:
                value, failure = self._function(item), None
            except BaseException:
                value, failure = None, traceback.format_exc()
            self._communicator.send((self._communicator.rank, index, value, failure), dest=0)
        self._communicator.send(None, dest=0)
        self._communicator.Free()

    def dismiss(self) -> None:
        """End `serve` on the other ranks, once they have finished the calls under way."""
        for rank in self._others:
            self._send(None, rank)
        for _ in self._others:
            while self._receive() is not None:
                pass
        self._complete_sends()
        self._communicator.Free()

    def _map(self, items: Sequence[Any]) -> list[Any]:
        waiting, values = deque(enumerate(items)), dict[int, Any]()
        loads = dict.fromkeys(self._others, 0)
        while len(values) < len(items):
            # A second task keeps a rank busy while rank 0 is in a call of its own.
            for depth, held_back in ((1, 1), (2, len(loads) + 1)):
                for rank in self._others:
                    if loads[rank] < depth and len(waiting) > held_back:
                        self._send(waiting.popleft(), rank)
                        loads[rank] += 1
            if waiting and not self._communicator.iprobe():
                index, item = waiting.popleft()
                values[index] = self._function(item)
                continue
            rank, index, values[index], failure = self._receive()
            if failure is not None:
                raise RuntimeError(f"On MPI rank {rank}:\n{failure}")
            loads[rank] -= 1
        self._complete_sends()
        return [values[index] for index in range(len(items))]

    def _send(self, task: Any, rank: int) -> None:
        """Without blocking, because that rank may itself be blocked in sending a long reply."""
        self._sends.append(self._communicator.isend(task, dest=rank))

    def _complete_sends(self) -> None:
        while self._sends:
            self._sends.pop().wait()

    def _receive(self) -> Any:
        """MPI's own wait would keep a core busy."""
        sleep = _FIRST_SLEEP
        while not self._communicator.iprobe():
            time.sleep(sleep)
            sleep = min(1.2 * sleep, _LONGEST_SLEEP)
        return self._communicator.recv()
