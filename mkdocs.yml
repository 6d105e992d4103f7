site_name: pinfast
site_description: Image categorisation on a CPU, with a confidence for every answer
use_directory_urls: false # so that site/index.html works without a server

theme:
  name: material
  font: false # web fonts would come from another host
  features: [content.code.copy, navigation.footer, navigation.sections]
  palette:
    - media: "(prefers-color-scheme: light)"
      primary: blue grey
    - media: "(prefers-color-scheme: dark)"
      primary: blue grey
      scheme: slate

extra_css: [extra.css]

exclude_docs: |
  *.py
  __pycache__/

validation:
  unrecognized_links: warn
  anchors: warn
  omitted_files: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 2

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            allow_inspection: false # read the sources; the compiled core need not exist
            docstring_style: numpy
            docstring_options:
              warn_unknown_params: false # base classes describe what their subclasses share
            docstring_section_style: spacy
            extensions: [dataclasses, docs/api/trim.py] # in this order: fields make signatures
            filters: ["!^_"]
            heading_level: 1
            inherited_members: true
            line_length: 96
            members_order: [__all__, source]
            merge_init_into_class: true
            separate_signature: true
            show_if_no_docstring: true
            show_labels: false
            show_root_heading: true
            show_source: false
            show_symbol_type_heading: true
            show_symbol_type_toc: true

nav:
  - Quick start: index.md
  - Guides:
      - categorizer.md
      - trust.md
      - loop.md
      - command.md
      - data.md
      - images.md
      - features.md
      - confidence.md
      - saliency.md
      - scaling.md
      - migrating.md
  - The parts:
      - encoding.md
      - classifiers.md
      - Two stages, and codebooks: two-stage.md
      - Fusion and metrics: fusion.md
  - Measurements:
      - accuracy.md
      - speed.md
      - papers.md
  - Reference:
      - methods.md
      - model-format.md
      - platforms.md
      - architecture.md
      - API:
          - Overview: api/index.md
          - categorizer: api/categorizer.md
          - presets: api/presets.md
          - images: api/images.md
          - datasets: api/datasets.md
          - descriptors: api/descriptors.md
          - encoding: api/encoding.md
          - saliency: api/saliency.md
          - classifiers: api/classifiers.md
          - confidence: api/confidence.md
          - fusion: api/fusion.md
          - pairwise: api/pairwise.md
          - metrics: api/metrics.md
          - curation: api/curation.md
          - explanation: api/explanation.md
          - plot: api/plot.md
          - report: api/report.md
          - model_file: api/model_file.md
          - labels: api/labels.md
          - folds: api/folds.md
          - vectors: api/vectors.md
          - cluster: api/cluster.md
