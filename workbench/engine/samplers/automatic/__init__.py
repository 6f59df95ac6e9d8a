"""The automatic sampler: adaptive importance sampling, with a search for missing mass.

docs/automatic.md describes the method, and docs/architecture.md has a glossary of the code's terms.
"""
