# make        install into .venv, run the study in params.yaml, and match it with any recorded run
# make test   lint, types, import rules and tests
# make vllm   add vLLM to .venv, with the versions that it needs; every later `make` keeps it

PYTHON ?= python3
# Not `export PATH`: the make that macOS ships does not search it for a recipe's own command.
RUN := PATH="$$PWD/.venv/bin:$$PATH"

WITH_VLLM := $(wildcard .venv/.vllm)
CONSTRAINTS := $(if $(WITH_VLLM),constraints-vllm.txt,constraints.txt)
EXTRAS := dev
ifdef WITH_VLLM
EXTRAS := dev,vllm
endif

.PHONY: repro install vllm test

repro: install
	@# DVC wants a git repository, which a downloaded archive lacks.
	@if [ ! -e .git ]; then $(RUN) dvc config --local core.no_scm true; \
	elif grep -qs no_scm .dvc/config.local; then $(RUN) dvc config --local --unset core.no_scm; fi
	@$(RUN) medrepro run
	@$(RUN) medrepro match || true # a run that differs has still finished

install: .venv/.installed

vllm:
	@mkdir -p .venv && touch .venv/.vllm
	@$(MAKE) --no-print-directory install || { rm -f .venv/.vllm .venv/.installed; exit 1; }

.venv/.installed: pyproject.toml $(CONSTRAINTS) $(WITH_VLLM)
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("medrepro needs Python 3.11 or newer: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	@.venv/bin/python -m pip install --constraint $(CONSTRAINTS) --editable '.[$(EXTRAS)]' || { echo \
	'error: the install failed, as pip says above. It needs the network and several GB of disk; then run make again.' >&2; exit 1; }
	@touch $@

test: install
	@$(RUN) ruff check .
	@$(RUN) ruff format --check .
	@$(RUN) lint-imports
	@# mypy runs beside pytest and reports after it. Bytecode is kept, or each of the tests' processes would compile again.
	@types=$$(mktemp); $(RUN) mypy >"$$types" 2>&1 & mypy=$$!; \
	$(RUN) OMP_NUM_THREADS=1 POLARS_MAX_THREADS=1 PYTHONDONTWRITEBYTECODE= \
	  pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder; status=$$?; \
	wait $$mypy || status=1; printf 'mypy: '; cat "$$types"; rm "$$types"; exit $$status
