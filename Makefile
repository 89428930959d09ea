VENV ?= .venv
BIN := $(VENV)/bin
DEMO_BAG := out/simulated_demo
LOG ?= $(DEMO_BAG)
LOGS ?= $(wildcard $(or $(SSL_HEIGHT_FLIGHTS),../shared/flights))

# A sourced ROS distribution wins. Without one, PyPI has ROS wheels for Linux on x86_64, but for no
# Python after the one in .python-version.
WHEELS_PYTHON := $(shell cat .python-version)
ifneq ($(ROS_DISTRO),)
  export PYENV_VERSION ?= system
  PYTHON ?= python3
  FLAVOUR := $(ROS_DISTRO)
  VENV_OPTIONS := --system-site-packages
  # Its compiled messages need the major version of numpy that they were built with.
  KEEP := "numpy==$(shell PYENV_VERSION=$(PYENV_VERSION) $(PYTHON) -c 'import numpy; print(numpy.__version__[0])').*"
else
  PYTHON ?= $(or $(shell command -v python$(WHEELS_PYTHON)),python3)
  TOO_NEW := $(shell $(PYTHON) -c 'import sys; print(sys.version_info[1] > $(WHEELS_PYTHON:3.%=%))')
  ifeq ($(shell uname -sm) $(TOO_NEW),Linux x86_64 False)
    FLAVOUR ?= ros
    ROS_EXTRA := ,$(FLAVOUR)
  else
    FLAVOUR := offline
  endif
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
	@echo "No ROS is sourced, and its wheels need Linux on x86_64 and Python $(WHEELS_PYTHON) or earlier: offline commands only."
endif
	@# Two distributions can't share an environment.
	$(PYTHON) -m venv $(VENV_OPTIONS) $(if $(filter-out $@ $@-dev,$(wildcard $(VENV)/ready-*)),--clear) $(VENV)
	$(INSTALL) -e ".[test,train$(ROS_EXTRA)]" $(KEEP)
	@touch $@

$(READY)-dev: $(READY)
	$(INSTALL) -e ".[dev]" $(KEEP)
	@touch $@
