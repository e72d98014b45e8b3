"""`poremark-simulate`: a genome, its reads as POD5, and the truth about each read."""

import logging
import re
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from poremark.formats.barcode_tags import UNCLASSIFIED, barcode_name
from poremark.formats.call_writer import call_writer, move_table_tags
from poremark.formats.calls import Call, Moves
from poremark.formats.fasta import Contig, read_contigs, write_contigs
from poremark.formats.pod5_files import Pod5Writer
from poremark.formats.results import table_writer
from poremark.formats.signal_read import Run, SignalRead
from poremark.reads.kits import Kit, load_kit
from poremark.simulation import squiggle
from poremark.simulation.pore import read_pore, synthetic_pore
from poremark.support import dna
from poremark.support.errors import InputError
from poremark.support.outputs import atomic_folder
from poremark.support.progress import track
from poremark.support.seeding import stable_hash

log = logging.getLogger(__name__)

_ADAPTER = "AATGTACTTCGTTCAGTTACGT"
_NAMED_MOTIFS = {"dcm": "CCWGG:2", "dam": "GATC:2", "cpg": "CG:1"}
_MIN_READ, _LENGTH_SHAPE, _CHANNELS = 200, 4.0, 512
_TRUTH_COLUMNS = ("read_id", "barcode", "contig", "start", "end", "strand")


@dataclass(frozen=True)
class Simulation:
    """`modify` holds `dcm`, `dam`, `cpg` or `MOTIF:N`, which modifies the motif's Nth base on both strands."""

    genome: Path | None = None
    genome_length: int = 50_000
    gc: float = 0.5
    depth: float = 30.0
    read_length: int = 3000
    noise: float = 1.0
    modify: Sequence[str] = ()
    kmer_table: Path | None = None
    kit: str = "SQK-NBD114-24"
    barcode: str = "barcode01"
    seed: int = 0
    modification_strength: float = 1.0


@dataclass(frozen=True)
class _Fragment:
    contig: str
    start: int
    end: int
    reverse: bool
    sequence: str


def simulate(output: Path, settings: Simulation) -> None:
    """Writes `genome.fasta`, `reads.pod5`, `truth.tsv`, and `truth.bam` with each read's bases and their samples."""
    random = np.random.default_rng(settings.seed)
    pore = read_pore(settings.kmer_table) if settings.kmer_table else synthetic_pore()
    motifs = [_parse_motif(text) for text in settings.modify]
    kit, barcode = load_kit(settings.kit), barcode_name(settings.barcode)
    head, tail = _adapters(kit, barcode)
    genome = list(read_contigs(settings.genome)) if settings.genome else [_random_genome(settings, random)]
    # Different settings must give different read IDs, even under one seed.
    run_key = stable_hash(settings.seed, barcode, motifs, settings.noise, genome[0].sequence[:1000])
    if settings.modification_strength != 1:
        run_key = stable_hash(run_key, settings.modification_strength)
    run = Run(
        f"{run_key:016x}",
        squiggle.SAMPLE_RATE,
        squiggle.DIGITISATION,
        "FLO-SIM",
        kit.name,
        datetime(2020, 1, 1, tzinfo=UTC),
    )
    scale = squiggle.RANGE_PICOAMPERES / squiggle.DIGITISATION
    with (
        atomic_folder(output, "simulate", filter(None, [settings.genome])) as folder,
        Pod5Writer(folder / "reads.pod5") as signal_file,
        call_writer(folder / "truth.bam") as write_call,
        table_writer(folder / "truth.tsv", _TRUTH_COLUMNS) as write_truth,
    ):
        write_contigs(genome, folder / "genome.fasta")
        for number, fragment in enumerate(track(_fragments(genome, settings, random), "Simulating", "reads")):
            read_id = str(uuid.UUID(int=run_key << 64 | stable_hash(run_key, number), version=4))
            sites = [
                len(head) + start + at for motif, at in motifs for start in dna.motif_starts(fragment.sequence, motif)
            ]
            sequence = head + fragment.sequence + tail
            currents = pore.currents(sequence, np.array(sites, np.int64), settings.modification_strength)
            signal, starts = squiggle.squiggle(currents, settings.noise, random)
            offset = float(random.integers(0, 20))
            raw = np.rint(signal / scale - offset).astype(np.int16)
            position = {
                "channel": 1 + number % _CHANNELS,
                "mux": 1,
                "read_number": number,
                "start_sample": 4000 * number,
            }
            signal_file.write(SignalRead(read_id, raw, offset, scale, run, output, **position))  # type: ignore[arg-type]
            write_call(
                Call(read_id, read_id, sequence), [("ts", 0, "i"), *move_table_tags(Moves(starts, len(raw)), 0, 1)]
            )
            write_truth(
                (read_id, barcode, fragment.contig, fragment.start, fragment.end, "-" if fragment.reverse else "+")
            )
    log.info("Simulated %s reads into %s.", f"{number + 1:,}", output)


def _parse_motif(text: str) -> tuple[str, int]:
    found = re.fullmatch(r"([A-Za-z]+):(\d+)", _NAMED_MOTIFS.get(text.lower(), text))
    if not found or not 1 <= int(found[2]) <= len(found[1]):
        raise InputError(f"--modify {text}: give dcm, dam, cpg, or a motif and its modified base, such as GATC:2")
    return dna.check_motif(found[1]), int(found[2]) - 1


def _adapters(kit: Kit, barcode: str) -> tuple[str, str]:
    if barcode == UNCLASSIFIED:
        return _ADAPTER, ""
    if barcode not in kit.barcodes:
        raise InputError(f"--barcode {barcode}: {kit.name} has no such barcode")
    ends = (kit.flanks[0], kit.barcodes), (kit.flanks[-1], kit.partners or kit.barcodes)
    first, last = (front + barcodes[barcode] + rear for (front, rear), barcodes in ends)
    return _ADAPTER + first, dna.reverse_complement(last) if kit.both_ends else ""


def _random_genome(settings: Simulation, random: np.random.Generator) -> Contig:
    at, gc = (1 - settings.gc) / 2, settings.gc / 2
    codes = random.choice(np.arange(4, dtype=np.uint8), settings.genome_length, p=[at, gc, gc, at])
    return Contig("chromosome", dna.decode(codes), "circular=true")


def _fragments(genome: list[Contig], settings: Simulation, random: np.random.Generator) -> Iterator[_Fragment]:
    """A fragment across the origin of a circular contig has an `end` beyond the contig's length."""
    ends = np.cumsum([len(contig.sequence) for contig in genome])
    remaining = settings.depth * ends[-1]
    while remaining > 0:
        contig = genome[np.searchsorted(ends, random.integers(ends[-1]), side="right")]
        size = len(contig.sequence)
        length = min(size, max(_MIN_READ, round(random.gamma(_LENGTH_SHAPE, settings.read_length / _LENGTH_SHAPE))))
        # On a linear contig, fragments that would overhang are cut short, so the ends are as deep as the middle.
        start = int(random.integers(size) if contig.circular else random.integers(1 - length, size))
        start, end = (start, start + length) if contig.circular else (max(0, start), min(size, start + length))
        sequence = contig.sequence[start:end] + contig.sequence[: max(0, end - size)]
        reverse = bool(random.integers(2))
        if len(sequence) >= min(size, _MIN_READ):
            remaining -= len(sequence)
            yield _Fragment(contig.name, start, end, reverse, dna.reverse_complement(sequence) if reverse else sequence)
