site_name: skthreshold
theme:
  name: readthedocs
  highlightjs: false
validation:
  anchors: warn
  omitted_files: warn
nav:
  - index.md
  - metrics.md
  - choosing.md
  - any-model.md
  - constraints.md
  - actions.md
  - subgroups.md
  - probabilities.md
  - many.md
  - other-libraries.md
  - precomputed.md
  - fitted.md
  - judging.md
  - watching.md
  - pictures.md
  - storing.md
  - migrating.md
  - pitfalls.md
  - results.md
  - performance.md
  - paper-regret-bounds.md
  - paper-distortion.md
  - architecture.md
  - api.md
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_section_style: list
            # Docstrings name related parameters together, and leave out obvious types.
            docstring_options: {warn_unknown_params: false, warn_missing_types: false}
            filters: ["!^_"]
            inherited_members: true
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
