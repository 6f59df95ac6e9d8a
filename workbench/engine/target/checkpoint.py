"""Keep the evaluations that a run has paid for: in a file as it goes, or after an error."""

import logging
import os
from collections.abc import Callable, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from workbench._typing import Array
from workbench.engine.calling.calls import Caller, CallOutcome, Values
from workbench.engine.coordinates import Prior
from workbench.engine.kernels.spread import representative_rows
from workbench.engine.target import identity
from workbench.engine.target.job import Chunk
from workbench.engine.target.journal import Journal
from workbench.engine.target.records import Entry
from workbench.engine.target.replay import Replay
from workbench.engine.target.stored import (
    CLOSING,
    FORKED,
    MENDED,
    REPORT,
    TAKEN_OVER,
    Stored,
    StoredMemo,
)
from workbench.engine.target.tally import Tally
from workbench.errors import CheckpointError, EvaluationError, warn

PathLike: TypeAlias = str | os.PathLike[str]
Evaluate: TypeAlias = Callable[[Array], Values]

logger = logging.getLogger("workbench")

_NOTABLE_LOSS, _REPEATED_AT_ONCE = 0.02, 256


def checked_path(path: Any) -> Path:
    if not isinstance(path, str | os.PathLike) or not os.fspath(path):
        raise TypeError(f"checkpoint must be the path of a file, not {path!r:.80}.")
    return Path(path).expanduser()


