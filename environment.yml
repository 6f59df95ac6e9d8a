# For conda users:  conda env create -f environment.yml && conda activate gma-workbench
# pyproject.toml lists the dependencies. The compiled ones come from conda-forge, the rest from pip.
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
  - matplotlib-base>=3.9
  - pip
  - pip:
      - --editable .[lab]
