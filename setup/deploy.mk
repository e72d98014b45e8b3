# Packaging, images, and the checks that need more than `make test` can assume.
ENGINE ?= docker
REGISTRY ?= $(if $(filter docker,$(ENGINE)),localhost,build/images)

.PHONY: wheel images nf-test check-install check-conda check-apptainer check-slurm

wheel: $(UV)
	$(UV) build -q --wheel

images:
	containers/build.sh $(ENGINE) $(REGISTRY)

nf-test: test-setup
	@if command -v nf-test >/dev/null; then nf-test test; else echo "Skipping tests/nf: nf-test is not on PATH."; fi

check-install: setup
	tests/deployment/install.sh

check-conda: setup
	tests/deployment/conda.sh

check-apptainer: setup
	@setup/system-packages.sh sandbox
	tests/deployment/apptainer.sh

check-slurm: setup
	@setup/system-packages.sh slurm
	tests/deployment/slurm.sh
