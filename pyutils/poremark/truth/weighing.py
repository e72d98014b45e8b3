"""What the reads say about each variant of a window, allowing for errors that a basecaller makes again and again.

Reads come in groups, one for each strand of each basecaller. At any site a group either errs at the rates of its error
model, or is misled, in which case any share of its reads may be wrong. A group that is split therefore says little, a
unanimous one says much, and no number of reads lets one group outvote another.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from poremark.consensus import error_model
from poremark.consensus.error_model import Probabilities
from poremark.consensus.pileup import PackedReads, known_bases
from poremark.consensus.pools import Piece
from poremark.consensus.refinement import refine, weigh_replacements
from poremark.consensus.window import can_be_aligned, packed, poa_draft
from poremark.support import dna
from poremark.truth.evidence import Evidence, WindowReads
from poremark.truth.variants import LONGEST_ALTERNATIVE, Variant

Values = NDArray[np.float64]

_MISLED = 0.01
_WRONG_SHARES = (np.arange(16) + 0.5) / 16
# Most systematic errors touch only a minority of a group's reads.
_WRONG_SHARE_PRIOR = (1.5 - _WRONG_SHARES) / len(_WRONG_SHARES)
# A read shows an allele if that makes it this much likelier, in natural log units.
_CLEAR_READ = 2.0
_LEARNING_ROUNDS, _LEARNING_BASES = 2, 2_400_000


class GroupedReads(NamedTuple):
    """A window's reads, of all basecallers. Group 2b is the forward strand of basecaller b, and 2b + 1 its reverse."""

    pieces: list[Piece]
    reads: PackedReads
    groups: dna.Codes

    @classmethod
    def of(cls, window: WindowReads) -> "GroupedReads":
        """In the order of the molecules, with no basecaller's call always first."""
        numbered = [(piece, number) for number, own in enumerate(window.pieces) for piece in own]
        numbered.sort(key=lambda pair: (pair[0].rank, (pair[0].rank + pair[1]) % len(window.pieces)))
        pieces = [piece for piece, _ in numbered]
        return cls(pieces, packed(pieces), np.array([2 * n + piece.reverse for piece, n in numbered], np.uint8))

    def consensus(self, models: Probabilities, counts: Values | None = None) -> str:
        """The likeliest sequence if no group is misled. `counts` gains what the reads do against it."""
        counts = np.zeros((0, 0, error_model.EVENTS)) if counts is None else counts
        return dna.decode(refine(poa_draft(self.pieces), *self.reads, self.groups, models, counts))


class ErrorModels(NamedTuple):
    """`probabilities` has a model for each group, and `error_rates` each basecaller's errors per base."""

    probabilities: Probabilities
    error_rates: Values


def learn_error_models(evidence: Evidence) -> ErrorModels:
    """All are learned against the joint consensus, so that none takes its habits to be right."""
    basecallers = len(evidence.aligned_reads)
    counts = np.concatenate([error_model.empty_counts()] * basecallers)

    def estimate(seen: Values) -> Probabilities:
        return np.concatenate([error_model.estimate(own) for own in np.split(seen, basecallers)])

    def count(windows: Iterator[WindowReads]) -> Values:
        seen = np.zeros_like(counts)
        for window in windows:
            if window.is_deep and can_be_aligned((grouped := GroupedReads.of(window)).pieces):
                grouped.consensus(models, seen)
        return seen

    anchors = evidence.deep_anchors(_LEARNING_BASES)
    models = estimate(counts)
    for _ in range(_LEARNING_ROUNDS):
        seen = sum(evidence.map_jobs(count, anchors), counts)
        models = estimate(seen)
    return ErrorModels(models, np.array([error_model.error_rate(own) for own in np.split(seen, basecallers)]))


@dataclass(frozen=True)
class Weights:
    """A row for each variant. Odds are natural logarithms, and favour the sequence over the variant.

    `odds` are by basecaller and strand, and so are the `votes` of the `reads` that clearly show the variant.
    `naive_odds` are by basecaller, and assume that it is never misled.
    """

    variants: list[Variant]
    odds: Values
    naive_odds: Values
    votes: NDArray[np.int64]
    reads: NDArray[np.int64]

    @property
    def joint_odds(self) -> Values:
        """Basecallers read the same signal, so they are neither independent witnesses nor a single one."""
        return self.odds.sum(axis=(1, 2)) / np.sqrt(self.reads.any(axis=1).sum())


def weigh(sequence: str, grouped: GroupedReads, models: Probabilities, given: Iterable[Variant]) -> Weights:
    """The given variants, which must be small, and any single-base ones that enough reads suggest."""
    given = list(given)
    table = np.zeros((len(given), 3 + LONGEST_ALTERNATIVE), np.int64)
    for row, (start, end, alternative) in zip(table, given, strict=True):
        row[: 3 + len(alternative)] = start, end, len(alternative), *known_bases(alternative)
    table, log_ratios = weigh_replacements(dna.encode(sequence), *grouped.reads, grouped.groups, models, table)
    found = [Variant.of(sequence, row[0], row[1], "ACGT"[row[3]] * row[2]) for row in table[len(given) :].tolist()]
    rows = {variant: row for row, variant in reversed(list(enumerate(given + found)))}
    log_ratios = log_ratios[list(rows.values())]
    members = (grouped.groups[:, None] == np.arange(len(models))).astype(np.float64)
    shape = len(rows), len(models) // 2, 2
    return Weights(
        variants=list(rows),
        odds=_group_odds(log_ratios, members).reshape(shape),
        naive_odds=-(log_ratios @ members).reshape(shape).sum(axis=2),
        votes=((log_ratios > _CLEAR_READ) @ members).astype(np.int64).reshape(shape),
        reads=members.sum(axis=0).astype(np.int64).reshape(shape[1:]),
    )


def _group_odds(log_ratios: Values, members: Values) -> Values:
    """For each variant and group. Likelihoods are relative to that of reads which all come from the sequence."""
    shares = _WRONG_SHARES[:, None, None]
    mixed = np.log1p(shares * np.expm1(log_ratios)) @ members
    prior = np.log(_MISLED * _WRONG_SHARE_PRIOR)[:, None, None]
    if_sequence = np.logaddexp(0, np.logaddexp.reduce(mixed + prior))
    if_variant = np.logaddexp(log_ratios @ members, np.logaddexp.reduce(mixed[::-1] + prior))
    return if_sequence - if_variant
