PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: demo test lint experiments constraints

demo: .venv/demo
	$(BIN)/ppl-lda demo

test: .venv/dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -q --numprocesses auto --maxprocesses 4 --dist loadgroup

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# Every experiment at its small setting, to show that it still runs.
experiments: .venv/bench
	set -e; for name in $(basename $(notdir $(shell grep -l __main__ experiments/*.py))); do \
		$(BIN)/python -m experiments.$$name --small; done

constraints: .venv/dev .venv/bench
	$(BIN)/pip freeze --exclude-editable | sed 's/+cpu$$//' > constraints.txt

$(BIN)/pip:
	$(PYTHON) -m venv .venv

# One stamp for each extra that has been installed.
.venv/demo .venv/dev .venv/bench: .venv/%: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable '.[$*]'
	touch $@
