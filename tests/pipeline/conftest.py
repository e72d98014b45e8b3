import csv
import os
from dataclasses import dataclass
from pathlib import Path

import pytest

from helpers import ROOT, attempt, table


@dataclass
class Run:
    status: int
    log: str
    results: Path
    tasks: list

    @property
    def rows(self):
        """summary.tsv, by sample and basecaller."""
        return {(row["sample"], row["basecaller"]): row for row in table(self.results / "summary.tsv")}

    @property
    def executed(self):
        """The names of the tasks that did not come from the cache."""
        return [task["name"] for task in self.tasks if task["status"] != "CACHED"]

    def only(self, pattern):
        (path,) = self.results.glob(pattern)
        return path


@pytest.fixture(scope="session")
def pipeline():
    """Runs the pipeline with `folder` as the launch folder. Unless `succeeds` is None, checks the exit status.

    POREMARK_TEST_NEXTFLOW names another release of Nextflow to use.
    """

    def launch(folder, *arguments, succeeds=True, engine="nextflow", env=None):
        engine = os.environ.get("POREMARK_TEST_NEXTFLOW", engine)
        result = attempt(engine, "run", ROOT, *arguments, cwd=folder, env=os.environ | (env or {}))
        log = result.stdout + result.stderr
        assert "executor >" not in log, "a log should get plain lines, not the table that a terminal gets"
        assert succeeds is None or (result.returncode == 0) == succeeds, log
        traces = sorted(Path(folder).glob("results/pipeline_info/execution_trace_*.tsv"))
        tasks = list(csv.DictReader(traces[-1].read_text().splitlines(), delimiter="\t")) if traces else []
        return Run(result.returncode, log, Path(folder) / "results", tasks)

    return launch
