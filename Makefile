PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench docs

demo: .venv/installed
	$(BIN)/oncofed demo --out oncofed-demo --overwrite

# One thread a worker: PyTorch's threads would otherwise fight over the cores.
test: .venv/installed
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed
	$(BIN)/python -m benchmarks $(ONLY)

docs: .venv/installed
	$(BIN)/python docs/study_file.py

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
