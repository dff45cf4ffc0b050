site_name: darts_timevae
theme: readthedocs
nav:
  - index.md
  - forecasting.md
  - augmentation.md
  - retail.md
  - generating.md
  - parts.md
  - evaluation.md
  - quality.md
  - command-line.md
  - tables.md
  - input.md
  - saving.md
  - speed.md
  - baselines.md
  - paper.md
  - pretraining.md
  - architecture.md
  - api.md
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
