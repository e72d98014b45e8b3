"""What a pipeline run records of itself, for the report's methods and provenance."""

import json
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel

from poremark.support.errors import reading


class PlannedSample(BaseModel):
    name: str
    role: str | None = None
    group: str | None = None


class PlannedBasecaller(BaseModel):
    name: str
    tool: str | None = None
    model: str | None = None
    args: list[str] | None = None
    container: str | None = None


class Failure(BaseModel):
    """Work that failed, or was left out. Without a basecaller, it is the whole sample's."""

    sample: str | None = None
    basecaller: str | None = None
    stage: str | None = None
    message: str | None = None


class RunRecord(BaseModel):
    """What the pipeline was asked to do, and what failed.

    `settings` has every parameter of the run, by its name on the command line.
    """

    nextflow_version: str | None = None
    settings: dict[str, Any] = {}
    samples: list[PlannedSample] = []
    basecallers: list[PlannedBasecaller] = []
    release_dates: dict[str, str] = {}
    failures: list[Failure] = []

    @classmethod
    def read(cls, path: Path) -> Self:
        """From the plan and the failures, as the pipeline hands them over."""
        with reading(path, "a run record"):
            run = json.loads(path.read_text(encoding="utf-8"))
            failures = sorted(map(Failure.model_validate, run.get("failures", [])), key=str)
            engine = {"nextflow_version": run.get("nextflow_version"), "failures": failures}
            return cls.model_validate(run["plan"] | engine)

    def renamed(self, names: dict[str, str]) -> Self:
        """With some basecallers under new names."""
        run = self.model_copy(deep=True)
        run.release_dates = {names.get(name, name): date for name, date in run.release_dates.items()}
        for basecaller in run.basecallers:
            basecaller.name = names.get(basecaller.name, basecaller.name)
        for failure in run.failures:
            failure.basecaller = names.get(failure.basecaller or "", failure.basecaller)
        return run
