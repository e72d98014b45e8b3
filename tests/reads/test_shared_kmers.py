import random

import pytest

from helpers import random_dna, revcomp, with_errors
from poremark.reads.shared_kmers import K, find_shared_kmers
from poremark.support import disk_bins


@pytest.mark.parametrize("seed", range(3))
def test_agrees_with_a_set_of_strings(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(disk_bins, "_ROWS_AT_ONCE", 50)
    rng = random.Random(seed)
    known = [random_dna(rng, 2000) + "N" + random_dna(rng, 300), "A" * 500, "ACGT", ""]
    queries = [with_errors(rng, known[0][:2000], 0.03), "", revcomp(known[0][:900]) + "N" + "T" * 300, known[0]]
    kmers = {text[at : at + K] for text in known for at in range(0, len(text) - K + 1, 4)}
    kmers = {form for kmer in kmers if "N" not in kmer for form in (kmer, revcomp(kmer))}
    shared = find_shared_kmers(known, queries, tmp_path, 2)
    for number, text in enumerate(queries):
        found = sorted(offset for block in shared.take(number) for offset in block.ravel().tolist())
        assert found == [at for at in range(len(text)) if text[at : at + K] in kmers]
