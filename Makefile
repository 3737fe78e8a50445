# Every target sets up what it needs. ARGS goes to the command that it runs: make test ARGS="-k lidar"
PYTHON ?= python3
ARGS ?=

# uv compiles no bytecode, and without any, each process that a test starts spends seconds on importing Warp.
unexport PYTHONDONTWRITEBYTECODE

LOCK := requirements/lock.txt
PYTEST := -m pytest --numprocesses 2 --dist loadfile
# An editable install follows the Python sources, and copies or compiles these.
BUILD_INPUTS := CMakeLists.txt package.xml pyproject.toml setup.py scripts/driver msg srv \
	$(wildcard msg/* srv/* launch/*.py compat/*.cmake compat/*/* compat/*/*/*)

# $(call install,VENV,LOCK FILE) WHAT...
install = $(1)/bin/uv pip install --quiet --python $(1)/bin/python --constraints $(2) --build-constraints $(2)

.PHONY: help setup demo test lint bench soak generate lock test-core bench-core test-noble clean
.PHONY: test-stand-in test-environments ros-prerequisites

help:
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile | expand -t 15

setup: .venv/wpm_ros.stamp ## Install wpm_ros and ROS 2 into .venv

demo: setup ## Run the bundled scene, and save wpm_demo.png
	.venv/bin/wpm demo $(ARGS)

test: setup .venv/test.stamp .venv-vendors/vendors.stamp ## Run the tests, cut off from the network
	WPM_VENDOR_PYTHON=$(CURDIR)/.venv-vendors/bin/python scripts/isolated .venv/bin/python $(PYTEST) $(ARGS)

test-stand-in: setup .venv/test.stamp ## Run the tests' CUDA cases on a stand-in for a GPU, which uses the CPU
	scripts/isolated .venv/bin/python $(PYTEST) -p stand_in_gpu.plugin $(ARGS)

lint: .venv-core/core.stamp .venv-core/test.stamp .venv-core/lint.stamp ## Run ruff, mypy and import-linter
	.venv-core/bin/ruff check .
	.venv-core/bin/ruff format --check .
	.venv-core/bin/mypy
	.venv-core/bin/lint-imports

bench: setup .venv/bench.stamp ## Measure speed beside Open3D and Mitsuba
	scripts/isolated .venv/bin/python -m benchmarks $(ARGS)

soak: setup ## Run the demo for half an hour, under edits, clock jumps and passing subscribers
	scripts/isolated .venv/bin/python benchmarks/soak.py $(ARGS)

test-core: .venv-core/core.stamp .venv-core/test.stamp ## Run the tests that need neither ROS nor a compiler
	scripts/isolated .venv-core/bin/python $(PYTEST) $(ARGS)

bench-core: .venv-core/core.stamp .venv-core/bench.stamp ## Run the benchmarks that need neither
	.venv-core/bin/python -m benchmarks $(ARGS)

test-noble: .venv-noble/noble.stamp ## Run the core's tests on Ubuntu 24.04's NumPy 1.26
	scripts/isolated .venv-noble/bin/python $(PYTEST) $(ARGS)

generate: .venv-core/core.stamp ## Rewrite the USD plugin, docs/reference and the demo scene
	.venv-core/bin/python -m generators

COMPILE := .venv-core/bin/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate
lock: .venv-core/bin/uv ## Resolve requirements/*.in again; ARGS=--upgrade takes newer versions
	$(PYTHON) -c 'import tomllib; print("uv", *tomllib.load(open("pyproject.toml", "rb"))["build-system"]["requires"], sep="\n")' \
		| $(COMPILE) - $(patsubst %,requirements/%.in,core ros test lint bench) -o $(LOCK) $(ARGS)
	$(COMPILE) $(patsubst %,requirements/%.in,core test noble) -o requirements/lock-noble.txt $(ARGS)
	$(COMPILE) requirements/vendors.in -o requirements/lock-vendors.txt $(ARGS)

clean: ## Remove the environments and build output
	rm -rf .venv .venv-core .venv-noble .venv-vendors build dist wpm_ros.egg-info

test-environments: setup .venv/test.stamp .venv-noble/noble.stamp .venv-vendors/vendors.stamp

ros-prerequisites:
	@scripts/check-prerequisites $(PYTHON) ros

.venv/bin/uv: | ros-prerequisites
.venv/bin/uv .venv-core/bin/uv .venv-noble/bin/uv: %/bin/uv:
	@scripts/check-prerequisites $(PYTHON)
	$(PYTHON) -m venv $*
	$*/bin/pip install --quiet --disable-pip-version-check --constraint $(LOCK) uv

.venv/wpm_ros.stamp: $(LOCK) $(BUILD_INPUTS) | .venv/bin/uv
	@echo "Installing, and building the messages. This takes about a minute."
	@$(call install,.venv,$(LOCK)) --reinstall-package wpm_ros --editable .
	@touch $@

.venv/%.stamp: requirements/%.in $(LOCK) | .venv/bin/uv
	$(call install,.venv,$(LOCK)) -r $<
	@touch $@

.venv-core/%.stamp: requirements/%.in $(LOCK) | .venv-core/bin/uv
	$(call install,.venv-core,$(LOCK)) -r $<
	@touch $@

.venv-noble/noble.stamp: requirements/lock-noble.txt | .venv-noble/bin/uv
	$(call install,.venv-noble,$<) -r $<
	@touch $@

# The vendors' decoders judge our packets. ouster-sdk pins an old rosbags, so they cannot share our environment.
.venv-vendors/vendors.stamp: requirements/lock-vendors.txt | .venv/bin/uv
	.venv/bin/uv venv --quiet --allow-existing --python .venv/bin/python .venv-vendors
	.venv/bin/uv pip sync --quiet --python .venv-vendors/bin/python $<
	@touch $@
