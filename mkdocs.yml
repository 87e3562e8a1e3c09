# `make docs` builds this into build/site. The pages that are not files under docs/ are made by docs/site/pages.py.
site_name: ppl_lda
site_description: Topic models written once in Pyro, and fitted by every inference method
site_dir: build/site
use_directory_urls: false
strict: true
hooks: [docs/site/pages.py]
watch: [README.md, ppl_lda]
exclude_docs: |
  *.py
  __pycache__/
not_in_nav: /source/

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Start here:
      - Overview: index.md
      - "Notebook: a whole study": notebooks/state-of-the-union.md
      - Commands: commands.md
      - Glossary: glossary.md
      - Notation: notation.md
  - Do a study:
      - Read a corpus: corpus.md
      - Cut text into words: text.md
      - Fit a model: fitting.md
      - Read the topics: topics.md
      - Effects of covariates: effects.md
      - Figures: figures.md
      - The report: report.md
      - Evaluate, and choose K: evaluation.md
      - The same topics on every seed: starts.md
      - Use other tools: other-tools.md
  - Choose a model:
      - Variants of LDA: variants.md
      - Fields and segments: fields-and-segments.md
      - Engines: engines.md
  - Write a model:
      - Tutorial: tutorial.md
      - "Notebook: a new variant": notebooks/new-variant.md
      - The rules: models.md
      - Beyond conjugacy: beyond-conjugacy.md
      - The compiler: compiler.md
  - Scale up:
      - Long runs: long-runs.md
      - Corpora larger than memory: large-corpora.md
      - On a GPU: gpu.md
      - Several machines: several-machines.md
  - API reference:
      - All names: reference.md
      - Corpus: reference/corpus.md
      - Fitting and the result: reference/fitting.md
      - Models: reference/models.md
      - Engines: reference/engines.md
      - Evaluation: reference/evaluation.md
      - Figures and tables: reference/figures.md
      - Writing a model: reference/ppl.md
      - scikit-learn: reference/sklearn.md
  - The project:
      - Benchmarks: benchmarks.md
      - Experiments: experiments.md
      - Architecture: architecture.md
      - Contributing: contributing.md

theme:
  name: material
  font: false # it would be fetched from the web
  palette: { primary: blue grey, accent: blue }
  features: [content.code.copy, navigation.footer, navigation.top, search.highlight]

extra_css: [site/style.css]
extra:
  generator: false
  polyfills: [site/iframe-worker.js]
  run_notebooks: !ENV [RUN_NOTEBOOKS, true]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3
      # The same anchors as GitHub's, so that a link works in both places.
      slugify: !!python/object/apply:pymdownx.slugs.slugify { kwds: { case: lower } }

plugins:
  - search
  - offline
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: null
            extensions: [docs/site/docstrings.py]
            filters: ["!^_"]
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_root_heading: true
            show_signature_annotations: true
            signature_crossrefs: true
            line_length: 88
