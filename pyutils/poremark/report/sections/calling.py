"""The programs, models and machines that made the calls."""

from collections.abc import Iterator

from poremark import __version__
from poremark.formats.call_headers import CallOrigin
from poremark.formats.results import Summary
from poremark.formats.summaries import ReadScores
from poremark.report.citations import Citations
from poremark.report.section import Section
from poremark.report.study import fields_of
from poremark.report.wording import counted, every

_RECORDED = ("tool", "version", "model", "model_sha256", "precision", "backend", "self_check", "hardware", "threads")


class Calling(Section):
    title = "Inputs"

    def methods(self, cite: Citations) -> Iterator[str]:
        study = self.study
        versions = every(result.poremark_version for result in study.results) or __version__
        nextflow = every(run.nextflow_version for run in study.runs)
        engine = f", run with Nextflow {nextflow}{cite('nextflow')}" if nextflow else ""
        samples = counted(len(study.samples), "sample")
        yield f"Basecalling accuracy was assessed on {samples} with poremark {versions}{engine}."
        if study.simulated_samples:
            yield f"The signal of {study.named(study.simulated_samples)} was simulated."
        called = {scores.basecaller: scores.speed for scores in study.call_sets() if scores.speed}
        if called:
            described = (
                f"{name} ({speed.tool} {speed.version}{', model ' + speed.model if speed.model else ''})"
                for name, speed in called.items()
            )
            yield f"Signal was basecalled with {every(described)}."
        if given := {_described(scores) for scores in study.of(ReadScores) if scores.basecaller not in called}:
            yield f"The calls of {every(given)} were supplied as files."

    def provenance(self) -> dict[str, list[Summary]]:
        planned = {basecaller.name: basecaller for run in self.study.runs for basecaller in run.basecallers}
        rows = []
        for scores in self.study.call_sets():
            if scores.speed:
                plan = planned.get(scores.basecaller)
                arguments = " ".join(plan.args) if plan and plan.args else None
                row = {"basecaller": scores.basecaller, **fields_of(scores.speed, *_RECORDED), "arguments": arguments}
                rows.append(row | fields_of(plan, "container"))
            elif scores.origin and scores.origin != CallOrigin():
                rows.append({"basecaller": scores.basecaller, **fields_of(scores.origin, "tool", "version", "model")})
        return {"basecallers": rows}


def _described(scores: ReadScores) -> str:
    """A set of imported calls, with what their own headers say made them."""
    origin = scores.origin or CallOrigin()
    tool = " ".join(filter(None, (origin.tool, origin.version)))
    stated = ", ".join(filter(None, (tool, origin.model and f"model {origin.model}")))
    return scores.basecaller + f" ({stated})" * bool(stated)
