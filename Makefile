# Every target builds .venv if it is missing or unusable, from the versions in constraints.txt.
# `make PYTHON=/path/to/python` selects the interpreter.
export PYTHON
export PATH := $(CURDIR)/.venv/bin:$(PATH)

.PHONY: run test lint configs FORCE

run: .venv/.run
	.venv/bin/python -m spacy project run all

test: .venv/.test
	OMP_NUM_THREADS=1 .venv/bin/python -m pytest -q -n 2 --dist loadfile

lint: .venv/.test
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

configs: .venv/.run
	.venv/bin/python configs/generate.py

.venv/.location: FORCE
	@sh scripts/create_venv.sh

.venv/.run: pyproject.toml constraints.txt .venv/.location
	.venv/bin/python -m pip install -c constraints.txt -e .
	touch $@

.venv/.test: pyproject.toml constraints.txt .venv/.location
	.venv/bin/python -m pip install -c constraints.txt -e '.[ray,test]'
	touch $@ .venv/.run
