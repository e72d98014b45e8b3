"""Decompressing POD5's signal in several threads. The POD5 library's own function holds the GIL."""

from collections.abc import Callable

import numpy as np
import pod5
import pyarrow as pa
from numpy.typing import NDArray

from poremark.support.kernels import kernel

Samples = NDArray[np.int16]


def decompressor(
    reader: pod5.Reader, rows_of_reads: list[list[int]], lengths: list[int]
) -> Callable[[], list[Samples]]:
    """A function, for any thread to call, that gives each read's samples from its rows of the signal table."""
    rows = np.array([row for rows in rows_of_reads for row in rows], np.int64)
    if not len(rows):
        return lambda: [np.empty(0, np.int16)] * len(lengths)
    batches, places = np.divmod(rows, reader.signal_batch_row_count)
    changes = np.flatnonzero(np.diff(batches, prepend=-1))
    sources = [reader.signal_table.get_batch(int(number)).select(["signal", "samples"]) for number in batches[changes]]

    def decompress() -> list[Samples]:
        taken = [source.take(chosen) for source, chosen in zip(sources, np.split(places, changes[1:]), strict=True)]
        table = pa.Table.from_batches(taken).combine_chunks()
        counts, cells = table["samples"].to_numpy().astype(np.int64), table["signal"].chunk(0)
        row_ends = np.cumsum([0, *map(len, rows_of_reads)])
        if np.diff(np.concatenate(([0], np.cumsum(counts)))[row_ends]).tolist() != lengths:
            raise ValueError("a read's signal is not as long as its record says")
        # Each row is a Zstandard frame, and frames that lie end to end are one stream.
        _, offsets, frames = cells.buffers()
        first, last = np.frombuffer(offsets, np.int64)[[cells.offset, cells.offset + len(cells)]]
        stream = pa.CompressedInputStream(pa.BufferReader(frames[first:last]), "zstd")
        packed = np.frombuffer(stream.read_buffer(3 * sum(lengths) + len(rows)), np.uint8)
        samples = np.empty(sum(lengths), np.int16)
        if not _unpack(packed, counts, samples):
            raise ValueError("its compressed signal is damaged")
        # Copies, so that one read that is kept does not hold all the others.
        return [read.copy() for read in np.split(samples, np.cumsum(lengths)[:-1])]

    return decompress


@kernel
def _unpack(packed: NDArray[np.uint8], counts: NDArray[np.int64], samples: Samples) -> bool:
    """False unless the rows fill `packed` exactly.

    A row has a bit for each sample, set if it takes two bytes and not one, and then the samples: each the difference
    from the one before, with its sign in the lowest bit.
    """
    one, start, done = np.uint64(1), 0, 0
    for count in counts:
        keys, values = packed[start:], packed[start + (count + 7) // 8 :]
        out, used, level, last = samples[done : done + count], np.uint64(0), 0, np.uint64(max(0, len(values) - 1))
        if len(values) < count:
            return False
        for i in range(len(out)):
            wide = np.int64(keys[i >> 3] >> (i & 7)) & 1
            value = np.int64(values[min(used, last)]) | (np.int64(values[min(used + one, last)]) << 8) & -wide
            used += np.uint64(1 + wide)
            level += int((value >> 1) ^ -(value & 1))
            out[i] = level
        start += (count + 7) // 8 + np.int64(used)
        done += count
    return start == len(packed)
