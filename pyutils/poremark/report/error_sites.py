"""Comparing assemblies error by error: what a polisher changed, and what every basecaller shares."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from poremark.alignment.cigar import LARGE_GAP
from poremark.comparison.sample import Comparisons
from poremark.formats.results import Summary
from poremark.report.study import Result, Study, labels
from poremark.support.intervals import Regions

_SITE = ["contig", "position", "kind", "ref", "alt"]
_DETAIL = ["bases", "context", "error_class", "gap_length"]
# Basecallers tend to make these errors alike, so agreeing on one says little about the truth.
_SYSTEMATIC_CLASSES = ("dcm", "homopolymer_deletion", "homopolymer_insertion")


def polishing_table(study: Study) -> pd.DataFrame:
    """Small errors before and after each polisher, where both assemblies cover the reference."""
    return pd.DataFrame(row for draft in study.assemblies() for row in _polishing_rows(study, draft))


def _polishing_rows(study: Study, draft: Result) -> Iterator[Summary]:
    for polished in study.polished(draft.sample):
        if polished.basecaller == draft.basecaller:
            uncovered = _uncovered(draft.folder) | _uncovered(polished.folder)
            before, after = (_small_errors(result, uncovered) for result in (draft, polished))
            yield {
                **labels(draft),
                "polisher": polished.stage,
                "errors_before": before.total(),
                "fixed": (before - after).total(),
                "added": (after - before).total(),
                "errors_after": after.total(),
            }


def _uncovered(folder: Path) -> Regions:
    lines = (folder / "missing_reference.bed").read_text(encoding="utf-8").splitlines()
    return Regions((contig, int(start), int(end)) for contig, start, end in (line.split("\t") for line in lines))


def _small_errors(result: Result, uncovered: Regions) -> Counter[tuple[object, ...]]:
    errors = _placed_errors(result)
    small = errors[errors["gap_length"] < LARGE_GAP]
    sites = zip(*(small[column].tolist() for column in _SITE), strict=True)
    if not uncovered.bases:
        return Counter(sites)
    return Counter(site for site in sites if not uncovered.overlap(site[0], site[1] - 1, site[1]))


def _placed_errors(result: Result) -> pd.DataFrame:
    return result.table("errors", *_SITE, *_DETAIL).dropna(subset="position").astype({"position": int})


def suspect_table(study: Study, samples: Comparisons) -> pd.DataFrame:
    """Errors that the consensus of every basecaller has, for samples with two or more. Stronger evidence is first."""
    tables = []
    for sample in study.samples:
        built = study.assemblies(sample)
        if len(built) < 2:
            continue
        shared = _numbered(built[0])
        for other in built[1:]:
            if len(shared):
                shared = shared.merge(_numbered(other)[[*_SITE, "copy"]])
        # A trained model inherits its parent's habits, so it is no second witness.
        independent = [result for result in built if result.basecaller not in samples[sample].trained]
        weak = shared["error_class"].isin(_SYSTEMATIC_CLASSES) | (len(independent) < 2)
        shared = shared.assign(
            sample=sample, basecallers=len(built), evidence=weak.map({True: "weak", False: "stronger"})
        )
        tables += [shared.sort_values("evidence", kind="stable")] * bool(len(shared))
    return pd.concat(tables)[["sample", *_SITE, *_DETAIL, "basecallers", "evidence"]] if tables else pd.DataFrame()


def _numbered(result: Result) -> pd.DataFrame:
    """An insertion of two like bases is two errors at one site; `copy` keeps them distinct."""
    errors = _placed_errors(result)[[*_SITE, *_DETAIL]]
    return errors.assign(copy=errors.groupby(_SITE, sort=False).cumcount())
