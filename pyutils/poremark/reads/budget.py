"""How many bases a sample's questions need."""

import math
import re

from poremark.support.errors import InputError

AUTO, ALL = "auto", "all"
# A consensus gains little beyond this depth.
AUTO_DEPTH = 100
# The least keeps a verdict on reads precise for a virus or an amplicon. The most gives a bacterium its full depth.
LEAST_AUTO_BASES, MOST_AUTO_BASES = 10_000_000, 500_000_000
AUTO_TRAINING_BASES = 200_000_000
_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}


def parse_bases(text: str) -> int | str:
    """`auto`, `all`, or the number that text such as `500M`, `1.5 Gb` or `2e6` stands for."""
    word = text.strip().lower()
    if word in (AUTO, ALL):
        return word
    found = re.fullmatch(r"((?:\d+\.?\d*|\.\d+)(?:e\+?\d\d?)?) ?([kmgt]?)(?:bp?)?", word)
    if not found or not 1 <= (bases := float(found[1]) * _UNITS[found[2]]) < 1e18:
        raise InputError(f"'{text}' is not auto, all, or a number of bases such as 500M")
    return round(bases)


def bases_to_test(max_bases: str, genome_bases: int | None) -> float:
    """How many of a sample's bases to test. Infinite for `all`. A genome of unknown size gets the most."""
    if (asked := parse_bases(max_bases)) == AUTO:
        return min(max(AUTO_DEPTH * (genome_bases or math.inf), LEAST_AUTO_BASES), MOST_AUTO_BASES)
    return math.inf if asked == ALL else int(asked)


def bases_to_train(max_training_bases: str) -> float:
    """How many of a sample's bases to train on, which is infinite for `all`."""
    asked = parse_bases(max_training_bases)
    return AUTO_TRAINING_BASES if asked == AUTO else math.inf if asked == ALL else int(asked)
