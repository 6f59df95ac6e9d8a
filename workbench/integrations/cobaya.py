"""An external sampler for Cobaya: `sampler: {workbench.integrations.cobaya.GMA: {...}}`."""

import math
import os
import re
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from cobaya import mpi
from cobaya.collection import SampleCollection
from cobaya.conventions import chi2_names, minuslogprior_names
from cobaya.log import LoggedError
from cobaya.sampler import Sampler
from cobaya.yaml import yaml_dump_file

from workbench._typing import Array
from workbench.engine.results import Result
from workbench.engine.samplers.automatic.sampler import DEFAULT_ESS, Automatic, sample
from workbench.engine.target import Target
from workbench.engine.variables import Variable, describe_point
from workbench.errors import CheckpointError, EvaluationError
from workbench.integrations.ranks import Ranks

# Cobaya reads a file {prefix}.checkpoint as YAML.
_CHECKPOINT, _RESULT = ".gma.checkpoint", ".gma.npz"
_EVIDENCE, _GETDIST = ".logZ", ".properties.ini"
_BATCH_PER_RANK = 16

Evaluation = tuple[float, dict[str, float] | None]


class GMA(Sampler):
    """`workbench.sample` as a Cobaya sampler: importance sampling from a fitted Gaussian mixture.

    The options `ess`, `search`, `max_evaluations`, `max_seconds`, `progress` and `seed` are those
    of `workbench.sample`.
    """

    # Cobaya's and GetDist's word for weighted samples that have no burn-in.
    sampler_type = "nested"
    supports_periodic_params = True

    ess: int = DEFAULT_ESS
    search: float = 1.0
    max_evaluations: int | None = None
    max_seconds: float | None = None
    progress: bool | None = None
    seed: Any = None

    _at_resume_prefer_new: ClassVar[list[str]] = [
        "version",
        "ess",
        "search",
        "max_evaluations",
        "max_seconds",
        "progress",
    ]

    def initialize(self) -> None:
        Automatic(ess=self.ess, search=self.search)  # so that `cobaya-run --test` checks them
        self._function = _CobayaLikelihood(self.model)
        self._products: dict[str, Any] = {}

    def run(self) -> None:
        if mpi.more_than_one_process():
            result = self._sample_on_all_ranks()
        else:
            result = self._sample(self._function)
        self._products = {"sample": self._collection(result), **_verdict(result), "result": result}
        if mpi.is_main_process():
            self._log_verdict(result)
            if self.output:
                self._write(result)

    def samples(
        self, combined: bool = False, skip_samples: float = 0, to_getdist: bool = False
    ) -> Any:
        """The whole weighted sample, on any rank. It has no burn-in, so nothing is skipped.

        None if the run was stopped while its best answer was still an approximation.
        """
        if not self._products:
            raise LoggedError(self.log, "There is no sample yet: call run() first.")
        collection = self._products["sample"]
        return collection.to_getdist() if to_getdist and collection else collection

    def products(
        self, combined: bool = False, skip_samples: float = 0, to_getdist: bool = False
    ) -> dict[str, Any]:
        """The `sample`, `logZ` and `logZstd`, the verdict, and the workbench's own `result`."""
        return self._products | {"sample": self.samples(to_getdist=to_getdist)}

    def get_version(self) -> str:
        return metadata.version("gma-workbench")

    @classmethod
    def output_files_regexps(
        cls, output: Any, info: Any = None, minimal: bool = False
    ) -> list[tuple[re.Pattern[str], None]]:
        endings = [_CHECKPOINT] if minimal else [_CHECKPOINT, _RESULT, _EVIDENCE, _GETDIST]
        own = [re.compile(re.escape(output.prefix + ending) + "$") for ending in endings]
        return [(pattern, None) for pattern in (*own, output.collection_regexp(name=None))]

    def _sample_on_all_ranks(self) -> Result:
        ranks = Ranks(mpi.get_mpi_comm(), self._function)

        def evaluate(points: Array) -> tuple[Array, list[Any]]:
            values, extras = zip(*ranks.map(list(points)), strict=True)
            return np.array(values), list(extras)

        result = None
        if mpi.is_main_process():
            try:
                # The checkpoint grows by a batch at a time.
                batch = _BATCH_PER_RANK * mpi.size()
                result = self._sample(evaluate, vectorized=True, max_batch=batch)
            finally:
                ranks.dismiss()
                mpi.share(result)
            return result
        ranks.serve()
        if (result := mpi.share()) is None:
            raise mpi.OtherProcessError("The run failed: see the error on rank 0.")
        return result

    def _sample(self, function: Callable[[Array], Any], **calling: Any) -> Result:
        parameters = self.model.parameterization.sampled_params_info()
        prior = dict(zip(parameters, self.model.prior.pdf, strict=True))
        periodic = [name for name, info in parameters.items() if info.get("periodic")]
        target = Target(function, prior, periodic=periodic, **calling)
        seed = np.random.SeedSequence(self.seed) if np.ndim(self.seed) else self.seed
        try:
            return sample(
                target,
                ess=self.ess,
                search=self.search,
                start=self._reference_point(target),
                seed=seed,
                max_evaluations=self.max_evaluations,
                max_seconds=self.max_seconds,
                progress=self.progress,
                checkpoint=self._path(_CHECKPOINT) if self.output else None,
            )
        except CheckpointError as error:
            raise LoggedError(self.log, "%s To start afresh, use --force.", error) from None
        except EvaluationError as error:
            # Its own message offers options that Cobaya does not have.
            raise error.__cause__ or error  # noqa: B904

    def _reference_point(self, target: Target) -> Array | None:
        """One more point to climb from, which leaves the search of the whole prior as it is."""
        prior = self.model.prior
        point = np.array([ref.median() if hasattr(ref, "median") else ref for ref in prior.ref_pdf])
        given = (point > target.prior.low) & (point < target.prior.high)
        return np.where(given, point, [pdf.median() for pdf in prior.pdf]) if given.any() else None

    def _collection(self, result: Result) -> SampleCollection | None:
        output = self.output if mpi.is_main_process() else None
        weights, extras = result.weights / result.weights.max(), result.extras
        collection = _PreciseCollection(self.model, output, name="1", sample_type="nested")
        if not isinstance(extras, dict):
            return None
        # In random order, what is left after any cut of a "burn-in" is still a fair sample.
        for row in np.random.default_rng(0).permutation(np.flatnonzero(weights)):
            parts = self._function.parts({name: column[row] for name, column in extras.items()})
            collection.add(result.points[row], weight=weights[row], **parts)
        return collection

    def _log_verdict(self, result: Result) -> None:
        self.log.info("Finished:\n%s", result.summary())
        if not result.reliable:
            self.log.warning("The result is NOT reliable.")
        for warning in result.warnings:
            self.log.warning("%s", warning)
        if self._products["sample"] is None:
            self.log.warning(
                "There is no chain yet. The best draws so far come from an approximation, which "
                "gives no derived parameters and no chi2. They are in the product 'result'."
            )

    def _write(self, result: Result) -> None:
        if collection := self._products["sample"]:
            collection.out_update()
        yaml_dump_file(str(self._path(_EVIDENCE)), _verdict(result), error_if_exists=False)
        label = "" if result.reliable else f"label = {self.output.prefix} (NOT reliable)\n"
        self._path(_GETDIST).write_text(f"sampler = nested\nburn_removed = T\n{label}", "utf-8")
        result.save(self._path(_RESULT))

    def _path(self, ending: str) -> Path:
        return Path(os.path.join(self.output.folder, self.output.prefix + ending))


