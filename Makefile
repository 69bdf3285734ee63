PYTHON ?= python3
BIN := .venv/bin
# The version that the figures in docs/ were measured with. Any that pyproject.toml allows works.
TORCH := torch==2.13.0

.PHONY: demo test test-slow test-lowest lint bench

demo: .venv/installed
	$(BIN)/ablate run core --scale demo
	@echo "To open the MLflow UI: $(BIN)/ablate ui"

test: lint
	$(BIN)/pytest --numprocesses 2 --dist loadfile -m 'not slow'

test-slow: .venv/installed-dev
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder -m slow

# The lowest version of each dependency that pyproject.toml allows. On Linux it downloads 3 GB.
test-lowest:
	test -d .venv-lowest || $(PYTHON) -m venv .venv-lowest
	.venv-lowest/bin/pip install --quiet uv
	.venv-lowest/bin/uv pip install --quiet --compile-bytecode --python .venv-lowest/bin/python \
		--resolution lowest-direct --editable '.[dev,ray,slurm]'
	NUMBA_CACHE_DIR=$(CURDIR)/.venv-lowest/kernels \
		.venv-lowest/bin/pytest --numprocesses 2 --dist loadfile -m 'not slow'

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed
	$(BIN)/pip install --quiet --editable '.[bench]'
	$(BIN)/pip install --quiet --no-deps joeynmt==2.3.0
	$(BIN)/python -m benchmarks $(ARGS)

.venv/installed: pyproject.toml
	test -d .venv || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet $(TORCH) --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --quiet --editable '.[dev,ray,slurm,postgres]'
	touch $@
