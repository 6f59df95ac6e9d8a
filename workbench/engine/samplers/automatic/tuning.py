"""The constants that steer a run, and the switches by which its mechanisms are measured."""

from dataclasses import dataclass

MECHANISMS = (
    "climbs",
    "categories",
    "tempering",
    "variational",
    "ladder",
    "symmetries",
    "curvature",
    "residuals",
    "funnels",
    "chains",
    "crossover",
    "refinement",
    "warps",
    "marginals",
    "surrogate",
)


@dataclass(frozen=True)
class Tuning:
    """Efforts are counted in evaluations, and an efficiency is the ESS per draw."""

    # The `MECHANISMS` to leave out.
    off: frozenset[str] = frozenset()
    # Multiplies every effort of the search.
    search: float = 1.0

    # Nearly every search evaluates this many plain draws from the prior, so they are drawn early.
    sure_trials: int = 600

    # A fit with this ESS is good enough for the search to start from.
    rough_ess: int = 250
    rough_rounds: int = 7
    # With many modes the search waits for `mature_ess`. A round then aims at `rugged_round_ess`,
    # with about `rugged_round_size` draws at most.
    mature_ess: int = 750
    rugged_round_ess: int = 100
    rugged_round_size: int = 3000
    # Until the search has ended, a round is at most this share of all earlier draws.
    growth_while_searching: float = 0.2
    # Below this efficiency the first fit has failed, and other finders are tried.
    poor_efficiency: float = 0.02
    # From this dimension a variational fit is cheaper than sequential Monte Carlo.
    variational_dimension: int = 20
    # The checks of the weights need this ESS, whatever was asked for.
    least_ess: int = 300
    least_ess_if_hard: int = 2000
    # A final round is this much larger than predicted, so that it seldom falls short.
    final_margin: float = 0.02

    # A point is uncovered if its weight exceeds this many times the effective mean weight.
    uncovered_ratio: float = 12.0
    # A candidate joins the fit if it adds this share of the evidence.
    admitted_share: float = 2e-4
    # A new region with this share of the mass would change the answer, and prolongs the search.
    notable_share: float = 0.01
    # A new region whose mass is this many nats above the evidence replaces the fit and its frame.
    log_dominant: float = 7.0

    # The audit fails if this share of the chains ends where a weight is over this ratio.
    audit_share: float = 0.01
    audit_ratio: float = 40.0
    # Below this efficiency the audit is a long one.
    low_efficiency: float = 0.05

    def uses(self, mechanism: str) -> bool:
        assert mechanism in MECHANISMS
        return mechanism not in self.off

    def persistence(self, share: float) -> float:
        """The search lasts this many times the effort that it took to find a notable region."""
        return 2.5 if share > 5 * self.notable_share else 1.5

    def audit_spacing(self, many_modes: bool) -> float:
        """An audit is due when the number of draws has grown by this factor."""
        return 1.3 if many_modes else 3.0

    def audit_effort(self, dimension: int, round_size: int, doubtful: bool) -> float:
        effort = max(300 + 10 * dimension, 0.15 * round_size)
        return min(6 * effort, 25_000) if doubtful else effort

    def exploring_effort(self, dimension: int, round_size: int) -> float:
        """The audit's effort on a rugged target, where chains tell more than the poor draws."""
        return min(200 * dimension**2 + round_size, 80_000)

    def first_climbs(self, dimension: int) -> int:
        """The number of climbs from the first trial points, before any round is drawn."""
        return 6 if dimension <= 12 else 2

    def least_effort(self, dimension: int) -> float:
        """The search effort that every target gets."""
        return self.search * (1800 + 100 * dimension)

    def blind_effort(self, dimension: int) -> float:
        """Extra effort where quadratics predict the density, as basins shrink with dimension."""
        return self.search * min(1.5 * dimension**3 * max(dimension / 10, 1) ** 6, 40_000)

    def multimodal_effort(self, dimension: int) -> float:
        """The search effort for a target with a second peak."""
        return self.search * min(4000 * (dimension - 0.5), 60_000)

    def rugged_effort(self, dimension: int) -> float:
        """The search effort for a target with more peaks than the climbs can list."""
        return self.search * min(30_000 + 220 * dimension**3, 400_000)
