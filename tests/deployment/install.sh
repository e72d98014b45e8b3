#!/usr/bin/env bash
# Installs the last commit as users do, without PyTorch, and runs it outside the checkout with no environment activated.
# shellcheck source=tests/deployment/common.sh
source "$(dirname "$0")/common.sh"

uv=$root/.tools/bin/uv
simulate 8
use_only_nextflow

install_into() {
    "$uv" venv -q --python "$root/.venv/bin/python" "$1"
    "$uv" pip install -q --python "$1" --constraints "$root/setup/requirements.txt" "$2"
    if "$1/bin/python" -c 'import torch' 2>/dev/null; then fail "$1 has PyTorch"; fi
}

git clone -q poremark.git clone
"$uv" build -q --wheel --out-dir dist clone
rm -rf clone
install_into wheel dist/*.whl
wheel/bin/poremark run -ansi-log false --signal data/reads.pod5 --reference data/genome.fasta --models starter \
    --consensus none --outdir from_wheel
expect_identity from_wheel starter 0.9

given=(-ansi-log false --reads data/truth.bam --reference data/genome.fasta --consensus none)
install_into git "git+file://$scratch/poremark.git"
git/bin/poremark run "${given[@]}" --outdir from_git
expect_identity from_git truth 0.99

PATH=$scratch/git/bin:$PATH nextflow run "file:$scratch/poremark.git" -r main "${given[@]}" --outdir from_url
expect_identity from_url truth 0.99
pass "a wheel, a git URL given to pip, and a git URL given to Nextflow"
