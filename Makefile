PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed
SOLVER := .venv/solver/.installed
BENCH ?= targets uneven advice advice_optimum cortex cluster healing whatif dashboard

.PHONY: demo test test-unit test-long lint format bench generate surface screenshot tools pins

demo: $(READY)  ## Run sparehost over a made-up cloud
	$(BIN)/sparehost demo

test: lint  ## Lint, then run the tests
	$(BIN)/pytest -n 2 --dist loadgroup --no-loadscope-reorder

test-unit: $(READY)  ## The quick tests, which need no service
	$(BIN)/pytest -n 2 --dist worksteal tests/unit tests/formats tests/surface

test-long: $(READY)  ## Soaks and kill loops
	$(BIN)/pytest -n 2 -m long

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

format: $(READY)
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

bench: $(READY) $(SOLVER)  ## Print the figures of docs/design/performance.md; some of them with BENCH="plan scrape"
	@failed=; for name in $(BENCH); do \
		printf '\n## %s\n\n' $$name; $(BIN)/python -m tests.benchmarks $$name || failed="$$failed $$name"; \
	done; test -z "$$failed" || { echo "Missed a target or did not run:$$failed" >&2; exit 1; }

generate: $(READY)  ## Rewrite the files that are generated from code
	$(BIN)/python -m tests.generated

surface: $(READY)  ## At a release: add the current commands, flags, routes, keys and metrics to tests/surface/released.txt
	$(BIN)/python -m tests.surface

screenshot: $(READY)  ## Take the README's picture anew
	$(BIN)/python -m tests.integration.browser.screenshot

tools:  ## Put the real services that tests use into .tools
	.ci/install-tools

pins: $(READY)  ## Pin the newest versions for development and CI
	$(BIN)/uv pip compile --quiet --upgrade --universal --python-version 3.11 --no-header --no-annotate \
		--group dev --group solver pyproject.toml --output-file .ci/constraints.txt

$(SOLVER): $(READY)
	$(BIN)/uv pip install --quiet --python $(BIN)/python --target $(@D) --group solver --constraint .ci/constraints.txt
	touch $@

$(READY): pyproject.toml .ci/constraints.txt
	test -x $(BIN)/uv || { $(PYTHON) -m venv .venv && $(BIN)/python -m pip install --quiet uv; }
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --editable . --group dev --constraint .ci/constraints.txt
	touch $@
