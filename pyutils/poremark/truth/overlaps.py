"""Overlaps between numbered sequences, from minimap2, and the depth that they show without any genome."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from poremark.support.programs import run_program
from poremark.truth.read_file import Numbers, ReadFile, write_numbered

# Below this depth an assembly breaks up, and many of its sites have too few reads on one strand.
ENOUGH_DEPTH = 12
_COLUMNS = {0: "query", 2: "query_start", 3: "query_end", 5: "target", 7: "target_start", 8: "target_end"}
_PROBES, _PROBE_BASES = 200, 1_500
# A probe that has met this many reads needs no more of them, so a very deep plasmid costs no more than a chromosome.
_KNOWN_DEPTH = 40
_FIRST_BASES, _GROWTH = 500_000, 3
# Where shared words cover this much of an overlap, reads are about 97% right, and far fewer words find the overlaps.
_ACCURATE_READS = 0.6
_FEWER_WORDS = "-k19", "-w19"


@dataclass(frozen=True)
class Overlapper:
    """Runs minimap2 without aligning bases, in a scratch folder. `words` override a preset's choice of words."""

    folder: Path
    threads: int
    words: tuple[str, ...] = ()

    @property
    def paf(self) -> Path:
        """The last result, as minimap2 wrote it."""
        return self.folder / "overlaps.paf"

    def run(self, targets: Path, queries: Path, *options: str) -> None:
        run_program(["minimap2", *options, *self.words, "-t", self.threads, targets, queries], stdout=self.paf)

    def table(self) -> pd.DataFrame:
        if not self.paf.stat().st_size:
            return pd.DataFrame(columns=list(_COLUMNS.values()), dtype=np.int64)
        return pd.read_csv(self.paf, sep="\t", header=None, usecols=list(_COLUMNS)).rename(columns=_COLUMNS)

    def shares_in_words(self) -> list[float]:
        """For each overlap of two different sequences, the share of it that lies in words which both have."""
        with self.paf.open() as file:
            rows = (line.split("\t") for line in file)
            return [int(row[9]) / int(row[10]) for row in rows if row[0] != row[5]]


@dataclass(frozen=True)
class DepthSample:
    """The depth at randomly chosen bases of reads that have `bases` in all. `words` are minimap2's options for them."""

    depths: NDArray[np.float64]
    bases: int
    words: tuple[str, ...]

    @property
    def deep_share(self) -> float:
        return float((self.depths >= ENOUGH_DEPTH).mean())

    @property
    def deep_genome_bases(self) -> int:
        """The length of all that is covered deeply enough to assemble."""
        return round(self.bases * float(((self.depths >= ENOUGH_DEPTH) / self.depths).mean()))


def sample_depth(reads: ReadFile, numbers: Numbers, overlapper: Overlapper) -> DepthSample:
    """Counts the reads over the middles of a few of them. It takes about as long as reading them all once."""
    totals = np.cumsum(reads.lengths[numbers])
    probed, weights = np.unique(
        numbers[np.searchsorted(totals, (np.arange(_PROBES) + 0.5) / _PROBES * totals[-1])], return_counts=True
    )
    probes = {
        n: bases[max(0, (len(bases) - _PROBE_BASES) // 2) :][:_PROBE_BASES] for n, bases in reads.sequences(probed)
    }
    met, depths = dict.fromkeys(probes, 0), {}
    first, limit, shares = 0, _FIRST_BASES, []
    while probes and first < len(numbers):
        last = min(len(numbers), int(np.searchsorted(totals, limit)) + 1)
        targets = write_numbered(probes.items(), overlapper.folder / "probes.fasta")
        queries = reads.write(numbers[first:last], overlapper.folder / "queries.fasta")
        # As `ava-ont`, but with every pair reported and no word too common.
        overlapper.run(targets, queries, "-k15", "-w5", "-P", "-m60", "-r2000", "-e0", "-f1000")
        shares += overlapper.shares_in_words()
        found = overlapper.table().query("query != target")
        middles = found["target"].map({number: len(bases) // 2 for number, bases in probes.items()})
        over = found[(found["target_start"] <= middles) & (middles < found["target_end"])]
        for number, count in over.groupby("target")["query"].nunique().items():
            met[number] += count
        depths.update({number: 1 + met[number] * totals[-1] / totals[last - 1] for number in probes})
        probes = {number: bases for number, bases in probes.items() if met[number] < _KNOWN_DEPTH}
        first, limit = last, limit * _GROWTH
    words = _FEWER_WORDS if np.median(shares or [0]) >= _ACCURATE_READS else ()
    return DepthSample(np.repeat([depths[number] for number in probed.tolist()], weights), int(totals[-1]), words)
