# For conda users:  conda env create -f environment.yml && conda activate gma-workbench
# pyproject.toml lists the dependencies. The numerical core comes from conda-forge, and pip adds the
# extra "lab", which holds every other extra: plots, export, baselines and networks.
name: gma-workbench
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - numpy>=2.0
  - scipy>=1.15
  - numba>=0.61
  - pandas>=2.2
  - filelock>=3.30
  - arviz-stats>=0.8
  - matplotlib-base>=3.9
  - pip
  - pip:
      - --editable .[lab]
