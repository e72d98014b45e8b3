"""Where Dorado, MinKNOW and Guppy state a read's barcode, and the alias that a sample sheet gave it.

They are kept apart because an alias can look like another barcode: a lab's sample `1` may be on barcode02.
"""

import re
from functools import lru_cache
from typing import NamedTuple

UNCLASSIFIED = "unclassified"
# `barcode01` and `SQK-NBD114-24_barcode01`, and early Dorado's `SQK-RBK114-96_BC01`.
_BARCODE = re.compile(r"(?:(?:.*_)?barcode|(?:SQK|EXP|VSK)-.*_[A-Z]+)(\d+)[aA]?")
# A read group's ID is the run, the model and then any barcode or alias. MinKNOW may add a checksum instead.
_GROUP_SUFFIX = re.compile(r".*(?:@v[\d.]+|_unknown)_(?![0-9a-f]{8}$)([^@]+)|.*_(barcode\d+)")


class BarcodeTags(NamedTuple):
    """The `BC`, `SM` and `al` tags of a read or a read group, or their counterparts in a title or a table."""

    bc: str = ""
    sm: str = ""
    al: str = ""


class StatedBarcode(NamedTuple):
    """A read's barcode and its alias. The barcode is a name such as `barcode01`, or bases if only those are stated."""

    barcode: str | None = None
    alias: str | None = None


@lru_cache(maxsize=10_000)
def barcode_name(text: str) -> str:
    """The usual name of a barcode: `1`, `BC01`, `nb1` and `SQK-NBD114-24_barcode01` are all `barcode01`."""
    number = re.fullmatch(
        r"(?:.*_(?=barcode))?(?:barcode|bc|nb|rb|rbk)?[ _-]?0*([0-9]{1,3})(?:a|\.0)?", text.strip(), re.IGNORECASE
    )
    if number:
        return f"barcode{int(number[1]):02d}"
    return UNCLASSIFIED if text.strip().lower() in ("", "none", "-", UNCLASSIFIED) else text.strip()


@lru_cache(maxsize=10_000)
def stated_barcode(read: BarcodeTags, group_id: str = "", group: BarcodeTags | None = None) -> StatedBarcode:
    """What a read's own tags say, completed from its read group."""
    group = group or BarcodeTags()
    suffix = _GROUP_SUFFIX.fullmatch(group_id)
    # Dorado puts the alias, if there is one, in place of the barcode both in BC and in the group's ID.
    label = read.bc or (suffix and (suffix[1] or suffix[2])) or ""
    if UNCLASSIFIED in (label, read.sm):
        return StatedBarcode(UNCLASSIFIED)
    alias = read.al or (group.al if label in ("", group.al) or _barcode(label) else label)
    alias = alias or ("" if _barcode(label) else label)
    is_own_group = not read.bc or read.bc == group.al or group_id.endswith(f"_{read.bc}")
    barcode = _barcode(read.sm) or (None if label == alias else _barcode(label))
    if not barcode and is_own_group and (label or group.al):
        barcode = _barcode(group.sm) or (group.bc if re.fullmatch("[ACGT]+", group.bc) else None)
    barcode = barcode or _barcode(alias)
    return StatedBarcode(barcode, None if alias in ("", barcode, UNCLASSIFIED) else alias)


def _barcode(text: str) -> str | None:
    found = _BARCODE.fullmatch(text)
    return f"barcode{int(found[1]):02d}" if found else None
