PYTHON ?= python3
BIN := .venv/bin
QUARTO_VERSION := 1.9.38
READY := .venv/.installed

# Notebooks run in their own folder, so a relative path would point elsewhere for them.
ifdef HELDOUT_DATA
override HELDOUT_DATA := $(shell cd "$(HELDOUT_DATA)" 2>/dev/null && pwd || echo "$(HELDOUT_DATA)")
export HELDOUT_DATA
endif

.PHONY: report test lint data publish lab bench serve setup quarto

report: setup
	$(BIN)/heldout report simulated --out _book/simulated --companion ..
	$(BIN)/heldout report ooni-2022 --out _book --companion simulated

test: setup
	$(BIN)/pytest

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

data: $(READY)
	$(BIN)/heldout download

publish: setup
	$(BIN)/python -m heldout.build.publish

lab: $(READY)
	$(BIN)/jupyter lab notebooks

bench: setup
	$(BIN)/pip install --quiet -c constraints.txt -e ".[bench]"
	$(BIN)/python -m benchmarks $(ARGS)

serve:
	$(PYTHON) -m http.server --bind 127.0.0.1 --directory _book

setup: $(READY) quarto

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed.")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -c constraints.txt -e ".[dev,cluster]"
	touch $@

quarto: $(READY)
	@sh scripts/install-quarto.sh $(QUARTO_VERSION)
