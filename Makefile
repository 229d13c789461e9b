PYTHON ?= python3
export PATH := $(CURDIR)/.venv/bin:$(PATH)

.PHONY: run test lint install

run: install
	.venv/bin/dvc repro
	@cat metrics/summary.txt
	@echo "Tables and plots are in metrics/. For a page of the plots: .venv/bin/dvc plots show"

test: install
	OMP_NUM_THREADS=1 .venv/bin/pytest --numprocesses 2 --dist worksteal

lint: install
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -c "import sys; sys.exit(sys.version_info < (3, 11) and 'tailfold needs Python 3.11 or later')"
	test -x .venv/bin/pip || $(PYTHON) -m venv .venv
	.venv/bin/pip install --constraint constraints.txt --editable ".[dev]"
	touch $@
