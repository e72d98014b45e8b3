"""Names as users give them, and their safe form for files and folders."""

import re
import unicodedata

from poremark.support.seeding import stable_hash

# Folders that Nextflow, a task or the results use for themselves.
_RESERVED = re.compile(r"work|earlier_runs|staged|.*\.duplex", re.IGNORECASE)


def identifier(name: str) -> str:
    """The name itself if it is plain. Otherwise its plain letters and a hash, so that distinct names stay distinct."""
    unaccented = "".join(letter for letter in unicodedata.normalize("NFKD", name) if not unicodedata.combining(letter))
    plain = re.sub(r"[^A-Za-z0-9_.@-]+", "_", unaccented).strip("_.@-")
    return (
        plain
        if plain == name and not _RESERVED.fullmatch(name)
        else f"{plain[:60] or 'x'}_{stable_hash(name) % 16**6:06x}"
    )
