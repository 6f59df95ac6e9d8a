"""The MCMC and variational methods that the paper compares with, behind the usual `run`.

>>> from workbench import baselines, problems
>>> result = baselines.NUTS(draws=2000).run(problems.load("moon").target(), seed=0)

They need JAX, BlackJAX and optax, which the extra "baselines" installs.
"""

from workbench.baselines import installed as _installed  # noqa: F401
from workbench.baselines.bvi import BVI
from workbench.baselines.evi import EVI
from workbench.baselines.gmadvi import GMADVI
from workbench.baselines.mcmc import HMC, LMC, MH, NUTS
from workbench.baselines.mean_field import MeanFieldVI
from workbench.baselines.sadvi import SADVI
from workbench.baselines.svgd import SVGD

__all__ = ["BVI", "EVI", "GMADVI", "HMC", "LMC", "MH", "NUTS", "SADVI", "SVGD", "MeanFieldVI"]
