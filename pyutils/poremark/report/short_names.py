"""Long names made short enough for an axis, by leaving out what they share."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import groupby, takewhile

_LONGEST = 22
# A part runs up to and including a separator, so that `@v5.0.0` and `r10.4.1_` each stay whole.
_PART = re.compile(r"@?[^_@ /-]*[_ /-]*")


def short_names(names: Sequence[str]) -> dict[str, str]:
    """For those that are too long. No two get the same, even if that leaves one longer than wanted."""
    parts = {name: list(filter(None, _PART.findall(name))) for name in names}
    long = [name for name in names if len(name) > _LONGEST]
    aligned = zip(*(parts[name] for name in long), strict=False)
    shared_start = len(list(takewhile(lambda each: len(set(each)) == 1 < len(each), aligned)))
    uses = Counter(part for name in long for part in set(parts[name]))
    short = {}
    for name in long:
        others = [set(parts[other]) for other in names if other != name]
        short[name] = _shortened(parts[name], others, uses, shared_start)
    labels = Counter(short.get(name, name) for name in names)
    return {name: label for name, label in short.items() if labels[label] == 1}


def _shortened(parts: Sequence[str], others: Sequence[set[str]], uses: Counter[str], shared_start: int) -> str:
    """The commonest parts go first, and the leftmost of those. A part stays if the rest would fit another name."""
    kept = set(range(len(parts)))
    for index in sorted(kept, key=lambda index: (-uses[parts[index]], index)):
        rest = {parts[other] for other in kept - {index}}
        wanted = index < shared_start or len(_joined(parts, kept)) > _LONGEST
        if wanted and rest and not any(rest <= other for other in others):
            kept.remove(index)
    return _joined(parts, kept)


def _joined(parts: Sequence[str], kept: set[int]) -> str:
    runs = groupby(enumerate(parts), lambda item: item[0] in kept)
    return "".join("".join(part for _, part in run).rstrip("_ /-") if stays else "…" for stays, run in runs)
