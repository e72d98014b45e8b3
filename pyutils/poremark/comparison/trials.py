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

    The last two fields name the best stock model that is shown to beat it, if there is one.
    """

    model: TrainedModel
    sample: str
    reads: Pair
    assemblies: Pair | None
    stock_ahead_for_reads: str | None
    stock_ahead_for_assemblies: str | None

    @property
    def outcomes(self) -> set[Outcome]:
        return {pair.outcome for pair in (self.reads, self.assemblies) if pair}

    @property
    def improves(self) -> bool:
        return Outcome.BETTER in self.outcomes and not self.outcomes & {Outcome.WORSE, Outcome.MIXED}

    @property
    def stock_ahead(self) -> str | None:
        return self.stock_ahead_for_assemblies or self.stock_ahead_for_reads

    @property
    def adopt(self) -> bool:
        return self.improves and not self.stock_ahead


def trained_models(
    reads: Sequence[ReadScores], selections: Sequence[Selection], trainings: Sequence[Training], group: str | None
) -> dict[str, TrainedModel]:
    """Those among one sample's basecallers."""
    checksums = {scores.speed.model_sha256: scores.basecaller for scores in reads if scores.speed}
    given = [GivenModel(basecaller=scores.basecaller) for scores in reads if scores.speed and scores.speed.trained]
    given += [model for selection in selections for model in selection.trained_models]
    models = {
        model.basecaller: TrainedModel(
            model.basecaller, model.parent_sha256 and checksums.get(model.parent_sha256), model.has_record
        )
        for model in given
    }
    split = any(selection.role == "both" for selection in selections)
    for training in trainings if reads else ():
        trained_on = reads[0].sample in training.funnels
        models[training.basecaller] = TrainedModel(
            name=training.basecaller,
            parent=training.parent_basecaller,
            held_out=training.has_record and (split or bool(training.funnels and not trained_on)),
            inside_group=training.is_for(reads[0].sample, group),
            training=training,
        )
    return {scores.basecaller: models[scores.basecaller] for scores in reads if scores.basecaller in models}


def try_models(
    sample: str, models: Mapping[str, TrainedModel], reads: ReadComparison, assemblies: AssemblyComparison
) -> Iterator[Trial]:
    def stock_ahead(name: str, comparison: ReadComparison | AssemblyComparison) -> str | None:
        order = comparison.ranking.order
        rivals = (other for other in order if other not in models and name in order)
        return next((other for other in rivals if comparison.pair(name, other, TAIL).outcome == Outcome.WORSE), None)

    best_stock = next((name for name in reads.ranking.order if name not in models), None)
    for name, model in models.items():
        parent = model.parent if model.parent in reads.figures and model.parent != name else best_stock
        if parent:
            both_built = {name, parent} <= assemblies.results.keys()
            built = assemblies.pair(name, parent, TAIL) if both_built else None
            ahead = stock_ahead(name, reads), stock_ahead(name, assemblies)
            yield Trial(model, sample, reads.pair(name, parent, TAIL), built, *ahead)
