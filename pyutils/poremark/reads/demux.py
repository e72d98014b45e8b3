"""Finding each read's barcode in its untrimmed call."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import edlib
import numpy as np
from numpy.typing import NDArray

from poremark.formats.barcode_tags import UNCLASSIFIED
from poremark.reads.kits import Kit
from poremark.support import dna

Distances = NDArray[np.int64]

END_WINDOW = 175
# Bases of flank that are matched along with the barcode; the pattern must fit a 64-bit word.
_FRONT_CONTEXT, _REAR_CONTEXT = 10, 14
# A close match needs a small lead over the next barcode. A loose one needs a wide lead, or support at the other end.
_CLOSE_SHARE, _LOOSE_SHARE = 0.22, 0.32
_MIN_LEAD = 3
# Among many barcodes, a badly called one more often resembles another.
_CROWDED_KIT, _CROWDED_LEAD = 24, 5
_WIDE_LEAD = {"one end": 4, "both ends": 6}


class Assignment(NamedTuple):
    """A read's barcode, and how well it fits.

    Distances are edits to the barcode with its flanks; `lead` is how many more the next barcode needs.
    """

    barcode: str
    start_distance: int
    end_distance: int | None
    lead: int


class Classifier:
    """Finds which of a kit's barcodes each read has.

    With `both_ends`, a read of a kit that barcodes both ends needs the same barcode at each. `discordant` counts the
    reads so far that were left unclassified for having two different barcodes.
    """

    def __init__(self, kit: Kit, both_ends: bool = False) -> None:
        self._names, self._two_ends, self._require_both = list(kit.barcodes), kit.both_ends, both_ends and kit.both_ends
        self._wide_lead = _WIDE_LEAD["both ends" if kit.both_ends else "one end"]
        self._min_lead = _CROWDED_LEAD if len(kit.barcodes) > _CROWDED_KIT else _MIN_LEAD
        self._kit, self._patterns, self.discordant = kit, [], 0
        for number, (front, rear) in enumerate(kit.flanks):
            barcodes = kit.partners if number and kit.partners else kit.barcodes
            patterns = [front[-_FRONT_CONTEXT:] + barcode + rear[:_REAR_CONTEXT] for barcode in barcodes.values()]
            masks = [
                [sum(1 << i for i, letter in enumerate(pattern) if letter == base) for pattern in patterns]
                for base in "ACGTN"
            ]
            self._patterns.append((np.array(masks, np.uint64), len(patterns[0])))
        length = min(length for _, length in self._patterns)
        # Short patterns match by chance more easily.
        self._close, self._loose = (
            int(share * length - max(0, 40 - length) / 12) for share in (_CLOSE_SHARE, _LOOSE_SHARE)
        )

    @property
    def batch_size(self) -> int:
        """How many reads to classify at once, so that the search stays in the processor's cache."""
        return 1 + 8192 // len(self._names)

    def classify(self, reads: Sequence[Sequence[str]]) -> list[Assignment]:
        """Each read's barcode. Each read is a list of its calls: one, or several if it was split."""
        parts = [part for read in reads for part in read]
        sizes = np.array([len(read) for read in reads])
        firsts, owner = np.cumsum(sizes) - sizes, np.repeat(np.arange(len(reads)), sizes)
        windows = [[part[:END_WINDOW] for part in parts]]
        if self._two_ends:
            windows.append([dna.reverse_complement(part[-END_WINDOW:]) for part in parts])
        by_part = np.array([self._distances(texts) for texts in windows])
        by_end = np.minimum.reduceat(by_part, firsts, axis=1)
        distances = by_end.min(axis=0)
        best, lead = distances.argmin(axis=1), _lead(distances)
        own = by_end[:, np.arange(len(reads)), best]
        at_both_ends = self._two_ends & ((own == by_end.min(axis=2)) & (own <= self._loose)).all(axis=0)
        found = self._is_clear(distances) | (at_both_ends & (lead >= _MIN_LEAD))
        other_barcode = ((by_part.argmin(axis=2) != best[owner]) & self._is_clear(by_part)).any(axis=0)
        discordant = np.logical_or.reduceat(other_barcode, firsts)
        self.discordant += int(discordant.sum())
        accepted = found & ~discordant & (at_both_ends | (not self._require_both))
        if not self._two_ends:
            for read in np.flatnonzero(accepted & (own[0] >= _REAR_CONTEXT // 2)).tolist():
                accepted[read] = self._has_rear_flank(reads[read], self._names[best[read]], own[0, read])
        rows = zip(accepted.tolist(), best.tolist(), own.T.tolist(), lead.tolist(), strict=True)
        return [
            Assignment(self._names[number] if ok else UNCLASSIFIED, ends[0], ends[1] if self._two_ends else None, gap)
            for ok, number, ends, gap in rows
        ]

    def _has_rear_flank(self, parts: Sequence[str], barcode: str, distance: int) -> bool:
        """Kits share barcodes, and a flank that is half wrong fits no better than any other sequence would."""
        pattern = self._kit.flanks[0][0][-_FRONT_CONTEXT:] + self._kit.barcodes[barcode]
        without_it = min(edlib.align(pattern, part[:END_WINDOW], mode="HW")["editDistance"] for part in parts)
        return distance - without_it < _REAR_CONTEXT // 2

    def _is_clear(self, distances: Distances) -> NDArray[np.bool_]:
        best, lead = distances.min(axis=-1), _lead(distances)
        return (lead >= self._min_lead) & ((best <= self._close) | ((best <= self._loose) & (lead >= self._wide_lead)))

    def _distances(self, texts: list[str]) -> Distances:
        return self._distances_by_flanks(texts).min(axis=0)

    def _distances_by_flanks(self, texts: list[str]) -> Distances:
        codes = dna.encode("".join(text.ljust(END_WINDOW, "N") for text in texts)).reshape(-1, END_WINDOW)
        return np.array([_best_matches(codes, masks, length) for masks, length in self._patterns])


class PairClassifier(Classifier):
    """For a kit whose reads have a barcode at one end and its partner at the other. Pairs may share a barcode."""

    def classify(self, reads: Sequence[Sequence[str]]) -> list[Assignment]:
        """A split read has the pair that its classified parts agree on."""
        by_part = iter(self._classify_parts([part for read in reads for part in read]))
        assignments = []
        for read in reads:
            parts = list(islice(by_part, len(read)))
            found = {part.barcode: part for part in parts if part.barcode != UNCLASSIFIED}
            assignments.append(found.popitem()[1] if len(found) == 1 else parts[0]._replace(barcode=UNCLASSIFIED))
        return assignments

    def _classify_parts(self, parts: list[str]) -> list[Assignment]:
        starts = self._distances_by_flanks([part[:END_WINDOW] for part in parts])
        ends = self._distances_by_flanks([dna.reverse_complement(part[-END_WINDOW:]) for part in parts])
        # By strand, end, read and pair. The strand decides which end has the barcode and which its partner.
        by_strand = np.array([[starts[0], ends[1]], [starts[1], ends[0]]])
        is_reverse = by_strand.min(axis=3).sum(axis=1).argmin(axis=0).astype(bool)
        by_end = np.where(is_reverse[:, None], by_strand[1], by_strand[0])
        least = by_end.min(axis=2)
        is_present = least <= self._loose
        totals = (by_end * is_present[..., None]).sum(axis=0)
        best, lead = totals.argmin(axis=1), _lead(totals)
        own = by_end[:, np.arange(len(parts)), best]
        discordant = ((own > least + 1) & (least <= self._close)).any(axis=0)
        self.discordant += int(discordant.sum())
        at_both_ends = (own <= self._loose).all(axis=0) & (lead >= _MIN_LEAD)
        at_one_end = (lead >= self._min_lead) & (not self._require_both)
        accepted = (at_both_ends | at_one_end) & (own <= self._close).any(axis=0) & ~discordant
        rows = zip(accepted.tolist(), best.tolist(), own.T.tolist(), lead.tolist(), strict=True)
        return [
            Assignment(self._names[pair] if ok else UNCLASSIFIED, start, end, gap)
            for ok, pair, (start, end), gap in rows
        ]


def _lead(distances: Distances) -> Distances:
    """How much better the best barcode fits than the next. A lone barcode gets the least lead that counts."""
    if distances.shape[-1] == 1:
        return np.full(distances.shape[:-1], _MIN_LEAD)
    return np.ptp(np.partition(distances, 1)[..., :2], axis=-1)


def _best_matches(texts: dna.Codes, masks: NDArray[np.uint64], length: int) -> Distances:
    """Each pattern's least edit distance to any part of each text, by Myers' bit-vector method, all at once.

    Patterns fill the top of their words, so that the sign bit is the last row's change in distance.
    """
    shape = (len(texts), masks.shape[1])
    masks, padding = masks << np.uint64(64 - length), np.uint64(2 ** (64 - length) - 1)
    # The rows below a pattern match everything, which keeps their distance at zero.
    masks = masks | padding
    rising, falling = np.full(shape, ~padding), np.zeros(shape, np.uint64)
    distance, least = np.full(shape, length, np.int8), np.full(shape, length, np.int8)
    for column in texts.T:
        matches = masks.take(column, axis=0)
        diagonal = (((matches & rising) + rising) ^ rising) | matches | falling
        more, less = falling | ~(diagonal | rising), rising & diagonal
        distance += more.view(np.int64) < 0
        distance -= less.view(np.int64) < 0
        np.minimum(least, distance, out=least)
        more += more
        rising, falling = (less + less) | ~(diagonal | more), more & diagonal
    return least.astype(np.int64)
