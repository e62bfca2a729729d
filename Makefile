PYTHON ?= python3
BIN := .venv/bin
UNPINNED := .tools/unpinned
MODEL_FOLDER ?= .tools/model

.PHONY: demo demo-unpinned test test-system test-all test-model lint speed pictures

demo: .venv/installed
	@$(BIN)/crmguard demo

# What `pip install .` gives somebody today: the newest versions that pyproject.toml allows.
demo-unpinned:
	$(PYTHON) -m venv --clear $(UNPINNED)
	$(UNPINNED)/bin/python --version
	$(UNPINNED)/bin/python -m pip install --quiet .
	$(UNPINNED)/bin/crmguard demo --no-tui --home $(UNPINNED)/home

# Every part, but not the long runs that tests/long_runs.py lists.
test: .venv/installed
	$(BIN)/pytest -n 2 --dist loadfile -m quick

# The tests that need Chromium, PostgreSQL, nginx, wrk, git, Node 22 or later, and a package index.
test-system: .venv/installed .tools/installed
	$(BIN)/pytest -n 2 --dist loadfile -m system

# The quick tests, and then all the others. Those spend half their time waiting, so three workers fit two cores.
test-all: test .tools/installed
	$(BIN)/pytest -n 3 --dist loadfile -m "not quick"

# A real model plays the scenarios. It needs `ollama`, and downloads 3.4 GB once. docs/models.md has the options.
test-model: .venv/installed $(MODEL_FOLDER)/downloaded
	$(BIN)/python -m tests.real_model.measure $(MODEL_FOLDER) $(ARGS)

$(MODEL_FOLDER)/downloaded:
	$(PYTHON) -m venv $(MODEL_FOLDER)/hf && $(MODEL_FOLDER)/hf/bin/pip install --quiet huggingface_hub
	$(MODEL_FOLDER)/hf/bin/hf download HuggingFaceTB/SmolLM2-1.7B-Instruct --local-dir $(MODEL_FOLDER)/weights \
		--include '*.json' --include model.safetensors --include merges.txt
	@touch $@

lint: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

speed: .venv/installed
	$(BIN)/python -m crmguard_benchmarks.disclosure
	$(BIN)/python -m crmguard_benchmarks.masking
	$(BIN)/python -m crmguard_benchmarks.speed
	$(BIN)/python -m crmguard_benchmarks.paths
	$(BIN)/python -m crmguard_benchmarks.stores
	$(BIN)/python -m crmguard_benchmarks.big_log
	$(BIN)/python -m crmguard_benchmarks.archiving
	$(BIN)/python -m crmguard_benchmarks.desk

pictures: .venv/installed
	$(BIN)/python docs/make_pictures.py

# Clients and servers that others wrote, for the tests to agree with.
.tools/installed: tests/interop/package.json
	mkdir -p .tools && cp tests/interop/package.json .tools/
	npm install --silent --no-package-lock --ignore-scripts --prefix .tools
	$(PYTHON) -m venv .tools/mcp1 && .tools/mcp1/bin/pip install --quiet 'mcp==1.30.0'
	$(PYTHON) -m venv .tools/fastmcp && .tools/fastmcp/bin/pip install --quiet 'fastmcp==4.2.12'
	@touch $@

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "crmguard needs Python 3.11 or later. Try: make PYTHON=python3.11")'
	@echo "Installing crmguard into .venv; this takes a minute, once."
	@$(PYTHON) -m venv .venv
	@$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@$(BIN)/python -m compileall -q */crmguard_*
	@touch $@
