PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo quick test lint docs benchmarks gpu-check

demo: .venv/product
	$(BIN)/hwgen build designs/poly.py --target fpga
	$(BIN)/hwgen test designs/poly.py --target fpga

# The tests that are fast and need no outside program.
quick: lint
	$(BIN)/pytest --quick -n auto --dist loadfile --timeout 600 -q -rfE

test: lint
	$(BIN)/hwgen tools install riscv
	$(BIN)/pytest -n auto --dist loadfile --timeout 600

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: .venv/product
	$(BIN)/python scripts/write_reference.py

benchmarks: .venv/dev
	$(BIN)/pip install --quiet --editable ".[bench]"
	$(BIN)/pip install --quiet --no-deps logikbench==1.0.0 sc-gallery==0.0.18  # only for their Verilog
	$(BIN)/hwgen tools install riscv
	$(BIN)/python -m benchmarks

# With the host's own Python and packages, since a GPU host may be offline.
gpu-check:
	$(PYTHON) scripts/gpu_check.py

.venv/product: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	$(BIN)/hwgen tools install
	touch $@

.venv/dev: .venv/product
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@
