"""Random studies whose right verdict is known, for testing how often poremark gives it.

Nothing here uses poremark's own simulator, alignment or statistics.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from poremark.reads.selection import Selection, select_reads
from poremark.report.command import write_report
from poremark.scoring.assembly import AssemblyScoring, score_assembly
from poremark.scoring.reads import ReadScoring, score_reads
from poremark.scoring.reference import prepare_reference

Bases = NDArray[np.uint8]
Random = np.random.Generator
# The best basecaller ties with another, leads by a little, or has 20% fewer errors over 1 Mb or more.
KINDS = EQUAL, SLIGHT, CLEAR = "equal", "slight", "clear"
_LETTERS = np.frombuffer(b"ACGT", np.uint8)
_HARD_END = 0.4
_MOST_READS = 10_000


@dataclass(frozen=True)
class Caller:
    """`errors` is its error rate over the best one's. The other fields are habits that must not decide a verdict."""

    name: str
    errors: float
    adapter_bases: int
    trimmed_bases: int
    hard_end: str
    split_share: float
    filtered_share: float


@dataclass(frozen=True)
class Plan:
    """The spreads are of the logarithm of a read's error rate: the part that all callers share, and each one's own."""

    seed: int
    kind: str
    read_length: int
    quality: float
    bases: int
    off_target: float
    shared_spread: float
    own_spread: float
    circular: bool
    masked_every: int
    callers: list[Caller]

    @property
    def bases_in_common(self) -> float:
        """The least that the best caller shares with a rival, once their filters and lost ends are gone."""
        best, *rivals = sorted(self.callers, key=lambda caller: caller.errors)
        return self.bases * min(
            (1 - best.filtered_share)
            * (1 - rival.filtered_share)
            * (1 - _HARD_END * ({best.hard_end, rival.hard_end} != {"kept"}))
            for rival in rivals
        )


@dataclass(frozen=True)
class Verdict:
    """`choices` is by topic. `nearest` is the row of `paired_reads.tsv` for the leader's nearest rival."""

    plan: Plan
    choices: dict[str, str | None]
    nearest: dict[str, str]

    def errors_of_choice(self, topic: str) -> float | None:
        return next((caller.errors for caller in self.plan.callers if caller.name == self.choices[topic]), None)


def draw_plan(seed: int) -> Plan:
    random, kind = np.random.default_rng([seed, 0]), KINDS[seed % len(KINDS)]

    def spread_evenly_in_log(low: float, high: float) -> int:
        return round(low * (high / low) ** random.random())

    runner_up = {EQUAL: 1.0, SLIGHT: 1 / (1 - random.uniform(0.02, 0.15)), CLEAR: 1.25}[kind]
    count = spread_evenly_in_log(1.5, 10.49)
    errors = [1.0, runner_up, *(runner_up * random.choice([1, 1.1, 1.3, 1.6], count - 2))]
    callers = [
        Caller(
            name=f"caller{number}",
            errors=float(rate),
            adapter_bases=int(random.choice([0, 0, 30, 75])),
            trimmed_bases=int(random.choice([0, 0, 0, 10, 30])),
            hard_end=str(random.choice(["kept", "dropped", "garbled"], p=[0.8, 0.1, 0.1])),
            split_share=float(random.choice([0, 0, 0.05, 0.5])),
            filtered_share=float(random.choice([0, 0, 0, 0.1, 0.3])),
        )
        for number, rate in enumerate(random.permutation(errors))
    ]
    read_length, quality = spread_evenly_in_log(150, 50_000), random.uniform(10, 35)
    bases = spread_evenly_in_log(1e6, 1e7) if kind == CLEAR else spread_evenly_in_log(1e5, 4e6)
    return Plan(
        seed=seed,
        kind=kind,
        read_length=read_length,
        quality=quality,
        bases=min(bases, _MOST_READS * read_length),
        off_target=float(random.choice([0, random.uniform(0, 0.9)])),
        shared_spread=random.uniform(0, 0.6),
        own_spread=random.uniform(0, 0.25),
        circular=bool(random.integers(2)),
        masked_every=int(random.choice([0, 0, 100, 2000])),
        callers=callers,
    )


def run_study(plan: Plan, folder: Path) -> Verdict:
    """Selects, scores and reports as the pipeline does."""
    write_inputs(plan, folder)
    reference, results = folder / "reference", folder / "results"
    masks = [folder / "mask.bed"] * bool(plan.masked_every)
    prepare_reference(folder / "reference.fasta", reference, 1)
    calls = [folder / f"{caller.name}.fasta" for caller in plan.callers]
    select_reads(reference, results / "selection", Selection("sample", call_sets=calls))
    for path in calls:
        options = ReadScoring("sample", path.stem, results / "selection/manifest.tsv", masks)
        score_reads([path], reference, results / path.stem, options)
        assembly = path.with_suffix(".assembly.fasta")
        score_assembly(assembly, reference, results / assembly.stem, AssemblyScoring("sample", path.stem, masks=masks))
    write_report([results], folder / "report.html", folder / "tables", None, None)
    findings = json.loads((folder / "tables/summary.json").read_text())["verdict"]["samples"]["sample"]
    header, nearest, *_ = (
        line.split("\t") for line in (folder / "tables/tables/paired_reads.tsv").read_text().splitlines()
    )
    return Verdict(plan, {f["topic"]: f["choice"] for f in findings}, dict(zip(header, nearest, strict=True)))


