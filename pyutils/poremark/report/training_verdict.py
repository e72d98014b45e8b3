"""Whether to train a model, and once one is trained, whether to adopt it."""

from pathlib import PurePosixPath

from poremark.comparison.pairs import Outcome
from poremark.comparison.sample import SampleComparison
from poremark.comparison.trials import Trial
from poremark.formats.results import CONSENSUS
from poremark.formats.summaries import ReadScores, Training
from poremark.report import cautions, wording
from poremark.report.assembly_tables import motif_rows
from poremark.report.assembly_verdict import compared_assemblies
from poremark.report.error_verdict import motifs_of
from poremark.report.figures import Tables
from poremark.report.findings import BAD, GOOD, TRAINING, Finding
from poremark.report.read_verdict import compared_reads
from poremark.report.study import Study
from poremark.report.wording import listed, share
from poremark.support.naming import identifier

_MIN_ENRICHMENT, _MIN_MOTIF_ERRORS, _MIN_MOTIF_SHARE = 3, 10, 0.2
# Reads confirm the errors of a consensus at a motif from this enrichment. Unmodified DNA stays below it.
MIN_CONFIRMING_ENRICHMENT = 2.0
_ENOUGH_FOR_MOTIFS = 1_000_000
_CONSENSUS_FAILED = "This rests on reads alone: a consensus failed, so the model could still be worse for assemblies."


def training_findings(study: Study, sample: SampleComparison, tables: Tables) -> list[Finding]:
    """Of the sample's own group's model if it has one; else of the trained model that does best on it."""
    order = sample.reads.ranking.order
    withheld = [model for model in study.trainings if not model.exported]
    own_withheld = [model for model in withheld if model.is_for(sample.name, study.groups.get(sample.name))]
    own = [trial for trial in sample.trials if trial.model.inside_group]
    best = sorted(sample.trials, key=lambda trial: (not trial.adopt, order.index(trial.model.name)))[:1]
    found = [_adoption(study, sample, trial) for trial in own or best]
    found += map(_withheld, own_withheld or ([] if found else withheld[:1]))
    if found:
        return found
    if not study.trainings and (causes := [row["message"] for row in study.failures if row["stage"] == "training"]):
        return [Finding(TRAINING, "Training failed", list(dict.fromkeys(filter(None, causes))), tone=BAD)]
    if order and order[0] not in sample.trained:
        return [_outlook(study, sample.reads.reads.results[order[0]], tables)]
    return []


def _withheld(model: Training) -> Finding:
    sentences = [f"Training did not improve on the validation reads, so {model.basecaller} was not saved."]
    sentences += [model.advice] if model.advice else []
    kept = (model.parent_basecaller or model.ancestors[0]) if model.has_trained_parent else "the stock model"
    return Finding(TRAINING, f"Keep {kept}: training did not help", sentences, choice=model.parent_basecaller)


def _outlook(study: Study, reads: ReadScores, tables: Tables) -> Finding:
    evidence = []
    if motifs := motifs_of(reads.sample, reads.basecaller, tables):
        evidence.append(f"The reads of {reads.basecaller} go wrong more often at {listed(motifs, 3)}.")
    for assembly in study.assemblies(reads.sample):
        errors = assembly.summary["errors"]
        # Real differences from the reference gather at motifs too. Only the reads can tell those from errors.
        enriched = [
            row
            for row in motif_rows(assembly)
            if row["enrichment"] >= _MIN_ENRICHMENT
            and row["errors"] >= max(_MIN_MOTIF_ERRORS, _MIN_MOTIF_SHARE * errors)
            and (reads.motif_enrichment.get(row["name"]) or 0) >= MIN_CONFIRMING_ENRICHMENT
        ]
        if enriched and assembly.basecaller == reads.basecaller:
            row = max(enriched, key=lambda row: row["enrichment"])
            evidence.append(
                f"{share(row['errors'] / errors)} of the consensus errors of {reads.basecaller} are at {row['name']} "
                f"sites, {row['enrichment']:.0f} times their share of the genome."
            )
    if evidence:
        advice = "Errors tied to a motif are what training removes best; run again with --train."
        return Finding(TRAINING, "Training is likely to help", [*evidence, advice], tone=GOOD)
    if reads.scored_bases < _ENOUGH_FOR_MOTIFS:
        sentence = f"Only {wording.bases(reads.scored_bases)} of reads align, which is too little to rule out a motif."
        return Finding(TRAINING, "Too few reads to judge training", [sentence])
    sentences = [
        f"No motif stands out in the errors of {reads.basecaller}.",
        "Training can still bring a general gain, which only a run with --train can measure.",
    ]
    return Finding(TRAINING, "No particular sign that training would help", sentences)


def _adoption(study: Study, sample: SampleComparison, trial: Trial) -> Finding:
    model, parent = trial.model, trial.reads.second
    finding, relation = _decide(sample, trial), "its parent" if parent == model.parent else "the best stock model"
    finding.sentences[:0] = [
        f"{model.name} is compared with {relation}, {parent}.",
        *compared_reads(sample.reads, trial.reads, "held-out read" if model.held_out else "read")[:-1],
        *(compared_assemblies(sample, trial.assemblies) if trial.assemblies else ()),
        *_dcm_change(sample, trial),
        *["This sample is outside its training group."] * bool(model.training and not model.inside_group),
    ]
    if model.training and model.training.advice and not trial.adopt:
        finding.sentences.append(model.training.advice)
    finding.cautions += cautions.about_holding_out([model])
    finding.cautions += [_CONSENSUS_FAILED] * _consensus_failed(study, trial)
    if trial.adopt and model.training:
        _add_use(finding, study, trial)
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
        row["sample"] == trial.sample and row["basecaller"] in compared and CONSENSUS in (row["stage"] or "")
        for row in study.failures
    )


def _dcm_change(sample: SampleComparison, trial: Trial) -> list[str]:
    if not trial.assemblies:
        return []
    names = trial.assemblies.first, trial.assemblies.second
    after, before = (sample.assemblies.results[name].small_errors_by_class["dcm"] for name in names)
    return [f"Errors at Dcm sites go from {before:,} to {after:,}."] * (max(before, after) >= _MIN_MOTIF_ERRORS)


def _add_use(finding: Finding, study: Study, trial: Trial) -> None:
    summary = study.one("training", "", trial.model.name).summary
    if summary["dorado_objections"]:
        finding.cautions.append(f"Dorado would not run it as poremark does: {'; '.join(summary['dorado_objections'])}.")
    folder = PurePosixPath("models", identifier(summary.get("published_as", trial.model.name)), "model")
    finding.command = (
        f"poremark-basecall {folder} pod5/ -o calls.bam"
        if summary["dorado_objections"]
        else f"dorado basecaller {folder} pod5/ > calls.bam"
    )
    if trial.sample in study.simulated_samples:
        finding.cautions.append("This model knows only the simulated pore.")
    elif summary["needs_dorado_0_9"] and not summary["dorado_objections"]:
        finding.cautions.append("Use Dorado 0.9.6 or earlier: later releases dropped this chemistry.")
