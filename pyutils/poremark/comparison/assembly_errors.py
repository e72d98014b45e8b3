"""Where each of a sample's assemblies was scored and is wrong, on one line that runs along all the contigs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from poremark.alignment.cigar import LARGE_GAP
from poremark.comparison.spans import Integers, Spans
from poremark.formats.summaries import AssemblyScores

_CONTIG_SPACING = 1 << 32
# In a repeat, two assemblies can put the same gap at different places.
_GAP_SLACK = 200
_SAME_GAP_SHARE, _SAME_GAP_BASES = 0.1, 10
_GAP_KINDS = ("insertion", "deletion")


@dataclass(frozen=True)
class AssemblyErrors:
    """`small` has the position of each wrong base. `gaps` has that of each large gap which not all assemblies share."""

    scored: Spans
    small: Integers
    gaps: Integers
    gap_lengths: Integers


def load_errors(results: Sequence[AssemblyScores]) -> dict[str, AssemblyErrors]:
    if not results:
        return {}
    line = _Line()
    scored, tables = [_scored(result, line) for result in results], [_listed(result, line) for result in results]
    gaps = pd.concat(table[table["gap_length"] >= LARGE_GAP].assign(owner=n) for n, table in enumerate(tables))
    positions, lengths = np.concatenate([_unshared(gaps[gaps["kind"] == kind], scored) for kind in _GAP_KINDS], axis=2)
    return {
        result.basecaller: AssemblyErrors(
            scored=scored[n],
            small=table["position"].repeat(table["bases"] * (table["gap_length"] < LARGE_GAP)).to_numpy(np.int64),
            gaps=positions[n, lengths[n] > 0],
            gap_lengths=lengths[n, lengths[n] > 0],
        )
        for n, (result, table) in enumerate(zip(results, tables, strict=True))
    }


class _Line:
    """Gives each contig a place of its own as it is first met."""

    def __init__(self) -> None:
        self._origins: dict[str, int] = {}

    def positions(self, contigs: Sequence[str], offsets: Sequence[int]) -> Integers:
        codes, names = pd.factorize(np.asarray(contigs, object), sort=True)
        origins = [self._origins.setdefault(name, len(self._origins) * _CONTIG_SPACING) for name in names]
        return np.array(origins, np.int64)[codes] + np.asarray(offsets, np.int64)

    def spans(self, contigs: Sequence[str], starts: Sequence[int], ends: Sequence[int]) -> Spans:
        return Spans(np.sort(self.positions(contigs, starts)), np.sort(self.positions(contigs, ends)))


def _scored(result: AssemblyScores, line: _Line) -> Spans:
    def bed(name: str) -> Spans:
        rows = [text.split("\t") for text in (result.folder / name).read_text(encoding="utf-8").splitlines()]
        return line.spans([row[0] for row in rows], [int(row[1]) for row in rows], [int(row[2]) for row in rows])

    if (result.folder / "scored.bed").exists():
        return bed("scored.bed")
    # Earlier releases recorded the windows in which anything was scored, and the stretches that the assembly lacks.
    windows, missing = result.table("windows").query("scored_bases > 0"), bed("missing_reference.bed")
    covered = Spans(np.append(0, missing.ends), np.append(missing.starts, np.iinfo(np.int64).max))
    return line.spans(windows["contig"], windows["start"], windows["start"] + result.window).overlap(covered)


def _listed(result: AssemblyScores, line: _Line) -> pd.DataFrame:
    """Sequence that aligns nowhere has no place at which to compare it."""
    table = result.table("errors", "contig", "position", "kind", "bases", "gap_length").dropna(subset="position")
    table = table.assign(position=line.positions(table["contig"], table["position"] - 1))
    return table.astype({"bases": np.int64, "gap_length": np.int64})


def _unshared(gaps: pd.DataFrame, scored: Sequence[Spans]) -> Integers:
    """For each assembly and each site with large gaps: the position, and its gap's bases beyond those that all have.

    A gap that every assembly has is most likely a real difference between the sample and the reference.
    """
    gaps = gaps.sort_values("position", kind="stable")
    starts, sizes, owners = (gaps[column].to_numpy(np.int64) for column in ("position", "bases", "owner"))
    reach = np.maximum.accumulate(starts + sizes + _GAP_SLACK)
    opens = starts > np.append(-1, reach[:-1])[: len(starts)]
    sites = np.cumsum(opens) - 1
    positions, lengths = np.tile(starts[opens], (len(scored), 1)), np.zeros((len(scored), opens.sum()), np.int64)
    np.add.at(lengths, (owners, sites), sizes)
    positions[owners, sites] = starts
    present = np.array([spans.hold(starts[opens], starts[opens] + 1) for spans in scored]) | (lengths > 0)
    shared = np.where(present, lengths, lengths.max(initial=0)).min(axis=0)
    excess = lengths - shared
    return np.array([positions, excess * (excess >= np.maximum(_SAME_GAP_BASES, _SAME_GAP_SHARE * shared))])
