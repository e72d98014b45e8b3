"""Whether to train a model, and once one is trained, whether to adopt it."""

from pathlib import PurePosixPath

from poremark.naming import identifier
from poremark.report import wording
from poremark.report.assembly_tables import motif_rows
from poremark.report.comparison import BETTER, TIE, TOO_FEW, WORSE, Comparisons, Pair, Trial
from poremark.report.figures import Tables
from poremark.report.findings import BAD, GOOD, NEUTRAL, Finding
from poremark.report.study import CONSENSUS, Result, Study
from poremark.report.wording import counted, listed, percent, share

TRAINING = "Training"
_MIN_ENRICHMENT, _MIN_MOTIF_ERRORS, _MIN_MOTIF_SHARE = 3, 10, 0.2
_ENOUGH_FOR_MOTIFS = 1_000_000
_NOT_HELD_OUT = "The model may have been trained on these reads: no result here shows that they were held out."
_CONSENSUS_FAILED = "This rests on reads alone: a consensus failed, so the model could still be worse for assemblies."


def findings(study: Study, sample: str, comparisons: Comparisons, tables: Tables) -> list[Finding]:
    """Of the sample's own group's model if it has one; else of the trained model that does best on it."""
    trials = [trial for trial in comparisons.trials if trial.sample == sample]
    order = comparisons.reads[sample].order
    own = [trial for trial in trials if trial.inside_group]
    shown = own or sorted(trials, key=lambda trial: (not trial.adopt, order.index(trial.reads.first)))[:1]
    if shown:
        found = [_adoption(study, trial, comparisons) for trial in shown]
        for trial, finding in zip(shown, found, strict=True):
            finding.cautions[:0] = [_CONSENSUS_FAILED] if _consensus_failed(study, trial) else []
            finding.cautions[:0] = [] if trial.held_out else [_NOT_HELD_OUT]
        return found
    if not study.trained and (causes := [row["message"] for row in study.failures if row["stage"] == "training"]):
        return [Finding(TRAINING, "Training failed", list(dict.fromkeys(filter(None, causes))), tone=BAD)]
    return [_outlook(study, order[0], tables)] if order and order[0].basecaller not in study.trained else []


def _consensus_failed(study: Study, trial: Trial) -> bool:
    compared = (trial.reads.first.basecaller, trial.reads.second.basecaller)
    return not trial.assembly and any(
        row["sample"] == trial.sample and row["basecaller"] in compared and CONSENSUS in (row["stage"] or "")
        for row in study.failures
    )


def motifs_of(reads: Result, tables: Tables) -> list[str]:
    found = tables["discovered_motifs"]
    if found.empty:
        return []
    own = found[(found["sample"] == reads.sample) & (found["basecaller"] == reads.basecaller)]
    return [f"{row.motif} ({row.enrichment:.1f}×)" for row in own.itertuples()]


