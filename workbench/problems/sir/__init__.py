"""An epidemic: the SIR model, fitted to counts of new cases by date.

    dS / dt = -beta S I / N,    dI / dt = beta S I / N - gamma I

Time is in days, and R0 = beta / gamma. As the first count begins, `infectious` of the N people are
infectious and the rest susceptible. A count's mean m is the share `rho` of the infections in its
period. It is negative binomial, with variance m + (dispersion m)², or else Poisson.

>>> from workbench.problems import sir
>>> cases = sir.read()
>>> early = sir.problem(cases.first(10))
>>> sir.predict(cases, [[0.35, 0.14, 500, 0.2, 0.2]], seed=0).shape
(1, 21)
"""

from workbench.problems.sir.cases import Cases, read
from workbench.problems.sir.model import expected, predict, problem, reproduction_number, simulate
from workbench.problems.sir.published import paper_series
from workbench.problems.sir.straight import straightened, unstraighten

__all__ = [
    "Cases",
    "expected",
    "paper_series",
    "predict",
    "problem",
    "read",
    "reproduction_number",
    "simulate",
    "straightened",
    "unstraighten",
]
