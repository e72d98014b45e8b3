"""Where each of a sample's assemblies was scored and is wrong, on one line that runs along all the contigs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from poremark.alignment.cigar import LARGE_GAP
from poremark.formats.summaries import AssemblyScores
from poremark.support.spans import Integers, Spans

_CONTIG_SPACING = 1 << 32
# In a repeat, two assemblies can put the same gap at different places.
_GAP_SLACK = 200
_SAME_GAP_SHARE, _SAME_GAP_BASES = 0.1, 10
# A truth of the sequenced strain has far fewer substitutions than this, and so has a deep consensus outside motifs.
_STRAIN_SUBSTITUTION_RATE, _MIN_STRAIN_SUBSTITUTIONS = 2e-4, 10
_SHARED_BY_STRAIN, _SUBSTITUTED = 0.8, 0.3
_GAP_KINDS = ("insertion", "deletion")


@dataclass(frozen=True)
class AssemblyErrors:
    """`small` has the position of each wrong base. `gaps` has that of each large gap which not all assemblies share.

    `witnessed` says, for each basecaller, at which of those gaps its assembly can show what the genome has.
    """

    scored: Spans
    small: Integers
    gaps: Integers
    gap_lengths: Integers
    witnessed: dict[str, NDArray[np.bool_]]

    def gaps_against(self, rival: str) -> tuple[Integers, Integers]:
        """Their positions and lengths. Where the rival breaks off, the sample may really have the gap."""
        return self.gaps[self.witnessed[rival]], self.gap_lengths[self.witnessed[rival]]


def load_errors(
    results: Sequence[AssemblyScores], refined: Sequence[AssemblyScores], line: "Line"
) -> tuple[dict[str, AssemblyErrors], int]:
    """Also gives the number of sites that were left out as those of another strain.

    Thousands of real differences would make any two basecallers look equivalent. The `refined` consensuses show them
    best, since they have no errors that only one strand makes.
    """
    if len(results) < 2:
        return {}, 0
    scored, tables = [_scored(result, line) for result in results], [_listed(result, line) for result in results]
    strain = np.empty(0, np.int64)
    if results[0].reference.is_trusted:
        evidence = [_listed(result, line) for result in refined] or tables
        covered = [_scored(result, line) for result in refined] or scored
        strain = _strain_differences(evidence, covered)
    tables = [table[~table["position"].isin(strain) | (table["gap_length"] >= LARGE_GAP)] for table in tables]
    gaps = pd.concat(table[table["gap_length"] >= LARGE_GAP].assign(owner=n) for n, table in enumerate(tables))
    breaks = [_breaks(result, line) for result in results]
    by_kind = [_unshared(gaps[gaps["kind"] == kind], kind, scored, breaks) for kind in _GAP_KINDS]
    positions, lengths, witnessed = np.concatenate(by_kind, axis=2)
    errors = {
        result.basecaller: AssemblyErrors(
            scored=scored[n],
            small=table["position"].repeat(table["bases"] * (table["gap_length"] < LARGE_GAP)).to_numpy(np.int64),
            gaps=positions[n, lengths[n] > 0],
            gap_lengths=lengths[n, lengths[n] > 0],
            witnessed={
                rival.basecaller: row[lengths[n] > 0] > 0 for rival, row in zip(results, witnessed, strict=True)
            },
        )
        for n, (result, table) in enumerate(zip(results, tables, strict=True))
    }
    return errors, len(strain)


def shows_another_strain(substitutions: int, bases: int) -> bool:
    """From the substitutions outside Dcm sites that every assembly has."""
    return substitutions >= max(_MIN_STRAIN_SUBSTITUTIONS, _STRAIN_SUBSTITUTION_RATE * bases)


def _strain_differences(tables: Sequence[pd.DataFrame], scored: Sequence[Spans]) -> Integers:
    """The sites where every assembly that covers them differs from the reference, if they look like another strain's.

    Errors that basecallers share are mostly gaps, and come with many more that they do not share.
    """
    small = [table[table["gap_length"] < LARGE_GAP].drop_duplicates("position") for table in tables]
    listed = pd.concat(small)
    sites, firsts, having = np.unique(listed["position"].to_numpy(np.int64), return_index=True, return_counts=True)
    is_shared = having >= np.maximum(2, sum(spans.hold(sites, sites + 1) for spans in scored))
    shared, substitutions = sites[is_shared], (listed["error_class"].iloc[firsts[is_shared]] == "substitution").sum()
    bases = int(Spans.merged(*scored).lengths.sum())
    # An assembly of a small part of the genome has too few errors to tell.
    telling = (table for table, spans in zip(small, scored, strict=True) if 2 * spans.lengths.sum() >= bases)
    is_most_of_one = any(table["position"].isin(shared).sum() >= _SHARED_BY_STRAIN * len(table) for table in telling)
    dominant = is_most_of_one and substitutions >= _SUBSTITUTED * len(shared)
    return shared if dominant and shows_another_strain(substitutions, bases) else np.empty(0, np.int64)


class Line:
    """Gives each contig a place of its own as it is first met."""

    def __init__(self) -> None:
        self._origins: dict[str, int] = {}

    def positions(self, contigs: Sequence[str], offsets: Sequence[int]) -> Integers:
        codes, names = pd.factorize(np.asarray(contigs, object), sort=True)
        origins = [self._origins.setdefault(name, len(self._origins) * _CONTIG_SPACING) for name in names]
        return np.array(origins, np.int64)[codes] + np.asarray(offsets, np.int64)

    def spans(self, contigs: Sequence[str], starts: Sequence[int], ends: Sequence[int]) -> Spans:
        return Spans(np.sort(self.positions(contigs, starts)), np.sort(self.positions(contigs, ends)))

    def bed(self, result: AssemblyScores, name: str) -> Spans:
        contigs, starts, ends = tuple(zip(*result.regions(name), strict=True)) or ((), (), ())
        return self.spans(contigs, starts, ends)


def _scored(result: AssemblyScores, line: Line) -> Spans:
    if result.lists_scored_stretches:
        return line.bed(result, "scored")
    # Earlier releases recorded the windows in which anything was scored, and the stretches that the assembly lacks.
    windows, missing = result.table("windows").query("scored_bases > 0"), line.bed(result, "missing_reference")
    covered = Spans(np.append(0, missing.ends), np.append(missing.starts, np.iinfo(np.int64).max))
    return line.spans(windows["contig"], windows["start"], windows["start"] + result.window).overlap(covered)


def _breaks(result: AssemblyScores, line: Line) -> Spans:
    """Release 0.1 did not record them."""
    return line.bed(result, "breaks") if (result.folder / "breaks.bed").exists() else line.spans((), (), ())


def _listed(result: AssemblyScores, line: Line) -> pd.DataFrame:
    """Sequence that aligns nowhere has no place at which to compare it."""
    table = result.table("errors", "contig", "position", "kind", "bases", "gap_length", "error_class").dropna(
        subset="position"
    )
    table = table.assign(position=line.positions(table["contig"], table["position"] - 1))
    return table.astype({"bases": np.int64, "gap_length": np.int64})


def _unshared(gaps: pd.DataFrame, kind: str, scored: Sequence[Spans], breaks: Sequence[Spans]) -> Integers:
    """By assembly and site: the position, the bases beyond those that all have, and whether it is a witness.

    A gap that every witness has is most likely a real difference between the sample and the reference. An assembly is a
    witness if it runs through the site, or holds what the others have deleted.
    """
    gaps = gaps.sort_values("position", kind="stable")
    starts, sizes, owners = (gaps[column].to_numpy(np.int64) for column in ("position", "bases", "owner"))
    reach = np.maximum.accumulate(starts + sizes + _GAP_SLACK)
    opens = starts > np.append(-1, reach[:-1])[: len(starts)]
    sites = np.cumsum(opens) - 1
    positions, lengths = np.tile(starts[opens], (len(scored), 1)), np.zeros((len(scored), opens.sum()), np.int64)
    np.add.at(lengths, (owners, sites), sizes)
    positions[owners, sites] = starts
    places, middles = starts[opens], starts[opens] + sizes[opens] // 2
    present = lengths > 0
    for row, (spans, ends) in enumerate(zip(scored, breaks, strict=True)):
        is_unbroken = ends.bases_before(places - _GAP_SLACK) == ends.bases_before(places + _GAP_SLACK)
        holds_deleted = spans.hold(middles, middles + 1) & (kind == "deletion")
        present[row] |= spans.hold(places, places + 1) & (is_unbroken | holds_deleted)
    shared = np.where(present, lengths, lengths.max(initial=0)).min(axis=0)
    excess = lengths - shared
    return np.array([positions, excess * (excess >= np.maximum(_SAME_GAP_BASES, _SAME_GAP_SHARE * shared)), present])
