"""Whether to train a model, and once one is trained, whether to adopt it."""

import shlex
from collections.abc import Iterable, Iterator

from poremark.comparison.pairs import Outcome
from poremark.comparison.sample import SampleComparison
from poremark.comparison.trials import TrainedModel, Trial
from poremark.formats.results import CONSENSUS
from poremark.formats.summaries import AssemblyScores, ReadScores, Training
from poremark.report import wording
from poremark.report.findings import ASSEMBLIES, BAD, GOOD, READS, TRAINING, Finding
from poremark.report.section import Section
from poremark.report.sections.assemblies import compared_assemblies
from poremark.report.sections.errors import motifs_of
from poremark.report.sections.reads import compared_reads
from poremark.report.study import Study
from poremark.report.wording import listed, share

_MIN_ENRICHMENT, _MIN_MOTIF_ERRORS, _MIN_MOTIF_SHARE = 3, 10, 0.2
# Reads confirm the errors of a consensus at a motif from this enrichment. Unmodified DNA stays below it.
MIN_CONFIRMING_ENRICHMENT = 2.0
_ENOUGH_FOR_MOTIFS = 1_000_000
_CONSENSUS_FAILED = "This rests on reads alone: a consensus failed, so the model could still be worse for assemblies."


class Adoption(Section):
    title = TRAINING

    def findings(self, sample: SampleComparison) -> list[Finding]:
        """Of the sample's own group's model if it has one; else of the trained model that does best on it."""
        study, order, models = self.study, sample.reads.ranking.order, self.study.of(Training)
        withheld = [model for model in models if not model.exported]
        own_withheld = [model for model in withheld if model.is_for(sample.name, study.groups.get(sample.name))]
        own = [trial for trial in sample.trials if trial.model.inside_group]
        best = sorted(sample.trials, key=lambda trial: (not trial.adopt, order.index(trial.model.name)))[:1]
        found = [_adoption(study, sample, trial) for trial in own or best]
        found += map(_withheld, own_withheld or ([] if found else withheld[:1]))
        if found:
            return found
        if not models and (causes := [failure.message for failure in study.failures if failure.stage == "training"]):
            return [Finding(TRAINING, "Training failed", list(dict.fromkeys(filter(None, causes))), tone=BAD)]
        if order and order[0] not in sample.trained:
            return [_outlook(sample, sample.reads.reads.results[order[0]])]
        return []

    def cautions(self, sample: SampleComparison, topic: str) -> Iterator[str]:
        ranked = {READS: sample.reads.ranking.order, ASSEMBLIES: sample.assemblies.ranking.order}.get(topic, [])
        return _about_holding_out(model for name, model in sample.trained.items() if name in ranked)


def _about_holding_out(models: Iterable[TrainedModel]) -> Iterator[str]:
    for model in models:
        if model.held_out:
            continue
        if model.training and model.training.has_record:
            yield f"{model.name} may have been trained on these reads: no result here shows that they were held out."
        else:
            yield (
                f"{model.name} is a trained model, but no full record of what it saw came with it, so holding out "
                "cannot be checked. If it saw these reads or this genome, it looks better than it is."
            )


def _withheld(model: Training) -> Finding:
    sentences = [f"Training did not improve on the validation reads, so {model.basecaller} was not saved."]
    sentences += [model.advice] if model.advice else []
    kept = (model.parent_basecaller or model.ancestors[0]) if model.has_trained_parent else "the stock model"
    return Finding(TRAINING, f"Keep {kept}: training did not help", sentences, choice=model.parent_basecaller)


def _outlook(sample: SampleComparison, reads: ReadScores) -> Finding:
    evidence = []
    if motifs := motifs_of(reads):
        evidence.append(f"The reads of {reads.basecaller} go wrong more often at {listed(motifs, 3)}.")
    if assembly := sample.consensus.results.get(reads.basecaller):
        evidence += _motif_in_consensus(assembly, reads)
    if evidence:
        advice = "Errors tied to a motif are what training removes best; run again with --train."
        return Finding(TRAINING, "Training is likely to help", [*evidence, advice], tone=GOOD)
    if reads.scored_bases < _ENOUGH_FOR_MOTIFS:
        sentence = (
            "Training helps most where errors gather at a methylated motif. Finding one takes about "
            f"{wording.bases(_ENOUGH_FOR_MOTIFS)} of aligned reads, and there are {wording.bases(reads.scored_bases)}."
        )
        return Finding(TRAINING, "Too few reads to judge training", [sentence])
    sentences = [
        f"No motif stands out in the errors of {reads.basecaller}.",
        "Training can still bring a general gain, which only a run with --train can measure.",
    ]
    return Finding(TRAINING, "No particular sign that training would help", sentences)


