"""Numerical routines: arrays in, arrays out, no objects.

Compiled kernels are serial and release the GIL; `threads.spread` runs them side by side. A kernel
calls only kernels of its own file, since numba's disk cache misses edits to other files.
"""
