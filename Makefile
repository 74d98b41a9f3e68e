# Every target does its own set-up, in .venv. PYTHON must be 3.11 or later.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test lint studio constraints

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("asktwice needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@touch $@

# The date is part of every prompt. Fixing it makes the demo the same every day.
DEMO := --model local --reference-date 2026-12-25

demo: install
	$(BIN)/asktwice ask $(DEMO) "What is the capital of the country where Machu Picchu stands?"
	@echo
	$(BIN)/asktwice ask $(DEMO) "In which city was the composer of the opera Peter Grimes born?"
	@echo
	$(BIN)/asktwice ask $(DEMO) "How long does a refund take?" --context examples/shop.txt
	@echo
	$(BIN)/asktwice ask $(DEMO) "How long does a refund take?" --context examples/shop.txt --draft "Refunds are paid within 30 days."

test: install
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

studio: install
	LANGGRAPH_CLI_NO_ANALYTICS=1 LANGGRAPH_NO_VERSION_CHECK=true $(BIN)/langgraph dev $(ARGS)

# Renews the pins. Needs uv.
constraints:
	uv pip compile --quiet --universal --python-version 3.11 --all-extras --no-header --no-annotate pyproject.toml -o constraints.txt
