"""The chunks of many folders as one training set and one validation set, read from disk a batch at a time."""

import hashlib
import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from poremark.formats.results import Summary, read_summary
from poremark.model.architecture import Architecture
from poremark.support.errors import InputError
from poremark.training.chunk_files import VALIDATION, ChunkFolder

log = logging.getLogger(__name__)

_ENTRY = np.dtype([("key", "<i8"), ("folder", "<i4"), ("row", "<i4")])
_MAX_VALIDATION_CHUNKS = 2000
_FALLBACK_VALIDATION_SHARE = 0.03


@dataclass(frozen=True)
class Batch:
    signal: torch.Tensor
    labels: torch.Tensor
    lengths: torch.Tensor


class ChunkSet:
    """Memory holds 16 bytes for each chunk; the chunks themselves stay on disk.

    `folders` are all that were opened together, for training and for validation.
    """

    def __init__(self, folders: list[ChunkFolder], entries: NDArray) -> None:
        self.folders, self._entries = folders, entries

    def __len__(self) -> int:
        return len(self._entries)

    @property
    def samples(self) -> int:
        """In each chunk."""
        return self.folders[0].samples

    def subset(self, which: slice) -> "ChunkSet":
        return ChunkSet(self.folders, self._entries[which])

    def batch(self, indices: Sequence[int] | NDArray[np.int64]) -> Batch:
        chunks = [self.folders[folder].read(row) for _, folder, row in self._entries[indices].tolist()]
        lengths = [len(label) for _, label in chunks]
        labels = np.stack([np.pad(label, (0, max(lengths) - len(label))) for _, label in chunks])
        signal = np.stack([signal for signal, _ in chunks]).astype(np.float32)
        return Batch(torch.from_numpy(signal), torch.from_numpy(labels), torch.tensor(lengths))

    @property
    def checksum(self) -> str:
        """Of which chunks these are, by their keys and a sample of their content."""
        sample = self.batch(np.linspace(0, len(self) - 1, 16).astype(np.int64))
        parts = (self._entries["key"], sample.signal.numpy(), sample.labels.numpy())
        return hashlib.sha256(b"".join(part.tobytes() for part in parts)).hexdigest()


def chunk_summaries(folders: Sequence[Path]) -> dict[Path, Summary]:
    """Those of the folders that poremark wrote; Bonito's have none."""
    return {folder: read_summary(folder) for folder in folders if (folder / "summary.json").exists()}


def open_chunks(paths: Sequence[Path], architecture: Architecture) -> tuple[ChunkSet, ChunkSet]:
    """The training and the validation set. Every sample has an equal say in the second, as far as its chunks go."""
    summaries = chunk_summaries(paths)
    folders: list[ChunkFolder] = []
    training, validation = [], defaultdict(list)

    def entries_of(path: Path) -> NDArray:
        folder = ChunkFolder(path)
        if folders and folder.samples != folders[0].samples:
            raise InputError(
                f"{path}: its chunks have {folder.samples} samples, but {folders[0].folder}'s have {folders[0].samples}"
            )
        lengths, state_len = folder.lengths[folder.rows], architecture.head.state_len
        rows = folder.rows[(lengths > state_len) & (lengths <= folder.samples // architecture.stride + state_len)]
        entries = np.empty(len(rows), _ENTRY)
        entries["key"], entries["folder"], entries["row"] = folder.keys()[rows], len(folders), rows
        folders.append(folder)
        return entries

    for path in paths:
        entries, sample = entries_of(path), summaries.get(path, {}).get("sample", str(path))
        if (path / VALIDATION / "chunks.npy").exists():
            validation[sample].append(entries_of(path / VALIDATION))
        else:
            log.warning(
                "%s has no validation folder, so its last rows serve; their reads may be in training too.", path
            )
            held = max(1, round(_FALLBACK_VALIDATION_SHARE * len(entries)))
            validation[sample].append(entries[-held:])
            entries = entries[:-held]
        training.append(entries)
    share = -(-_MAX_VALIDATION_CHUNKS // len(validation))
    held_back = _by_key([_by_key(validation[sample])[:share] for sample in sorted(validation)])
    return ChunkSet(folders, _by_key(training)), ChunkSet(folders, held_back)


def _by_key(parts: list[NDArray]) -> NDArray:
    entries = np.concatenate(parts)
    return entries[np.argsort(entries["key"], kind="stable")]
