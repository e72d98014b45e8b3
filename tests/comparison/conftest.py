"""Small studies, scored and reported by the functions behind the scripts, without the cost of starting each script."""

import random

import pytest

from helpers import random_dna, summary, table, write_fasta
from poremark.reads.selection import Selection, select_reads
from poremark.report.command import write_report
from poremark.scoring.assembly import AssemblyScoring, score_assembly
from poremark.scoring.reads import ReadScoring, score_reads


class Study:
    def __init__(self, folder):
        self.folder, self.results, self.rng = folder, folder / "results", random.Random(1)
        self.use_reference({"chr": random_dna(self.rng, 50_000)})

    def use_reference(self, contigs):
        self.genome = next(iter(contigs.values()))
        self.reference = write_fasta(self.folder / "reference.fasta", contigs)

    def molecules(self, count, length):
        starts = (self.rng.randrange(len(self.genome) - length) for _ in range(count))
        return [self.genome[start : start + length] for start in starts]

    def mask(self, name, stretches):
        (self.folder / name).write_text("".join(f"chr\t{start}\t{end}\n" for start, end in stretches))
        return [self.folder / name]

    def score_reads(self, masks=None, sample="bug", **call_sets):
        """A call set is a list with a call or None for each read, or else records by title."""
        paths = {}
        for name, calls in call_sets.items():
            records = calls if isinstance(calls, dict) else {f"read{n}": call for n, call in enumerate(calls) if call}
            paths[name] = write_fasta(self.folder / f"{name}.fasta", records)
        results = self.results if sample == "bug" else self.results / sample
        select_reads(self.reference, results / "selection", Selection(sample, call_sets=list(paths.values())))
        for name, path in paths.items():
            manifest, own_masks = results / "selection/manifest.tsv", (masks or {}).get(name, ())
            options = ReadScoring(sample, name, manifest, own_masks, allow_unmapped=True)
            score_reads([path], self.reference, results / name, options)

    def score_assemblies(self, masks=(), stage="consensus", given=False, **assemblies):
        for name, contigs in assemblies.items():
            path = write_fasta(self.folder / "assembly.fasta", {"a": contigs} if isinstance(contigs, str) else contigs)
            options = AssemblyScoring("bug", name, stage, masks, given=given)
            score_assembly(path, self.reference, self.results / f"{name}_{stage}", options)

    def report(self, headline=None):
        """The findings by topic."""
        write_report([self.results], self.folder / "report.html", self.folder / "out", None, headline)
        self.verdict = summary(self.folder / "out")["verdict"]
        return {finding["topic"]: finding for finding in self.verdict["samples"]["bug"]}

    def table(self, name):
        return table(self.folder / "out" / f"{name}.tsv")


@pytest.fixture
def study(tmp_path):
    return Study(tmp_path)
