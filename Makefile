PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: run setup test lint lock test-live bench bench-wide

run: setup
	$(BIN)/hookline serve $(ARGS)

setup: $(READY)

$(READY): requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || { \
		echo "Hookline needs Python 3.11 or newer. Name one: make PYTHON=python3.11" >&2; exit 1; }
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --disable-pip-version-check --quiet -r requirements.txt
	$(BIN)/pip install --disable-pip-version-check --quiet --no-deps --no-build-isolation -e .
	touch $@

test: setup
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Keeps the versions already pinned. To move them: make lock ARGS=--upgrade
lock:
	@test -x $(BIN)/uv || $(MAKE) setup
	$(BIN)/uv pip compile pyproject.toml --quiet --extra test --universal --python-version 3.11 \
		--no-annotate --custom-compile-command "make lock" --output-file requirements.txt $(ARGS)

.venv-live/.ready: tests/live/requirements.txt
	$(PYTHON) -m venv .venv-live
	.venv-live/bin/pip install --disable-pip-version-check --quiet -r $<
	touch $@

test-live: setup .venv-live/.ready
	$(BIN)/pytest tests/live --capture=no $(ARGS)

# Some rows only: make bench ARGS="tracing storage"
bench: setup
	@$(BIN)/python -m benchmarks $(ARGS)

bench-wide: setup
	@$(BIN)/python -m benchmarks --wide $(ARGS)
