PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
DEMO_BAG := out/simulated_demo
LOG ?= $(DEMO_BAG)
LOGS ?= $(wildcard $(or $(SSL_HEIGHT_FLIGHTS),../shared/flights))

# A sourced ROS distribution wins. Without one, PyPI has ROS wheels for Linux on x86_64.
ifneq ($(ROS_DISTRO),)
  FLAVOUR := $(ROS_DISTRO)
  VENV_OPTIONS := --system-site-packages
  # Its compiled messages need the major version of numpy that they were built with.
  KEEP := "numpy==$(shell $(PYTHON) -c 'import numpy; print(numpy.__version__[0])').*"
else ifeq ($(shell uname -sm),Linux x86_64)
  FLAVOUR ?= ros
  ROS_EXTRA := ,$(FLAVOUR)
else
  FLAVOUR := offline
endif
READY := $(VENV)/ready-$(FLAVOUR)
INSTALL := $(BIN)/python -m pip install --quiet --no-compile --disable-pip-version-check

export ROS_AUTOMATIC_DISCOVERY_RANGE := LOCALHOST

.PHONY: demo test setup lint bench train reference

demo: $(READY) $(filter $(DEMO_BAG),$(LOG))
ifneq ($(FLAVOUR),offline)
	@$(BIN)/python examples/demo.py "$(LOG)" $(SET)
endif
	@echo && $(BIN)/ssl-height evaluate "$(LOG)" --report out/report.html $(SET:%=--set %)

test: $(READY)
	$(BIN)/python -m pytest -n 2 --dist loadfile $(TESTS)

setup: $(READY)

lint: $(READY)-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(READY)-dev
	env -u PYTHONDONTWRITEBYTECODE $(BIN)/python -m benchmarks

# One BLAS thread: the matrices are small, and sums then come out the same on every run.
train: $(READY)
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m training $(LOGS:%=--logs %) $(OPTIONS)

reference: $(READY)
	$(BIN)/python docs/parameter_table.py

$(DEMO_BAG): | $(READY)
	$(BIN)/ssl-height simulate demo $@

$(READY): setup.py
ifeq ($(FLAVOUR),offline)
	@echo "No ROS is sourced, and there are no ROS wheels for this platform: offline commands only."
endif
	@# Two distributions can't share an environment.
	$(PYTHON) -m venv $(VENV_OPTIONS) $(if $(filter-out $@ $@-dev,$(wildcard $(VENV)/ready-*)),--clear) $(VENV)
	$(INSTALL) -e ".[test,train$(ROS_EXTRA)]" $(KEEP)
	@touch $@

$(READY)-dev: $(READY)
	$(INSTALL) -e ".[dev]" $(KEEP)
	@touch $@
