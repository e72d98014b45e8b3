#!/usr/bin/env bash
# Runs the last commit from a git URL with nothing but Nextflow and conda or micromamba, as a new user would.
# shellcheck source=tests/deployment/common.sh
source "$(dirname "$0")/common.sh"

manager=$(command -v conda || command -v micromamba) || fail "neither conda nor micromamba is on PATH"
use_only_nextflow
PATH=$PATH:$(dirname "$manager")

nextflow run "file:$scratch/poremark.git" -r main -profile test,conda -ansi-log false
expect_identity results starter 0.9
pass "the test profile in an environment from conda-forge and pip"
