"""The manifest: a table of what became of each read. Every later stage takes its reads from it."""

import hashlib
from collections.abc import Iterable, Sequence
from pathlib import Path

from poremark.formats.results import table_rows, write_table
from poremark.support.disk_store import DiskStore
from poremark.support.outputs import atomic_file
from poremark.support.seeding import stable_fraction

TEST, TRAIN, VALIDATION, DROPPED = "test", "train", "validation", "dropped"
# Scored, but only as part of a consensus.
CONSENSUS = "consensus"
MANIFEST_COLUMNS = ("read_id", "fate", "rule")
VALIDATION_SHARE = 0.1


def reads_with_fate(manifests: Iterable[Path], *fates: str) -> DiskStore[str]:
    """The fate of each read that has one of these."""
    rows = (row for path in manifests for row in table_rows(path))
    return DiskStore((row["read_id"], row["fate"]) for row in rows if row["fate"] in fates)


def write_shared_reads(manifests: Sequence[Path], output: Path) -> None:
    """A manifest of the test reads that some other sample would train on. It is usually empty."""
    tested = reads_with_fate(manifests, TEST, CONSENSUS)
    trained = (row["read_id"] for path in manifests for row in table_rows(path) if row["fate"] in (TRAIN, VALIDATION))
    with atomic_file(output, manifests) as partial:
        write_table(partial, MANIFEST_COLUMNS, ((read_id, TEST, "") for read_id in trained if read_id in tested))


def is_validation_read(read_id: str, seed: int) -> bool:
    """Whether a training read is set aside to validate.

    Depends on the read alone, so a read that is in two samples validates in both or in neither.
    """
    return stable_fraction("validation", seed, read_id) < VALIDATION_SHARE


def read_set_checksum(sorted_ids: Iterable[str]) -> str:
    """A checksum that is equal for two results exactly when they scored the same reads."""
    digest = hashlib.sha256()
    for number, read_id in enumerate(sorted_ids):
        digest.update(b"\n" * (number > 0) + read_id.encode())
    return digest.hexdigest()
