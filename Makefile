PYTHON ?= python3
BIN := .venv/bin
# Some containers set this, and then each process that a test starts would compile its imports again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-phone test-rest test-slow lint install

demo: install
	$(BIN)/agent demo

# Tests on a phone run in real time and often wait. The rest take what CPU they leave.
test: .venv/dev
	$(MAKE) --keep-going --jobs 2 --output-sync test-phone test-rest

test-phone:
	OMP_NUM_THREADS=1 $(BIN)/pytest -m 'phone and not slow' --numprocesses 2 --dist worksteal

test-rest:
	OMP_NUM_THREADS=1 nice -n 19 $(BIN)/pytest -m 'not phone and not slow' --numprocesses 2 --dist loadfile

test-slow: .venv/dev
	$(BIN)/pytest -m slow

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/installed

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --no-compile --editable '.[dev]'
	touch .venv/installed $@
