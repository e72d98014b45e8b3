# shellcheck shell=bash
# What the deployment checks share. Each works in a fresh folder outside the checkout, which is kept if it fails.
set -euo pipefail

root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
scratch=$(mktemp -d)
cd "$scratch"

fail() {
    echo "Error: $*; see $scratch" >&2
    exit 1
}

simulate() {
    "$root/.venv/bin/poremark-simulate" -o data --genome-length 5000 --depth "$1" --read-length 1000 --modify dam --modify dcm
}

# Leaves the last commit in poremark.git, and of the checkout only Nextflow on PATH.
use_only_nextflow() {
    git clone -q --bare "$root" poremark.git
    git -C poremark.git update-ref refs/heads/main HEAD
    # The launcher puts its own folder on PATH, so it needs one without poremark.
    mkdir -p engine/bin
    cp "$root/setup/nextflow" engine/bin/
    ln -s "$root/.venv/share" engine/share
    export PATH=$scratch/engine/bin:/usr/local/bin:/usr/bin:/bin NXF_ASSETS=$scratch/assets
}

# A task that is given a card fails without one, unless its row says to use the CPU.
write_cpu_basecaller() {
    printf '%s\n' name,tool,model,args 'starter,poremark,starter,--device cpu' >on_cpu.csv
}

# Usage: expect_identity RESULTS BASECALLER LEAST
expect_identity() {
    awk -F '\t' -v name="$2" -v least="$3" '
        NR == 1 { for (i = 1; i <= NF; i++) column[$i] = i }
        $column["basecaller"] == name && $column["median_identity"] >= least { found = 1 }
        END { exit !found }' "$1/summary.tsv" || fail "$1/summary.tsv has no median identity of $3 or more for $2"
    [[ -s $1/report.html ]] || fail "there is no $1/report.html"
}

pass() {
    rm -rf "$scratch"
    echo "Passed in $SECONDS s: $*"
}
