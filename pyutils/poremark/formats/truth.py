"""The result of `poremark-truth`: which kind of truth a sample has, and the sites where its reads cast doubt."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel

from poremark.formats.reference import TRUSTED, TruthKind
from poremark.formats.results import table_rows, write_table
from poremark.formats.summaries import ReferenceFacts, StoredResult

SAMPLE_TRUTH = "sample_truth"
SITES_FILE = "sites.tsv"
SETTLED = "settled"
_TELLING_SHORTFALL = 5e-4
TRUTH_SOURCES: dict[TruthKind, str] = {
    "trusted": "a trusted genome",
    "relative": "the consensus of its own reads, placed by the genome of another strain",
    "own": "the consensus of its own reads, placed by an assembly of them",
    "assembled": "an assembly of its own reads",
}


class TruthFacts(BaseModel):
    """How a sample's truth was made or checked.

    `truth` is the kind that the sample is scored on. It differs from `declared` if the reads refuted the reference.
    `examined_bases` had enough reads on both strands. `half_disagreements` counts, for each basecaller, the sites where
    the plain consensuses of two halves of its reads differ. `identity_shortfall` is how far a read's identity is too
    low on average, because the reference's bases stand where the reads could not correct them.
    """

    sample: str
    truth: TruthKind
    declared: TruthKind
    basecallers: list[str]
    reference: ReferenceFacts
    assembler: str | None = None
    median_depth: float = 0
    examined_bases: int = 0
    unsettled_sites: int = 0
    unsettled_bases: int = 0
    half_disagreements: dict[str, int] = {}
    identity_shortfall: float = 0
    # What the reads showed about a reference that was declared trusted.
    strain_differences: int = 0
    carries_errors_of: str | None = None

    @property
    def understatement(self) -> str | None:
        """The shortfall as a sentence, if it is large enough to show in an identity."""
        if self.identity_shortfall < _TELLING_SHORTFALL:
            return None
        return (
            f"The reads of {self.sample} show that its reference is another sequence, but could not correct all of it. "
            f"Median and mean identities are therefore too low, by about {self.identity_shortfall:.2%}."
        )

    @property
    def objection(self) -> str | None:
        """What the reads showed to be wrong with a trusted reference, if that made the truth their own."""
        if self.declared != TRUSTED or self.truth == TRUSTED:
            return None
        if self.truth == "relative":
            return "it is of another strain"
        return f"it carries the systematic errors of {self.carries_errors_of or 'a basecaller'}"

    def description(self) -> str:
        """Where the truth came from and what it leaves out, in full sentences."""
        if self.truth == TRUSTED:
            differing = f" The sample differs from it at {self.unsettled_sites:,} sites, which are left out."
            return f"The truth of {self.sample} is its reference." + differing * bool(self.unsettled_sites)
        refuted = f"The reference of {self.sample} was not trusted, because the reads show that {self.objection}. "
        return refuted * bool(self.objection) + (
            f"The truth of {self.sample} is {TRUTH_SOURCES[self.truth]}, at a depth of {self.median_depth:.0f}x. "
            f"It has {self.reference.bases:,} bases, of which {self.unsettled_bases:,} are unsettled and left out."
        )


class TruthSite(NamedTuple):
    """A stretch of the truth, as in BED, for which some reads suggest an `alternative` to its `bases`.

    `status` is `settled` or says why not. `evidence` is the natural logarithm of the odds on the truth. The plain
    consensus of each of the `basecallers` has the alternative, which would count as so many `errors`.
    """

    contig: str
    start: int
    end: int
    status: str
    bases: str
    alternative: str
    errors: int
    evidence: float
    basecallers: list[str]


def write_sites(sites: Iterable[TruthSite], folder: Path) -> None:
    write_table(folder / SITES_FILE, TruthSite._fields, ((*site[:-1], json.dumps(site.basecallers)) for site in sites))


class SampleTruth(StoredResult, TruthFacts):
    def sites(self) -> Iterator[TruthSite]:
        for row in table_rows(self.folder / SITES_FILE):
            numbers = {name: int(row[name]) for name in ("start", "end", "errors")}
            others = {"evidence": float(row["evidence"]), "basecallers": json.loads(row["basecallers"])}
            yield TruthSite(**(row | numbers | others))  # type: ignore[arg-type]
