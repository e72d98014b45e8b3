"""Random studies with planted systematic errors, each judged with the true genome and without it.

Usage: truth_studies.py [STUDIES [FIRST_SEED]]
"""

import json
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from planted import Caller, Habit, Random, any_bases, molecules_of, write_calls, write_fasta

from poremark.consensus.build import ConsensusOptions, build_consensus
from poremark.formats.results import read_summary
from poremark.report.command import write_report
from poremark.scoring.assembly import AssemblyScoring, score_assembly
from poremark.scoring.reads import ReadScoring, score_reads
from poremark.truth.command import TruthOptions, build_truth

# What is given in the place of the true genome. The last two are passed off as trusted.
GIVEN = NOTHING, OTHER_STRAIN, WORSE_CONSENSUS = "nothing", "another strain", "the worse consensus"
_GENOME, _READ_LENGTH, _SITE_SPACING = 12_000, 2_500, 40
Choices = dict[str, str | None]


@dataclass(frozen=True)
class Outcome:
    """`errors` are those of each plain consensus against the true genome. Choices are by topic."""

    given: str
    errors: dict[str, int]
    with_true_genome: Choices
    without: Choices
    truth: str
    true_genome_kept: bool

    @property
    def recommends_worse(self) -> bool:
        choice = self.without["Assemblies"]
        return choice is not None and self.errors[choice] > min(self.errors.values())


def run_study(seed: int, folder: Path) -> Outcome:
    random, given = np.random.default_rng(seed), GIVEN[seed % len(GIVEN)]
    genome = any_bases(random, _GENOME)
    molecules = molecules_of(random, _GENOME, random.uniform(25, 45), _READ_LENGTH)
    calls = write_calls(random, folder, genome, molecules, list(_callers(random)))
    true = write_fasta(folder / "true.fasta", [genome], "circular=true")
    with_true_genome = judge(calls, true, [], folder / "true")
    errors = {path.stem: read_summary(folder / "true" / f"{path.stem}.errors/plain")["errors"] for path in calls}
    build_truth(calls, folder / "check", TruthOptions(true))
    kept = read_summary(folder / "check")["truth"] == "trusted" and not (folder / "check/mask.bed").exists()

    strain = np.where(random.random(_GENOME) < 0.005, genome ^ 1, genome)
    reference = {
        NOTHING: None,
        OTHER_STRAIN: write_fasta(folder / "strain.fasta", [strain], "circular=true"),
        WORSE_CONSENSUS: folder / "true" / f"{max(errors, key=errors.__getitem__)}.fasta{'.plain' * (seed % 2)}",
    }[given]
    truth = folder / "own/truth"
    build_truth(calls, truth, TruthOptions(reference, sample="sample"))
    rebuilt = truth / "reference" if (truth / "reference").exists() or not reference else reference
    without = judge(calls, rebuilt, list(truth.glob("mask.bed")), folder / "own")
    return Outcome(given, errors, with_true_genome, without, read_summary(truth)["truth"], kept)


def _callers(random: Random) -> Iterator[Caller]:
    """Two, whose random errors say nothing about their systematic ones. Each errs a little at the other's sites."""
    sites = iter(random.permutation(np.arange(_SITE_SPACING, _GENOME, _SITE_SPACING)).tolist())
    own = [[_habit(random, next(sites)) for _ in range(random.integers(45))] for _ in range(2)]
    shared = [_habit(random, next(sites)) for _ in range(random.integers(15))]
    for number, name in enumerate(("a", "b")):
        echo = random.uniform(0, 0.3)
        echoes = [h._replace(forward=h.forward * echo, reverse=h.reverse * echo) for h in own[1 - number]]
        yield Caller(name, random.uniform(0.01, 0.05), own[number] + shared + echoes)


def _habit(random: Random, position: int) -> Habit:
    """Most are on one strand, as at a modified base, and the rest on both, as in a homopolymer."""
    other = random.uniform(0, 0.4) if random.random() < 0.7 else random.uniform(0.5, 1)
    forward, reverse = random.permutation([random.uniform(0.6, 1), other])
    return Habit(position, forward, reverse, lost=random.random() < 0.3)


def judge(calls: Sequence[Path], reference: Path, masks: Sequence[Path], results: Path) -> Choices:
    """Scores and reports as the pipeline does."""
    for path in calls:
        name, consensus = path.stem, results / path.name
        score_reads([path], reference, results / name, ReadScoring("sample", name, masks=masks))
        build_consensus([path], reference, consensus, ConsensusOptions())
        score_assembly(consensus, reference, results / f"{name}.errors", AssemblyScoring("sample", name, masks=masks))
    tables = results.with_suffix(".tables")
    write_report([results], results.with_suffix(".html"), tables, None, None)
    findings = json.loads((tables / "summary.json").read_text())["verdict"]["samples"]["sample"]
    return {finding["topic"]: finding["choice"] for finding in findings}


def main(studies: int = 100, first_seed: int = 0) -> None:
    outcomes = []
    for seed in range(first_seed, first_seed + studies):
        with tempfile.TemporaryDirectory() as folder:
            outcomes.append(run_study(seed, Path(folder)))
        print(seed, outcomes[-1], flush=True)
    decided = [outcome for outcome in outcomes if outcome.with_true_genome["Assemblies"]]
    counts = {
        "The read verdict is the same": [o.without["Reads"] == o.with_true_genome["Reads"] for o in outcomes],
        "The worse caller is recommended for assemblies": [o.recommends_worse for o in outcomes],
        "The true genome's choice for assemblies is found": [
            o.without["Assemblies"] == o.with_true_genome["Assemblies"] for o in decided
        ],
        "The true genome is kept as it is": [o.true_genome_kept for o in outcomes],
    }
    for claim, holds in counts.items():
        print(f"{claim}: {sum(holds)} of {len(holds)}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
