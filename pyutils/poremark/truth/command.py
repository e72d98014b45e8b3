"""`poremark-truth`: the truth that a sample is scored and labelled by, from the calls of all its basecallers."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from poremark.alignment.aligner import require_some_aligned
from poremark.alignment.unrolled import Unrolled
from poremark.formats.bed import read_bed
from poremark.formats.reference import TRUSTED, Reference, TruthKind, open_reference
from poremark.formats.results import write_summary
from poremark.formats.summaries import ReferenceFacts
from poremark.formats.truth import SAMPLE_TRUTH, TruthFacts
from poremark.support.errors import InputError
from poremark.support.intervals import Regions
from poremark.support.outputs import atomic_folder, scratch_beside
from poremark.support.programs import program_version
from poremark.truth.drafting import draft_genome
from poremark.truth.evidence import Evidence
from poremark.truth.limits import LARGEST_GENOME, LEAST_DEPTH
from poremark.truth.publishing import write_kept, write_rebuilt
from poremark.truth.reference_check import ReferenceCheck, check_reference, mixed_loci
from poremark.truth.settling import THIN, WindowTruth, settle_window
from poremark.truth.stitching import Genome
from poremark.truth.weighing import learn_error_models
from poremark.truth.witnesses import Witness, find_witnesses

log = logging.getLogger(__name__)

# The bases taken from each basecaller. They leave room for uneven depth, and for reads from elsewhere.
_BUDGET_DEPTH, _LEAST_BUDGET = 200, 50_000_000
_KEEP_THE_REFERENCE = "with --truth trusted, the reference itself is the truth"


@dataclass(frozen=True)
class TruthOptions:
    """`declared` says what the reference is. `masks` and `carried` are BED files on it."""

    reference: Path | None = None
    declared: TruthKind = TRUSTED
    sample: str | None = None
    basecallers: Sequence[str] = ()
    masks: Sequence[Path] = ()
    carried: Sequence[Path] = ()
    skip_damaged: bool = False
    threads: int = 1


def build_truth(call_sets: Sequence[Path], output: Path, options: TruthOptions) -> None:
    """A trusted reference is kept unless the reads refute it. Any other only places them."""
    if not options.reference and (options.masks or options.carried or options.declared != TRUSTED):
        raise InputError("--truth, --mask and --carry describe a reference; give it with --reference, or drop them")
    inputs = [*call_sets, *options.masks, *options.carried, *filter(None, [options.reference])]
    witnesses = find_witnesses(call_sets, options.basecallers, options.skip_damaged)
    if not witnesses and not (options.reference and options.declared == TRUSTED):
        raise InputError(f"{call_sets[0]}: no set of calls could be read, so no truth can be built")
    with (
        atomic_folder(output, "truth", inputs) as folder,
        scratch_beside(folder / "work") as scratch,
        _guide(witnesses, scratch, options) as guide,
    ):
        mask = read_bed(options.masks, guide.lengths)
        carried = {path.name: read_bed([path], guide.lengths) for path in options.carried}
        kind = guide.truth if options.declared == TRUSTED else options.declared
        windows = _settle(witnesses, guide, kind, scratch, options.threads)
        genome = Genome(windows, guide, trim=not options.reference)
        facts = _describe(genome, witnesses, guide, kind, options)
        obstacle = _obstacle(windows, genome, facts)
        check = _check(genome, witnesses, mask, facts) if kind == TRUSTED else None
        if check:
            facts = _after_check(facts, check, can_rebuild=not obstacle)
        elif obstacle:
            raise InputError(f"{facts.sample}: {obstacle}")
        facts = facts.model_copy(update={"identity_shortfall": _shortfall(windows, genome, facts)})
        if check and facts.truth == TRUSTED:
            facts = write_kept(check.strain_sites, guide, mask, facts, folder)
        else:
            facts = write_rebuilt(genome, mask, carried, facts, folder, options.threads)
        write_summary(folder, SAMPLE_TRUTH, facts.model_dump())
    log.info(facts.description())
    if facts.understatement:
        log.warning(facts.understatement)


@contextmanager
def _guide(witnesses: list[Witness], scratch: Path, options: TruthOptions) -> Iterator[Reference]:
    """The genome that places the reads. None of a draft's bases is kept, so it may come from any one basecaller."""
    if options.reference:
        with open_reference(options.reference, scratch) as reference:
            yield reference
    else:
        deepest = max(witnesses, key=lambda witness: witness.bases)
        yield draft_genome(deepest, scratch / "draft", options.threads)


