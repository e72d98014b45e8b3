"""How much a run's inputs hold, reckoned from the sizes of their files and a look into a few of them.

A file that cannot be read is passed over here, and reported by the task that needs it.
"""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from pydantic import BaseModel

from poremark.formats.call_files import is_call_file
from poremark.formats.calls import read_call_file
from poremark.formats.discovery import COMPRESSION_SUFFIXES, format_suffix
from poremark.formats.fasta import read_contigs
from poremark.planning.jobs import Plan, Sample
from poremark.support.errors import InputError
from poremark.support.parallel import batches, map_processes

# Files without a table of their reads are slow to look into, so only this many of their bytes are, in the whole run.
_MOST_SLOW_BYTES = 400_000_000
_CALLED_BASES_SEEN = 2_000_000
_MOST_LENGTHS = 50_000
_USUAL_READ_BASES = 5000
# As they are, and compressed. BAM and CRAM are compressed already.
_BASES_PER_BYTE = {
    ".fastq": (0.48, 1.0),
    ".fq": (0.48, 1.0),
    ".sam": (0.4, 1.0),
    ".gb": (0.45, 1.5),
    ".gbk": (0.45, 1.5),
}
_FASTA_BASES_PER_BYTE = (1.0, 3.3)


class Listing(BaseModel):
    """The files at one address, in the order of their paths. `staged` has the places of a few among those staged."""

    names: list[str]
    sizes: list[int]
    remote: bool = False
    staged: dict[int, int] = {}

    def looks(self, staged: Sequence[Path]) -> list[tuple[Path, int]]:
        return [(staged[number], self.sizes[file]) for file, number in self.staged.items() if staged]


class Listings(BaseModel):
    """What Nextflow found: signal by source, references by truth, models by basecaller, and calls by address."""

    signal: dict[str, Listing]
    references: dict[str, Listing]
    models: dict[str, Listing]
    calls: dict[str, Listing]


class SignalSize(NamedTuple):
    reads: float
    samples: float
    bases: float
    # What the signal takes as POD5.
    pod5_bytes: float
    # The bases of each read that was looked at.
    lengths: Sequence[int] = ()

    def times(self, factor: float) -> "SignalSize":
        reads, samples, bases, pod5_bytes = (factor * figure for figure in self[:4])
        return SignalSize(reads, samples, bases, pod5_bytes, self.lengths)

    def share_from(self, length: float) -> float:
        """The share of the bases that are in reads at least this long. Unseen lengths are exponential."""
        if not self.lengths:
            return (1 + length / _USUAL_READ_BASES) * math.exp(-length / _USUAL_READ_BASES)
        return sum(own for own in self.lengths if own >= length) / max(1, sum(self.lengths))


class CallsSize(NamedTuple):
    """Calls that could not be looked into may have duplex reads."""

    reads: float
    bases: float
    may_have_duplex: bool


# For each byte of R10.4.1 POD5.
_USUAL_SIGNAL = SignalSize(1.1 * 0.08 / _USUAL_READ_BASES, 1.1, 1.1 * 0.08, 1.0)
_POD5_BYTES_PER_SAMPLE = 0.9


@dataclass(frozen=True)
class InputSizes:
    """Keyed like the `listings`. A genome that is still to be assembled is absent."""

    listings: Listings
    signal: dict[str, SignalSize]
    genomes: dict[str, int]
    calls: dict[str, CallsSize]

    def calls_of(self, sample: Sample, plan: Plan) -> list[CallsSize]:
        """The barcodes that are picked from one run's calls are taken to share them evenly."""
        own = [calls for calls in plan.calls if calls.sample == sample.id]
        sharing = [len({other.barcode for other in plan.calls if other.reads == calls.reads}) for calls in own]
        whole = [self.calls[calls.reads] for calls in own]
        return [
            size._replace(reads=size.reads / count, bases=size.bases / count)
            for size, count in zip(whole, sharing, strict=True)
        ]


def measure_inputs(listings: Listings, staged: Sequence[Path], threads: int) -> InputSizes:
    def genome(listing: Listing) -> int:
        return _genome_bases(listing, staged)

    genomes = map_processes(genome, listings.references.values(), threads if len(listings.references) > 4 else 1)
    return InputSizes(
        listings,
        _signal_sizes(listings.signal, staged) if listings.signal else {},
        dict(zip(listings.references, genomes, strict=True)),
        {address: _calls_size(listing, staged) for address, listing in listings.calls.items()},
    )


def _signal_sizes(listings: dict[str, Listing], staged: Sequence[Path]) -> dict[str, SignalSize]:
    from poremark.formats.read_tables import read_tables

    sizes, per_byte, slow_bytes = {}, _USUAL_SIGNAL, 0
    for source, listing in listings.items():
        reads = samples = bases = seen = 0
        lengths: list[int] = []
        for path, size in listing.looks(staged):
            cost = size * (path.suffix.lower() != ".pod5")
            if slow_bytes + cost <= _MOST_SLOW_BYTES:
                slow_bytes += cost
                with suppress(InputError):
                    for table in read_tables(path):
                        reads += len(table.ids)
                        samples += int(table.samples.sum())
                        bases += int(table.bases.sum())
                        lengths += table.bases[: _MOST_LENGTHS - len(lengths)].tolist()
                    seen += size
        if samples:
            is_pod5 = listing.names[0].lower().endswith(".pod5")
            pod5_bytes = seen if is_pod5 else _POD5_BYTES_PER_SAMPLE * samples
            per_byte = SignalSize(reads, samples, bases, pod5_bytes, lengths).times(1 / seen)
        sizes[source] = per_byte.times(sum(listing.sizes))
    return sizes


def _genome_bases(listing: Listing, staged: Sequence[Path]) -> int:
    for path, _ in listing.looks(staged):
        with suppress(InputError):
            return sum(len(contig.sequence) for contig in read_contigs(path))
    return max(1, round(_bases_by_format(zip(listing.names, listing.sizes, strict=True))))


def _calls_size(listing: Listing, staged: Sequence[Path]) -> CallsSize:
    """MinKNOW can write each read both as BAM and as FASTQ, so only the format with the most bases counts."""
    by_format: dict[str, list[tuple[str, int]]] = {}
    for name, size in zip(listing.names, listing.sizes, strict=True):
        if len(listing.names) == 1 or is_call_file(Path(name)):
            by_format.setdefault(format_suffix(Path(name)), []).append((name, size))
    bases = max(map(_bases_by_format, by_format.values()), default=0.0)
    for path, _ in listing.looks(staged):
        with suppress(InputError):
            first = next(batches(read_call_file(path), _CALLED_BASES_SEEN, lambda call: len(call.sequence)), [])
            if seen := sum(len(call.sequence) for call in first):
                bases = seen if seen < _CALLED_BASES_SEEN and len(listing.names) == 1 else bases
                return CallsSize(bases * len(first) / seen, bases, any(call.is_duplex for call in first))
    return CallsSize(bases / _USUAL_READ_BASES, bases, listing.remote and not listing.staged)


def _bases_by_format(files: Iterable[tuple[str, int]]) -> float:
    def rate(name: str) -> float:
        is_compressed = PurePosixPath(name).suffix.lower() in COMPRESSION_SUFFIXES
        return _BASES_PER_BYTE.get(format_suffix(Path(name)), _FASTA_BASES_PER_BYTE)[is_compressed]

    return sum(size * rate(name) for name, size in files)
