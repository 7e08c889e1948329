# `make run` and `make test` need only Python 3.11 or newer: each sets up .venv on its first use.

# The search is made from outside this folder, where pyenv would insist on the hosts' .python-version.
PYTHON ?= $(shell for name in python3 python3.14 python3.13 python3.12 python3.11; do \
	(cd / && $$name -c 'import shlex, sys; sys.exit(1) if sys.version_info < (3, 11) else print(shlex.quote(sys.executable))') \
	2>/dev/null && break; done)
NEED_PYTHON = $(or $(PYTHON),$(error Python 3.11 or newer is needed: install it, or give PYTHON=/path/to/python))
BIN := .venv/bin
INSTALL := -m pip install --quiet --disable-pip-version-check

# Every process that a test starts would otherwise compile Loopline again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test test-quick lint test-slow chaos bench docs constraints

run: .venv/.run
	@exec $(BIN)/loopline up

# Side by side, since mypy alone would leave all but one core idle.
test: .venv/.test
	@$(MAKE) --no-print-directory -j2 lint test-quick

test-quick: .venv/.test
	$(BIN)/pytest -n 4 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-slow: .venv/.test
	$(BIN)/pytest -m slow $(ARGS)

chaos: .venv/.test
	$(BIN)/python -m tests.system.chaos $(ARGS)

bench: .venv/.test
	$(BIN)/python -m benchmarks $(ARGS)

# Writes the generated pages of docs/reference/.
docs: .venv/.test
	$(BIN)/python -m scripts.reference

# Moves every pin to the newest version that pyproject.toml allows. Run `make test` afterwards.
constraints:
	$(NEED_PYTHON) -m venv --clear .venv/newest
	.venv/newest/bin/python $(INSTALL) --no-compile --editable '.[test]'
	.venv/newest/bin/python -m pip list --format=freeze --exclude-editable --exclude pip --exclude setuptools \
		> .venv/newest/pins
	{ echo '# The tested versions. `make constraints` writes this file.'; cat .venv/newest/pins; } > constraints.txt
	rm -rf .venv/newest

$(BIN)/pip:
	$(NEED_PYTHON) -m venv .venv

.venv/.run: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing Loopline into .venv, which takes a minute or two" >&2
	@$(BIN)/python $(INSTALL) --constraint constraints.txt --editable .
	@touch $@

# uv takes a fifth of pip's time. `make run` keeps to pip, whose settings a user's machine may rely on.
.venv/.test: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing Loopline and its test tools into .venv" >&2
	@$(BIN)/python $(INSTALL) --constraint constraints.txt uv
	@$(BIN)/uv pip install --quiet --system-certs --python $(BIN)/python --constraint constraints.txt --editable '.[test]'
	@touch $@ .venv/.run
