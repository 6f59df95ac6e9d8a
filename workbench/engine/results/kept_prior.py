"""A result's prior, entry by entry, and as plain data for a file."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from workbench.engine.coordinates import Prior
from workbench.engine.coordinates.circular import off_its_circle, on_its_circle
from workbench.engine.coordinates.description import describe, rebuild, user_code
from workbench.engine.coordinates.prior import Factor
from workbench.engine.variables import Variable


class KeptPrior:
    """`prior` is None after loading one that a file cannot hold, such as the user's own code."""

    def __init__(self, prior: Prior | None) -> None:
        self.prior = prior

    @classmethod
    def described(cls, entries: Sequence[Mapping[str, Any]] | None) -> "KeptPrior":
        if entries is None:
            return cls(None)
        flat = all(entry["flat"] for entry in entries)
        return cls(Prior([_factor(entry) for entry in entries], (), flat))

    @cached_property
    def description(self) -> list[dict[str, Any]] | None:
        given = () if self.prior is None else self.prior.factors
        factors = [off_its_circle(factor) for factor in given]
        if not factors or any(each.draw or user_code(each.coordinates) for each in factors):
            return None
        return [
            {
                "names": list(factor.names),
                "coordinates": describe(factor.coordinates),
                "flat": factor.log_density is not None,
                **{key: getattr(factor, key) for key in ("centre", "scale", "proper")},
                **({"periodic": True} if original.periodic else {}),
            }
            for factor, original in zip(factors, given, strict=True)
        ]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, KeptPrior) and self.description == other.description

    __hash__ = None  # type: ignore[assignment]

    def __reduce__(self) -> tuple[Any, ...]:
        """A result must stay picklable when its prior is a local function."""
        factors = () if self.prior is None else self.prior.factors
        if any(user_code(off_its_circle(factor).coordinates) for factor in factors):
            return KeptPrior, (None,)
        return KeptPrior, (self.prior,)


def _factor(entry: Mapping[str, Any]) -> Factor:
    coordinates = rebuild(entry["coordinates"])
    factor = Factor(
        tuple(entry["names"]),
        coordinates,
        coordinates.log_jacobian if entry["flat"] else None,
        centre=float(entry["centre"]),
        scale=float(entry["scale"]),
        proper=bool(entry["proper"]),
        variables=tuple(Variable(name, discrete=coordinates.has_cells) for name in entry["names"]),
    )
    return on_its_circle(factor, listed=True) if entry.get("periodic") else factor
