"""Cutting a read into chunks and labelling each from the whole read's alignment and move table."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from poremark.alignment.chaining import chain_hits, oriented
from poremark.alignment.cigar import DELETION, INSERTION, MATCH, Hit
from poremark.formats.calls import Call, Moves
from poremark.formats.reference import Reference
from poremark.reads.seen import read_key
from poremark.support import dna
from poremark.support.intervals import Regions
from poremark.support.seeding import stable_hash
from poremark.training.chunk_files import LabelledChunk
from poremark.training.trimming import active_span

_INDEL_WINDOW = 25
_ANCHOR = 3
_TYPICAL_WINDOW = 100
# A chunk is doubtful if it has this many times its read's typical error rate, plus an allowance that
# leaves room for a few systematic errors when the rest is nearly perfect.
_DOUBT_FACTOR, _DOUBT_ALLOWANCE, _MAX_ERROR_RATE = 2.0, 0.05, 0.3
# Errors come in clumps, so a short chunk is allowed as many as one of this length.
_FEWEST_COLUMNS = 200

READ_RULES = {
    "held out": "a test read of some sample, or not listed for training",
    "not called": "no move table, or split by Dorado",
    "short signal": "--min-signal",
    "short read": "--min-read-length",
    "unaligned": "no alignment to the reference",
    "unaligned ends": "--max-unaligned",
}
CHUNK_RULES = {
    "held-out or masked sequence": "covers held-out sequence, a copy of it, or the mask",
    "ambiguous reference": "covers N or another ambiguous base",
    "indel-dense window": "--max-indel-share",
    "doubtful label": "far more errors than the rest of its read",
    "implausible length": "too many or too few bases for its signal",
}


@dataclass(frozen=True)
class ChunkRules:
    """Lengths of signal are in samples. `max_unaligned` is a share of the read, at both ends together."""

    chunk_size: int = 2400
    overlap: float = 0.5
    trim_margin: int = 100
    min_signal: int = 2000
    min_read_length: int = 200
    max_unaligned: float = 0.5
    max_indel_share: float = 0.8


@dataclass(frozen=True)
class _Columns:
    """An alignment column by column, in the order of sequencing, with how many bases of each side came before."""

    query_before: NDArray[np.int64]
    target_before: NDArray[np.int64]
    errors_before: NDArray[np.int64]
    gaps_before: NDArray[np.int64]

    @classmethod
    def of(cls, hit: Hit, query: dna.Codes, target: dna.Codes) -> "_Columns":
        lengths, operations = (hit.cigar[::-1] if hit.reverse else hit.cigar).T
        kinds = np.repeat(operations, lengths)
        query_before, target_before = _before(kinds != DELETION), _before(kinds != INSERTION)
        paired, wrong = np.flatnonzero(kinds == MATCH), kinds != MATCH
        gaps_before = _before(wrong)
        wrong[paired] = query[query_before[paired]] != target[target_before[paired]]
        return cls(query_before, target_before, _before(wrong), gaps_before)

    @property
    def typical_error_rate(self) -> float:
        """The lower quartile over short windows, which a wrong stretch does not move even in a short read."""
        errors = np.diff(self.errors_before[::_TYPICAL_WINDOW])
        return float(np.quantile(errors, 0.25, method="lower")) / _TYPICAL_WINDOW if len(errors) else 0.0


def _before(flags: NDArray[np.bool_]) -> NDArray[np.int64]:
    return np.concatenate([[0], np.cumsum(flags)])


class Labeller:
    """Counts in `removed` what each rule takes out."""

    def __init__(self, reference: Reference, excluded: Regions, rules: ChunkRules, state_len: int, stride: int) -> None:
        self._reference, self._excluded, self._rules, self._state_len = reference, excluded, rules, state_len
        self.longest_label = rules.chunk_size // stride + state_len

    def label(
        self, signal: NDArray[np.float32], parts: list[tuple[Call, list[Hit]]], removed: Counter[str]
    ) -> list[tuple[LabelledChunk, float]]:
        """The chunks of a read, given its parts' calls, each with the share of its bases that were called wrongly."""
        rules = self._rules
        first, last = active_span(signal)
        first, last = first + rules.trim_margin, last - rules.trim_margin
        bases = sum(len(call.sequence) for call, _ in parts)
        chains = [(call, hit) for call, hits in parts for hit in chain_hits(hits, call.sequence, self._reference)]
        failed = {
            "not called": not parts or any(call.moves is None for call, _ in parts),
            "short signal": last - first < max(rules.min_signal, rules.chunk_size),
            "short read": bases < rules.min_read_length,
            "unaligned": not chains,
            "unaligned ends": sum(hit.query_end - hit.query_start for _, hit in chains)
            < (1 - rules.max_unaligned) * bases,
        }
        if rule := next((rule for rule, fails in failed.items() if fails), None):
            removed[rule] += 1
            return []
        return [
            chunk
            for call, hit in chains
            if call.moves
            for chunk in self._cut(signal, first, last, call, call.moves, hit, removed)
        ]

    def _cut(
        self,
        signal: NDArray[np.float32],
        first: int,
        last: int,
        call: Call,
        moves: Moves,
        hit: Hit,
        removed: Counter[str],
    ) -> Iterator[tuple[LabelledChunk, float]]:
        size, k = self._rules.chunk_size, self._state_len
        target = self._reference.fetch(hit.contig, hit.start, hit.end)
        target_codes = dna.encode(oriented(target, 0, len(target), hit.reverse))
        columns = _Columns.of(hit, dna.encode(call.sequence[hit.query_start : hit.query_end]), target_codes)
        # The label's ends must be certain, so chunks are cut only in the middle of a run of matches.
        clean = np.flatnonzero(columns.errors_before[2 * _ANCHOR :] == columns.errors_before[: -2 * _ANCHOR]) + _ANCHOR
        clean = clean[columns.target_before[clean] >= k]
        if not len(clean):
            return
        starts = moves.starts[hit.query_start + columns.query_before[clean] - 1] + 1
        ends = moves.starts[hit.query_start + columns.query_before[clean]]
        usual_limit = _DOUBT_FACTOR * columns.typical_error_rate
        position, last = first, min(last, int(ends[-1]))
        while (span := _find_span(starts, ends, position, size, last)) is not None:
            start, left, right = span[0], clean[span[1]], clean[span[2]]
            position = start + max(1, round(size * (1 - self._rules.overlap)))
            begin, end = int(columns.target_before[left]) - k, int(columns.target_before[right])
            label = target_codes[begin:end]
            stretch = (hit.end - end, hit.end - begin) if hit.reverse else (hit.start + begin, hit.start + end)
            gaps = columns.gaps_before[left : right + 1]
            rate = float(columns.errors_before[right] - columns.errors_before[left]) / (right - left)
            allowance = _DOUBT_ALLOWANCE * max(1, _FEWEST_COLUMNS / (right - left))
            failed = {
                "held-out or masked sequence": self._excluded.overlap(hit.contig, *stretch) > 0,
                "ambiguous reference": (label == dna.UNKNOWN).any(),
                "indel-dense window": (
                    gaps[_INDEL_WINDOW:] - gaps[:-_INDEL_WINDOW] > self._rules.max_indel_share * _INDEL_WINDOW
                ).any(),
                "doubtful label": rate > min(_MAX_ERROR_RATE, usual_limit + allowance),
                "implausible length": not self.longest_label // 10 + k < len(label) <= 0.9 * self.longest_label,
            }
            if rule := next((rule for rule, fails in failed.items() if fails), None):
                removed[rule] += 1
            else:
                keys = stable_hash(call.read_id, start), read_key(call.read_id)
                yield LabelledChunk(signal[start : start + size], label, *keys), rate


def _find_span(
    starts: NDArray[np.int64], ends: NDArray[np.int64], position: int, size: int, last: int
) -> tuple[int, int, int] | None:
    """The first chunk from `position` on whose two edges both fall in gaps [starts[i], ends[i]] between sure bases.

    Gives its first sample and the numbers of the two gaps.
    """
    while position + size <= last:
        candidates = np.arange(position, min(position + size // 4, last - size + 1))
        left, right = np.searchsorted(ends, candidates), np.searchsorted(ends, candidates + size)
        fits = np.flatnonzero((starts[left] <= candidates) & (starts[right] <= candidates + size) & (left < right))
        if len(fits):
            return int(candidates[fits[0]]), int(left[fits[0]]), int(right[fits[0]])
        position += size // 4
    return None
