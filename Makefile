PYTHON ?= python3
VENV ?= .venv
FLOORS ?= .venv-floors
JOBS ?= 2
BIN := $(VENV)/bin
PYTEST := pytest -q -n $(JOBS) --dist loadfile

.PHONY: test test-floors demo lint docs pretrain

test: lint
	OMP_NUM_THREADS=1 $(BIN)/$(PYTEST)

test-floors: $(FLOORS)/installed
	OMP_NUM_THREADS=1 $(FLOORS)/bin/$(PYTEST)

lint: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

demo: $(VENV)/installed
	$(BIN)/python examples/demo.py

docs: $(VENV)/installed
	$(BIN)/mkdocs build --strict

pretrain: $(VENV)/installed
	$(BIN)/python -m darts_timevae.pretraining $(DATA)

# torch goes first, so that a CPU build is taken where the index offers one.
$(VENV)/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q -c constraints.txt torch
	$(BIN)/pip install -q -c constraints.txt -e ".[dev]"
	touch $@

# Each "name>=version" of pyproject.toml is pinned to that version. Use Python 3.11, the oldest.
$(FLOORS)/installed: pyproject.toml
	$(PYTHON) -m venv --clear $(FLOORS)
	grep -oE '"[][a-z0-9-]+>=[0-9.]+' $< | sed -E 's/"|\[.*\]//g; s/>=/==/' > $(FLOORS)/floors.txt
	$(FLOORS)/bin/pip install -q -c $(FLOORS)/floors.txt -e ".[dev]"
	touch $@
