WRAPPERS += python

VENV := $(BUILD)/venv
PYTHON_PACKAGE := $(wildcard bindings/python/*.toml bindings/python/*.py \
	bindings/python/src/ferrymq/*.py bindings/python/src/ferrymq/*/*.py)
PYTEST := $(PYTHON) -m pytest -q

.PHONY: python test-python lint-python test-interop

python: $(VENV)/package-installed $(BUILD)/bin/cases-python

$(VENV)/tools-installed: bindings/python/requirements-dev.txt
	@tools/require python3
	python3 -m venv $(VENV)
	$(PYTHON) -m pip install -q --disable-pip-version-check -r $<
	@touch $@

$(VENV)/package-installed: $(VENV)/tools-installed $(PYTHON_PACKAGE) $(LIBRARY)
	FERRYMQ_LIBRARY=$(LIBRARY) $(PYTHON) -m pip install -q --disable-pip-version-check \
	  --no-build-isolation --no-deps --force-reinstall ./bindings/python
	@touch $@

$(BUILD)/bin/cases-python:
	@mkdir -p $(@D)
	printf '#!/bin/sh\nexec "%s" "%s" "$$@"\n' $(PYTHON) $(CURDIR)/bindings/python/tests/cases.py >$@
	@chmod +x $@

test-python: python
	$(PYTEST) bindings/python/tests

$(BUILD)/bin/cases-c: tests/interop/cases.c tests/c/cases.h $(LIBRARY)
	cc $(C_FLAGS) $< -o $@ $(C_LIBS)

$(BUILD)/bin/cases-rust: core
	cargo build --locked --example cases
	install -CD target/debug/examples/cases $@

# It needs a broker: `python3 tools/broker artemis -- make test-interop`.
test-interop: go java python $(BUILD)/bin/cases-c $(BUILD)/bin/cases-rust
	$(PYTEST) tests/interop

# Tests have no annotations, and are not type-checked.
lint-python: python
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/ruff check .
	$(VENV)/bin/mypy --strict bindings/python/src bindings/python/hatch_build.py examples
	$(VENV)/bin/mypy --strict tools/broker benches
	$(VENV)/bin/mypy --strict tests/soak
	$(VENV)/bin/mypy --strict tools/generate
