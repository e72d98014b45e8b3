#!/usr/bin/env bash
# Runs the main stages on a tiny simulation. That tests an installation, and leaves numba's compiled kernels in it.
set -euo pipefail

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
poremark-simulate -o data --genome-length 5000 --depth 8 --read-length 1000 --modify dcm
poremark-basecall starter data/reads.pod5 --device cpu -o calls.bam
poremark-demux calls.bam --kit SQK-NBD114-24 -o barcodes.tsv
poremark-score-reads calls.bam --reference data/genome.fasta -o reads
poremark-consensus calls.bam --reference data/genome.fasta -o consensus.fasta
poremark-truth calls.bam --reference data/genome.fasta -o truth
poremark-score-assembly consensus.fasta --reference data/genome.fasta -o assembly
poremark-guard --reference data/genome.fasta --tested-reference data/genome.fasta --tested assembly/scored.bed -o kept.bed
