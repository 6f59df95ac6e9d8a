"""Run one sampler on one model in a process of its own, and score it against an exact run."""

import importlib
import json
import os
import signal
import subprocess
import sys
import time
import warnings
from datetime import date
from importlib import metadata
from pathlib import Path

import numpy as np
from comparison.measure import Capped, Meter
from comparison.records import cpu_model

import workbench as wb
from surrogates.records import Record
from surrogates.samplers import OURS, SAMPLERS, Outcome
from workbench.problems.challenges import Challenge
from workbench.problems.smooth import SMOOTH, SmoothModel

REFERENCE_ESS = 200_000
_ONE_THREAD = {f"{pool}_NUM_THREADS": "1" for pool in ("OMP", "OPENBLAS", "MKL", "NUMBA")}


def in_child(sampler: str, model: str, seed: int, cap_seconds: float) -> Record:
    job = json.dumps([sampler, model, seed, cap_seconds])
    done = subprocess.run(
        [sys.executable, "-m", "surrogates.measure", job],
        cwd=Path(__file__).parents[1],
        env=os.environ | _ONE_THREAD,
        text=True,
        capture_output=True,
    )
    if done.returncode:
        raise RuntimeError(f"{sampler} crashed on {model}:\n{done.stderr}")
    return Record(**json.loads(done.stdout.splitlines()[-1]))


def reference(model: SmoothModel) -> Challenge:
    exact = wb.sample(model.target(), ess=REFERENCE_ESS, seed=0, progress=False)
    if not exact.reliable:
        raise RuntimeError(f"The reference is not reliable. {exact.warnings[0]}")

    def draw(n: int, rng: np.random.Generator) -> np.ndarray:
        return rng.choice(exact.points, n, p=exact.weights / exact.weights.sum())

    return Challenge(model.log_likelihood, draw, exact.log_evidence, model.prior)


def _measure(name: str, model_name: str, seed: int, cap_seconds: float) -> Record:
    sampler, model = SAMPLERS[name], SMOOTH[model_name]()
    truth = reference(model)
    importlib.import_module(sampler.module)
    if name == OURS:  # loads the compiled kernels, which is its share of importing
        small = SMOOTH["gamma_sample"]()
        sampler.run(Meter(small.log_likelihood, sys.maxsize), small.prior, seed, Outcome())
    meter, outcome = Meter(model.log_likelihood, sys.maxsize), Outcome()
    signal.signal(signal.SIGPROF, _stop)
    started = time.process_time()
    try:
        signal.setitimer(signal.ITIMER_PROF, cap_seconds, 1.0)
        sampler.run(meter, model.prior, seed, outcome)
        status = "converged" if outcome.converged else "not converged"
    except Capped:
        status = "capped"
    except Exception as error:
        status = f"failed: {type(error).__name__}: {error}"
    signal.setitimer(signal.ITIMER_PROF, 0)
    own_seconds = time.process_time() - started - meter.seconds
    cdf_error = evidence_error = None
    if outcome.answer:
        answer = outcome.answer()
        kept = answer.weights > 0
        score = truth.score(answer.points[kept], answer.weights[kept], answer.log_evidence)
        cdf_error, evidence_error = round(score.cdf_error, 5), round(score.evidence_error, 5)
    return Record(
        name,
        model_name,
        seed,
        metadata.version(sampler.distribution),
        date.today().isoformat(),
        cpu_model(),
        cap_seconds,
        status,
        meter.evaluations,
        outcome.batches() if outcome.batches else meter.calls,
        round(own_seconds, 3),
        cdf_error,
        evidence_error,
    )


def _stop(*_: object) -> None:
    raise Capped


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print("\n" + _measure(*json.loads(sys.argv[1])).to_line(), end="")
