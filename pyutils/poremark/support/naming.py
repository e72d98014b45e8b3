"""Names as users give them, and their safe form for files and folders."""

import re
import unicodedata
from collections.abc import Mapping, Sequence

from poremark.support.seeding import stable_hash

# Folders that Nextflow, a task or the results use for themselves.
_RESERVED = re.compile(r"work|earlier_runs|staged|.*\.duplex", re.IGNORECASE)
_ENDING = re.compile(r"\.\w+(\.(gz|bgz|bz2|xz|zst))?$")


def identifier(name: str) -> str:
    """The name itself if it is plain. Otherwise its plain letters and a hash, so that distinct names stay distinct."""
    unaccented = "".join(letter for letter in unicodedata.normalize("NFKD", name) if not unicodedata.combining(letter))
    plain = re.sub(r"[^A-Za-z0-9_.@-]+", "_", unaccented).strip("_.@-")
    return (
        plain
        if plain == name and not _RESERVED.fullmatch(name)
        else f"{plain[:60] or 'x'}_{stable_hash(name) % 16**6:06x}"
    )


def assembly_labels(sample: str, paths: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
    """A plain label for each of a sample's assemblies, by basecaller, from the words in which their paths differ.

    The names of the sample and the basecaller do not count, so assemblies that were made alike get the same label.
    """
    words = {
        name: [
            [word for word in _words(_ENDING.sub("", path)) if word not in _words(f"{sample} {name}")] for path in own
        ]
        for name, own in paths.items()
    }
    every = [set(path) for own in words.values() for path in own]
    shared = set.intersection(*every) if every else set()
    return {
        name: _distinct(["_".join(w for w in path if w not in shared) for path in own]) for name, own in words.items()
    }


def _distinct(labels: list[str]) -> list[str]:
    """Also distinct from the stages of poremark's own consensus."""
    labels = [f"{label}_assembly".lstrip("_") if label in ("", "consensus", "plain") else label for label in labels]
    return [
        identifier(f"{label}_{labels[: n + 1].count(label)}" if labels.count(label) > 1 else label)
        for n, label in enumerate(labels)
    ]


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.lower())
