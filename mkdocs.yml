site_name: gma-workbench
site_description: The posterior and the evidence of a black-box likelihood, by Gaussian mixtures
use_directory_urls: false # so that all but the search also works from a folder

theme:
  name: material
  font: false
  icon:
    logo: material/chart-bell-curve
  features:
    - content.code.copy
    - navigation.footer
    - navigation.tabs
    - navigation.top
    - search.highlight
extra_css: [theme/manual.css]

hooks: [docs/theme/hooks.py]
exclude_docs: |
  *.py
  __pycache__/
watch: [README.md, data, notebooks, workbench]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.arithmatex:
      generic: true
  - pymdownx.highlight
  - pymdownx.superfences
  - tables
  - toc:
      permalink: true
      toc_depth: 3

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            allow_inspection: false
            docstring_style: numpy
            docstring_section_style: list
            docstring_options:
              warn_unknown_params: false # options that pass through **options
              warn_missing_types: false # the signature has them
            extensions: [docs/theme/docstrings.py]
            filters: # the second names what only the package's own modules call
              - "!^_"
              - "!^(as_prior_factor|fault|fit_weights|from_roots|gradient_at|pair_tables|score_bank|wrap)$"
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false

# The hooks add index.md, data/README.md, and the pages under "Notebooks" and "API".
nav:
  - Home: index.md
  - install.md
  - Your model:
      - sampling.md
      - parameters.md
      - results.md
      - publishing.md
      - best-fit.md
      - integrations.md
      - bilby.md
      - cobaya.md
      - warnings.md
      - slow-likelihoods.md
      - clusters.md
      - resuming.md
      - updating.md
      - automatic.md
      - peers.md
      - performance.md
  - The workbench:
      - samplers.md
      - problems.md
      - baselines.md
      - comparing.md
      - own-data.md
      - networks.md
      - apps.md
      - The bundled data: data/README.md
  - Notebooks:
      - notebooks.md
      - scoreboard.md
  - API:
      - reference.md
      - saved-format.md
  - Contributing:
      - contributing.md
      - architecture.md
