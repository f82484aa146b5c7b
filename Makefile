# Each target sets up what it needs in .venv. Only Python 3.11 or later is assumed.
PYTHON ?= python3
DATA ?= ../shared/data
BIN := .venv/bin

.PHONY: demo test lint bench model wheel reader

demo: .venv/with-base
	$(BIN)/blindpress demo --force

test: .venv/with-test
	$(BIN)/python -m pytest -n auto --dist loadfile $(PYTEST)

lint: .venv/with-test .venv/with-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/with-bench
	BLINDPRESS_DATA=$(DATA) $(BIN)/python -m benchmarks

# A wheel for this system, in dist/, with the kernels compiled. If the browser's runtime was built, it gets a fresh one.
wheel: .venv/with-base $(if $(wildcard src/blindpress/viewer/reader),reader)
	$(BIN)/blindpress compile
	BLINDPRESS_COMPILED_WHEEL=1 $(BIN)/python -m pip wheel --quiet --no-deps --wheel-dir dist .

# The runtime that runs the package in a browser. It needs Node.js and npm.
reader: .venv/with-base
	$(BIN)/python -m reader

# Trains the newest built-in model, in about three hours. It refuses to change one that is released.
model: .venv/with-train
	$(BIN)/python -m training $(DATA)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/with-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.$(if $(filter base,$*),,[$*])'
	touch $@
