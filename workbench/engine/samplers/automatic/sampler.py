"""`sample`, and the sampler object behind it."""

from collections.abc import Callable, Generator
from dataclasses import KW_ONLY, dataclass, replace
from inspect import signature
from typing import Any, ClassVar, Unpack

import numpy as np

from workbench._checks import check_range
from workbench.engine.kernels.blas import one_blas_thread
from workbench.engine.results import Result
from workbench.engine.samplers.automatic import loop
from workbench.engine.samplers.automatic.run import Run
from workbench.engine.samplers.automatic.tuning import Tuning
from workbench.engine.samplers.base import Sampler, refuse_unknown
from workbench.engine.samplers.driver import RunOptions, TakeOver, warn
from workbench.engine.samplers.plan import Plan, Step
from workbench.engine.target import Target
from workbench.engine.target.stored import Stored

DEFAULT_ESS = 4000
MAX_ESS = 2_000_000
MAX_DIMENSION = 200
MAX_SEARCH = 1000

_WENT_ON = "No surrogate passed its checks, so the run sampled the function itself."
_TARGET_OPTIONS = [name for name in signature(Target).parameters if name not in ("fn", "prior")]


@dataclass(frozen=True, eq=False)
class Automatic(Sampler):
    """The sampler behind `sample`, which describes its settings. Use it to step through a run."""

    _: KW_ONLY
    ess: int = DEFAULT_ESS
    start: Any = None
    search: float = 1.0
    surrogate: bool = False

    _tuning: ClassVar[Tuning] = Tuning()
    _takes_discrete: ClassVar[bool] = True

    def steps(self, target: Target, **options: Unpack[RunOptions]) -> Generator[Step, None, Result]:
        if isinstance(target, Target):
            if target.dimension > MAX_DIMENSION:
                raise ValueError(
                    f"The target has {target.dimension} free parameters, and the automatic sampler "
                    f"supports at most {MAX_DIMENSION}. Integrate some out, or use a sampler "
                    "with gradients, such as NUTS in NumPyro, PyMC or Stan."
                )
            if options.get("max_evaluations") is None:
                budget = default_budget(self.ess, target.dimension)
                options["max_evaluations"] = int(self.search * budget)
        return super().steps(target, **options)

    def _check(self) -> None:
        self._check_counts(ess=1)
        check_range("search", self.search, 1, MAX_SEARCH)
        if not isinstance(self.surrogate, bool | np.bool_):
            raise TypeError(f"surrogate must be True or False, not {self.surrogate!r:.80}.")
        if self.ess > MAX_ESS:
            raise ValueError(
                f"ess is {self.ess:,}, and one run supports at most {MAX_ESS:,}. Make several runs "
                "with different seeds, each with start=result.mixture, and average them."
            )

    @property
    def _take_over(self) -> TakeOver:
        return self._plan

    def _plan(
        self, target: Target, rng: np.random.Generator, stored: Stored | None = None
    ) -> Plan[None]:
        tuning = replace(self._tuning, search=self.search)
        plan, reply = (
            loop.plan(Run(target, self.ess, tuning, rng, self.surrogate), self.start, stored),
            None,
        )
        while True:
            # These settings apply only to the sampler's own arithmetic, not to the user's function.
            with one_blas_thread(), np.errstate(all="ignore"):
                try:
                    event = plan.send(reply)
                except StopIteration:
                    return
            reply = yield event


def default_budget(ess: int, dimension: int) -> int:
    for_the_fit = 300_000 + 200_000 * min(dimension, 12) + 10_000 * dimension
    return for_the_fit + min(30 * ess, 300_000 + 4 * ess)


def sample(
    fn: Callable[..., Any] | Target,
    prior: Any = None,
    *,
    ess: int = DEFAULT_ESS,
    start: Any = None,
    search: float = 1.0,
    surrogate: bool = False,
    **options: Any,
) -> Result:
    """Sample the posterior of a black-box log-likelihood, and estimate its evidence.

    Parameters
    ----------
    fn
        The log-likelihood, or without a prior the log density; or a `Target`.
    prior
        A dict from names to scipy.stats distributions, a `Choice` or fixed numbers. Without one,
        give `bounds` or `x0`. `Target` describes these and the other forms.
    ess
        The effective sample size to reach.
    start
        Starting points for optimisation; draws from another sampler, as an array or by name; a
        `Mixture`; or a `Result`. A result for the same target is extended, and one for a target
        that has changed gives the first fit. Giving a start never shortens the search for modes.
    search
        Above 1, use the longest search for modes, and multiply its evaluations by this factor. The
        summary says which modes the search ruled out.
    surrogate
        Stop as soon as a regression model of the function predicts new evaluations well, which
        often takes a few hundred calls, and draw from that model. The result has no extras. If no
        model passes its checks, or `search` is above 1, the run samples the function itself.
    **options
        The options of `Target`: `bounds`, `x0`, `names`, `periodic`, `vectorized`, `by_name`,
        `gradient`, `on_error`, `max_batch`. The options of every run: `seed`, `max_evaluations`,
        `max_seconds`, `workers`, `executor`, `checkpoint`, `progress`.

    Returns
    -------
    Result
        Importance-weighted already. Check `result.reliable`, and print `result.summary()`.

    Examples
    --------
    >>> from scipy import stats
    >>> result = sample(lambda x: -0.5 * (x[0] - 1) ** 2, {"a": stats.norm(0, 1)}, seed=0)
    >>> round(float(result["a"].mean()), 1), result.reliable
    (0.5, True)
    """
    refuse_unknown(
        options,
        [
            "prior",
            "ess",
            "start",
            "search",
            "surrogate",
            *_TARGET_OPTIONS,
            *RunOptions.__annotations__,
        ],
    )
    described = {name: options.pop(name) for name in _TARGET_OPTIONS if name in options}
    if isinstance(fn, Target) and (described or prior is not None):
        given = ", ".join(described or ["prior"])
        raise TypeError(f"A Target is complete already: give {given} to wb.Target instead.")
    target = fn if isinstance(fn, Target) else Target(fn, prior, **described)
    result = Automatic(ess=ess, start=start, search=search, surrogate=surrogate).run(
        target, **options
    )
    if surrogate and result.finished and "surrogate_error" not in result.details:
        result = replace(result, notes=(*result.notes, _WENT_ON))
    if not result.reliable:
        warn(f"The result is not reliable. {result.warnings[0]}")
    return result
