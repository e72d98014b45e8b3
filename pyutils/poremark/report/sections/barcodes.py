"""How the reads were divided among barcodes."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import pandas as pd

from poremark.formats.barcode_tags import UNCLASSIFIED
from poremark.formats.step_summaries import BarcodeCounts
from poremark.formats.summaries import Selection
from poremark.report.citations import Citations
from poremark.report.figures import Bars, Figure, Measure
from poremark.report.section import Section, Tables
from poremark.report.study import Study
from poremark.report.wording import counted


class Barcodes(Section):
    title = "Inputs"

    def tables(self) -> Tables:
        runs = _counts_by_run(self.study).items()
        rows = ({"run": run, "barcode": name, "reads": counts[name]} for run, counts in runs for name in sorted(counts))
        return {"barcodes": pd.DataFrame(rows)}

    def figures(self) -> list[Figure]:
        in_part = any(selection.drawn and selection.drawn.estimated for selection in self.study.of(Selection))
        return [
            Bars(
                id="barcodes",
                title="Reads by barcode",
                guide="Reads under a barcode that you did not use show how often one is misassigned."
                + " Only the part of the run that was searched is counted." * in_part,
                table="barcodes",
                overall=True,
                series="run",
                rows="barcode",
                x=Measure("reads", "Reads", "count"),
            )
        ]

    def methods(self, cite: Citations) -> Iterator[str]:
        if counts := sum(_counts_by_run(self.study).values(), Counter[str]()):
            ends = ", with a barcode required at both ends" * any(self.study.setting("barcode_both_ends"))
            yield (
                f"Reads were demultiplexed once, by matching barcodes in one basecaller's untrimmed calls{ends}, and "
                f"that assignment was used for every basecaller; {counts[UNCLASSIFIED]:,} of "
                f"{counted(counts.total(), 'read')} stayed unclassified."
            )


def _counts_by_run(study: Study) -> dict[str, Counter[str]]:
    # Separate runs of the pipeline may have cut the same signal into different shards; each gives a whole count.
    totals: dict[tuple[str, object], Counter[str]] = defaultdict(Counter)
    for shard in study.of(BarcodeCounts):
        totals[shard.run, shard.run_folder if len(study.runs) > 1 else None].update(shard.counts)
    fullest = {run: counts for (run, _), counts in sorted(totals.items(), key=lambda item: item[1].total())}
    return dict(sorted(fullest.items()))
