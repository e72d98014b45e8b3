import random

import pytest

from helpers import noisy_reads, random_dna, summary, write_fasta


@pytest.mark.slow
def test_wicks_preset_with_a_polisher_scores_both_stages(pipeline, tmp_path):
    rng = random.Random(1)
    genome = random_dna(rng, 12_000)
    write_fasta(tmp_path / "genome.fa", {"chr circular=true": genome})
    write_fasta(tmp_path / "noisy.fa", noisy_reads(rng, genome, 20, rate=0.1, circular=True) | {"short": genome[:500]})
    options = ["-profile", "wick2019", "--min_aligned_length", "1000", "--wick_repeats", "3", "--polish", "racon"]
    result = pipeline(tmp_path, "--reads", "noisy.fa", "--reference", "genome.fa", *options)
    assert sum("WICK_REPEAT" in name for name in result.executed) == 3
    assert summary(result.results / "selection/genome")["removed"] == {"alignment too short": 1}
    for stage in ("consensus", "racon"):
        found = summary(result.results / f"consensus/genome/noisy/{stage}_errors")
        assert found["stage"] == stage and found["reference_covered"] > 0.99 and found["identity"] > 0.998
