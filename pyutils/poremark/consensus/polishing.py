"""`poremark-polish`: rounds of Racon, Medaka or Nanopolish that keep every contig, name and end."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from poremark.consensus import medaka, racon
from poremark.consensus.contig_ends import around_origin, carry_positions, restore_ends
from poremark.consensus.drafts import Draft, draft_on_disk
from poremark.consensus.read_pool import ReadPool, pool_reads
from poremark.formats.fasta import Contig, read_contigs, write_contigs
from poremark.formats.results import write_summary
from poremark.reads.chosen_calls import ChosenCalls
from poremark.support.errors import InputError
from poremark.support.outputs import atomic_folder, scratch_beside
from poremark.support.programs import program_version, require_program

log = logging.getLogger(__name__)

POLISHERS = ("racon", "medaka", "nanopolish")
# A read across the origin helps only the side with its longer part, so depth suffers for half a read's length.
_SEAM_FLANK = 20_000
_MIN_CIRCLE = 200


@dataclass(frozen=True)
class PolishOptions:
    polisher: str
    rounds: int = 1
    manifest: Path | None = None
    medaka_model: str | None = None
    signal: Sequence[Path] = ()
    sample: str | None = None
    basecaller: str | None = None
    threads: int = 1


@dataclass
class _Polisher:
    """A program with its reads, ready for any number of rounds."""

    program: Callable[[Draft, ReadPool, int], list[str]]
    model: str | None
    reads: ReadPool
    scratch: Path
    threads: int
    restored_end_bases: int = 0

    def polish_round(self, contigs: list[Contig]) -> list[Contig]:
        sequences, restored = self._polish([contig.sequence for contig in contigs], self.reads)
        self.restored_end_bases += restored
        circles = [i for i, contig in enumerate(contigs) if contig.circular and len(sequences[i]) >= _MIN_CIRCLE]
        if circles:
            self._polish_origins(sequences, circles)
        return [replace(contig, sequence=bases) for contig, bases in zip(contigs, sequences, strict=True)]

    def _polish(self, sequences: list[str], reads: ReadPool) -> tuple[list[str], int]:
        """The polished sequences, and how many bases were put back on their ends."""
        with draft_on_disk(sequences, self.scratch) as draft:
            polished = self.program(draft, reads, self.threads)
        restored = list(map(restore_ends, sequences, polished))
        return restored, sum(map(len, restored)) - sum(map(len, polished))

    def _polish_origins(self, sequences: list[str], circles: list[int]) -> None:
        """Polish each circle's two ends joined as a seam, and take the middle half of the seam back."""
        flanks = {index: min(_SEAM_FLANK, len(sequences[index]) // 2) for index in circles}
        seams = [around_origin(sequences[index], flank) for index, flank in flanks.items()]
        # Reads are placed on the whole draft, so that those from other copies of a repeat stay away from the seams.
        with draft_on_disk(sequences, self.scratch) as draft:
            reach = {name: flanks.get(index, 0) for index, name in enumerate(draft.sequences)}
            nearby = {
                name
                for name, _, _, _, _, contig, length, start, end, *_ in draft.align_as_paf(
                    self.reads, self.threads, "--secondary=no"
                )
                if min(int(start), int(length) - int(end)) < reach[contig]
            }
            polished, _ = self._polish(seams, self.reads.subset(nearby, draft.folder))
        for (index, flank), old, new in zip(flanks.items(), seams, polished, strict=True):
            kept = flank // 2
            left, origin, right = carry_positions(old, new, [flank - kept, flank, flank + kept])
            sequences[index] = new[origin:right] + sequences[index][kept:-kept] + new[left:origin]


def polish_draft(draft_path: Path, reads: Sequence[Path], output: Path, options: PolishOptions) -> None:
    _check_options(options)
    draft = list(read_contigs(draft_path)) if draft_path.stat().st_size else []
    contigs, version, model, restored = draft, None, None, 0
    with atomic_folder(output, "polish", [draft_path, *reads]) as folder:
        if draft:
            with scratch_beside(folder / "work") as scratch:
                polisher = _prepare(reads, scratch, options)
                version = program_version([options.polisher, "--version"])
                for number in range(1, options.rounds + 1):
                    before, contigs = contigs, polisher.polish_round(contigs)
                    if contigs == before:
                        log.info(f"Round {number} of {options.polisher} changed nothing.")
                        break
            model, restored = polisher.model, polisher.restored_end_bases
        unchanged = sum(new == old for new, old in zip(contigs, draft, strict=True))
        write_contigs(contigs, folder / "polished.fasta")
        fields = {
            "sample": options.sample,
            "basecaller": options.basecaller,
            "polisher": options.polisher,
            "version": version,
            "model": model,
            "rounds": options.rounds,
            "contigs": len(contigs),
            "unchanged_contigs": unchanged,
            "restored_end_bases": restored,
        }
        write_summary(folder, "polishing", fields)
    log.info(f"Changed {len(contigs) - unchanged:,} of {len(contigs):,} contigs and put back {restored:,} end bases.")


def _check_options(options: PolishOptions) -> None:
    if options.polisher not in POLISHERS:
        raise InputError(f"--polisher {options.polisher}: choose from {', '.join(POLISHERS)}")
    if options.polisher == "nanopolish" and not options.signal:
        raise InputError("--polisher nanopolish needs the reads' signal; give it with --signal")


def _prepare(paths: Sequence[Path], scratch: Path, options: PolishOptions) -> _Polisher:
    for program in (options.polisher, "minimap2"):
        require_program(program)
    calls, threads = ChosenCalls(paths, options.manifest), options.threads
    if options.polisher == "racon":
        return _Polisher(racon.polish, None, pool_reads(calls, scratch), scratch, threads)
    if options.polisher == "medaka":
        model = medaka.choose_model(options.medaka_model, paths)
        with_model = partial(medaka.polish, model=model)
        return _Polisher(with_model, medaka.model_name(model), pool_reads(calls, scratch), scratch, threads)
    # Only this polisher needs the signal libraries.
    from poremark.consensus import nanopolish

    reads = nanopolish.index_signal(pool_reads(calls, scratch), options.signal, scratch)
    return _Polisher(partial(nanopolish.polish, indexed=reads), nanopolish.MODEL, reads, scratch, threads)
