PYTHON ?= python3
PYTEST = OMP_NUM_THREADS=1 .venv/bin/pytest --numprocesses 2 --dist worksteal
export PATH := $(CURDIR)/.venv/bin:$(PATH)
# The install compiles nothing, so without saved bytecode every stage would compile torch anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test test-slow bench gpu-check lint install

# The stages print the scores, unless they have nothing to do.
run: install
	@touch .venv/started
	.venv/bin/dvc repro
	@test metrics/summary.txt -nt .venv/started || cat metrics/summary.txt
	@test metrics/report.html -nt .venv/started || echo "The report is metrics/report.html"

test: install
	$(PYTEST) -m "not slow"

test-slow: install
	$(PYTEST) -m slow

bench: install
	TQDM_DISABLE=1 .venv/bin/python benchmarks/training.py $(ARGS)

# It does not install, so that it needs no network. Without a GPU its tests would all skip, and pass.
gpu-check: export HF_HUB_OFFLINE = 1
gpu-check:
	@python -c "import sys; from tailfold.members.encoder.hardware import Hardware; \
		sys.exit('gpu-check found no GPU' if Hardware.best().is_cpu else 0)"
	python -m pytest -m "cuda or mps" tests/test_gpu.py tests/test_finetune.py tests/test_workers.py
	TQDM_DISABLE=1 python benchmarks/training.py --random --brief $(ARGS)

lint: install
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -c "import sys; sys.exit(sys.version_info < (3, 11) and 'tailfold needs Python 3.11 or later')"
	test -x .venv/bin/pip || $(PYTHON) -m venv .venv
	.venv/bin/pip install --no-compile --constraint constraints.txt --editable ".[dev]"
	touch $@
