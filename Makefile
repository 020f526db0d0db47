PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready
TEXT8 := $(abspath ../shared/data/text8-prefix.txt)
ifneq ($(wildcard ../shared/data/text8-prefix.txt),)
export CLAIMCUBE_TEXT8 ?= $(TEXT8)
endif

.PHONY: install lock replicate check test lint bench

install: $(READY)

$(READY): pyproject.toml requirements.lock
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint requirements.lock --editable '.[jax,cluster,dev]'
	touch $@

lock:
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet --editable '.[jax,cluster,dev]'
	{ head -n 1 requirements.lock; $(BIN)/pip freeze --exclude-editable; } > .venv/lock
	mv .venv/lock requirements.lock

replicate: $(READY)
	$(BIN)/claimcube replicate --kind finding --kind figure $(ARGS)

check: $(READY)
	$(BIN)/claimcube check $(ARGS)

test: $(READY)
	$(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
