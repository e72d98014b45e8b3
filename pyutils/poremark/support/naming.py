"""Names as users give them, and their safe form for files and folders."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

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


def distinguishing_labels(paths: Sequence[object], ignoring: Iterable[str] = ()) -> list[str]:
    """A distinct, plain label for each of several assemblies, from the words in which their paths differ.

    The same layout gives the same labels for every sample and basecaller, whose names the caller is `ignoring`.
    """
    ignored = {word for name in ignoring for word in _words(name)}
    words = [_words(re.sub(r"\.\w+(\.(gz|bgz|bz2|xz|zst))?$", "", str(path))) for path in paths]
    ignored |= set.intersection(*map(set, words)) if words else set()
    labels = ["_".join(word for word in own if word not in ignored) or "assembly" for own in words]
    labels = [f"{label}_assembly" if label in ("consensus", "plain") else label for label in labels]
    return [
        identifier(f"{label}_{labels[: n + 1].count(label)}" if labels.count(label) > 1 else label)
        for n, label in enumerate(labels)
    ]


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.lower())
