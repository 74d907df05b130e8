PYTHON ?= python3
BIN := .venv/bin
SELECT := not slow

.PHONY: demo test lint pytest test-all test-llm test-lowest bench

demo: .venv/.installed
	$(BIN)/doppelsim demo

test: lint pytest

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# On small tables, the thread pools of three workers only cost CPU. test-lowest keeps them.
pytest: .venv/.installed-dev
	POLARS_MAX_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n 3 --dist loadfile --no-loadscope-reorder -m "$(SELECT)"

test-all:
	$(MAKE) test SELECT=

test-llm: .venv/.installed-dev .venv/.installed-test-llm
	$(BIN)/pytest -s tests/real_model

test-lowest: .venv/.installed-dev
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .cache/lowest
	$(BIN)/uv pip install --quiet --python .cache/lowest -e ".[dev]"
	$(BIN)/uv pip install --quiet --python .cache/lowest --upgrade --resolution lowest-direct -e ".[cluster,dashboards]"
	.cache/lowest/bin/pytest -q -n 3 --dist loadfile --no-loadscope-reorder

bench: .venv/.installed-dev
	$(BIN)/python -m benchmarks

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e .
	touch $@

.venv/.installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile -e ".[$*]"
	touch $@