def _motif_in_consensus(assembly: AssemblyScores, reads: ReadScores) -> Iterator[str]:
    """Real differences from the reference gather at motifs too. Only the reads can tell those from errors."""
    enriched = {
        name: enrichment
        for name, enrichment in assembly.motif_enrichment.items()
        if enrichment >= _MIN_ENRICHMENT
        and assembly.errors_by_motif[name].errors >= max(_MIN_MOTIF_ERRORS, _MIN_MOTIF_SHARE * assembly.small_errors)
        and (reads.motif_enrichment.get(name) or 0) >= MIN_CONFIRMING_ENRICHMENT
    }
    if enriched:
        name = max(enriched, key=enriched.__getitem__)
        yield (
            f"{share(assembly.errors_by_motif[name].errors / assembly.small_errors)} of the consensus errors of "
            f"{reads.basecaller} are at {name} sites, {enriched[name]:.0f} times their share of the genome."
        )


def _adoption(study: Study, sample: SampleComparison, trial: Trial) -> Finding:
    model, parent = trial.model, trial.reads.second
    finding, relation = _decide(sample, trial), "its parent" if parent == model.parent else "the best stock model"
    finding.sentences[:0] = [
        f"{model.name} is compared with {relation}, {parent}.",
        *compared_reads(sample.reads, trial.reads, "held-out read" if model.held_out else "read")[:-1],
        *(compared_assemblies(sample.built, trial.assemblies) if trial.assemblies else ()),
        *(compared_assemblies(sample.assemblies, trial.given_loss) if trial.given_loss else ()),
        *_dcm_change(sample, trial),
        *["This sample is outside its training group."] * bool(model.training and not model.inside_group),
    ]
    if model.training and model.training.advice and not trial.adopt:
        finding.sentences.append(model.training.advice)
    finding.cautions += _about_holding_out([model])
    finding.cautions += [_CONSENSUS_FAILED] * _consensus_failed(study, trial)
    if trial.adopt and model.training:
        _add_use(finding, study, model.training, sample.name)
    return finding


def _decide(sample: SampleComparison, trial: Trial) -> Finding:
    name, parent = trial.model.name, trial.reads.second
    if trial.adopt:
        trade_off = wording.trade_off(trial.reads)
        headline = f"Adopt {name}" + (f": {trade_off}" if trade_off else "")
        return Finding(TRAINING, headline, [], choice=name, tone=GOOD, trade_off=trade_off)
    if trial.ahead and trial.ahead != parent:
        sentence = f"{trial.ahead} beats {name} for {'assemblies' if trial.ahead_for_assemblies else 'reads'}."
        headline = (
            f"Prefer {trial.ahead} to {name}"
            if trial.ahead in sample.trained
            else f"Keep the stock model {trial.ahead}"
        )
        return Finding(TRAINING, headline, [sentence], choice=trial.ahead)
    keep = f"Keep {parent}" if parent in sample.trained else "Keep the stock model"
    if Outcome.WORSE in trial.outcomes:
        purpose = "reads" if trial.reads.outcome == Outcome.WORSE else "assemblies"
        where = f" for {purpose}" * (Outcome.BETTER in trial.outcomes)
        return Finding(TRAINING, f"{keep}: {name} is worse{where}", [], choice=parent, tone=BAD)
    if Outcome.MIXED in trial.outcomes:
        return Finding(TRAINING, f"No clear winner between {name} and {parent}", [])
    if trial.reads.outcome == Outcome.EQUIVALENT:
        return Finding(TRAINING, f"{name} is equivalent to {parent}" + " for reads" * (len(trial.outcomes) > 1), [])
    return Finding(TRAINING, f"Too little data to tell whether to adopt {name}", [])


def _consensus_failed(study: Study, trial: Trial) -> bool:
    compared = (trial.reads.first, trial.reads.second)
    return not trial.assemblies and any(
        failure.sample == trial.sample and failure.basecaller in compared and CONSENSUS in (failure.stage or "")
        for failure in study.failures
    )


def _dcm_change(sample: SampleComparison, trial: Trial) -> list[str]:
    if not trial.assemblies:
        return []
    names = trial.assemblies.first, trial.assemblies.second
    after, before = (sample.built.results[name].small_errors_by_class["dcm"] for name in names)
    return [f"Errors at Dcm sites go from {before:,} to {after:,}."] * (max(before, after) >= _MIN_MOTIF_ERRORS)


def _add_use(finding: Finding, study: Study, model: Training, sample: str) -> None:
    if model.dorado_objections:
        finding.cautions.append(f"Dorado would not run it as poremark does: {'; '.join(model.dorado_objections)}.")
    folder = shlex.quote(str(study.locations.of(model) / "model"))
    finding.command = (
        f"poremark-basecall {folder} pod5/ -o calls.bam"
        if model.dorado_objections
        else f"dorado basecaller {folder} pod5/ > calls.bam"
    )
    if sample in study.simulated_samples:
        finding.cautions.append("This model knows only the simulated pore.")
    elif model.needs_dorado_0_9 and not model.dorado_objections:
        finding.cautions.append("Use Dorado 0.9.6 or earlier: later releases dropped this chemistry.")
