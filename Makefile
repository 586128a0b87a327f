PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --no-compile
QUICK_PROCESSES := 2
PYTEST := $(BIN)/pytest --dist loadgroup --no-loadscope-reorder

# The tests start hundreds of processes, and each would compile all that it imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run demo quick slow test chaos bench lint format reference clean

run: .venv/run.installed
	$(BIN)/metacan-stream run samples/works.jsonl --again --once --web-port 0 --data-dir .data

demo: .venv/run.installed
	sh scripts/demo.sh $(BIN)/metacan-stream .demo

quick: .venv/dev.installed
	$(PYTEST) --numprocesses $(QUICK_PROCESSES) --quick

# These tests often wait, so they have more processes than a small machine has cores.
slow: .venv/dev.installed
	$(PYTEST) --numprocesses 6 -m slow

test: .venv/dev.installed
	$(PYTEST) --numprocesses 6

chaos: .venv/dev.installed
	$(BIN)/python -m tests.faults.chaos

bench: .venv/dev.installed
	$(BIN)/python -m benchmarks.peers

lint: .venv/dev.installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

format: .venv/dev.installed
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

reference: .venv/run.installed
	$(BIN)/python -m scripts.schemas schemas
	$(BIN)/python -m scripts.reference

clean:
	rm -rf .venv .data .demo

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; (3, 11) <= sys.version_info < (3, 15) or sys.exit("Python 3.11 to 3.14 is needed. Try: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/run.installed: pyproject.toml | $(BIN)/pip
	$(INSTALL) --editable .
	@touch $@

.venv/dev.installed: pyproject.toml | $(BIN)/pip
	$(INSTALL) --editable '.[dev]'
	@touch $@ .venv/run.installed
