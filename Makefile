UV_VERSION := 0.14.0
UV := .tools/bin/uv
BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)
# Installing waits for the network, while compiling kernels and checking types each need only one core.
MAKEFLAGS += --jobs=2

.PHONY: setup system demo test-packages test-setup lint test test-all test-quick benchmark benchmark-engine benchmark-scale benchmark-verdicts pins schema starter-model

setup: system .venv/.compiled $(BIN)/nextflow
	@$(BIN)/python -m compileall -q pyutils

system:
	@setup/system-packages.sh build core host

demo: setup
	$(BIN)/poremark-simulate -o demo/data/methylated --genome-length 80000 --read-length 2000 --modify dcm --barcode 1 --seed 1
	$(BIN)/poremark-simulate -o demo/data/unmethylated --genome-length 30000 --read-length 2000 --gc 0.4 --barcode 2 --seed 2
	$(BIN)/nextflow run . --input demo/samples.csv --basecallers demo/basecallers.csv --train --test_fraction 0.3 --outdir results
	@echo "Open results/report.html"

include setup/polishers.mk
include setup/deploy.mk

# apt runs only once at a time.
test-packages: polisher-packages
	@setup/system-packages.sh assemble test

test-setup: setup polishers test-packages $(BIN)/nextflow-strict

lint: .venv/.installed $(BIN)/nextflow-strict
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy pyutils/poremark bin/* benchmarks
	$(BIN)/lint-imports --no-cache
	$(BIN)/nextflow-strict lint main.nf nextflow.config modules conf

test: test-setup lint
	$(BIN)/pytest --numprocesses 2 --dist loadfile -m 'not slow'

test-all: test nf-test
	$(BIN)/pytest --numprocesses 2 --dist loadfile -m slow

# Input files, planning and the core arithmetic: nothing that needs Nextflow, training or another program.
QUICK_TESTS := tests/formats tests/support tests/planning tests/reads/test_stated_barcodes.py \
	tests/scoring/test_statistics.py tests/comparison/test_pooled.py

test-quick: setup
	$(BIN)/pytest --numprocesses 2 $(QUICK_TESTS)

benchmark: test-setup
	$(BIN)/python benchmarks/cpu.py

benchmark-engine: test-setup
	$(BIN)/python benchmarks/engine.py
	$(BIN)/python benchmarks/overhead.py

benchmark-scale: test-setup
	$(BIN)/python benchmarks/scale.py

benchmark-verdicts: setup
	$(BIN)/python benchmarks/verdicts.py

# Rewrites the pins after a change to the dependencies in pyproject.toml.
pins: $(UV)
	$(UV) pip compile -q --universal --python-version 3.11 --all-extras --no-header --no-annotate pyproject.toml -o setup/requirements.txt

# Rewrites nextflow_schema.json and the manual's table after a change to the parameters.
schema: setup
	$(BIN)/python -m poremark.planning.schema

# Remakes the demo's model from unmodified simulated signal, labelled by the simulator.
starter-model: setup
	$(BIN)/poremark-simulate -o build/starter/signal --genome-length 4000000 --depth 2 --seed 100
	$(BIN)/poremark-chunks tiny build/starter/signal --calls build/starter/signal/truth.bam \
		--reference build/starter/signal/genome.fasta --chunk-size 1500 --overlap 0 -o build/starter/chunks
	$(BIN)/poremark-train build/starter/chunks --size tiny --name starter --epochs 3 --batch-size 32 --learning-rate 0.004 \
		-o build/starter/trained
	cp build/starter/trained/model/*.tensor build/starter/trained/model/config.toml pyutils/poremark/simulation/starter_model/

$(UV): | system
	python3 -m pip install -q --root-user-action ignore --upgrade --target .tools uv==$(UV_VERSION)

.venv/.synced: setup/requirements.txt | $(UV)
	test -x $(BIN)/python || $(UV) venv -q --allow-existing --python '>=3.11,<3.14' .venv
	$(UV) pip sync -q --compile-bytecode --python .venv setup/requirements.txt
	touch $@

.venv/.installed: .venv/.synced pyproject.toml $(wildcard bin/*)
	$(UV) pip install -q --python .venv --no-deps --reinstall-package poremark --editable .
	touch $@

# Otherwise the first run would count compiling as basecalling time. numba misses edits to a kernel's callees.
.venv/.compiled: $(shell grep -rlE --include='*.py' '^@(kernel|intrinsic)' pyutils) | .venv/.installed
	find pyutils -name '*.nb[ic]' -delete
	containers/warm-up.sh
	touch $@

# Two runs of Maven at once would share its downloads.
$(BIN)/nextflow-strict: | $(BIN)/nextflow

$(BIN)/nextflow $(BIN)/nextflow-strict: $(BIN)/%: setup/nextflow setup/nextflow.pom.xml | .venv/.synced
	rm -rf .venv/share/$*
	mvn -q -B -f setup/nextflow.pom.xml -P $* org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies \
		-DincludeScope=runtime -DoutputDirectory="$(CURDIR)/.venv/share/$*"
	cp setup/nextflow $@
