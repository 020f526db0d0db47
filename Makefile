PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready
TEXT8 := $(abspath ../shared/data/text8-prefix.txt)
ifneq ($(wildcard ../shared/data/text8-prefix.txt),)
export CLAIMCUBE_TEXT8 ?= $(TEXT8)
endif

.PHONY: install lock replicate check robustness test explore lint docs
.PHONY: bench bench-once bench-check bench-history faults false-alarms kills installs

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
	$(BIN)/claimcube check --strict $(ARGS)
	$(BIN)/claimcube check --strict --preset blind $(ARGS)

robustness: $(READY)
	$(BIN)/claimcube robustness --headlines $(ARGS)

test: $(READY)
	$(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile $(ARGS)

explore: $(READY)
	HYPOTHESIS_PROFILE=explore $(BIN)/pytest -m hypothesis --numprocesses=auto $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The pages and the figure that are made from the records.
docs: $(READY)
	$(BIN)/python tools/findings.py
	$(BIN)/python tools/headline_figure.py

ASV := $(BIN)/asv
RANGE ?= HEAD~5..HEAD
HISTORY := --bench '\.(time|peakmem)_' --bench Headlines

.asv/machine: $(READY)
	$(ASV) machine --yes > /dev/null
	mkdir -p .asv && touch $@

bench: .asv/machine
	$(ASV) run --python=same --show-stderr $(ARGS)

bench-once: .asv/machine
	$(ASV) run --python=same --show-stderr --quick $(ARGS)

# make exits with 2 for any failure, except in question mode, where a + line's 1 is passed on.
ifeq ($(MAKECMDGOALS),bench-check)
MAKEFLAGS += --question
endif
bench-check:
	+@MAKEFLAGS= $(MAKE) --silent .asv/machine
	+@$(BIN)/python tools/bench_check.py $(or $(BASE),$(error name a commit: BASE=main)) $(ARGS)

# asv exits with 2 where a benchmark is newer than a commit, and the others are still worth a plot.
bench-history: .asv/machine
	$(ASV) run --show-stderr --skip-existing-successful $(HISTORY) $(ARGS) '$(RANGE)' || test $$? = 2
	$(ASV) publish
	@echo "The site is in .asv/html: see it with $(ASV) preview"

faults: $(READY)
	$(BIN)/python tools/planted_faults.py $(ARGS)

false-alarms: $(READY)
	$(BIN)/python tools/false_alarms.py $(ARGS)

kills: $(READY)
	$(BIN)/python tools/kill_runs.py

installs: $(READY)
	$(BIN)/python tools/installs.py
