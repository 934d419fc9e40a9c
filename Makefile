# Each target sets up what it needs in .venv.
PYTHON ?= python3
BIN := .venv/bin
export PLYWARD_CACHE ?= $(CURDIR)/.venv/kernels

.PHONY: demo test lint benchmarks

demo: .venv/base
	$(BIN)/python examples/demo.py

test: .venv/test
	$(BIN)/pytest -q -n auto --dist loadfile

lint: .venv/test .venv/lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmarks: .venv/test .venv/peers
	@echo "The peers are installed. docs/benchmarks.md lists the commands to run with $(BIN)/python."

.venv/base: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q "pip>=25.1"
	$(BIN)/pip install -q -e ".[plot]"
	touch $@

.venv/test: .venv/base
	$(BIN)/pip install -q -e ".[dask,gymnasium,openspiel,pandas,pettingzoo]" --group test
	touch $@

.venv/lint .venv/peers: .venv/base
	$(BIN)/pip install -q --group $(@F)
	touch $@
