# Each target sets up what it needs in .venv. Only Python 3.11 or later is assumed.
PYTHON ?= python3
DATA ?= ../shared/data
BIN := .venv/bin

.PHONY: demo test lint bench model

demo: .venv/with-base .venv/fresh-kernels
	$(BIN)/blindpress demo --force

test: .venv/with-test .venv/fresh-kernels
	$(BIN)/python -m pytest -n auto --dist loadfile $(PYTEST)

lint: .venv/with-test .venv/with-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/with-bench .venv/fresh-kernels
	BLINDPRESS_DATA=$(DATA) $(BIN)/python -m benchmarks

# Trains the newest built-in model, in about ten minutes. Old files need the old bytes: raise its number first.
model: .venv/with-test .venv/fresh-kernels
	for part in builtin jpeg postfilter; do $(BIN)/python -m training.$$part $(DATA)/train || exit; done

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/with-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.$(if $(filter base,$*),,[$*])'
	touch $@

# Numba's cache misses a change to a kernel in another file, so any change to the source clears it.
.venv/fresh-kernels: $(shell find src -name '*.py') | $(BIN)/python
	find src -name '*.nb[ic]' -delete
	touch $@
