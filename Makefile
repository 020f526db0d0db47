PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready
TEXT8 := $(abspath ../shared/data/text8-prefix.txt)
ifneq ($(wildcard ../shared/data/text8-prefix.txt),)
export CLAIMCUBE_TEXT8 ?= $(TEXT8)
endif

.PHONY: install lock replicate check robustness bytecode test test-slow explore lint docs
.PHONY: bench bench-once bench-check bench-history bench-replicate bench-rliable bench-trials
.PHONY: bench-steps bench-edits sharing
.PHONY: bench-stages bench-outputs slurm
.PHONY: faults false-alarms error-rates kills installs libraries lowest mutations

install: $(READY)

$(READY): pyproject.toml requirements.lock
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint requirements.lock --editable '.[jax,cluster,bench,dev]'
	touch $@

lock:
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet --editable '.[jax,cluster,bench,dev]'
	{ head -n 1 requirements.lock; $(BIN)/pip freeze --exclude-editable; } > .venv/lock
	mv .venv/lock requirements.lock

replicate: $(READY)
	$(BIN)/claimcube replicate --kind finding --kind figure $(ARGS)

# Blind concept runs on JAX, whose numbers are the record's only with AVX2 and no AVX-512.
VECTORS := $(sort $(shell grep -s -o -w -e avx2 -e avx512f /proc/cpuinfo))
ifneq ($(VECTORS),avx2)
BLIND := apical attention growth twohead
endif
check: $(READY)
	$(BIN)/claimcube check --strict $(ARGS)
	$(BIN)/claimcube check --strict --preset blind $(BLIND) $(ARGS)
	$(BIN)/claimcube check --strict --preset other-text $(ARGS)

robustness: $(READY)
	$(BIN)/claimcube robustness --headlines $(ARGS)

# Thousands of workers start, and none may have to compile the engine (PYTHONDONTWRITEBYTECODE).
bytecode: $(READY)
	$(BIN)/python -m compileall -q suite substrates

SPREAD := --numprocesses=auto --maxprocesses=4 --dist=loadfile --no-loadscope-reorder
test: bytecode
	$(BIN)/pytest $(SPREAD) -m 'not slow' $(ARGS)

test-slow: bytecode
	$(BIN)/pytest $(SPREAD) -m slow $(ARGS)

explore: bytecode
	HYPOTHESIS_PROFILE=explore $(BIN)/pytest -m hypothesis --numprocesses=auto $(ARGS)
	HYPOTHESIS_PROFILE=explore $(BIN)/pytest tests/engine/results/differential \
		tests/engine/results/cells/test_training_keys.py $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The numbers, the tables and the figure that come from the records.
docs: $(READY)
	$(BIN)/claimcube paper README.md docs/*.md docs/sources/*.md --write
	$(BIN)/python tools/findings_table.py
	$(BIN)/python tools/headline_figure.py

RANGE ?= HEAD~5..HEAD

# Our speed ratios, as claims.
bench: $(READY)
	$(BIN)/claimcube check --claims speed $(ARGS)

bench-once: $(READY)
	$(BIN)/asv machine --yes > /dev/null
	$(BIN)/asv run --python=same --show-stderr --quick $(ARGS)
	$(BIN)/asv run --python=same --show-stderr --quick --config speed/asv.conf.json $(ARGS)

# make exits with 2 for any failure, except in question mode, where a + line's 1 is passed on.
ifeq ($(MAKECMDGOALS),bench-check)
MAKEFLAGS += --question
endif
bench-check:
	+@MAKEFLAGS= $(MAKE) --silent $(READY)
	+@$(BIN)/claimcube bench --against $(or $(BASE),$(error name a commit: BASE=main)) $(ARGS)

bench-history: $(READY)
	$(BIN)/claimcube bench '\.(time|peakmem)_|Headlines' --history '$(RANGE)' $(ARGS)

bench-replicate: $(READY)
	$(BIN)/python tools/race_replicate.py $(or $(BASE),230b9e5) $(ARGS)

# rliable needs an older pandas, so it has an environment of its own.
bench-rliable: $(READY)
	test -x .asv/rliable/bin/pip || $(PYTHON) -m venv .asv/rliable
	.asv/rliable/bin/pip install --quiet rliable==1.2.0 'pandas<3'
	$(BIN)/python tools/race_rliable.py .asv/rliable/bin/python

# DVC and Snakemake get an environment of their own.
PIPELINES := .asv/pipelines/bin
$(PIPELINES)/dvc:
	$(PYTHON) -m venv .asv/pipelines
	$(PIPELINES)/pip install --quiet dvc==3.68.0 snakemake==9.27.2

bench-edits: $(READY) $(PIPELINES)/dvc
	$(BIN)/python tools/day_of_edits.py --rivals $(PIPELINES)

bench-stages: $(READY) $(PIPELINES)/dvc
	$(BIN)/python tools/race_stages.py $(PIPELINES) $(ARGS)

bench-trials: $(READY)
	$(BIN)/python tools/bench_trials.py $(ARGS)

bench-steps: $(READY)
	$(BIN)/python tools/history_trial.py $(ARGS)

faults: $(READY)
	$(BIN)/python tools/planted_faults.py $(ARGS)

false-alarms: $(READY)
	$(BIN)/python tools/false_alarms.py $(ARGS)

error-rates: $(READY)
	$(BIN)/python tools/error_rates.py

# Another project: make mutations PROJECT=../study WORKLOAD=small.toml
mutations: $(READY)
ifdef PROJECT
	$(BIN)/python tools/mutations.py $(PROJECT) $(WORKLOAD) $(ARGS)
else
	$(BIN)/python tools/mutations.py . tools/workloads/substrates.toml \
		--files 'substrates/**/*.py' --runs 3 $(ARGS)
endif

# Needs rclone 1.65 or later on the PATH, whose S3 server it starts on loopback.
sharing:
	test -x .asv/sharing/bin/pip || $(PYTHON) -m venv .asv/sharing
	.asv/sharing/bin/pip install --quiet --editable '.[s3]' hypothesis psutil pytest torch==2.13.0
	.asv/sharing/bin/pytest tests/sharing $(ARGS)

kills: $(READY)
	$(BIN)/python tools/kill_runs.py

bench-outputs: $(READY)
	$(BIN)/python tools/large_outputs.py

slurm: $(READY)
	$(BIN)/pip install --quiet --constraint requirements.lock dask-jobqueue
	$(BIN)/python tools/slurm_study.py

# The real training libraries take gigabytes, so they have an environment of their own.
LIBRARIES ?= .asv/libraries
libraries:
	test -x $(LIBRARIES)/bin/pip || $(PYTHON) -m venv $(LIBRARIES)
	$(LIBRARIES)/bin/pip install --quiet --requirement tests/libraries/requirements.txt --editable .
	$(LIBRARIES)/bin/python -m pytest tests/libraries $(ARGS)

# The engine's tests, with each library at the lower bound that pyproject.toml gives it.
LOWEST := .asv/lowest
lowest:
	test -x $(LOWEST)/bin/pip || $(PYTHON) -m venv $(LOWEST)
	grep -oE '[A-Za-z0-9._-]+>=[0-9.]+' pyproject.toml | sed 's/>=/==/' > $(LOWEST)/bounds.txt
	$(LOWEST)/bin/pip install --quiet --constraint $(LOWEST)/bounds.txt --editable '.[jax,cluster,bench,dev]'
	$(LOWEST)/bin/python -m compileall -q suite substrates
	$(LOWEST)/bin/pytest $(or $(ARGS),$(SPREAD) tests/engine)

installs: $(READY)
	$(BIN)/python tools/installs.py
