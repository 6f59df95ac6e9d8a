import os

# Cobaya starts MPI wherever mpi4py is installed. That fails on a machine with no MPI, and
# elsewhere keeps this process from running mpiexec. A test of MPI drops the setting for its ranks.
os.environ.setdefault("COBAYA_NOMPI", "1")
# Open MPI refuses root, as in a container, and more ranks than it counts cores.
os.environ.setdefault("OMPI_ALLOW_RUN_AS_ROOT", "1")
os.environ.setdefault("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1")
os.environ.setdefault("OMPI_MCA_rmaps_base_oversubscribe", "1")
