"""The files that travel with a consensus: its plain counterpart, and the sites where the two strands disagree.

A list beside the consensus names them and holds checksums of all three, so that stale ones are never used.
"""

import hashlib
import json
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from poremark.formats.results import table_rows
from poremark.support.errors import reading

log = logging.getLogger(__name__)


class StrandCalls(NamedTuple):
    """What most reads of each strand have at a site, written for the forward strand, and how many of them have it.

    A call is a base, a base in lower case if it comes before the consensus's own, or `-` for none.
    """

    forward_call: str
    forward_votes: int
    forward_reads: int
    reverse_call: str
    reverse_votes: int
    reverse_reads: int


STRAND_SITE_COLUMNS = ("assembly_contig", "assembly_position", *StrandCalls._fields)


class Companions(NamedTuple):
    """The files that go with a refined consensus: the plain one, and the sites where the strands disagree.

    The strand sites are a table of `STRAND_SITE_COLUMNS`, with positions on the plain consensus, starting at 1.
    """

    plain: Path
    strand_sites: Path

    @classmethod
    def beside(cls, consensus: Path) -> "Companions":
        """The paths for a consensus's companions, which no pattern for assemblies, such as `*.fasta`, matches."""
        return cls(*(consensus.with_name(consensus.name + suffix) for suffix in (".plain", ".strand_sites.tsv")))

    def tie_to(self, consensus: Path) -> None:
        """Record the checksums that tie these files to the consensus. All three must be in one folder."""
        files = {role: {"file": path.name, "sha256": _checksum(path)} for role, path in self._asdict().items()}
        list_path(consensus).write_text(json.dumps({"sha256": _checksum(consensus), **files}, indent=1) + "\n")

    def sites(self) -> Iterator[dict[str, str]]:
        return table_rows(self.strand_sites)


def list_path(consensus: Path) -> Path:
    return consensus.with_name(f"{consensus.name}.companions.json")


def find_companions(consensus: Path) -> Companions | None:
    """The files that were made with exactly this consensus, if they are still beside it and unchanged."""
    path = list_path(consensus)
    if not path.is_file():
        return None
    with reading(path, "JSON"):
        listed = json.loads(path.read_text())
        found = {path.with_name(listed[role]["file"]): listed[role]["sha256"] for role in Companions._fields}
        expected = {consensus: listed["sha256"], **found}
    if all(file.is_file() and _checksum(file) == checksum for file, checksum in expected.items()):
        return Companions(*found)
    log.warning(f"{path}: the files that it lists have changed, so no plain consensus is scored.")
    return None


def _checksum(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()
