"""A genome to place a sample's reads on, when it has no reference at all."""

from pathlib import Path

from poremark.formats.calls import Call
from poremark.formats.fasta import Contig, write_contigs
from poremark.formats.reference import Reference
from poremark.support.errors import InputError
from poremark.support.parallel import batches
from poremark.truth.evidence import Evidence
from poremark.truth.layout import lay_out, one_lap
from poremark.truth.limits import GIVE_A_REFERENCE, LARGEST_GENOME
from poremark.truth.overlaps import Overlapper
from poremark.truth.read_file import ReadFile
from poremark.truth.settling import rough_window
from poremark.truth.stalls import is_stalled
from poremark.truth.stitching import Genome
from poremark.truth.witnesses import Witness

_BATCH_BASES = 1_000_000
_BUDGET = 40 * LARGEST_GENOME


def draft_genome(witness: Witness, folder: Path, threads: int) -> Reference:
    """Lays the reads out, and replaces the bases of single reads with a quick consensus."""
    folder.mkdir()
    label = witness.calls.label
    calls = (call for batch in witness.batches(_BUDGET) for call in batch if not is_stalled(call.sequence))
    reads = ReadFile(calls, folder / "reads")
    layout = lay_out(reads, Overlapper(folder, threads), label)
    raw = _as_reference(layout.contigs, folder / "raw")
    laid_out = (Call(str(number), str(number), bases) for number, bases in reads.sequences(layout.reads))
    evidence = Evidence([batches(laid_out, _BATCH_BASES, lambda call: len(call.sequence))], raw, folder, threads)
    if not (contigs := Genome(evidence.map_windows(rough_window), raw, trim=True).contigs):
        raise InputError(f"{label}: too few reads fit the contigs that were assembled; {GIVE_A_REFERENCE}")
    return _as_reference([one_lap(contig.sequence) for contig in contigs], folder / "draft")


def _as_reference(sequences: list[str], folder: Path) -> Reference:
    folder.mkdir()
    longest_first = sorted(sequences, key=len, reverse=True)
    write_contigs((Contig(f"contig_{n}", bases) for n, bases in enumerate(longest_first, 1)), folder / "draft.fasta")
    return Reference.prepare(folder / "draft.fasta", folder, "assembled")
