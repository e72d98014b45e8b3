"""Comparing assemblies against a truth that was made from the same reads.

Errors count only where the reads settle the truth. Two assemblies may also differ at sites that they leave open, and
either may be the wrong one there. A verdict must hold whichever it is, so it owes nothing to how the truth guessed.
"""

from dataclasses import replace

import numpy as np

from poremark.comparison.pairs import Counts
from poremark.formats.results import PLAIN
from poremark.formats.summaries import AssemblyScores
from poremark.formats.truth import SETTLED, SampleTruth, TruthSite
from poremark.scoring.statistics import Values


class OpenSites:
    """The sites that a sample's truth does not settle."""

    def __init__(self, truth: SampleTruth) -> None:
        self._witnesses = set(truth.basecallers)
        self._sites = [site for site in truth.sites() if site.status != SETTLED]

    def between(self, first: AssemblyScores, second: AssemblyScores) -> list[TruthSite]:
        """Those at which the two may differ. The truth knows this of plain consensuses; any other may differ at all."""
        if all(result.stage == PLAIN and result.basecaller in self._witnesses for result in (first, second)):
            names = {first.basecaller, second.basecaller}
            return [site for site in self._sites if len(names.intersection(site.basecallers)) == 1]
        return self._sites


def allowing_for(open_errors: Values, counts: Counts) -> Counts:
    """Counts whose intervals reach from all these errors being the first's to all being the second's."""
    if not open_errors.any():
        return counts
    against_first, against_second = (counts.errors + np.outer(whose, open_errors) for whose in np.eye(2))
    return replace(counts, uncorrected=Counts(against_first, counts.bases, Counts(against_second, counts.bases)))
