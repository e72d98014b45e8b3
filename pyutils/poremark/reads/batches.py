"""`poremark-route batches`: a sample's test and training reads as lists, each the work of one task.

A batch names the shards that hold its reads, so no signal is copied.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from poremark.formats.results import table_rows
from poremark.reads.manifest import CONSENSUS, TEST, TRAIN, VALIDATION, reads_with_fate
from poremark.reads.routing import divide_calls
from poremark.support.disk_store import DiskStore
from poremark.support.outputs import atomic_folder

DUPLEX = "duplex"
_USES = {TEST: TEST, CONSENSUS: TEST, TRAIN: TRAIN, VALIDATION: TRAIN}
# With the fate, the list is also the manifest of its own reads.
_HEADER = "read_id\tsamples\tfate\n"


@dataclass
class _Batch:
    """`whole` holds while its shards have no other reads. `calls` are files of the given calls, or beside the list."""

    name: str
    reads: str
    shards: list[str] = field(default_factory=list)
    calls: list[str] = field(default_factory=list)
    whole: bool = True
    samples: int = 0


@dataclass(frozen=True)
class _Read:
    read_id: str
    samples: int
    fate: str
    channel: int


def write_batches(
    manifest: Path, indexes: Sequence[Path], calls: Sequence[Path], output: Path, batch_samples: int, duplex: bool
) -> None:
    """Divide a sample's test and training reads into lists, one for each task.

    `batches.json` lists the batches for `test` and `train`. `calls` have the names of their shards, like `indexes`. For
    `duplex` it lists the test reads again, by whole channels, since both strands of a pair pass through one.
    """
    calls_of = {path.stem: path for path in calls}
    with atomic_folder(output, "route", [manifest, *indexes, *calls]) as folder:
        batches: dict[str, list[_Batch]] = {TEST: [], TRAIN: [], DUPLEX: []}
        for shard, reads, is_whole in _shards(manifest, indexes):
            shares = {use: [read for read in reads if _USES[read.fate] == use] for use in (TEST, TRAIN)}
            shares = {use: own for use, own in shares.items() if own}
            is_whole &= len(shares) == 1
            names = _share_calls(calls_of[shard], shares, is_whole, folder) if shard in calls_of else {}
            for use, own in shares.items():
                if not batches[use] or _is_full(batches[use][-1], own, batch_samples):
                    batches[use].append(_Batch(shard, f"{use}_{shard}.tsv"))
                _add(batches[use][-1], shard, own, is_whole, folder)
                batches[use][-1].calls += [names[use]] if names else []
        if duplex:
            groups = len(batches[TEST])
            batches[DUPLEX] = _by_channel(manifest, indexes, groups, folder) if groups > 1 else batches[TEST]
        listing = {use: [vars(batch) for batch in own] for use, own in batches.items()}
        (folder / "batches.json").write_text(json.dumps(listing, indent=1))


def _shards(manifest: Path, indexes: Sequence[Path]) -> Iterator[tuple[str, list[_Read], bool]]:
    """Each shard's name, its reads that are used, and whether that is all of them. A repeated read is used once."""
    fates, taken = reads_with_fate([manifest], *_USES), DiskStore[int]()
    for index in sorted(indexes, key=lambda path: path.name):
        rows = list(table_rows(index))
        reads = [
            _Read(row["read_id"], int(row["samples"]), fate, int(row["channel"]))
            for row in rows
            if (fate := fates.get(row["read_id"])) and taken.add(row["read_id"], 1) is None
        ]
        yield index.stem, reads, len(reads) == len(rows)


def _is_full(batch: _Batch, reads: Sequence[_Read], batch_samples: int) -> bool:
    """A task may run over by a quarter, which spares a small one its start-up."""
    return batch.samples + sum(read.samples for read in reads) > 1.25 * batch_samples


def _add(batch: _Batch, shard: str, reads: Sequence[_Read], is_whole: bool, folder: Path) -> None:
    with (folder / batch.reads).open("a") as file:
        file.write("" if batch.shards else _HEADER)
        file.writelines(f"{read.read_id}\t{read.samples}\t{read.fate}\n" for read in reads)
    batch.shards.append(shard)
    batch.samples += sum(read.samples for read in reads)
    batch.whole &= is_whole


def _share_calls(calls: Path, shares: dict[str, list[_Read]], is_whole: bool, folder: Path) -> dict[str, str]:
    if is_whole:
        return dict.fromkeys(shares, calls.name)
    outputs = {use: folder / f"{use}_{calls.name}" for use in shares}
    divide_calls(calls, {read.read_id: use for use, own in shares.items() for read in own}.get, outputs)
    return {use: path.name for use, path in outputs.items()}


def _by_channel(manifest: Path, indexes: Sequence[Path], groups: int, folder: Path) -> list[_Batch]:
    batches = [_Batch(f"channels_{group:04d}", f"channels_{group:04d}.tsv") for group in range(groups)]
    for shard, reads, _ in _shards(manifest, indexes):
        shares: dict[int, list[_Read]] = {}
        for read in reads:
            if _USES[read.fate] == TEST:
                shares.setdefault(read.channel % groups, []).append(read)
        for group, own in shares.items():
            _add(batches[group], shard, own, False, folder)
    return [batch for batch in batches if batch.shards]
