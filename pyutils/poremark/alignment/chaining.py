"""Joining a sequence's local alignments into as few as possible, so that no difference hides between them."""

import re
from dataclasses import replace

import edlib
import numpy as np

from poremark.alignment.cigar import DELETION, INSERTION, LARGE_GAP, MATCH, Cigar, Hit, compact
from poremark.alignment.unrolled import Unrolled
from poremark.formats.reference import Reference
from poremark.support.dna import reverse_complement

_MAX_JOIN = 50_000
_MAX_REALIGNED = 2_000
_MAX_OVERHANG = 200
_MAX_OVERHANG_ERROR = 0.35
_OPERATIONS = {"=": MATCH, "X": MATCH, "I": INSERTION, "D": DELETION}


def oriented(sequence: str, start: int, end: int, reverse: bool) -> str:
    """A stretch of the query, on the reference's forward strand."""
    return reverse_complement(sequence[start:end]) if reverse else sequence[start:end]


def chain_hits(hits: list[Hit], sequence: str, reference: Reference) -> list[Hit]:
    """Alignments in query order that use each query base at most once, with collinear neighbours joined.

    What lies between joined neighbours becomes an insertion and a deletion, or is aligned if it is nearly balanced.
    On an `Unrolled` reference, neighbours are joined over a circle's origin too; each chain starts on the first lap.
    """
    chains: list[Hit] = []
    for hit in sorted((hit for hit in hits if not hit.secondary), key=lambda hit: (hit.query_start, -hit.query_end)):
        trimmed = _trim_query_start(hit, chains[-1].query_end - hit.query_start) if chains else hit
        if trimmed is None:
            continue
        # Looking two back bridges an inversion or a transposon that also aligns somewhere else.
        for back in range(1, min(2, len(chains)) + 1):
            laps = _laps(chains[-back], trimmed, reference, adjacent=back == 1)
            attempts = (_join(chains[-back], lap, sequence, reference) for lap in laps)
            if joined := next(filter(None, attempts), None):
                chains[-back:] = [joined]
                break
        else:
            chains.append(trimmed)
    return [_on_first_lap(chain, reference) for chain in chains]


def _is_unrolled(contig: str, reference: Reference) -> bool:
    return isinstance(reference, Unrolled) and contig in reference.circular


def _on_first_lap(hit: Hit, reference: Reference) -> Hit:
    length = reference.lengths[hit.contig]
    return hit if 0 <= hit.start < length else hit.moved(hit.start % length - hit.start)


def reference_gap(first: Hit, second: Hit) -> int:
    """The reference bases between two alignments that follow each other on one strand. An overlap is negative."""
    return first.start - second.end if first.reverse else second.start - first.end


def _laps(first: Hit, second: Hit, reference: Reference, adjacent: bool) -> list[Hit]:
    """The second alignment on each lap where it could follow the first, the nearer lap first."""
    if first.contig != second.contig or not _is_unrolled(first.contig, reference):
        return [second]
    length, skipped = reference.lengths[first.contig], reference_gap(first, second)
    ahead = skipped % length
    gaps = [ahead] if 2 * ahead <= length else [ahead - length]
    # A deletion of most of a circle cannot take in what is aligned beside it, or in its place.
    covered = first.end - first.start + ahead + second.end - second.start
    if adjacent and 2 * ahead > length and covered < length + LARGE_GAP:
        gaps.append(ahead)
    return [second.moved((gap - skipped) * (-1 if first.reverse else 1)) for gap in gaps]


def _trim_query_start(hit: Hit, query_bases: int, reference_bases: int = 0) -> Hit | None:
    """Drop columns from the end where the query starts, until at least so many bases of each sequence are gone."""
    if query_bases <= 0 and reference_bases <= 0:
        return hit
    cigar = (hit.cigar[::-1] if hit.reverse else hit.cigar).copy()
    query_cut = reference_cut = 0
    for row, (length, operation) in enumerate(cigar.tolist()):
        needed = max(query_bases - query_cut, reference_bases - reference_cut, 0)
        if operation == MATCH and length > needed:
            cigar[row, 0] -= needed
            query_start, reference_cut = hit.query_start + query_cut + needed, reference_cut + needed
            if hit.reverse:
                return replace(
                    hit, query_start=query_start, end=hit.end - reference_cut, cigar=cigar[row:][::-1].copy()
                )
            return replace(hit, query_start=query_start, start=hit.start + reference_cut, cigar=cigar[row:])
        query_cut += length * (operation != DELETION)
        reference_cut += length * (operation != INSERTION)
    return None


