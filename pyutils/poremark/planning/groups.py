"""The models that a run trains: one for each group of samples that has a training sample."""

from collections.abc import Sequence

from poremark.planning.jobs import Basecaller, Group, Sample, SampleInTraining, Training
from poremark.planning.problems import Problems
from poremark.planning.settings import Settings, command_line
from poremark.planning.study import Study
from poremark.support.naming import identifier


def plan_groups(
    settings: Settings, study: Study, samples: Sequence[Sample], parent: Basecaller | None, problems: Problems
) -> list[Group]:
    if not settings.train:
        return []
    groups: dict[str | None, Group] = {}
    for sample in samples:
        if sample.role != "test":
            name = f"trained_{sample.group}" if sample.group else "trained"
            options = command_line(name=name, group=sample.group, parent_basecaller=parent and parent.name)
            group = groups.setdefault(sample.group, Group(id=identifier(name), name=name, samples=[], options=options))
            group.samples.append(sample.id)
    if not groups:
        problems.add_mismatch("--train", "no sample with signal has the role train or both")
    elif not any(sample.source and sample.role != "train" for sample in samples):
        problems.add_mismatch("--train", "no test sample has signal, so the trained model could not be scored")
    trained = {group.name.casefold() for group in groups.values()}
    for row, origin in study.named_rows:
        if row.name.casefold() in trained:
            problems.add(origin.at("name"), "the model that this run trains will have that name")
    return list(groups.values())


def plan_training(
    settings: Settings, samples: Sequence[Sample], groups: Sequence[Group], parent: Basecaller | None
) -> Training | None:
    if not (groups and parent):
        return None
    return Training(
        parent=None if settings.train_size else parent.name,
        samples=[SampleInTraining.model_validate(sample, from_attributes=True) for sample in samples if sample.source],
        groups={group.id: group.samples for group in groups},
        rounds=settings.train_rounds,
    )
