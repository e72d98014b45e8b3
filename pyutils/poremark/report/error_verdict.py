"""What the best basecaller still gets wrong."""

from collections import Counter

from poremark.comparison.sample import SampleComparison
from poremark.formats.results import CONSENSUS
from poremark.report import cautions
from poremark.report.figures import Tables
from poremark.report.findings import Finding
from poremark.report.study import Result, Study
from poremark.report.wording import CLASS_NAMES, counted, listed, share


def error_finding(study: Study, sample: SampleComparison, tables: Tables) -> Finding | None:
    best_reads = [study.one("reads", sample.name, name) for name in sample.reads.ranking.order[:1]]
    leaders = [study.one("assembly", sample.name, name, CONSENSUS) for name in sample.assemblies.ranking.order[:1]]
    if best_reads and leaders and leaders[0].summary["scored_bases"] < cautions.TELLING_CONSENSUS:
        leaders = []
    leaders = [result for result in (*leaders, *best_reads) if result.summary["small_errors"]]
    if not leaders:
        return None
    sentences = []
    for result in leaders:
        sentences.append(_largest_classes(result))
        if result.kind == "assembly":
            sentences.append(f"That consensus has {counted(result.summary['substitutions'], 'false substitution')}.")
    if best_reads and (motifs := motifs_of(sample.name, best_reads[0].basecaller, tables)):
        sentences.append(f"Read errors cluster at {listed(motifs, 3)}.")
    name, errors = _commonest(leaders[0])[0]
    mostly = 2 * errors > leaders[0].summary["small_errors"]
    return Finding("Remaining errors", f"{'Mostly' if mostly else 'Mixed, led by'} {_plural(name)}", sentences)


def motifs_of(sample: str, basecaller: str, tables: Tables) -> list[str]:
    found = tables["discovered_motifs"]
    if found.empty:
        return []
    own = found[(found["sample"] == sample) & (found["basecaller"] == basecaller)]
    return [f"{row.motif} ({row.enrichment:.1f}×)" for row in own.itertuples()]


def _commonest(result: Result) -> list[tuple[str, int]]:
    counts: Counter[str] = Counter(result.summary["small_errors_by_class"])
    return [(name, count) for name, count in counts.most_common(2) if count]


def _largest_classes(result: Result) -> str:
    total, where = result.summary["small_errors"], "consensus" if result.kind == "assembly" else "read"
    parts = [f"{share(count / total)} are {_plural(name)}" for name, count in _commonest(result)]
    return f"Of the {where} errors of {result.basecaller}, {listed(parts)}."


def _plural(error_class: str) -> str:
    return "errors at Dcm sites" if error_class == "dcm" else f"{CLASS_NAMES[error_class]}s"