def _outlook(study: Study, reads: Result, tables: Tables) -> Finding:
    evidence = []
    if motifs := motifs_of(reads, tables):
        evidence.append(f"The reads of {reads.basecaller} go wrong more often at {listed(motifs, 3)}.")
    for assembly in study.assemblies(reads.sample):
        errors = assembly.summary["errors"]
        enriched = [
            row
            for row in motif_rows(assembly)
            if row["enrichment"] >= _MIN_ENRICHMENT
            and row["errors"] >= max(_MIN_MOTIF_ERRORS, _MIN_MOTIF_SHARE * errors)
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
    if reads.summary["scored_bases"] < _ENOUGH_FOR_MOTIFS:
        aligned = wording.bases(reads.summary["scored_bases"])
        return Finding(
            TRAINING, "Too few reads to judge training", [f"A motif can hide in {aligned} of aligned reads."]
        )
    sentences = [
        f"No motif stands out in the errors of {reads.basecaller}.",
        "Training can still bring a general gain, which only a run with --train can measure.",
    ]
    return Finding(TRAINING, "No particular sign that training would help", sentences)


def _adoption(study: Study, trial: Trial, comparisons: Comparisons) -> Finding:
    name, parent = trial.model.basecaller, trial.reads.second.basecaller
    relation = "its parent" if parent == trial.model.summary["parent_basecaller"] else "the best stock model"
    identities = [percent(result.summary[study.headline_field]) for result in (trial.reads.second, trial.reads.first)]
    verb = {
        BETTER: "beats",
        WORSE: "is worse than",
        TIE: "does not differ detectably from",
        TOO_FEW: "cannot be told from",
    }
    reads = counted(trial.reads.units, "held-out read" if trial.held_out else "read")
    sentences = [
        f"On {reads}, {name} {verb[trial.reads.outcome]} {relation}, {parent}: {identities[1]} against "
        f"{identities[0]}, a paired change of {wording.points(trial.reads.gain)}."
    ]
    if trial.assembly and trial.assembly.outcome != TOO_FEW:
        sentences.append(_consensus_change(trial.assembly))
    if not trial.inside_group:
        sentences.append("This sample is outside its training group.")
    ahead = _stock_ahead(study, trial, comparisons)
    if trial.adopt and not ahead:
        finding = Finding(TRAINING, f"Adopt {name}", sentences, choice=name, tone=GOOD)
        _add_use(finding, study, trial)
        return finding
    if trial.adopt and ahead:
        sentences.append(f"The reads of the stock model {ahead} are more accurate still.")
        return Finding(TRAINING, f"Keep the stock model {ahead}", sentences, choice=ahead)
    if WORSE in trial.outcomes:
        where = (
            "" if BETTER not in trial.outcomes else f" for {'reads' if trial.reads.outcome == WORSE else 'assemblies'}"
        )
        headline = f"Keep the stock model: {name} is worse{where}"
    else:
        headline = (
            f"Keep the stock model: {'too few reads to tell' if trial.outcomes == {TOO_FEW} else 'no detectable gain'}"
        )
    return Finding(TRAINING, headline, sentences, choice=parent, tone=BAD if WORSE in trial.outcomes else NEUTRAL)


def _stock_ahead(study: Study, trial: Trial, comparisons: Comparisons) -> str | None:
    """A stock model that beats the trained one for reads, unless the trained one makes the best assemblies."""
    best_assembly = comparisons.assemblies[trial.sample].winner
    if best_assembly and best_assembly.basecaller == trial.model.basecaller:
        return None
    for pair in comparisons.reads[trial.sample].pairs:
        if pair.second is trial.reads.first and pair.outcome == BETTER and pair.first.basecaller not in study.trained:
            return pair.first.basecaller
    return None


def _consensus_change(pair: Pair) -> str:
    change = wording.per_megabase(wording.reversed_sign(pair.gain))
    verb = {BETTER: "is better", WORSE: "is worse", TIE: "is not detectably different"}[pair.outcome]
    after, before = (result.summary["small_errors_by_class"]["dcm"] for result in (pair.first, pair.second))
    dcm = f" Errors at Dcm sites go from {before:,} to {after:,}." if max(before, after) >= _MIN_MOTIF_ERRORS else ""
    return f"Its consensus {verb}: {change}.{dcm}"


def _add_use(finding: Finding, study: Study, trial: Trial) -> None:
    summary = trial.model.summary
    if summary["dorado_objections"]:
        finding.cautions.append(f"Dorado would not run it as poremark does: {'; '.join(summary['dorado_objections'])}.")
    folder = PurePosixPath("models", identifier(summary.get("published_as", trial.model.basecaller)), "model")
    finding.command = (
        f"poremark-basecall {folder} pod5/ -o calls.bam"
        if summary["dorado_objections"]
        else f"dorado basecaller {folder} pod5/ > calls.bam"
    )
    if trial.sample in study.simulated_samples:
        finding.cautions.append("This model knows only the simulated pore.")
    elif summary["needs_dorado_0_9"] and not summary["dorado_objections"]:
        finding.cautions.append("Use Dorado 0.9.6 or earlier: later releases dropped this chemistry.")
