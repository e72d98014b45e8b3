"""Where the reader of a report finds a result's own files."""

import os
from dataclasses import dataclass
from pathlib import Path, PurePath

from poremark.formats.results import CONSENSUS, PLAIN
from poremark.formats.summaries import AssemblyScores, GivenAssemblyScores, Training
from poremark.support.naming import identifier


@dataclass(frozen=True)
class Locations:
    """Paths from the `folder` of the report. The pipeline hands over `staged` copies, and publishes them elsewhere."""

    folder: Path
    staged: bool

    def of(self, result: AssemblyScores | Training) -> PurePath:
        return _published(result) if self.staged else PurePath(os.path.relpath(result.folder, self.folder))


def _published(result: AssemblyScores | Training) -> PurePath:
    """As in `conf/publishing.config`."""
    name = identifier(result.published_as or result.basecaller)
    if isinstance(result, Training):
        return PurePath("models", name)
    if isinstance(result, GivenAssemblyScores):
        return PurePath("consensus", identifier(result.sample), name, "assemblies", identifier(result.stage))
    stage = f"{CONSENSUS}_errors/{PLAIN}" if result.stage == PLAIN else f"{result.stage}_errors"
    return PurePath("consensus", identifier(result.sample), name, stage)
