"""`poremark-plan-training`: once every sample's reads are chosen, which models can be trained without a leak."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from pydantic import BaseModel

from poremark.formats.reference import TRUSTED
from poremark.formats.results import Summary, read_summary
from poremark.planning.jobs import SampleInTraining, Training
from poremark.reads.manifest import write_shared_reads
from poremark.support.outputs import atomic_folder


class TrainingJobs(BaseModel):
    """The `samples` to make chunks from, by the truth that must first be compared with those of the `tested` samples.

    `groups` has the same samples by the model that they train, and `refused` the cause for each group that gets none.
    A group that may have more rounds lists as `relabelled` its samples whose truth comes from their own reads.
    """

    tested: list[str]
    samples: dict[str, list[str]]
    groups: dict[str, list[str]]
    refused: dict[str, str]
    relabelled: dict[str, list[str]] = {}


def write_training_jobs(training_path: Path, selections: Sequence[Path], output: Path) -> None:
    """Writes `jobs.json`, and `shared.tsv` with the test reads that another sample would train on."""
    training = Training.model_validate_json(training_path.read_bytes())
    summaries = {summary["sample"]: summary for summary in map(read_summary, selections)}
    with atomic_folder(output, "plan-training", selections) as folder:
        (folder / "jobs.json").write_text(decide(training, summaries).model_dump_json(indent=1), encoding="utf-8")
        write_shared_reads([selection / "manifest.tsv" for selection in selections], folder / "shared.tsv")


def decide(training: Training, selections: Mapping[str, Summary]) -> TrainingJobs:
    """`selections` has the summary of each sample whose reads could be chosen, by the sample's name."""
    chosen = {sample.id: selections[sample.name] for sample in training.samples if sample.name in selections}
    trainable = {name for name, summary in chosen.items() if summary["train_reads"] + summary["validation_reads"]}
    obstacle = _obstacle_to_all(training, selections)
    truth_of = {s.id: _genome_of(s, chosen[s.id]) for s in training.samples if s.id in chosen}
    tested = sorted(sample.id for sample in training.samples if sample.role != "train" and sample.id in chosen)
    jobs = TrainingJobs(tested=tested, samples={}, groups={}, refused={})
    for group, members in training.groups.items():
        if obstacle or not chosen.keys() >= set(members) or trainable.isdisjoint(members):
            jobs.refused[group] = obstacle or "it has no training reads, or some could not be prepared"
            continue
        jobs.groups[group] = sorted(trainable.intersection(members))
        for sample in jobs.groups[group]:
            jobs.samples.setdefault(truth_of[sample], []).append(sample)
            if training.rounds > 1 and not _has_trusted_truth(chosen[sample]):
                jobs.relabelled.setdefault(group, []).append(sample)
    return jobs


def _genome_of(sample: SampleInTraining, selection: Summary) -> str:
    """Samples that were given one reference no longer share it once a truth is built from the reads of each."""
    return sample.truth if _has_trusted_truth(selection) else f"{sample.truth}.{sample.id}"


def _has_trusted_truth(selection: Summary) -> bool:
    return selection.get("reference", {}).get("truth", TRUSTED) == TRUSTED


def _obstacle_to_all(training: Training, selections: Mapping[str, Summary]) -> str | None:
    tested = [sample.name for sample in training.samples if sample.role != "train"]
    if lost := [name for name in tested if name not in selections]:
        return f"the test data of {', '.join(lost)} is missing, so training could not keep clear of it"
    if training.parent and all(training.parent in selections[name]["untested_models"] for name in tested):
        return f"no test sample is new to {training.parent}, so a model fine-tuned from it could not be tested"
    return None
