PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: reproduce test test-slow test-cluster lint bench

# Pass options on with, say, `make reproduce ARGS="--models 5"`.
reproduce: $(VENV)/.has-train
	$(BIN)/predprey reproduce $(ARGS)

test: $(VENV)/.has-dev
	$(BIN)/pytest -n 2 --dist loadfile $(ARGS)

test-slow: $(VENV)/.has-dev $(VENV)/.has-slow
	$(BIN)/pytest -m slow $(ARGS)

# Linux only. The cluster gets a network namespace with nothing but loopback.
test-cluster: $(VENV)/.has-dev
	unshare --map-root-user --net sh -c \
		'ip link set lo up && $(BIN)/pytest -m slow tests/experiments/test_cluster.py $(ARGS)'

lint: $(VENV)/.has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.has-dev
	$(BIN)/python -m tests.benchmarks.run $(ARGS)

$(BIN)/python:
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11+ is needed")'
	$(PYTHON) -m venv $(VENV)

# Installs one extra, at the tested versions.
$(VENV)/.has-%: pyproject.toml setup.cfg constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[$*]"
	touch $@

.PRECIOUS: $(VENV)/.has-%
