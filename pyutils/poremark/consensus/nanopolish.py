"""Nanopolish: a hidden Markov model of R9.4 signal, aware of Dcm and Dam methylation."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import pysam

from poremark.consensus.drafts import Draft
from poremark.consensus.read_pool import ReadPool
from poremark.formats import slow5_files
from poremark.formats.chemistry import Chemistry
from poremark.formats.signal import read_signal
from poremark.formats.signal_read import SignalRead
from poremark.support.disk_store import DiskStore
from poremark.support.errors import InputError
from poremark.support.parallel import map_threads
from poremark.support.programs import run_program
from poremark.support.progress import track

log = logging.getLogger(__name__)

MODEL = "r9.4_450bps dcm,dam"
_CHEMISTRY = Chemistry("r9.4.1", 4000)
_WINDOW = 10_000
_OVERLAP = 200
# Wick's options, except that the default depth of 20 would pass over thinly covered stretches.
_OPTIONS = (
    "--consensus",
    "--methylation-aware=dcm,dam",
    "--fix-homopolymers",
    "--min-candidate-frequency=0.1",
    "--min-candidate-depth=5",
)


def index_signal(reads: ReadPool, signal: Sequence[Path], folder: Path) -> ReadPool:
    """Copy the reads' signal into one BLOW5 file and index it. Gives the reads that Nanopolish can use."""
    found: DiskStore[str] = DiskStore()

    def renamed_signal() -> Iterator[SignalRead]:
        for read in read_signal(signal):
            if read.run.chemistry.conflicts_with(_CHEMISTRY):
                raise InputError(f"{read.source}: Nanopolish needs R9.4 DNA signal, but this is {read.run.chemistry}")
            # The parts of a split read share one signal, and Nanopolish aligns a whole signal to a whole call.
            if (name := reads.names.get(read.read_id)) and len(read.signal):
                found.add(name, read.read_id)
                yield replace(read, read_id=name)

    records, blow5 = renamed_signal(), folder / "signal.blow5"
    first = next(records, None)
    if first is None:
        raise InputError(f"{signal[0]}: holds the signal of none of the reads; is it from the same run?")
    slow5_files.write_file(chain([first], records), blow5)
    if len(found) < len(reads.names):
        split = sum(not name for _, name in reads.names.items())
        absent = len(reads.names) - len(found) - split
        log.warning(f"Nanopolish goes without {absent:,} reads that have no signal and {split:,} that were split.")
    usable = reads.subset(found, folder)
    run_program(["nanopolish", "index", "--slow5", blow5, usable.path])
    return usable


def polish(draft: Draft, reads: ReadPool, threads: int, indexed: ReadPool) -> list[str]:
    """`reads` are some or all of those that `index_signal` gave."""
    windows = [window for name, bases in draft.sequences.items() for window in _windows(name, len(bases))]
    bam = draft.align_as_bam(reads, threads)
    if bam is None or not windows:
        return list(draft.sequences.values())
    # Processes that start together would each write this index, over one another.
    pysam.faidx(str(draft.fasta))

    def call_variants(numbered: tuple[int, str]) -> str:
        vcf, window = f"{numbered[0]}.vcf", numbered[1]
        # One thread to a window keeps the order of sums, and so the result, the same on any machine.
        files = ["-r", indexed.path, "-b", bam, "-g", draft.fasta, "-o", vcf]
        run_program(["nanopolish", "variants", *_OPTIONS, "-t", "1", "-w", window, *files], cwd=draft.folder)
        return vcf

    vcfs = list(track(map_threads(call_variants, enumerate(windows), threads), "Nanopolish", "windows", len(windows)))
    output = draft.folder / "nanopolish.fasta"
    run_program(["nanopolish", "vcf2fasta", "--skip-checks", "-g", draft.fasta, *vcfs], stdout=output, cwd=draft.folder)
    return draft.revised_by(output)


def _windows(contig: str, length: int) -> list[str]:
    """Of even size, and none for a tiny contig: Nanopolish stops at a window that starts near a contig's end."""
    count = -(-length // _WINDOW) if length >= _OVERLAP else 0
    return [
        f"{contig}:{index * length // count}-{min((index + 1) * length // count + _OVERLAP, length - 1)}"
        for index in range(count)
    ]
