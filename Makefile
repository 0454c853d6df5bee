PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --no-compile --disable-pip-version-check -c constraints.txt

# Bytecode is written on first import. Without it, every command would start three times as slowly.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run compile test lint gate wheel cuda

run: $(VENV)/.run
	$(BIN)/routebench run --problem cvrp --n 100

compile: $(VENV)/.run
	$(BIN)/routebench compile

test: $(VENV)/.test
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder

gate: $(VENV)/.run
	$(BIN)/routebench install concorde
	$(BIN)/routebench regress

wheel: $(VENV)/.run
	.ci/try-wheel $(BIN)/python

cuda: $(VENV)/.test
	$(BIN)/pytest tests/neural/test_cuda.py
	$(BIN)/python benchmarks/gpu.py

lint: $(VENV)/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(VENV)/.run: setup.cfg constraints.txt .python-version
	@$(BIN)/python -V 2>/dev/null | grep -qF "$$($(PYTHON) -V)" || $(PYTHON) -m venv --clear $(VENV)
	$(INSTALL) -e .
	@echo "Adding outside solvers under their own terms: HGS and PyVRP (MIT), LKH (research and"
	@echo "non-commercial use only), Gurobi (a size-limited licence, not for production)."
	@for extra in hgs lkh gurobi; do \
	  $(INSTALL) --only-binary pyvrp,gurobipy -e ".[$$extra]" \
	    || echo "$$extra has no wheel for this platform, and is left out."; \
	done
	@for solver in hgs lkh; do $(BIN)/routebench install $$solver || true; done
	@touch $@

$(VENV)/.test: $(VENV)/.run
	$(INSTALL) -e ".[cluster,dev]"
	@touch $@
