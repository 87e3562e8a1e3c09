PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt
# Some tests ask for more threads than there are cores, and idle ones that spin would starve the rest.
PYTEST := OMP_NUM_THREADS=1 OMP_WAIT_POLICY=PASSIVE $(BIN)/pytest -q --numprocesses auto --maxprocesses 4 --dist loadgroup

.PHONY: demo test test-long kernels lint docs experiments floors constraints

demo: .venv/demo
	$(BIN)/ppl-lda demo

test: .venv/dev
	$(PYTEST) -m "not long"

# The further cases of the tests that have many.
test-long: .venv/dev
	$(PYTEST) -m long

# The generated kernels on many more random structures than `test` has time to compile.
kernels: .venv/dev
	STRUCTURES=0:40 $(PYTEST) tests/compiler/test_kernels.py

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# The manual, as a site in build/site. A broken link or reference fails it, and so does a notebook that fails.
docs: .venv/docs
	$(BIN)/mkdocs build

# Every experiment at its small setting, to show that it still runs.
experiments: .venv/bench
	set -e; for name in $(basename $(notdir $(shell grep -l __main__ experiments/*.py))); do \
		$(BIN)/python -m experiments.$$name --small; done

# The lowest declared versions, in an environment of their own: first all together, and then those that have
# broken beside newer neighbours, with the newest of the rest. The floors of Torch and Triton are not tried,
# since another Torch is a download of several GB.
FLOORS := build/floors
FLOORS_INSTALL := $(FLOORS)/bin/pip install --quiet --disable-pip-version-check --upgrade --upgrade-strategy eager \
	$(shell grep '^torch==' constraints.txt) pytest hypothesis \
	--editable '.[demo,report,covariates,tables,sklearn,diagnostics]'
FLOORS_TEST := OMP_NUM_THREADS=1 NUMBA_CACHE_DIR=$(FLOORS)/numba $(FLOORS)/bin/pytest -q -k 'not demo and not gensim' \
	tests/released/test_files.py tests/kernels/test_cache.py tests/posterior tests/test_sklearn.py \
	tests/cli/test_commands.py tests/cli/test_variants.py tests/metrics/test_convergence.py \
	tests/corpus/test_covariates.py tests/corpus/test_tables.py tests/corpus/test_text_rules.py \
	tests/report/test_plots.py tests/report/test_workbook.py

floors:
	$(PYTHON) -m venv --clear $(FLOORS)
	grep -oE '"[a-z][^"]*>=[0-9.]+' pyproject.toml | sed -E 's/"|\[.*\]//g; s/>=/==/' \
		| grep -vE '^(torch|setuptools)=' > $(FLOORS)/all.txt
	$(FLOORS_INSTALL) --constraint $(FLOORS)/all.txt
	$(FLOORS_TEST)
	grep -E '^(typer|formulaic)=' $(FLOORS)/all.txt > $(FLOORS)/fragile.txt
	$(FLOORS_INSTALL) --constraint $(FLOORS)/fragile.txt
	$(FLOORS_TEST)

constraints: .venv/dev .venv/bench .venv/docs
	$(BIN)/pip freeze --exclude-editable | sed 's/+cpu$$//' > constraints.txt

$(BIN)/pip:
	$(PYTHON) -m venv .venv

# One stamp for each extra that has been installed.
.venv/demo .venv/dev .venv/bench .venv/docs: .venv/%: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable '.[$*]'
	touch $@
