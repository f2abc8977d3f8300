PYTHON ?= python3.15
BIN := .venv/bin
LIBRARY := .venv/.library-installed
TOOLS := .venv/.tools-installed

# nbdev and Jupyter start other programs by name.
export PATH := $(CURDIR)/$(BIN):$(PATH)

define NO_QUARTO
This needs Quarto, which is not on PATH. Install it from https://quarto.org/docs/get-started/, or from conda-forge:
    micromamba create -n quarto -c conda-forge quarto
    micromamba run -n quarto make $(MAKECMDGOALS)
endef
export NO_QUARTO

.PHONY: demo example test lab bench lint export docs readme quarto

demo: $(LIBRARY)
	@$(MAKE) --silent example | $(BIN)/python -

# Prints the README's first Python block.
example:
	@awk '/^``` ?python/ { inside = 1; next } inside && /^```/ { exit } inside' README.md

# `make test IVPOLY_DRAWS=10` draws ten times as many random models and samples.
test: $(TOOLS)
	$(BIN)/pytest -n auto --dist worksteal --cov --cov-config=settings.ini $(ARGS)

lab: $(TOOLS)
	$(BIN)/jupyter lab nbs $(ARGS)

# `make bench ARGS="small large --seed 7"` runs two sections on other data.
bench: $(TOOLS)
	@$(BIN)/python benchmarks/speed.py $(ARGS)

lint: $(TOOLS)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --config-file settings.ini
	$(BIN)/lint-imports --no-cache

export: $(TOOLS)
	$(BIN)/nbdev-export

# The site goes to _docs/. To read it: `python -m http.server -b 127.0.0.1 -d _docs`.
docs: quarto $(TOOLS)
	rm -rf _proc
	$(BIN)/nbdev-docs
	$(BIN)/python -m build --quiet --wheel --outdir _docs/downloads
	cp nbs/tutorials/*.ipynb _docs/downloads/
	$(BIN)/python -m pagefind --quiet --site _docs --root-selector main --exclude-selectors "details.code-fold, .cell-output, nav" --include-characters .

# README.md and its figures in index_files/ are made from nbs/index.ipynb.
readme: quarto $(TOOLS)
	rm -rf _proc index_files
	$(BIN)/nbdev-readme

# Without Quarto, nbdev would start to install it with sudo.
quarto:
	@command -v quarto > /dev/null || { echo "$$NO_QUARTO" >&2; exit 1; }

$(BIN)/python:
	$(PYTHON) -m venv .venv

$(LIBRARY): pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e .
	@touch $@

$(TOOLS): pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e ".[dask]" --group dev
	@touch $@ $(LIBRARY)
