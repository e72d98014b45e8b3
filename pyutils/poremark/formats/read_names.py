"""The names under which one read appears in different files."""

import re
import uuid

UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_PLAIN = re.compile(UUID)
_WITHIN = re.compile(f"{UUID}(?:;{UUID})?", re.IGNORECASE)
# SRA, ENA, DDBJ and GSA number a run's reads, and move the old name to the second word.
_ARCHIVED = re.compile(rf"[SEDC]RR\d+(?:\.\d+)+(?:/1)?\s+(\S*{UUID}\S*)")
# Scrappie and Flappie can name a read after its FAST5 file, and then give its ID in JSON.
_IN_JSON = re.compile(rf'\S+\s+\{{.*"uuid" *: *"({UUID})"')


def sequencer_name(title: str) -> str:
    """The name in a FASTQ or FASTA title: its first word, unless a tool or archive put the read's ID later."""
    moved = _ARCHIVED.match(title) or _IN_JSON.match(title)
    return moved[1].removesuffix("/1") if moved else title.split(maxsplit=1)[0]


def read_id_in(name: str) -> str:
    """The sequencer's ID within a name such as Porechop's `ID_2` or Albacore's `ID_Basecall_1D_template`.

    A name that holds no ID, or several, is its own ID. A duplex call's is that of both strands, `ID;ID`.
    """
    if _PLAIN.fullmatch(name):
        return name
    found = _WITHIN.findall(name)
    return found[0].lower() if len(found) == 1 else name


def pod5_read_id(name: str) -> str:
    """The ID of this read in POD5, which holds only UUIDs. Any other name, such as a simulator's, is hashed to one."""
    try:
        return str(uuid.UUID(name))
    except ValueError:
        return str(uuid.uuid5(uuid.NAMESPACE_OID, name))
