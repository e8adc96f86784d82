PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint docs lowest benchmark calibration

demo: $(VENV)/.core
	$(BIN)/statcv compare auto "mpg ~ poly(horsepower, 2)" "mpg ~ weight + year" "log(mpg) ~ weight + year"

test: $(VENV)/.test
	OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2

lint: $(VENV)/.test $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Builds the manual, running every example in it.
docs: $(VENV)/.test $(VENV)/.docs
	PATH="$(abspath $(BIN)):$$PATH" $(BIN)/sphinx-build -q -W --keep-going docs docs/_build/html

# The tests again, with every direct dependency at the lowest version that pyproject.toml allows.
lowest: $(VENV)/.lint
	$(BIN)/uv venv -q --clear --python $(BIN)/python $(VENV)-lowest
	$(BIN)/uv pip install -q --python $(VENV)-lowest --resolution lowest-direct -e ".[test]"
	OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 $(VENV)-lowest/bin/pytest -q -n 2

benchmark: $(VENV)/.core
	$(BIN)/python tests/benchmarks/speed.py

calibration: $(VENV)/.core
	$(BIN)/python tests/benchmarks/calibration.py

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.core: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	@touch $@

$(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".[$*]"
	@touch $@
