"""Whether to adopt a trained model."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from poremark.comparison.assemblies import AssemblyComparison
from poremark.comparison.pairs import Outcome, Pair
from poremark.comparison.reads import ReadComparison
from poremark.formats.summaries import GivenModel, ReadScores, Selection, Training
from poremark.scoring.statistics import TAIL


@dataclass(frozen=True)
class TrainedModel:
    """A model as one sample sees it. `training` is None if it was trained before these runs.

    `held_out` is true if the model is known not to have seen the reads that it is scored on.
    """

    name: str
    parent: str | None
    held_out: bool
    inside_group: bool = False
    training: Training | None = None


@dataclass(frozen=True)
class Trial:
    """A trained model against its parent on one sample; against the best stock model if the parent was not scored.

    The `ahead` fields name the best other model that is shown to beat it, if there is one. The user's own assemblies
    may hold sequence that it was trained on, so their pair is here as `given_loss` only if it tells against the model.
    """

    model: TrainedModel
    sample: str
    reads: Pair
    assemblies: Pair | None
    ahead_for_reads: str | None
    ahead_for_assemblies: str | None
    given_loss: Pair | None

    @property
    def outcomes(self) -> set[Outcome]:
        return {pair.outcome for pair in (self.reads, self.assemblies, self.given_loss) if pair}

    @property
    def improves(self) -> bool:
        return Outcome.BETTER in self.outcomes and not self.outcomes & {Outcome.WORSE, Outcome.MIXED}

    @property
    def ahead(self) -> str | None:
        return self.ahead_for_assemblies or self.ahead_for_reads

    @property
    def adopt(self) -> bool:
        return self.improves and not self.ahead


def trained_models(
    reads: Sequence[ReadScores], selections: Sequence[Selection], trainings: Sequence[Training], group: str | None
) -> dict[str, TrainedModel]:
    """Those among one sample's basecallers."""
    by_checksum = {scores.speed.model_sha256: scores.basecaller for scores in reads if scores.speed}
    listed = [model for selection in selections for model in selection.trained_models]
    # Of two that share a name, the one without a record stands for both.
    given = {model.basecaller: model for model in sorted(listed, key=lambda model: not model.has_record)}
    trained_here = {training.basecaller: training for training in trainings}
    split = any(selection.role == "both" for selection in selections)
    models = {}
    for scores in reads:
        name, earlier, training = scores.basecaller, given.get(scores.basecaller), trained_here.get(scores.basecaller)
        if training and (scores.speed and scores.speed.model_sha256) in (None, training.model_sha256):
            held_out = earlier.has_record if earlier else _kept_clear(training, scores.sample, split, given)
            # Where no step chose the reads, a sample's name alone does not show that they are new to the model.
            held_out &= bool(selections) or not scores.trained
            inside = training.is_for(scores.sample, group)
            models[name] = TrainedModel(name, training.parent_basecaller, held_out, inside, training)
        elif earlier:
            parent = by_checksum.get(earlier.parent_sha256) if earlier.parent_sha256 else None
            models[name] = TrainedModel(name, parent, earlier.has_record)
        elif training or scores.trained or (scores.speed and scores.speed.trained):
            models[name] = TrainedModel(name, None, held_out=False)
    return models


def _kept_clear(training: Training, sample: str, split: bool, given: Mapping[str, GivenModel]) -> bool:
    """Whether the sample's test reads are known to be new to a model of this run, and to its ancestors."""
    if training.has_trained_parent:
        parent = given.get(training.parent_basecaller or training.ancestors[0])
        if not (parent and parent.has_record):
            return False
    return training.has_record and (split or bool(training.funnels and sample not in training.funnels))


def try_models(
    sample: str,
    models: Mapping[str, TrainedModel],
    reads: ReadComparison,
    built: AssemblyComparison,
    deciding: AssemblyComparison,
) -> Iterator[Trial]:
    """`deciding` is `built` again, unless the user's own assemblies give the sample's verdict."""
    unproven = {name for name, model in models.items() if not model.held_out}

    def best_ahead(name: str, comparison: ReadComparison | AssemblyComparison) -> str | None:
        order = comparison.ranking.order
        rivals = (other for other in order if name in order and other != name and other not in unproven)
        return next((other for other in rivals if comparison.pair(name, other, TAIL).outcome == Outcome.WORSE), None)

    best_stock = next((name for name in reads.ranking.order if name not in models), None)
    for name, model in models.items():
        parent = model.parent if model.parent in reads.figures and model.parent != name else best_stock
        if parent:
            own, given = (
                each.pair(name, parent, TAIL) if {name, parent} <= each.results.keys() else None
                for each in (built, deciding)
            )
            is_loss = given and deciding is not built and given.outcome in (Outcome.WORSE, Outcome.MIXED)
            ahead = best_ahead(name, reads), best_ahead(name, built) or best_ahead(name, deciding)
            yield Trial(model, sample, reads.pair(name, parent, TAIL), own, *ahead, given if is_loss else None)
