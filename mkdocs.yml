site_name: darts_timevae
theme: readthedocs
nav:
  - index.md
  - Guides:
      - forecasting.md
      - augmentation.md
      - retail.md
      - generating.md
      - sharing.md
      - parts.md
      - evaluation.md
  - Reference:
      - model.md
      - command-line.md
      - tables.md
      - input.md
      - saving.md
      - pretraining.md
      - architecture.md
      - api.md
  - Benchmarks:
      - quality.md
      - speed.md
      - paper.md
      - baselines.md
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options:
              warnings: false
            filters: ["!^_"]
            show_root_heading: true
            show_root_full_path: false
            show_source: false
