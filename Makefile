PYTHON ?= python3
BIN := .venv/bin

.PHONY: run demo test chaos bench lint format schemas clean

run: .venv/run.installed
	$(BIN)/metacan-stream run samples/works.jsonl --once --web-port 0 --data-dir .data

demo: .venv/run.installed
	sh scripts/demo-feed.sh $(BIN)/metacan-stream .demo | $(BIN)/metacan-stream run - --data-dir .demo

test: .venv/dev.installed
	$(BIN)/pytest --numprocesses 4 --dist loadfile --no-loadscope-reorder

chaos: .venv/dev.installed
	$(BIN)/python -m tests.faults.chaos
	$(BIN)/python -m tests.faults.chaos --compact --faults 36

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

schemas: .venv/run.installed
	$(BIN)/python -m scripts.schemas schemas

clean:
	rm -rf .venv .data .demo

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; (3, 11) <= sys.version_info < (3, 15) or sys.exit("Python 3.11 to 3.14 is needed. Try: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/run.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --no-compile --editable .
	@touch $@

.venv/dev.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --no-compile --editable '.[dev]'
	@# The tests start hundreds of processes, and some machines forbid writing bytecode on import.
	@$(BIN)/python -m compileall -qq -j 0 .venv/lib stream_app || true
	@touch $@ .venv/run.installed