class Checkpoint:
    """A journal that has been checked against this run's prior and seed.

    Attributes
    ----------
    seed
        The run's seed. Unless `seed_given`, a journal with evaluations has its own.
    replay, gradient_replay
        The stored evaluations of the function and of its gradient, or None if there are none.
    ahead
        Stored evaluations that were made before the run asked for them.
    memos
        What the sampler had noted between those evaluations.
    grown
        Whether this run has added an evaluation.
    """

    def __init__(self, path: Path, prior: Prior, seed: int, seed_given: bool) -> None:
        self.journal, self._prior = Journal(path), prior
        self.seed, self.grown, self._has_taken_over = seed, False, False
        self.replay: Replay | None = None
        self.gradient_replay: Replay | None = None
        self.memos: list[StoredMemo] = []
        self.ahead: list[Entry] = []
        self._entries: list[Entry] = []
        self._closings: set[int] = set()
        try:
            entries = self.journal.read()
            stored = self.journal.header
            if stored is None or not any(len(e.points) for e in entries if e.in_sequence):
                self.journal.begin(identity.header_for(prior, seed))
                return
            self.seed = seed if seed_given else stored["seed"]
            self._refuse(identity.header_mismatch(stored, prior, self.seed))
            self._index(entries)
        except BaseException:
            self.journal.close()
            raise

    def resume(self, evaluate: Evaluate, gradient: Evaluate | None, most_calls: float) -> None:
        """Check the function against the stored values. Only then is the file changed."""
        assert self.replay is not None
        variables = self._prior.variables
        self._refuse(identity.function_mismatch(self.replay, variables, evaluate, most_calls))
        if gradient is not None and self.gradient_replay is not None:
            self._refuse(identity.gradient_mismatch(self.gradient_replay, gradient))
        self.journal.mend()
        self._repeat_failures(evaluate)
        logger.info("resuming from %s with %d evaluations", self.journal.path, len(self.replay))

    def add(self, entry: Entry) -> None:
        self.grown |= len(entry.points) > 0
        self.journal.append(entry)
        if self.replay is not None and entry.in_sequence and entry.at < self.replay.end:
            self._entries.append(entry)  # it fills a gap, and a takeover may yet follow

    def add_outcome(
        self, position: int, chunk: Chunk, outcome: CallOutcome, caller: Caller
    ) -> None:
        """The chunk is from a batch that begins at this position of the run."""
        n = len(outcome.values)
        # Calls wasted on a failure that ends the run are no part of the run that resumes it.
        goes_on = outcome.error is None and caller.tolerate_errors
        wasted = outcome.calls - n if goes_on else 0
        raised = 0 if outcome.raised is None else len(chunk.points)
        if n or wasted:
            at = position + chunk.start
            self.add(Entry(at, chunk.points[:n], outcome.values, wasted, raised))

    def add_gradients(self, position: int, chunk: Chunk, outcome: CallOutcome) -> None:
        if n := len(outcome.values):
            at = position + chunk.start
            self.add(Entry(at, chunk.points[:n], outcome.values, of_gradient=True))

    def add_memo(self, at: int, kind: str, content: Callable[[], dict[str, Any]]) -> None:
        """Store a memo, unless the run is still replaying the checkpoint."""
        if kind == CLOSING:
            self._closings.add(at)
        if kind == REPORT and not self.grown:
            return
        noted_until = self.memos[-1].at if self.memos else -1
        if self.grown or self.replay is None or (at >= self.replay.end and at > noted_until):
            self.journal.append(Entry.of_memo(at, {"kind": kind} | content()))

    def take_over(self, tally: Tally) -> Stored:
        """The contents for a sampler to go on from, with the values as `tally` passes them.

        An earlier job's takeover is repeated first, so that what it then did can be replayed.
        """
        assert self.replay is not None
        entries = self._entries
        kinds = [(entry.memo or {}).get("kind") for entry in entries]
        marks = [index for index, kind in enumerate(kinds) if kind in (TAKEN_OVER, MENDED)]
        if marks and kinds[marks[-1]] == TAKEN_OVER and not self._has_taken_over:
            mark = marks[-1]
        else:
            mark = len(entries)
            entries.append(Entry.of_memo(self.replay.end, {"kind": TAKEN_OVER}))
            self.journal.append(entries[-1])
        self._has_taken_over = True
        self._index(entries[:mark])
        replay, memos, gradients = self.replay, self.memos, self.gradient_replay
        self._index(entries)
        self.replay.pass_over(len(replay))
        self._closings = {memo.at for memo in memos if memo.kind == CLOSING}
        rows, numbers = replay.current, replay.values.log_likelihood.copy()
        numbers[rows] = tally.check(replay.points[rows], replay.values.take(rows)).log_likelihood
        return Stored(replay, Values(numbers, replay.values.extras), memos, gradients)

    def diverges_at_a_loss(self) -> bool:
        """Whether a diverged replay loses work. Skipping a shorter run's ending does not count."""
        assert self.replay is not None and self.replay.diverged_at is not None
        at = self.replay.diverged_at
        row = np.flatnonzero(self.replay.positions == at)[-1]
        if any(memo.kind == FORKED and memo.at <= at and row < memo.rows for memo in self.memos):
            return False
        closings = {memo.at for memo in self.memos if memo.kind == CLOSING and memo.at <= at}
        if closings - self._closings:
            self.journal.append(Entry.of_memo(at, {"kind": FORKED}))
            return False
        return self.replay.unused > _NOTABLE_LOSS * len(self.replay)

    def warn_of_divergence(self) -> None:
        assert self.replay is not None
        warn(
            f"After {self.replay.diverged_at:,} evaluations, this run asks for other points than "
            f"the checkpoint {self.journal.path} holds: the sampler, its settings or a version "
            "differs. Stored values are reused at identical points only, so the answer is sound, "
            f"but up to {self.replay.unused:,} of them go unused."
        )

    def remarks(self) -> list[str]:
        """For the result's warnings."""
        remarks = [self.journal.failure] if self.journal.failure else []
        if kinds := sorted({kind for entry in self._entries for kind in entry.unstored}):
            remarks.append(
                f"The checkpoint could not hold extras of type {', '.join(kinds)}, so they are "
                "missing at the points that it supplied. Compute them from the draws, or return "
                "numbers, strings, arrays, tuples and dicts."
            )
        return remarks

    def _index(self, entries: list[Entry]) -> None:
        self._entries, self.memos, self.ahead, rows = entries, [], [], 0
        for entry in entries:
            if entry.memo is not None:
                memo = StoredMemo(entry.at, rows, entry.memo)
                if memo.kind == FORKED:
                    self.memos = [each for each in self.memos if each.at < memo.at]
                elif memo.kind == MENDED:
                    self._forget_failures_ahead()
                self.memos.append(memo)
            elif entry.ahead:
                self.ahead.append(entry)
            rows += len(entry.points) * entry.in_sequence
        self.replay = Replay([e for e in entries if e.in_sequence], len(self._prior.names))
        gradients = [e for e in entries if e.of_gradient and len(e.points)]
        self.gradient_replay = Replay(gradients, len(self._prior.names)) if gradients else None

    def _forget_failures_ahead(self) -> None:
        self.ahead = [entry for entry in self.ahead if not _count_failures(entry.values)]

    def _repeat_failures(self, evaluate: Evaluate) -> None:
        """If some points that raised or gave NaN no longer do, evaluate all such points again."""
        replay = self.replay
        assert replay is not None
        if not len(failed := identity.failed_rows(replay)):
            self._forget_failures_ahead()  # nothing can show that the function still fails there
            return
        count = max(identity.check_count(replay) // 2, 2)
        some = failed[representative_rows(replay.points[failed], count)]
        try:
            trial = evaluate(replay.points[some])
        except EvaluationError:
            return
        if _count_failures(trial) == len(trial):
            return
        mended = [Entry.of_memo(replay.end, {"kind": MENDED})]
        self.journal.append(mended[0])
        for rows in np.array_split(failed, 1 + len(failed) // _REPEATED_AT_ONCE):
            values = evaluate(replay.points[rows])
            for index, row in enumerate(rows):
                one = values.take(np.array([index]))
                mended.append(Entry(int(replay.positions[row]), replay.points[[row]], one))
                self.journal.append(mended[-1])
        self._index([*self._entries, *mended])

    def _refuse(self, mismatch: str | None) -> None:
        if mismatch is not None:
            raise CheckpointError(
                f"The checkpoint {self.journal.path} was made with {mismatch}. It is left as it "
                "is. To start afresh, delete it or give another path."
            )


def _count_failures(values: Values) -> int:
    return len(values.failures) + int(np.isnan(values.log_likelihood).sum())


class Evaluations:
    """The evaluations that a run has made."""

    def __init__(self, prior: Prior, seed: int, ahead: Mapping[bytes, Entry]) -> None:
        self._columns, self._prior, self._seed = len(prior.names), prior, seed
        self._entries: list[Entry] = []
        self._ahead = ahead

    def __len__(self) -> int:
        return sum(len(entry.points) for entry in self._of_function)

    def __repr__(self) -> str:
        return f"<Evaluations: {len(self):,} points>"

    @property
    def points(self) -> Array:
        """The points as the function saw them, shape (n, d)."""
        parts = (entry.points for entry in self._of_function)
        return np.concatenate([np.empty((0, self._columns)), *parts])

    @property
    def log_likelihood(self) -> Array:
        """The function's value at each point."""
        return Values.join([entry.values for entry in self._of_function]).log_likelihood

    @property
    def _of_function(self) -> list[Entry]:
        return [entry for entry in self._all if not entry.of_gradient]

    @property
    def _all(self) -> list[Entry]:
        return [*self._entries, *self._ahead.values()]

    def add(self, entry: Entry) -> None:
        self._entries.append(entry)

    def save(self, path: PathLike) -> None:
        """Write a new checkpoint. The same call with `checkpoint=path` then resumes the run."""
        with closing(Journal(checked_path(path))) as journal:
            if journal.read():
                raise CheckpointError(f"{path} holds a checkpoint already. Give another path.")
            journal.begin(identity.header_for(self._prior, self._seed))
            for entry in self._all:
                journal.append(entry)
        if journal.failure:
            raise CheckpointError(journal.failure)
