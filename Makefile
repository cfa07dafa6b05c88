# Tests need the version that every extra has a build for. The demo runs on later ones too.
PYTHON ?= $(shell command -v python$$(cat .python-version) || echo python3)
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test lint bench docs

demo: .venv/core
	$(BIN)/oncofed demo --out oncofed-demo --overwrite

# One thread a worker: PyTorch's threads would otherwise fight over the cores.
test: .venv/dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/dev
	$(BIN)/python -m benchmarks $(ONLY)

docs: .venv/dev
	$(BIN)/python docs/study_file.py

.venv/pyvenv.cfg: .python-version
	$(PYTHON) -m venv --clear .venv

.venv/core: .venv/pyvenv.cfg pyproject.toml constraints.txt
	$(INSTALL) .
	touch $@

.venv/dev: .venv/core
	$(INSTALL) ".[dev]"
	touch $@
