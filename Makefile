# Each target sets up what it needs in .venv.
PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= python$(PYTHON_VERSION)
VENV ?= .venv
BIN := $(VENV)/bin
export PATH := $(abspath $(BIN)):$(PATH)
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
KERNELS := $(foreach suffix,pyx pxd pxi,$(wildcard gibbscal/*.$(suffix) gibbscal/*/*.$(suffix)))

.PHONY: demo test lint bench clean

demo: $(VENV)/.demo $(VENV)/.built
	$(BIN)/gibbscal demo

# Each worker has one CPU, so BLAS threads would only spin.
test: $(VENV)/.test $(VENV)/.built
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n auto --maxprocesses 4 --dist loadgroup

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/cython-lint $(KERNELS) $(wildcard examples/*/*.pyx)
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

bench: $(VENV)/.bench $(VENV)/.built
	$(BIN)/python -m bench.race $(ARGS)

clean:
	rm -rf $(VENV) build dist *.egg-info gibbscal/*.so gibbscal/*/*.so

# The versioned name is the target, so an environment of another Python version is replaced.
$(BIN)/python$(PYTHON_VERSION):
	$(if $(shell $(PYTHON) -c 'print(1)' 2>/dev/null),,$(error Install Python $(PYTHON_VERSION) \
		(python.org, or `uv python install $(PYTHON_VERSION)`), or name it with PYTHON=/path/to/python))
	$(PYTHON) -m venv --clear $(VENV)

$(VENV)/.built: pyproject.toml setup.py $(KERNELS) $(BIN)/python$(PYTHON_VERSION)
	$(PIP) --no-deps --editable .
	$(BIN)/python -m compileall -q gibbscal
	touch $@

# The dependencies, and those of the extra of that name. Installing them compiles no kernel.
$(addprefix $(VENV)/.,demo test lint bench): $(VENV)/.%: pyproject.toml $(BIN)/python$(PYTHON_VERSION)
	$(BIN)/python -c 'import tomllib; project = tomllib.load(open("$<", "rb"))["project"]; \
		print(*project["dependencies"], *project["optional-dependencies"].get("$*", []), sep="\n")' > $@.txt
	$(PIP) --requirement $@.txt
	touch $@
