# Every target sets up what it needs. To choose the Python for .venv: make test PYTHON=python3.15
PYTHON ?= $(or $(shell command -v python$(shell cat .python-version)),python3)
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: demo test test-system lint openapi lock

demo: $(INSTALLED)
	@$(BIN)/python examples/demo.py

# Waiting OpenMP threads spin by default, and would take the cores from the other test processes.
test: $(INSTALLED)
	OMP_WAIT_POLICY=passive $(BIN)/pytest -m "not system" -n logical --maxprocesses 4 --dist worksteal

# Also needs git, curl, jq, Chromium, PostgreSQL, the package index, and other Pythons: see tests/system/environments.py.
test-system: $(INSTALLED)
	$(BIN)/pytest -m system

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

openapi: $(INSTALLED)
	$(BIN)/giveortake openapi > openapi/openapi.json

# Versions that still satisfy pyproject.toml are kept. For the newest: make lock LOCK_FLAGS=--upgrade
lock: | $(BIN)/uv
	$(BIN)/uv pip compile pyproject.toml -q -o requirements.lock --universal --python-version 3.14 --all-extras --no-annotate --custom-compile-command "make lock" $(LOCK_FLAGS)

$(INSTALLED): pyproject.toml requirements.lock | $(BIN)/pip
	@echo "Installing the locked dependencies into .venv. The first time, this takes a minute or two."
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint requirements.lock --editable ".[dev]"
	@touch $@

$(BIN)/uv: | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint requirements.lock uv

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 14) else "Python 3.14 or later is needed. Name one: make PYTHON=python3.15 ...")'
	$(PYTHON) -m venv .venv
