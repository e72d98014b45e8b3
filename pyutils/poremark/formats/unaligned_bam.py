"""Encoding unaligned BAM. pysam compresses with zlib, which is too slow to keep up with a GPU."""

import struct
from collections.abc import Sequence
from typing import Any

import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray

from poremark.support.errors import InputError

# A name, a value and SAM's letter for its type. None is for an array of signed bytes.
Tags = Sequence[tuple[str, Any, str | None]]

_BLOCK_BYTES = 0xFF00
_BLOCK_START = bytes.fromhex("1f8b08040000000000ff060042430200")
END_OF_FILE = _BLOCK_START + bytes.fromhex("1b0003000000000000000000")
_RECORD_START = struct.Struct("<iiiBBHHHiiii")
_UNMAPPED, _UNPLACED_BIN, _LONGEST_NAME = 4, 4680, 254
_CODES = bytes(b"=ACMGRSVTWYHKDBN".find(letter) % 16 for letter in range(256))
_NUMBERS = {"i": struct.Struct("<2sci").pack, "f": struct.Struct("<2scf").pack}


def header_bytes(text: str) -> bytes:
    encoded = text.encode(errors="backslashreplace")
    return b"BAM\1" + struct.pack("<i", len(encoded)) + encoded + bytes(4)


def record_bytes(name: str, sequence: str, qualities: NDArray[np.uint8] | None, tags: Tags) -> bytes:
    if len(encoded := name.encode()) > _LONGEST_NAME:
        raise InputError(f"read {name[:40]}...: its name is longer than BAM's limit of {_LONGEST_NAME} letters")
    # Two bases to a byte, the first in the high half.
    pairs = np.frombuffer(f"{sequence}{'=' * (len(sequence) % 2)}".encode().translate(_CODES), "<u2")
    packed = (pairs << 4 | pairs >> 8).astype(np.uint8).tobytes()
    fields = [encoded, b"\0", packed, b"\xff" * len(sequence) if qualities is None else qualities.tobytes()]
    for tag, value, kind in tags:
        if kind == "Z":
            fields.append(f"{tag}Z{value}\0".encode())
        elif kind:
            fields.append(_NUMBERS[kind](tag.encode(), kind.encode(), value))
        else:
            fields.append(tag.encode() + b"Bc" + struct.pack("<i", len(value)) + value.tobytes())
    rest = b"".join(fields)
    size, place = _RECORD_START.size - 4 + len(rest), (-1, -1)
    return (
        _RECORD_START.pack(size, *place, len(encoded) + 1, 0, _UNPLACED_BIN, 0, _UNMAPPED, len(sequence), *place, 0)
        + rest
    )


def compressed(data: bytes | bytearray) -> bytes:
    """The data as BGZF blocks."""
    blocks = []
    for start in range(0, len(data), _BLOCK_BYTES):
        content = data[start : start + _BLOCK_BYTES]
        deflated = isal_zlib.compress(content, 1, -15)
        size, ending = struct.pack("<H", len(deflated) + 25), struct.pack("<II", isal_zlib.crc32(content), len(content))
        blocks += [_BLOCK_START, size, deflated, ending]
    return b"".join(blocks)