def write_inputs(plan: Plan, folder: Path) -> None:
    random = np.random.default_rng([plan.seed, 1])
    reference = _any_bases(random, max(60_000, 4 * plan.read_length))
    # The mask hides the sites at which the sample really differs from the reference.
    sites = np.flatnonzero(random.random(len(reference)) * plan.masked_every < bool(plan.masked_every))
    genome = reference.copy()
    genome[sites] ^= 2
    _write(folder / "reference.fasta", [("chromosome" + " circular=true" * plan.circular, reference)])
    (folder / "mask.bed").write_text("".join(f"chromosome\t{site}\t{site + 1}\n" for site in sites))
    molecules = list(_molecules(random, plan, genome))
    hardness = _about_one(random, plan.shared_spread, len(molecules))
    assembly_rate, clump = 10 ** -random.uniform(2.8, 4.5), random.choice([1, 3])
    for caller in plan.callers:
        _write(folder / f"{caller.name}.fasta", _calls(random, plan, caller, molecules, hardness))
        starts = random.random(len(genome)) < assembly_rate * caller.errors / clump
        rates = np.convolve(starts, np.full(2 * clump - 1, clump / (2 * clump - 1)), "same")
        assembly = np.roll(_with_errors(random, genome, rates), random.integers(len(genome)) * plan.circular)
        _write(folder / f"{caller.name}.assembly.fasta", [("contig", assembly)])


def _molecules(random: Random, plan: Plan, genome: Bases) -> Iterator[Bases]:
    count = -(-plan.bases // plan.read_length)
    laps = np.tile(genome, 1 + plan.circular)
    for length in np.round(random.uniform(0.5, 1.5, count) * plan.read_length).astype(int):
        start = random.integers(len(genome) - length * (not plan.circular))
        yield laps[start : start + length] if random.integers(2) else 3 - laps[start : start + length][::-1]
    for _ in range(round(count * plan.off_target / (1 - plan.off_target))):
        yield _any_bases(random, min(plan.read_length, 1000))


def _calls(
    random: Random, plan: Plan, caller: Caller, molecules: list[Bases], hardness: NDArray[np.float64]
) -> Iterator[tuple[str, Bases]]:
    """Every read ends worse than it starts, and a filter removes those on which this caller does worst."""
    rates = 10 ** (-plan.quality / 10) * caller.errors * hardness * _about_one(random, plan.own_spread, len(molecules))
    worst_kept, adapter = np.quantile(rates, 1 - caller.filtered_share), _any_bases(random, caller.adapter_bases)
    for number, (molecule, rate) in enumerate(zip(molecules, rates, strict=True)):
        if rate > worst_kept:
            continue
        turn = round((1 - _HARD_END) * len(molecule))
        easy = _with_errors(random, molecule[caller.trimmed_bases : turn], rate / (1 + _HARD_END))
        hard = _with_errors(random, molecule[turn:], 2 * rate / (1 + _HARD_END))
        if caller.hard_end != "kept":
            hard = _any_bases(random, len(hard) * (caller.hard_end == "garbled"))
        call = np.concatenate([adapter, easy, hard, 3 - adapter[::-1]])
        if random.random() < caller.split_share and len(call) > 400:
            cut = random.integers(100, len(call) - 100)
            yield f"part{number}a parent_read_id=read{number}", call[:cut]
            yield f"part{number}b parent_read_id=read{number}", call[cut + 10 :]
        else:
            yield f"read{number}", call


def _with_errors(random: Random, bases: Bases, rate: float | NDArray[np.float64]) -> Bases:
    """Substitutions, deletions and insertions in equal shares."""
    draw, rate = 3 * random.random(len(bases)), np.minimum(rate, 1)
    changed = np.where(draw < rate, bases ^ random.integers(1, 4, len(bases), np.uint8), bases)
    copies = 1 - ((draw >= rate) & (draw < 2 * rate)) + ((draw >= 2 * rate) & (draw < 3 * rate))
    call, inserted = np.repeat(changed, copies), np.cumsum(copies)[copies == 2] - 1
    call[inserted] = _any_bases(random, len(inserted))
    return call


def _about_one(random: Random, spread: float, count: int) -> NDArray[np.float64]:
    return random.lognormal(-(spread**2) / 2, spread, count)


def _any_bases(random: Random, length: int) -> Bases:
    return random.integers(0, 4, length, np.uint8)


def _write(path: Path, records: Iterator[tuple[str, Bases]] | list[tuple[str, Bases]]) -> None:
    with path.open("w") as file:
        file.writelines(f">{title}\n{_LETTERS[bases].tobytes().decode()}\n" for title, bases in records)
