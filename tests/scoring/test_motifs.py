import random
import re

import pytest

from helpers import noisy_reads, random_dna, run, table, with_errors, write_fasta


def motifs_found(folder, seed, planted, depth=12, rate=0.04):
    """`planted` maps a regular expression to the offset in it at which reads go wrong half the time."""
    rng = random.Random(seed)
    genome, reads = random_dna(rng, 300_000), {}
    for name, read in noisy_reads(rng, genome, depth, 5000, 0).items():
        bases = list(read)
        for pattern, offset in planted.items():
            for match in re.finditer(f"(?={pattern})", read):
                if rng.random() < 0.5:
                    position = match.start() + offset
                    bases[position : position + 2] = [
                        "ACGT".replace(base, "")[rng.randrange(3)] for base in read[position : position + 2]
                    ]
        reads[name] = with_errors(rng, "".join(bases), rate)
    reference = write_fasta(folder / "ref.fa", {"chr": genome})
    run("poremark-score-reads", write_fasta(folder / "reads.fa", reads), "--reference", reference, "-o", folder / "out")
    rows = table(folder / "out/motifs.tsv")
    assert len({row["motif"] for row in rows}) == len(rows)
    return {row["motif"]: row for row in rows}


def test_planted_motifs_are_found_degenerate_split_and_by_strand(tmp_path):
    found = motifs_found(tmp_path, 1, {"CC[AT]GG": 1, "AAC.{6}GTGC": 1, "GAGTC": 2})
    assert sorted(found) == sorted({"CCWGG", "AACNNNNNNGTGC", "GAGTC"})
    assert float(found["GAGTC"]["error_rate"]) > 3 * float(found["GAGTC"]["opposite_strand_error_rate"])


@pytest.mark.parametrize(("depth", "rate"), [(12, 0.04), (1, 0.1), (3, 0.002)])
def test_no_motif_is_reported_when_none_was_planted(tmp_path, depth, rate):
    assert motifs_found(tmp_path, depth, {}, depth, rate) == {}
