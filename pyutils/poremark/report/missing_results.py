"""Why a basecaller that was tried on a sample has no place in its verdict."""

from collections.abc import Collection, Iterator

from poremark.formats.results import CONSENSUS
from poremark.formats.summaries import AssemblyScores, GivenAssemblyScores
from poremark.report.findings import ASSEMBLIES, READS
from poremark.report.study import Study
from poremark.report.wording import listed

# As `modules/score_assemblies/score_given.nf` names its stage.
_SCORING_GIVEN = "scoring your assembly"


def failed_assemblies(study: Study, sample: str) -> list[str]:
    """The basecallers with an assembly of the user's that could not be scored."""
    failures = (f for f in study.failures if f.sample == sample and (f.stage or "").startswith(_SCORING_GIVEN))
    return list(dict.fromkeys(failure.basecaller for failure in failures if failure.basecaller))


def missing_results(study: Study, sample: str, topic: str, basecallers: Collection[str]) -> Iterator[str]:
    """Cautions about those of these basecallers' results that are empty or failed."""
    compared = study.samples.get(sample)
    ranked = (compared.reads if topic == READS else compared.assemblies).ranking.order if compared else []
    lacking, unscored = set(basecallers) - set(ranked), failed_assemblies(study, sample)
    if topic == ASSEMBLIES:
        given = (scores for scores in study.of(GivenAssemblyScores, sample) if scores.basecaller in basecallers)
        if empty := [f"the {scores.kind} of {scores.basecaller}" for scores in given if not scores.scored_bases]:
            yield f"Nothing aligns to the reference in {listed(empty)}."
        if names := [name for name in unscored if name in basecallers]:
            yield f"An assembly of {listed(names)} could not be scored."
        built = (scores for scores in study.of(AssemblyScores, sample) if scores.stage == CONSENSUS)
        if names := [scores.basecaller for scores in built if scores.basecaller in lacking and not scores.scored_bases]:
            yield f"No consensus could be built from {listed(names)}."
    failed = {failure.basecaller for failure in study.failures if failure.sample == sample} - set(unscored)
    if names := sorted(lacking if None in failed else lacking & failed):
        yield f"Work failed, so there is no result for {listed(names)}."
