"""Making sure that a sample's basecallers were scored on the same reads, and lining those reads up."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from poremark.formats.stretches import STRETCHES_FILE
from poremark.formats.summaries import ReadScores
from poremark.scoring.distributions import PACKED_MEASURES
from poremark.scoring.statistics import Values
from poremark.support.errors import InputError, reading

# Call sets are of the same reads if one has nearly all of them, and each other has most of those.
_FULLEST_SHARE, _COMMON_SHARE = 0.9, 0.5
_UNKNOWN_WITHOUT_A_CALL = ("acc", "mean_quality")


class ReadSet:
    """Every basecaller's per-read figures for one sample, in one order.

    Sets of calls that were scored one by one may each lack some of the reads; those count as missing.
    """

    def __init__(self, results: Sequence[ReadScores], selected: bool) -> None:
        self.results = {result.basecaller: result for result in results}
        self.size = max((result.reads for result in results), default=0)
        self._places: dict[str, NDArray[np.intp]] = {}
        if len({result.read_set_sha256 for result in results}) > 1:
            self._unite(results, selected)

    @cached_property
    def has_stretches(self) -> bool:
        """Earlier releases did not record where in a read its errors are."""
        return all((result.folder / STRETCHES_FILE).exists() for result in self.results.values())

    @cached_property
    def placed(self) -> NDArray[np.bool_]:
        """The reads that at least one basecaller shows to be from the reference."""
        placed = np.zeros(self.size, np.bool_)
        for name in self.results:
            placed |= self.values(name, "on_target" if self.has_stretches else "identity") > 0
        return placed

    def delivered(self, name: str) -> Values:
        """The aligned bases of each read."""
        if self.has_stretches:
            return self.values(name, "delivered_bases")
        return self.values(name, "length") * self.values(name, "aligned_fraction")

    def values(self, name: str, measure: str, step: int = 1) -> Values:
        """One column of `reads.tsv`, for every `step`th read."""
        own = _own_values(self.results[name], measure)
        if name not in self._places:
            return np.array(own[::step], np.float64)
        values = np.full(self.size, np.nan if measure in _UNKNOWN_WITHOUT_A_CALL else 0.0)
        values[self._places[name]] = own
        return values[::step]

    def _unite(self, results: Sequence[ReadScores], selected: bool) -> None:
        read_ids = {result.basecaller: pd.Index(result.table("reads", "read_id")["read_id"]) for result in results}
        union = pd.Index(sorted(set().union(*read_ids.values())))
        fullest = max(results, key=lambda result: result.reads)
        common = {
            result.basecaller: len(read_ids[result.basecaller].intersection(read_ids[fullest.basecaller]))
            for result in results
            if result.read_set_sha256 != fullest.read_set_sha256
        }
        other = self.results[min(common, key=common.__getitem__)]
        shared = common[other.basecaller]
        # A manifest chose the reads on purpose, so a read that is not in it was not lost by the basecaller.
        by_manifest = selected or any(result.missing_reads for result in results)
        if by_manifest or fullest.reads < _FULLEST_SHARE * len(union) or shared <= _COMMON_SHARE * len(union):
            raise InputError(
                f"sample {other.sample}: {other.folder} and {fullest.folder} scored different reads "
                f"({other.reads:,} and {fullest.reads:,}, with {shared:,} in common), so they "
                "cannot be compared; score the same reads, or give the samples different names"
            )
        self.size = len(union)
        self._places = {name: union.get_indexer(ids) for name, ids in read_ids.items() if len(ids) < len(union)}


def _own_values(result: ReadScores, measure: str) -> NDArray[np.floating]:
    path = result.folder / "reads.npy"
    if measure in PACKED_MEASURES and path.exists():
        with reading(path, "an array"):
            values = np.load(path, mmap_mode="r")[PACKED_MEASURES.index(measure)]
    else:
        path, values = path.with_suffix(".tsv"), result.table("reads", measure)[measure].to_numpy(np.float32)
    if len(values) != result.reads:
        raise InputError(f"{path}: holds {len(values):,} reads, but the summary beside it counts {result.reads:,}")
    return values
