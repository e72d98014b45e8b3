"""The sets of calls that a truth is built from."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from poremark.formats.calls import Call
from poremark.formats.discovery import bare_name
from poremark.model.lineage import lineage_of_calls
from poremark.reads.chosen_calls import ChosenCalls
from poremark.support.errors import InputError
from poremark.support.seeding import stable_fraction

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Witness:
    """One basecaller's simplex calls, which have `bases` in all."""

    name: str
    calls: ChosenCalls
    bases: int
    trained: bool

    def batches(self, most_bases: int) -> Iterator[list[Call]]:
        """About this many bases at most. They are the molecules that a consensus prefers, for every basecaller."""
        share = most_bases / max(1, self.bases)
        return ([call for call in batch if stable_fraction(call.read_id) < share] for batch in self.calls.batches())


def find_witnesses(paths: Sequence[Path], names: Sequence[str], skip_damaged: bool) -> list[Witness]:
    """In the order of their names. Paths that are given one name are one basecaller's."""
    if not names and len(set(names := [bare_name(path) for path in paths])) < len(paths):
        raise InputError("two sets of calls have one file name; name each with --basecaller")
    if len(names) != len(paths):
        raise InputError("give one --basecaller for each file or folder of calls, or none")
    by_name = defaultdict(list)
    for name, path in zip(names, paths, strict=True):
        by_name[name].append(path)
    witnesses = []
    for name, own in sorted(by_name.items()):
        try:
            calls = ChosenCalls(own)
            witnesses.append(Witness(name, calls, sum(len(c.sequence) for c in calls), bool(lineage_of_calls(own))))
        except InputError as error:
            if not skip_damaged:
                raise
            log.warning(f"Going on without {name}: {error}")
    return witnesses