def _settle(
    witnesses: list[Witness], guide: Reference, kind: TruthKind, scratch: Path, threads: int
) -> list[WindowTruth]:
    if (guide.bases > LARGEST_GENOME and kind == TRUSTED) or not witnesses:
        return []
    if guide.bases > LARGEST_GENOME and kind != "assembled":
        raise InputError(
            f"{guide.source}: poremark builds a truth for genomes of up to {LARGEST_GENOME / 1e6:.0f} Mb, and this one "
            f"has {guide.bases / 1e6:,.0f}; {_KEEP_THE_REFERENCE}"
        )
    evidence = Evidence(
        [witness.batches(max(_LEAST_BUDGET, _BUDGET_DEPTH * guide.bases)) for witness in witnesses],
        guide,
        scratch,
        threads,
    )
    if kind != TRUSTED:
        require_some_aligned(sum(evidence.aligned_reads), witnesses[0].calls.label, guide)
    models, circles = learn_error_models(evidence), Unrolled(guide, guide.lengths)
    return list(evidence.map_windows(lambda reads: settle_window(reads, circles.fetch(*reads[:3]), models)))


def _describe(
    genome: Genome, witnesses: list[Witness], guide: Reference, kind: TruthKind, options: TruthOptions
) -> TruthFacts:
    examined = [window for window in genome.windows if not window.doubt]
    halves = [window.half_disagreements for window in examined if window.half_disagreements]
    return TruthFacts(
        sample=options.sample or (guide.name if options.reference else "sample"),
        truth=kind,
        declared="assembled" if kind == "assembled" else options.declared,
        basecallers=[witness.name for witness in witnesses],
        reference=ReferenceFacts.model_validate(guide.statistics()),
        assembler=None if options.reference else f"miniasm {program_version(['miniasm', '-V'])}",
        median_depth=median([window.depth for window in examined] or [0]),
        examined_bases=sum(len(window.bases) for window in examined),
        half_disagreements={witness.name: sum(row[n] for row in halves) for n, witness in enumerate(witnesses)},
    )


def _obstacle(windows: list[WindowTruth], genome: Genome, facts: TruthFacts) -> str | None:
    """Why these reads give no truth, and what to give instead."""
    instead = "give a reference that you trust" if facts.truth == "assembled" else _KEEP_THE_REFERENCE
    placed, usable = _read_bases(windows), _read_bases(window for window in windows if not window.doubt)
    if 2 * usable <= placed or not usable:
        return (
            f"too little depth to build a truth. Only {usable / max(1, placed):.0%} of the aligned bases lie where "
            f"there are {LEAST_DEPTH} reads and both strands. Give more reads (see --max_bases); or {instead}"
        )
    if loci := mixed_loci(genome.sites, facts.examined_bases):
        return (
            f"the reads have two alleles at {loci:,} places in {facts.examined_bases:,} bases, as a mixture of strains "
            f"or a diploid has, so no one sequence is their truth. Give the reads of one isolate; or {instead}"
        )
    return None


def _read_bases(windows: Iterable[WindowTruth]) -> int:
    return sum(window.depth * (window.end - window.start) for window in windows)


def _shortfall(windows: list[WindowTruth], genome: Genome, facts: TruthFacts) -> float:
    """The guide is taken to be as far from the sample where the reads are thin as where they are not."""
    if facts.truth == TRUSTED:
        return facts.strain_differences / max(1, facts.examined_bases)
    wrong = sum(placed.site.errors for placed in genome.sites if placed.site.in_guide and placed.site.refuted)
    thin = _read_bases(window for window in windows if window.doubt == THIN)
    return wrong / max(1, facts.examined_bases) * thin / max(1, _read_bases(windows))


def _check(genome: Genome, witnesses: list[Witness], mask: Regions, facts: TruthFacts) -> ReferenceCheck:
    """What the user masks is known to differ. A trained model is taken to be younger than the reference."""
    sites = [p for p in genome.sites if not mask.overlap(p.contig, p.site.place - 1, p.site.place + 2)]
    return check_reference(sites, facts.examined_bases, [n for n, w in enumerate(witnesses) if not w.trained])


def _after_check(facts: TruthFacts, check: ReferenceCheck, can_rebuild: bool) -> TruthFacts:
    source = facts.basecallers[check.source] if check.source is not None and can_rebuild else None
    kind = "relative" if check.is_distant_strain and can_rebuild else "own" if source else TRUSTED
    found = {"truth": kind, "strain_differences": len(check.strain_sites), "carries_errors_of": source}
    return facts.model_copy(update=found)
