"""How many reads of each strand are wrong at chosen places in the reference."""

from collections.abc import Mapping, Sequence
from itertools import accumulate

import numpy as np

from poremark.formats.stretches import STRETCHES_FILE, Integers, ReadStretches, errors_between, load_error_positions
from poremark.formats.summaries import ReadScores

# An aligner can put one mistake in a read this far to either side.
REACH = 2


def strand_reads(
    reads: ReadScores, lengths: Mapping[str, int], contigs: Sequence[str], positions: Sequence[int]
) -> tuple[Integers, Integers] | None:
    """The reads with an error at each place, and all the reads there, with a row for each strand, forward first.

    Positions start at 0. None if the reads' errors were not recorded, or `lengths` lacks some of the contigs.
    """
    if not (reads.folder / STRETCHES_FILE).exists():
        return None
    stored, names = ReadStretches.load(reads.folder), sorted(lengths)
    *starts, strand_length = accumulate((lengths[name] + 1 for name in names), initial=0)
    if strand_length != stored.strand_length:
        return None
    origins = dict(zip(names, starts, strict=True))
    forward = np.array([origins[contig] for contig in contigs], np.int64) + positions
    sites, place = np.unique(np.append(forward, forward + strand_length), return_inverse=True)
    wrong, depth = _count(sites, stored.stretches[:, 1], stored.stretches[:, 2], load_error_positions(reads.folder))
    return wrong[place].reshape(2, -1), depth[place].reshape(2, -1)


def _count(sites: Integers, starts: Integers, ends: Integers, errors: np.ndarray) -> tuple[Integers, Integers]:
    """`errors` are positions along all the stretches, laid end to end."""
    first = np.searchsorted(sites, starts)
    covered = np.searchsorted(sites, ends) - first
    stretch = np.repeat(np.arange(len(starts)), covered)
    site = np.arange(len(stretch)) + (first - np.cumsum(covered) + covered)[stretch]
    shift = (np.cumsum(ends - starts) - ends)[stretch]
    left = np.maximum(sites[site] - REACH, starts[stretch]) + shift
    right = np.minimum(sites[site] + REACH + 1, ends[stretch]) + shift
    wrong = errors_between(errors, left, right) > 0
    return np.bincount(site[wrong], minlength=len(sites)), np.bincount(site, minlength=len(sites))
