PYTHON ?= python3
BIN := .venv/bin

.PHONY: run demo test chaos bench lint format schemas clean

run: .venv/run.installed
	$(BIN)/metacan-stream run samples/works.jsonl --once --web-port 0 --data-dir .data

demo: export METACAN_DATA_DIR := .demo
demo: .demo/audited
	$(BIN)/metacan-stream generate 1000000 --rate 200 --seed $$(date +%s) | $(BIN)/metacan-stream run -

test: .venv/dev.installed
	$(BIN)/pytest --numprocesses 4 --dist loadfile --no-loadscope-reorder

chaos: .venv/dev.installed
	$(BIN)/python -m tests.faults.chaos
	$(BIN)/python -m tests.faults.chaos --compact --faults 34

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

# A sample with synthetic verdicts, for the views that need people. Its audit is unfinished, with some conflicts open.
.demo/audited: export METACAN_DATA_DIR := .demo
.demo/audited: | .venv/run.installed
	$(BIN)/metacan-stream generate 5000 | $(BIN)/metacan-stream run - --once --web-port 0 > /dev/null
	$(BIN)/metacan-stream sample list --format csv | grep -q ^demo, || \
		$(BIN)/metacan-stream sample draw demo --size 600 --ask genre,study_design,about_ca_topic --seed 1
	$(BIN)/metacan-stream generate 560 --verdicts-for demo | awk '!/"final"/ || ++rulings % 8' | $(BIN)/metacan-stream verdicts import -
	@touch $@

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
