# Each target sets up what it needs in a virtual environment of its own making.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
SOURCES := pyproject.toml CMakeLists.txt $(shell find cpp python -type f -not -name '*.pyc')
# Naming the files spares the imports of all the others, which are slow under emulation.
KERNEL_TESTS = -m kernel $(sort $(shell grep -rlw isa tests --include='test_*.py'))
SANITIZED_ISA ?= avx2
NEWEST_PYTHON ?= python3.13
# A file's tests stay in one process, since they share fitted models.
IN_PARALLEL ?= --numprocesses=auto --dist=loadfile
# Ninja would try to take its jobs from make.
unexport MAKEFLAGS

.PHONY: demo wheel test test-lowest test-sanitized test-arm test-installs lint docs bench reproduce

# Unless the whole wheel has been built already, only the kernels that will run are compiled.
demo: $(VENV)/$(if $(wildcard build/wheel/.built),.installed,.installed-native)
	$(BIN)/pinfast demo

wheel: build/wheel/.built

test: $(VENV)/.installed $(VENV)/.group-test
	$(BIN)/pytest $(IN_PARALLEL) $(ARGS)

# The same wheel, beside the lowest version of each dependency that pyproject.toml admits.
test-lowest: build/lowest/.ready build/wheel/.built
	$(BIN)/uv pip install --quiet --python build/lowest --reinstall --no-deps build/wheel/*.whl
	build/lowest/bin/pytest $(IN_PARALLEL) --one-isa -p no:cacheprovider $(ARGS)

test-sanitized: $(VENV)/.installed $(VENV)/.group-test $(VENV)/.group-build
	PATH="$(abspath $(BIN)):$$PATH" .ci/build-sanitized build/sanitized $(SANITIZED_ISA)
	build/sanitized/python -m pytest --capture=sys $(KERNEL_TESTS) $(ARGS)

# Needs Debian's g++-aarch64-linux-gnu and qemu-user.
test-arm: $(VENV)/.group-build
	PATH="$(abspath $(BIN)):$$PATH" .ci/build-arm build/arm
	build/arm/python -m pytest $(KERNEL_TESTS) $(ARGS)

# Needs Debian's clang and libomp-dev, and a second Python.
test-installs: $(VENV)/.group-build
	PATH="$(abspath $(BIN)):$$PATH" .ci/test-installs python $(NEWEST_PYTHON) $(KERNEL_TESTS)

lint: $(VENV)/.installed $(VENV)/.group-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/clang-format --dry-run --Werror $(filter %.cpp %.hpp,$(SOURCES))

# A cached page would hide its warnings.
docs: $(VENV)/.group-docs
	$(BIN)/zensical build --strict --clean

# Forcing OpenBLAS to an older processor would slow the peers.
bench: $(VENV)/.installed $(VENV)/.group-test $(VENV)/.group-bench $(VENV)/.peers
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/pytest bench/speed $(ARGS)

# Needs the data sets that docs/papers.md lists.
reproduce: $(VENV)/.installed
	$(BIN)/python -m bench.experiments.reproduce $(ARGS)

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --upgrade pip

build/wheel/.built: $(SOURCES) | $(BIN)/pip
	rm -rf $(@D)
	$(BIN)/pip wheel --quiet --no-deps --wheel-dir $(@D) .
	touch $@

build/lowest/.ready: pyproject.toml .ci/build-lowest | $(VENV)/.group-build
	PATH="$(abspath $(BIN)):$$PATH" .ci/build-lowest $(@D)
	touch $@

# pip would keep an earlier wheel of the same version.
$(VENV)/.installed: build/wheel/.built | $(BIN)/pip
	$(BIN)/pip install --quiet --force-reinstall --no-deps build/wheel/*.whl
	$(BIN)/pip install --quiet 'pinfast[demo,plot]'
	touch $@

# Python compiles the few modules that the demo imports, instead of pip compiling them all.
$(VENV)/.installed-native: $(SOURCES) | $(BIN)/pip
	$(BIN)/pip install --quiet --no-compile -C cmake.define.PINFAST_NATIVE=ON '.[demo,plot]'
	touch $@

$(VENV)/.group-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --group $*
	touch $@

# A peer that cannot be installed here is skipped by name. cyvlfeat needs libvlfeat-dev.
$(VENV)/.peers: pyproject.toml | $(BIN)/pip
	-$(BIN)/pip install --quiet --group peers
	-$(BIN)/pip install --quiet --no-build-isolation cyvlfeat
	touch $@
