"""Run one job in a process of its own, on one thread and under a cap on processor time."""

import importlib
import json
import os
import signal
import subprocess
import sys
import time
import warnings
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from comparison import records
from comparison.problems import PROBLEMS
from comparison.records import Job, Record
from comparison.samplers import OURS, SAMPLERS, Answer, Function
from workbench.problems.challenges import Challenge

_ONE_THREAD = {f"{pool}_NUM_THREADS": "1" for pool in ("OMP", "OPENBLAS", "MKL", "NUMBA")}


class Capped(BaseException):
    """Not an Exception, so that no sampler takes it for a failure of the likelihood."""


class Meter:
    """A likelihood that counts its points, its calls and its time."""

    def __init__(self, function: Function, cap: int) -> None:
        self._function, self._cap = function, cap
        self.evaluations, self.calls, self.seconds = 0, 0, 0.0

    def __call__(self, x: np.ndarray) -> np.ndarray:
        if self.evaluations >= self._cap:
            raise Capped
        started = time.thread_time()
        values = self._function(x)
        self.seconds += time.thread_time() - started
        self.evaluations += len(x)
        self.calls += 1
        return values


def in_child(job: Job, data: Path, cap_seconds: float) -> None:
    arguments = [json.dumps(asdict(job)), str(data.resolve()), str(cap_seconds)]
    command = [sys.executable, "-m", "comparison.measure", *arguments]
    subprocess.run(command, cwd=Path(__file__).parents[1], env=os.environ | _ONE_THREAD, check=True)


def _measure(job: Job, data: Path, cap_seconds: float) -> None:
    sampler, problem = SAMPLERS[job.sampler], PROBLEMS[job.problem].load(data)
    importlib.import_module(job.sampler)
    if job.sampler == OURS:  # loads the compiled kernels, which is its share of importing
        next(sampler.run(PROBLEMS["shells"].load(data), 0))
    meter, pending = Meter(problem.log_likelihood, sys.maxsize), list(sampler.settings)

    def record(setting: str, status: str) -> Record:
        seconds = round(time.process_time() - started, 2)
        said = sorted({str(each.message).strip().splitlines()[0][:80] for each in caught})[:5]
        return Record(
            job, setting, status, records.cpu_model(), meter.evaluations, seconds, warnings=said
        )

    with warnings.catch_warnings(record=True) as caught:
        for number in (signal.SIGPROF, signal.SIGTERM):
            signal.signal(number, _stop)
        started, answers, status = time.process_time(), [], "stopped"
        try:
            signal.setitimer(signal.ITIMER_PROF, cap_seconds, 1.0)
            for setting, answer in sampler.run(replace(problem, log_likelihood=meter), job.seed):
                answers.append((record(setting, "finished"), answer))
                pending.remove(setting)
        except Capped:
            pass
        except Exception as error:
            status = f"failed: {type(error).__name__}: {error}"
        signal.setitimer(signal.ITIMER_PROF, 0)
        unfinished = [record(setting, status) for setting in pending]
    for each in [*(_scored(run, problem, answer) for run, answer in answers), *unfinished]:
        records.append(records.KEPT, each)
        print(each.to_line(), end="", flush=True)


def _scored(record: Record, problem: Challenge, answer: Answer) -> Record:
    kept = answer.weights > 0
    score = problem.score(answer.points[kept], answer.weights[kept], answer.log_evidence or 0.0)
    record = replace(record, cdf_error=round(score.cdf_error, 5), reliable=answer.reliable)
    if answer.log_evidence is None:
        return record
    error, stated = float(score.evidence_error), float(answer.stated_error)
    return replace(record, evidence_error=round(error, 5), stated_error=round(stated, 5))


def _stop(*_: object) -> None:
    raise Capped


if __name__ == "__main__":
    _measure(Job(**json.loads(sys.argv[1])), Path(sys.argv[2]), float(sys.argv[3]))
