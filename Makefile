PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: demo quick test lint bench soak constraints

demo: $(READY)
	@$(BIN)/modgate demo

quick: $(READY)
	$(BIN)/pytest --quiet --numprocesses 2 tests/test_imports.py tests/adapter/hosts/test_codecs.py \
		$(addprefix tests/engine/,facts redaction gate/test_gate.py evidence/test_envelopes.py)

test: $(READY)
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: $(READY)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(READY)
	benchmarks/run

soak: $(READY)
	$(BIN)/pytest tests/faults tests/core/test_bundles.py --soak -s

# The pinned cryptography has no wheel for Intel Macs, where pyproject.toml asks for an older one.
constraints:
	$(BIN)/pip freeze --exclude-editable \
		| sed "s/^cryptography==.*/&; sys_platform != 'darwin' or platform_machine != 'x86_64'/" > constraints.txt

$(READY): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "modgate needs Python 3.11+: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[dev]'
	@touch $@
