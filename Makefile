PYTHON ?= python3
BIN := .venv/bin
QUARTO_VERSION := 1.9.38
# Building a book needs the library alone. Tests, linters and JupyterLab come when first used.
LIBRARY := .venv/.library
TOOLS := .venv/.tools
INSTALL := $(BIN)/pip install --quiet -c constraints.txt

# Notebooks run in their own folder, so a relative path would point elsewhere for them.
ifdef HELDOUT_DATA
override HELDOUT_DATA := $(shell cd "$(HELDOUT_DATA)" 2>/dev/null && pwd || echo "$(HELDOUT_DATA)")
export HELDOUT_DATA
endif

.PHONY: report test lint data publish lab bench serve setup quarto

report: quarto
	$(BIN)/heldout report simulated --out _book/simulated --companion ..
	$(BIN)/heldout report ooni-2022 --out _book --companion simulated
	@echo 'Both books are built. To read them, run: make serve'

test: setup
	$(BIN)/pytest

lint: $(TOOLS)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

data: $(LIBRARY)
	$(BIN)/heldout download

publish: setup
	$(BIN)/python -m heldout.build.publish

lab: $(TOOLS)
	$(BIN)/jupyter lab notebooks

bench: setup
	$(INSTALL) -e ".[bench]"
	$(BIN)/python -m benchmarks $(ARGS)

serve:
	$(PYTHON) -m http.server --bind 127.0.0.1 --directory _book

setup: $(TOOLS) quarto

$(LIBRARY): pyproject.toml constraints.txt
	@$(PYTHON) scripts/check_system.py
	$(PYTHON) -m venv .venv
	sh scripts/install-torch.sh $(BIN)/python
	$(INSTALL) -e .
	@touch $@

$(TOOLS): $(LIBRARY)
	$(INSTALL) -e ".[dev,cluster]"
	@touch $@

quarto: $(LIBRARY)
	@sh scripts/install-quarto.sh $(QUARTO_VERSION)
