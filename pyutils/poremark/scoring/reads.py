"""`poremark-score-reads`: one set of calls against the truth."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, astuple, dataclass, fields, replace
from pathlib import Path

import numpy as np

from poremark.alignment.aligner import ALIGNER_VERSION, Aligner, require_some_aligned
from poremark.formats.bed import StatedMasks, read_bed
from poremark.formats.call_headers import call_origin
from poremark.formats.calls import Call
from poremark.formats.discovery import bare_name
from poremark.formats.reference import Reference, open_reference
from poremark.formats.results import Summary, write_summary, write_table
from poremark.formats.speed import Speed, total_speed
from poremark.formats.stated_cost import StatedCost
from poremark.model.lineage import lineage_of_calls
from poremark.reads.chosen_calls import ChosenCalls
from poremark.reads.manifest import read_set_checksum
from poremark.reads.noise import refuse_noise
from poremark.scoring import statistics
from poremark.scoring.differences import MotifSet, compare
from poremark.scoring.distributions import write_distributions
from poremark.scoring.identity import ReadTally, overhang
from poremark.scoring.motifs import Motif, discover_motifs
from poremark.scoring.named_motifs import motif_enrichment
from poremark.scoring.pileup import Observation, Pileup
from poremark.scoring.profile import ErrorProfile
from poremark.scoring.read_table import ReadTable
from poremark.scoring.stretches import Cuts, StretchRecorder
from poremark.support.disk_store import DiskStore
from poremark.support.dna import n50
from poremark.support.errors import InputError
from poremark.support.intervals import Regions
from poremark.support.outputs import atomic_folder, scratch_beside
from poremark.support.parallel import map_processes
from poremark.support.progress import track
from poremark.support.seeding import stable_hash

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ReadScoring:
    """Options. With a `manifest`, exactly its test reads are scored, and those without a call score 0."""

    sample: str | None = None
    basecaller: str | None = None
    manifest: Path | None = None
    masks: Sequence[Path] = ()
    motifs: Sequence[str] = ()
    speeds: Sequence[Path] = ()
    pass_quality: float = 10.0
    duplex: bool = False
    duplex_output: Path | None = None
    allow_unmapped: bool = False
    threads: int = 1
    stated_cost: StatedCost | None = None


def score_reads(reads: Sequence[Path], reference_path: Path, output: Path, options: ReadScoring) -> None:
    speeds = [Speed.load(path) for path in options.speeds]
    refuse_noise(speeds)
    calls = ChosenCalls(reads, options.manifest, options.duplex)
    with open_reference(reference_path, output) as reference, atomic_folder(output, "score-reads", reads) as folder:
        mask = read_bed(options.masks, reference.lengths)
        tallies, profile, pileup, stretches = _measure(calls, reference, mask, options)
        if not (calls.duplex_calls if options.duplex else calls.simplex_calls) and not options.allow_unmapped:
            raise InputError(
                f"{calls.label}: holds only {'simplex' if options.duplex else 'duplex'} reads; see --duplex"
            )
        if not tallies:
            log.warning("%s holds no %s reads to score.", calls.label, "duplex" if options.duplex else "simplex")
            return
        with scratch_beside(folder) as scratch:
            table = ReadTable(tallies, folder / "reads.tsv", scratch)
            if not options.allow_unmapped:
                require_some_aligned(int(table.column("on_target").sum()), calls.label, reference)
            write_distributions(folder, table.column)
            called = table.column("records") > 0
            on_target = table.column("on_target")[called] > 0
            stretches.write(folder, table.hashes()[called], on_target, table.column("mean_quality")[called])
            figures = _summarise(table, options.pass_quality)
        profile.write_tables(folder)
        sites = pileup.sites(mask)
        motifs = discover_motifs(sites)
        write_table(folder / "motifs.tsv", [field.name for field in fields(Motif)], map(astuple, motifs))
        summary = {
            "sample": options.sample or reference.name,
            "basecaller": options.basecaller or bare_name(reads[0]),
            **figures,
            "ignored_calls": calls.ignored,
            "unusable_records": calls.tally.odd_records,
            "empty_files": calls.tally.empty_files,
            "duplex": options.duplex,
            "duplex_calls": calls.duplex_calls,
            "duplex_rate": calls.duplex_rate,
            **profile.summary(),
            "motif_enrichment": motif_enrichment(sites, profile.motifs),
            "speed": total_speed(speeds),
            "origin": asdict(call_origin(reads)),
            "masks": asdict(StatedMasks.of(options.masks, mask)),
            "stated_cost": options.stated_cost,
            "trained": bool(lineage_of_calls(reads)),
            "minimap2_version": ALIGNER_VERSION,
            "read_set_sha256": read_set_checksum(tallies),
            "reference": reference.statistics(),
        }
        write_summary(folder, "reads", summary)
    log.info("Scored %s reads: median identity %.5f.", f"{len(tallies):,}", summary["median_identity"])
    if options.duplex_output and calls.duplex_calls and not options.duplex:
        apart = replace(options, basecaller=f"{summary['basecaller']} (duplex)", duplex=True, allow_unmapped=True)
        score_reads(reads, reference_path, options.duplex_output, apart)


@dataclass(frozen=True)
class _Measured:
    """What a worker sends back for a batch of calls."""

    tallies: list[tuple[str, bytes]]
    profile: ErrorProfile
    observations: list[Observation]
    cuts: Cuts
    delivered_bases: int


def _measure(
    calls: ChosenCalls, reference: Reference, mask: Regions, options: ReadScoring
) -> tuple[DiskStore[bytes], ErrorProfile, Pileup, StretchRecorder]:
    aligner, motifs = Aligner(reference, threads=options.threads), MotifSet(options.motifs)
    stretches = StretchRecorder(reference, mask)

    def measure(batch: list[Call]) -> _Measured:
        tallies, profile, observations, cuts, delivered = [], ErrorProfile(motifs), [], [], 0
        # Aligning the whole batch first keeps minimap2 and the counting from evicting each other from the caches.
        for call, hits in [(call, aligner.align(call.sequence)) for call in batch]:
            tally, read = ReadTally.of(call, hits), stable_hash(call.read_id)
            tally.overhang = overhang(tally.length, hits, reference.lengths)
            for hit in hits:
                if not hit.secondary:
                    compared = compare(hit, call.sequence, reference, motifs, mask)
                    profile.add(compared, call.qualities)
                    observations.append(Observation.of(compared))
                    cut, bases = stretches.cut(read, compared)
                    cuts.append(cut)
                    tally.delivered_bases += bases
            tallies.append((call.read_id, tally.pack()))
            delivered += tally.delivered_bases
        return _Measured(tallies, profile, observations, Cuts.joined(cuts), delivered)

    tallies: DiskStore[bytes] = DiskStore()
    profile, pileup = ErrorProfile(motifs), Pileup(reference)
    # Starting numba and loading the kernels takes a second, which the workers then inherit instead of repeating.
    measure([Call("", "", reference.fetch(next(iter(reference.lengths)), 0, 1000), np.zeros(1000, np.uint8))])
    batches = map_processes(measure, calls.batches(), options.threads)
    for batch in track(batches, "Scoring", "reads", weight=lambda batch: len(batch.tallies)):
        for read_id, tally in batch.tallies:
            if earlier := tallies.add(read_id, tally):
                tallies.replace(read_id, (ReadTally.unpack(earlier) + ReadTally.unpack(tally)).pack())
        profile += batch.profile
        stretches.add(batch.cuts, len(batch.observations), batch.delivered_bases)
        for observation in batch.observations:
            pileup.add(observation)
    missing = ReadTally().pack()
    for read_id in calls.expected:
        tallies.add(read_id, missing)
    return tallies, profile, pileup, stretches


def _summarise(table: ReadTable, pass_quality: float) -> Summary:
    """Columns are loaded as they are needed, so that few are in memory at once."""
    column = table.column
    rated, passing = np.isfinite(column("mean_quality")), column("mean_quality") >= pass_quality
    bases = int(column("length").sum())

    def median_of(values: statistics.Values) -> float:
        return statistics.median(values[np.isfinite(values)]).value

    return {
        "reads": table.statuses.total(),
        **{f"{status}_reads": table.statuses[status] for status in ("aligned", "unaligned", "empty", "missing")},
        "split_reads": int((column("records") > 1).sum()),
        **statistics.median(column("identity")).named("median_identity"),
        **statistics.mean(column("identity")).named("mean_identity"),
        **statistics.mean(column("acc")).named("mean_acc"),
        **statistics.mean(column("iden")).named("mean_iden"),
        "bases": bases,
        "delivered_bases": int(column("delivered_bases").sum()),
        "median_length": median_of(column("length")),
        "n50": n50(column("length").astype(np.int64)),
        "median_relative_length": median_of(column("relative_length")),
        "aligned_fraction": table.covered_bases / max(1, bases),
        "median_quality": median_of(column("mean_quality")),
        "mean_quality": statistics.mean(column("mean_quality")).value,
        "pass_quality": pass_quality,
        "pass_reads": int(passing.sum()) if rated.any() else None,
        "pass_bases": int(column("length")[passing].sum()) if rated.any() else None,
        "pass_median_identity": median_of(column("identity")[passing]),
        "fail_median_identity": median_of(column("identity")[rated & ~passing]),
        "quality_regression": statistics.regression(column("acc"), 1 - 10 ** (-column("mean_quality") / 10)),
    }
