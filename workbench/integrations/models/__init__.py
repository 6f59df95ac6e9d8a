"""Turn the model of a probabilistic programming language into a prior and a likelihood.

`numpyro_model` and `pymc_model` import their libraries, and so are themselves imported late.
"""
