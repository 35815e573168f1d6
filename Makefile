# Each target sets up what it needs in .venv. Only Python 3.11 or later and make are required.

PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip --quiet --disable-pip-version-check
MODEL := examples/demo/model.json --classes benign,malignant
DEMO := $(MODEL) examples/demo/rows.csv
FUZZ ?= 20
KERNEL := hatch_build.py $(wildcard xailogic/kernel/*.py)

# The tests run in two processes, so each library gets one thread.
export OMP_NUM_THREADS := 1
export OPENBLAS_NUM_THREADS := 1
export POLARS_MAX_THREADS := 1
# The tests start hundreds of processes, and each would compile every module that it imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-all lint lint-here lint-windows docs fuzz mutate floors newest clean

demo: $(VENV)/.installed
	$(BIN)/xailogic info $(MODEL)
	$(BIN)/xailogic explain $(DEMO) --rows 1
	$(BIN)/xailogic explain $(DEMO) --rows 1 --kind principal-reasons
	$(BIN)/xailogic explain $(DEMO) --rows 1 --kind counterfactual

# The tests of outside solvers are skipped, by name, without cadical, cvc5 and minisat+.
test: $(VENV)/.installed-for-tests
	$(BIN)/pytest -n 2 --dist worksteal -q -rfEs -m "not slow"

test-all: $(VENV)/.installed-for-tests
	$(BIN)/pytest -n 2 --dist worksteal -q -rfEs

lint: lint-here lint-windows

lint-here: $(VENV)/.installed-for-tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

lint-windows: $(VENV)/.installed-for-tests
	$(BIN)/mypy --platform win32 --cache-dir .mypy_cache/win32

# The manual as a site with search, in site/. Any warning, such as a broken link, is an error.
docs: $(VENV)/.installed-for-tests
	$(BIN)/sphinx-build --quiet --fail-on-warning --keep-going --doctree-dir site/.doctrees docs site

# The same tests, with FUZZ times as many random cases.
fuzz: $(VENV)/.installed-for-tests
	XAILOGIC_FUZZ=$(FUZZ) $(BIN)/pytest -n 2 --dist worksteal -q

# The same tests on the oldest release that pyproject.toml allows of each dependency.
floors:
	mkdir -p .venv-floors
	sed -nE 's/.*"([a-z0-9-]+)(\[[a-z]+\])?>=([0-9][^",;]*).*/\1==\3/p' pyproject.toml \
		| grep -vE '^(cython|setuptools|import-linter|myst-parser|numpydoc|sphinx)=' > .venv-floors/floors.txt
	$(MAKE) test-all VENV=.venv-floors PINS="--constraint .venv-floors/floors.txt"

# The same tests on the newest releases, which only a newer Python gets.
newest:
	rm -rf .venv-newest
	$(MAKE) test-all VENV=.venv-newest PYTHON=python3.13

# Deletes each rule of encodings/ in turn: solver="all" must stay right, or raise an error.
mutate: $(VENV)/.installed-for-tests
	$(BIN)/python -m tests.encodings.mutants

clean:
	rm -f xailogic/kernel/_kernel.*
	rm -rf .venv .venv-* .hypothesis .mypy_cache .pytest_cache .ruff_cache dist site docs/api

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# Installing compiles the search kernel into the checkout.
$(VENV)/.installed: pyproject.toml $(KERNEL) | $(BIN)/python
	$(PIP) install --editable .
	@touch $@

# Compiling every module of the training libraries takes longer than the tests' use of them.
$(VENV)/.installed-for-tests: pyproject.toml $(KERNEL) | $(BIN)/python
	$(PIP) install $(PINS) --no-compile --editable ".[test,lint,docs]"
	@touch $@ $(VENV)/.installed
