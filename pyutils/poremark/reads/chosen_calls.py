"""One basecaller's calls of the reads that a sample is scored on."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from poremark.formats.call_files import find_call_files
from poremark.formats.calls import Call, Tally, read_calls
from poremark.formats.read_names import pod5_read_id
from poremark.formats.split_reads import parts_among
from poremark.reads.manifest import TEST, reads_with_fate
from poremark.support.disk_store import DiskStore
from poremark.support.errors import InputError
from poremark.support.parallel import batches

# Below this share of reads in common, two sets are not of the same signal.
MIN_SHARED_READS = 0.1


class ChosenCalls:
    """The calls to score, out of all those in some files.

    They are the calls of the given `reads`, or of a manifest's test reads, or else all. Counts are known once iterated.
    Simplex and duplex calls are never mixed. A duplex call is chosen if both of its strands are.
    """

    def __init__(self, paths: Sequence[Path], reads: Path | DiskStore | None = None, duplex: bool = False) -> None:
        self._files, self._duplex = find_call_files(paths), duplex
        self._wanted = reads_with_fate([reads], TEST) if isinstance(reads, Path) else reads
        self.expected: Iterable[str] = () if duplex or self._wanted is None else self._wanted
        self.label = f"{paths[0]}{f' and {len(paths) - 1} more' * (len(paths) > 1)}"
        self.ignored = self.simplex_calls = self.duplex_calls = 0
        self.tally = Tally()
        self._bases: Counter[bool] = Counter()

    def __iter__(self) -> Iterator[Call]:
        self.ignored = self.simplex_calls = self.duplex_calls = 0
        self.tally = Tally()
        self._bases.clear()
        for call in read_calls(self._files, tally=self.tally) if self._wanted is None else self._calls_of(self._wanted):
            is_duplex = call.is_duplex
            self.duplex_calls += is_duplex
            self.simplex_calls += not is_duplex
            self._bases[is_duplex] += len(call.sequence)
            if is_duplex == self._duplex:
                yield call
        matched = self.simplex_calls + self.duplex_calls
        if self._wanted is not None and matched <= MIN_SHARED_READS * min(matched + self.ignored, len(self._wanted)):
            raise InputError(
                f"{self.label}: {f'only {matched:,}' if matched else 'none'} of its {matched + self.ignored:,} read "
                f"names is among the {len(self._wanted):,} reads that this sample is scored on; is it the right file?"
            )

    def _calls_of(self, wanted: DiskStore) -> Iterator[Call]:
        """Calls that are named after parts of wanted reads come last, from a second pass if there are any."""
        parents: DiskStore[str] = DiskStore()
        strangers: DiskStore[str] = DiskStore()

        def is_wanted(call: Call) -> bool:
            return all(strand in wanted for strand in call.strands)

        def as_in_signal(call: Call) -> Call:
            renamed = call.read_id not in wanted and (read_id := pod5_read_id(call.read_id)) in wanted
            return replace(call, read_id=read_id) if renamed else call

        for call in map(as_in_signal, read_calls(self._files, tally=self.tally)):
            if is_wanted(call):
                parents.add(call.name, call.read_id)
                yield call
            else:
                self.ignored += 1
                for strand in call.strands:
                    strangers.add(strand, "")
        if not strangers:
            return
        for read_id in wanted:
            for part in () if read_id in parents else parts_among(strangers, read_id):
                parents.add(part, read_id)
        if any(name in parents and name not in wanted for name in strangers):
            for call in read_calls(self._files):
                joined = replace(call, read_id=";".join(parents.get(strand) or strand for strand in call.strands))
                if not is_wanted(call) and is_wanted(joined):
                    self.ignored -= 1
                    yield joined

    def batches(self) -> Iterator[list[Call]]:
        """Groups that each take a fraction of a second to align."""
        return batches(self, 1_000_000, lambda call: len(call.sequence) + 200)

    @property
    def duplex_rate(self) -> float | None:
        """The duplex rate as Dorado gives it: twice the duplex bases over the simplex bases."""
        return 2 * self._bases[True] / self._bases[False] if self._bases[True] and self._bases[False] else None