def join_long_deletions(chains: list[Hit], sequence: str, reference: Reference) -> list[Hit]:
    """Also joins neighbours however much reference they skip, if no other chain lies there as after a rearrangement."""
    joined = chains[:1]
    for chain in chains[1:]:
        last, length = joined[-1], reference.lengths[chain.contig]
        skipped = reference_gap(last, chain) % length
        start = last.start - skipped if last.reverse else last.end
        taken = sum(
            max(0, min(other.end + lap, start + skipped) - max(other.start + lap, start))
            for other in chains
            for lap in (-length, 0, length)
            if other.contig == chain.contig
        )
        following = chain.moved((skipped - reference_gap(last, chain)) * (-1 if last.reverse else 1))
        whole = _join(last, following, sequence, reference, length) if _MAX_JOIN < skipped > 10 * taken else None
        joined[-1:] = [_on_first_lap(whole, reference)] if whole else [last, chain]
    return joined


def _join(first: Hit, second: Hit, sequence: str, reference: Reference, furthest: int = _MAX_JOIN) -> Hit | None:
    if (first.contig, first.reverse) != (second.contig, second.reverse):
        return None
    skipped = reference_gap(first, second)
    # A short overlap on the reference is a tandem duplication. A long one is a second lap of a circle.
    too_far_back = -skipped > min(first.end - first.start, reference.lengths[first.contig]) // 2
    if too_far_back or skipped > furthest or second.query_start - first.query_end > _MAX_JOIN:
        return None
    following = _trim_query_start(second, 0, -skipped)
    if following is None:
        return None
    left, right = (following, first) if first.reverse else (first, following)
    between = oriented(sequence, first.query_end, following.query_start, first.reverse)
    bridge = _bridge(between, reference.fetch(first.contig, left.end, right.start))
    cigar = compact(np.concatenate([left.cigar, bridge, right.cigar]))
    return Hit(first.contig, left.start, right.end, first.reverse, first.query_start, following.query_end, cigar)


def _bridge(query: str, target: str) -> Cigar:
    if (
        query
        and target
        and len(query) <= _MAX_REALIGNED
        and abs(len(query) - len(target)) < max(LARGE_GAP, len(query) // 5)
    ):
        found = edlib.align(query, target, task="path")
        if found["editDistance"] < max(LARGE_GAP, _MAX_OVERHANG_ERROR * len(query)):
            rows = [(int(length), _OPERATIONS[code]) for length, code in re.findall(r"(\d+)(\D)", found["cigar"])]
            return np.array(rows, np.int64)
    return np.array([(len(query), INSERTION), (len(target), DELETION)], np.int64)


def extend_ends(chains: list[Hit], sequence: str, reference: Reference, shortest: int = 1) -> list[Hit]:
    """Take in the short overhangs that local alignment clips when an error or a circle's origin lies near an end."""
    extended: list[Hit] = []
    for index, chain in enumerate(chains):
        before = chain.query_start - (extended[-1].query_end if extended else 0)
        after = (chains[index + 1].query_start if index + 1 < len(chains) else len(sequence)) - chain.query_end
        for overhang, at_query_end in ((before, False), (after, True)):
            if overhang >= shortest:
                chain = _extend(chain, overhang, at_query_end, sequence, reference)
        extended.append(_on_first_lap(chain, reference))
    return extended


def _extend(hit: Hit, overhang: int, at_query_end: bool, sequence: str, reference: Reference) -> Hit:
    rightwards = at_query_end != hit.reverse
    room = reference.lengths[hit.contig] - hit.end if rightwards else hit.start
    if _is_unrolled(hit.contig, reference):
        room = overhang + LARGE_GAP
    # What hangs far over the contig's end belongs to the other side of a circle, or to nothing.
    overhang = (
        room if overhang >= room + LARGE_GAP or (overhang > room and hit.contig in reference.circular) else overhang
    )
    if not 0 < overhang <= _MAX_OVERHANG or not room:
        return hit
    query_start = hit.query_end if at_query_end else hit.query_start - overhang
    query = oriented(sequence, query_start, query_start + overhang, hit.reverse)
    reach = min(room, overhang + LARGE_GAP)
    if rightwards:
        target = reference.fetch(hit.contig, hit.end, hit.end + reach)
    else:
        query, target = query[::-1], reference.fetch(hit.contig, hit.start - reach, hit.start)[::-1]
    found = edlib.align(query, target, mode="SHW", task="locations")
    if overhang >= LARGE_GAP and found["editDistance"] > _MAX_OVERHANG_ERROR * overhang:
        return hit
    used = min((end + 1 for _, end in found["locations"]), key=lambda length: (length != room, abs(length - overhang)))
    bridge = _bridge(query, target[:used])
    return replace(
        hit,
        start=hit.start - used * (not rightwards),
        end=hit.end + used * rightwards,
        query_start=min(hit.query_start, query_start),
        query_end=max(hit.query_end, query_start + overhang),
        cigar=compact(np.concatenate([hit.cigar, bridge] if rightwards else [bridge[::-1], hit.cigar])),
    )
