"""The samples that go against the rest of a study, and the motif that explains each, if one does."""

import math
import re
from dataclasses import dataclass

from poremark.comparison.pairs import Outcome
from poremark.comparison.pooled import PooledComparison
from poremark.comparison.sample import SampleComparison
from poremark.formats.summaries import AssemblyScores, ReadScores
from poremark.support import dna

# Many times more of the errors must lie at the motif than its sites' share of the genome would give.
_LEAST_ENRICHMENT, _LEAST_ERRORS = 5.0, 3
_CONTEXT_BASES, _SHORTEST_HALF = 11, 4


@dataclass(frozen=True)
class MotifExcess:
    """The errors at one motif of a basecaller that does badly there, and those of its rival."""

    motif: str
    errors: int
    rival_errors: int


@dataclass(frozen=True)
class Dissent:
    """A sample in which `winner` makes fewer errors than `loser`. `errors` are theirs, in that order."""

    sample: str
    winner: str
    loser: str
    errors: tuple[int, int]
    outcome: Outcome

    @property
    def is_clear(self) -> bool:
        return self.outcome in (Outcome.BETTER, Outcome.WORSE)


def dissents(pooled: PooledComparison) -> list[Dissent]:
    """Against each of the leader's rivals, the clearest first.

    Where the leader wins, they are the samples that it loses. Otherwise they are those of the smaller side.
    """
    found = []
    for pair in pooled.ranking.pairs:
        agreement, own = pooled.agreement(pair.first, pair.second), pooled.by_sample(pair.first, pair.second)
        margin = 1 if pair.outcome == Outcome.BETTER else len(agreement.better) - len(agreement.worse)
        for name in agreement.worse * (margin >= 0):
            found.append(Dissent(name, pair.second, pair.first, own[name].errors[::-1], own[name].outcome))
        for name in agreement.better * (margin <= 0):
            found.append(Dissent(name, pair.first, pair.second, own[name].errors, own[name].outcome))
    return sorted(found, key=lambda dissent: (not dissent.is_clear, dissent.errors[0] - dissent.errors[1]))


def motif_behind_assembly_loss(sample: SampleComparison, loser: str, rival: str) -> MotifExcess | None:
    """The methylation motif, or motif found in the reads, that holds at least half of the loser's further errors."""
    own, other = (sample.assemblies.results[name] for name in (loser, rival))
    candidates = [
        (MotifExcess(counts.motif, counts.errors, other.errors_by_motif[name].errors), counts.bases / own.scored_bases)
        for name, counts in own.errors_by_motif.items()
        if name in other.errors_by_motif
    ]
    if reads := sample.reads.reads.results.get(loser):
        candidates += [
            (MotifExcess(motif, _errors_at(motif, own), _errors_at(motif, other)), _chance_share(motif))
            for motif in reads.table("motifs", "motif")["motif"]
        ]
    explaining = [
        found
        for found, share in candidates
        if 2 * (found.errors - found.rival_errors) >= own.small_errors - other.small_errors > 0
        and found.errors >= max(_LEAST_ERRORS, _LEAST_ENRICHMENT * share * own.small_errors)
    ]
    return max(explaining, key=lambda found: found.errors - found.rival_errors, default=None)


def motif_behind_read_loss(sample: SampleComparison, loser: str, rival: str) -> str | None:
    """The motif at which the loser's read errors cluster most, if its rival's cluster there at most half as much."""
    own, other = (_enrichments(sample.reads.reads.results[name]) for name in (loser, rival))
    raised = [motif for motif in own if own[motif] >= 2 * other.get(motif, 1.0)]
    return max(raised, key=own.__getitem__, default=None)


def _enrichments(reads: ReadScores) -> dict[str, float]:
    found = reads.table("motifs", "motif", "enrichment")
    return dict(zip(found["motif"], found["enrichment"], strict=True))


def _errors_at(motif: str, scores: AssemblyScores) -> int:
    contexts = scores.table("errors", "context")["context"].str.upper().str.replace("-", "")
    forms = {form for half in _halves(motif) for form in (half, dna.reverse_complement(half))}
    return sum(any(dna.motif_starts(context, form) for form in forms) for context in contexts)


def _chance_share(motif: str) -> float:
    """Roughly the share of random contexts that `_errors_at` would count."""
    return sum(
        2 * max(1, _CONTEXT_BASES + 1 - len(half)) * math.prod(len(dna.IUPAC[letter]) / 4 for letter in half)
        for half in _halves(motif)
    )


def _halves(motif: str) -> list[str]:
    """A motif with a spacer is longer than an error's listed context, so either of its parts stands for it."""
    return [part for part in re.split("N{3,}", motif) if len(part) >= _SHORTEST_HALF] or [motif]
