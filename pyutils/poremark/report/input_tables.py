"""The data behind the figures about training, and about the reads and truth that went in."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import pandas as pd

from poremark.formats.results import Summary
from poremark.report.study import Result, Study, stacked

_TRUTH_FIELDS = ("contigs", "circular_contigs", "bases", "longest", "n50")


def input_tables(study: Study) -> dict[str, pd.DataFrame]:
    models = study.of("training")
    return {
        "training_curves": stacked(models, "training").drop(columns="sample", errors="ignore"),
        "calibration": stacked(models, "calibration").drop(columns="sample", errors="ignore"),
        "read_funnel": pd.DataFrame(_read_funnel(study)),
        "training_read_funnel": pd.DataFrame(
            row for model in models for row in _training_funnel(study, model, "reads")
        ),
        "chunk_funnel": pd.DataFrame(row for model in models for row in _training_funnel(study, model, "chunks")),
        "barcodes": pd.DataFrame(_barcodes(study)),
        "truth": pd.DataFrame(_truths(study)),
    }


def _read_funnel(study: Study) -> Iterator[Summary]:
    seen: Counter[str] = Counter()
    for result in study.of("selection"):
        summary = result.summary
        seen[result.sample] += 1
        name = result.sample + f" (selection {seen[result.sample]})" * (seen[result.sample] > 1)
        fates = {fate: summary[f"{fate}_reads"] for fate in ("test", "train", "validation")}
        fates |= {f"removed: {rule}": count for rule, count in summary["removed"].items()}
        yield from ({"sample": name, "fate": fate, "reads": count} for fate, count in fates.items() if count)


def _training_funnel(study: Study, model: Result, unit: str) -> Iterator[Summary]:
    for sample, funnel in model.summary["funnels"].items():
        removed = funnel[f"removed_{unit}"]
        if unit == "reads":
            fates = {"cut into chunks": funnel["reads"] - sum(removed.values())}
        else:
            fates = {"train": funnel["training_chunks"], "validation": funnel["validation_chunks"]}
        fates |= {f"removed: {rule}": count for rule, count in removed.items()}
        label = f"{sample} → {model.basecaller}" if len(study.trainings) > 1 else sample
        source = {"sample": sample, "basecaller": model.basecaller, "source": label}
        yield from ({**source, "fate": fate, unit: count} for fate, count in fates.items() if count)


def _barcodes(study: Study) -> Iterator[Summary]:
    # Separate runs of the pipeline may have cut the same signal into different shards; each gives a whole count.
    totals: dict[tuple[str, object], Counter[str]] = defaultdict(Counter)
    for result in study.of("barcodes"):
        totals[result.summary["run"], result.run if len(study.runs) > 1 else None].update(result.summary["counts"])
    fullest = {run: counts for (run, _), counts in sorted(totals.items(), key=lambda item: item[1].total())}
    for run, counts in sorted(fullest.items()):
        yield from ({"run": run, "barcode": barcode, "reads": counts[barcode]} for barcode in sorted(counts))


def _truths(study: Study) -> Iterator[Summary]:
    assembled = {sample: result.summary for result in study.of("truth") for sample in result.summary["samples"]}
    references = {
        result.sample: result.summary["reference"] for result in study.results if "reference" in result.summary
    }
    for sample in sorted((references.keys() | assembled.keys()) - {""}):
        reference, made = references.get(sample, {}), assembled.get(sample)
        yield {
            "sample": sample,
            "source": f"assembled with {made['assembler']} {made['version']}" if made else reference["file"],
            **{field: (reference or made or {}).get(field) for field in _TRUTH_FIELDS},
            "sha256": reference.get("sha256"),
        }
