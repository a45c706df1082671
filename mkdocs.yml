site_name: bayeslin
site_dir: build/site
strict: true
exclude_docs: |
  *.py
  __pycache__/
hooks: [docs/hooks.py]
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.tabs, navigation.sections,
    toc.integrate]

markdown_extensions:
  - pymdownx.superfences
  - toc: {permalink: true}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            docstring_section_style: list
            extensions: [docs/hooks.py, griffe_inherited_docstrings]
            members: false
            show_bases: false
            show_root_heading: true
            show_labels: false
            separate_signature: true
            show_source: false

nav:
  - Home: index.md
  - Guides:
      - guides/clinical.md
      - guides/survey.md
      - guides/wide.md
      - guides/approximations.md
      - guides/teaching.md
  - Reference:
      - Fit a model:
          - reference/regression.md
          - reference/formulas.md
          - reference/groups.md
          - reference/smooths.md
          - reference/ordinal.md
          - reference/priors.md
          - reference/methods.md
          - reference/averages.md
          - reference/plots.md
      - Judge a fit:
          - reference/verdicts.md
          - reference/reports.md
          - reference/check.md
          - reference/model-choice.md
          - reference/pymc.md
          - reference/pymc-models.md
      - Data and files:
          - reference/command.md
          - reference/tables.md
          - reference/datasets.md
          - reference/saving.md
          - reference/wide-data.md
          - reference/large-data.md
      - Other models:
          - reference/gaussian-processes.md
          - reference/generative.md
          - reference/families.md
          - reference/discriminants.md
          - reference/basis.md
          - reference/laplace.md
      - Speed and limits:
          - reference/performance.md
          - reference/limits.md
  - API:
      - reference/api.md
      - reference/api/regression.md
      - reference/api/classifiers.md
      - reference/api/settings.md
      - reference/api/judging.md
      - reference/api/families.md
      - reference/api/tools.md
  - Development:
      - development/architecture.md
      - development/extending.md
      - development/correctness.md