class _CobayaLikelihood:
    """All of a model but its one-dimensional priors, with the columns of its output as extras."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._priors = minuslogprior_names(model.prior)
        self._likelihoods = chi2_names(model.likelihood)
        self._derived = list(model.parameterization.derived_params())

    def __call__(self, point: Array) -> Evaluation:
        try:
            found = self._model.logposterior(point)
        except Exception as error:
            variables = [Variable(name) for name in self._model.prior.params]
            error.add_note(f"At {describe_point(variables, point)}.")
            raise
        value = float(sum(found.logpriors[1:]) + found.loglike)
        if found.logpost == -math.inf or not math.isfinite(value):
            return (-math.inf if found.logpost == -math.inf else value), None
        names = [*self._derived, *self._priors, *self._likelihoods]
        columns = [found.derived, np.negative(found.logpriors), np.multiply(-2, found.loglikes)]
        return value, dict(zip(names, np.concatenate(columns).astype(float).tolist(), strict=True))

    def parts(self, extras: dict[str, Any]) -> dict[str, list[float]]:
        """One point's extras, as a `SampleCollection` takes them."""
        return {
            "derived": [extras[name] for name in self._derived],
            "logpriors": [-extras[name] for name in self._priors],
            "loglikes": [-extras[name] / 2 for name in self._likelihoods],
        }


class _PreciseCollection(SampleCollection):
    """With Cobaya's 8 digits, a narrow posterior is lost, and a log posterior near 0 can fail the
    check of the temperature on loading."""

    n_float = property(lambda self: 17, lambda self, digits: None)


def _verdict(result: Result) -> dict[str, Any]:
    numbers = {"logZ": result.log_evidence, "logZstd": result.log_evidence_error, "ess": result.ess}
    return {
        **{name: math.nan if number is None else float(number) for name, number in numbers.items()},
        "reliable": bool(result.reliable),
        "finished": bool(result.finished),
        "warnings": result.warnings,
    }
