PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
PACKAGES := interface graph agents memory tools

.PHONY: demo test check bench test-lowest

demo: $(VENV)/.demo
	$(BIN)/featloom demo

test: $(VENV)/.dev
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n auto --dist loadfile

# The repository's root is the package, so mypy reads it through a link that has the package's name.
check: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p build/typecheck && ln -sfn ../.. build/typecheck/featloom
	cd build/typecheck && $(BIN)/mypy --config-file ../../pyproject.toml -m featloom $(PACKAGES:%=-p featloom.%)
	$(BIN)/lint-imports

bench: $(VENV)/.dev
	@set -e; for script in benchmarks/*.py; do echo; echo "== $$script"; PYTHONPATH=tests $(BIN)/python $$script; done

# Runs the tests on the oldest version of each dependency that pyproject.toml allows.
test-lowest: $(VENV)/.dev
	$(BIN)/uv venv --clear --python $(BIN)/python build/lowest
	$(BIN)/uv pip install --python build/lowest/bin/python --resolution lowest-direct -e ".[dev]"
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 build/lowest/bin/pytest -n auto --dist loadfile -W default

$(VENV)/.%: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet -e ".[$*]"
	touch $@
