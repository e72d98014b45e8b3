"""Finding result folders, and merging those of separate runs."""

import json
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from poremark.comparison.reads import BY_ERRORS
from poremark.formats.reference import TRUSTED
from poremark.formats.results import UNLABELLED, Summary, read_summary
from poremark.formats.run_record import RunRecord
from poremark.formats.step_summaries import AssembledTruth, BarcodeCounts, DepthTrials, Polishing
from poremark.formats.summaries import (
    AssemblyScores,
    DuplexScores,
    GivenAssemblyScores,
    ReadScores,
    Selection,
    StoredResult,
    Training,
)
from poremark.formats.truth import SAMPLE_TRUTH, SampleTruth
from poremark.report.locations import Locations
from poremark.report.study import Study, natural_order
from poremark.scoring.statistics import q_value
from poremark.support.errors import InputError, reading

_SKIPPED_FOLDERS = ("earlier_runs", "work")
_DUPLEX = " (duplex)"
# The kinds of result that a report shows, by the `kind` in their summary.
_KINDS: dict[str, type[StoredResult]] = {
    "reads": ReadScores,
    "duplex": DuplexScores,
    "assembly": AssemblyScores,
    "given": GivenAssemblyScores,
    "depth": DepthTrials,
    "selection": Selection,
    "training": Training,
    "polishing": Polishing,
    "barcodes": BarcodeCounts,
    "truth": AssembledTruth,
    SAMPLE_TRUTH: SampleTruth,
}
# An earlier report's summary, which marks the top folder of a run and records how it was made.
RUN = "run"
_Q_SCORES = {"q_score": "errors", "small_q_score": "small_errors"}
# These differ between two runs that computed the same thing.
_INCIDENTAL = ("speed", "seconds", "hardware", "stated_cost", "poremark_version", "reference", "file")


@dataclass(eq=False)
class Result:
    """A result folder as it is stored, under the folder of its `run`. Merging renames it, and then it is typed."""

    kind: str
    summary: Summary
    folder: Path
    run: Path

    @property
    def sample(self) -> str:
        return self.summary.get("sample") or ""

    @property
    def basecaller(self) -> str:
        return self.summary.get("basecaller") or ""

    @property
    def stage(self) -> str:
        return self.summary.get("stage") or self.summary.get("polisher") or ""

    def typed(self) -> StoredResult:
        return _KINDS[self.kind].of(self.summary | {"run_folder": self.run}, self.folder)


def load_study(
    folders: Sequence[Path], run_file: Path | None, headline: str | None, locations: Locations, threads: int = 1
) -> Study:
    found = sorted((result for folder in folders for result in _search(folder)), key=lambda r: (r.run, r.folder))
    _require_labels(found)
    names = _tell_apart(found)
    runs = _run_records(found, names, run_file)
    results = _distinct(_without_untested([result for result in found if result.kind != RUN]))
    _require_one_truth(results)
    chosen = {run.settings.get("headline") for run in runs} - {None}
    headline = headline or (str(chosen.pop()) if len(chosen) == 1 else BY_ERRORS)
    study = Study([result.typed() for result in results], runs, headline, locations, threads)
    if not (study.samples or study.failures or study.of(Training)):
        raise InputError(f"{', '.join(map(str, folders))}: no scored reads or assemblies here; give result folders")
    return study


def _search(top: Path) -> Iterator[Result]:
    if not top.is_dir():
        raise InputError(f"{top}: {'expected a folder of results, found a file' if top.exists() else 'no such folder'}")
    start = Path(os.path.normpath(top.absolute()))
    pending, seen = [(start, start)], set()
    while pending:
        folder, run = pending.pop()
        if folder.resolve() in seen:
            continue
        seen.add(folder.resolve())
        if (folder / "summary.json").exists() and (result := _load(folder, run)):
            run = result.run
            yield result
        pending += [
            (entry, run)
            for entry in sorted(folder.iterdir())
            if entry.is_dir() and not entry.name.startswith(".") and entry.name not in _SKIPPED_FOLDERS
        ]


def _load(folder: Path, run: Path) -> Result | None:
    summary = read_summary(folder)
    kind = str(summary.get("kind"))
    if kind not in (*_KINDS, RUN):
        return None
    is_trusted = summary.get("reference", {}).get("truth", TRUSTED) == TRUSTED
    if kind == "depth" and not is_trusted:
        # With more of the reads, a consensus only comes nearer to the truth that they all made.
        return None
    if kind == "assembly" and summary.get("scored_bases") and is_trusted:
        # The first release stored a lower bound as the score of an assembly without errors.
        perfect = [score for score, errors in _Q_SCORES.items() if summary.get(errors) == 0]
        summary |= dict.fromkeys(perfect, q_value(0, summary["scored_bases"]))
    if summary.get("given"):
        kind = "given"
    if summary.get("duplex"):
        kind, summary["basecaller"] = "duplex", summary["basecaller"].removesuffix(_DUPLEX) + _DUPLEX
    return Result(kind, summary, folder, folder if kind == RUN else run)


def _run_records(found: Sequence[Result], names: dict[Path, dict[str, str]], run_file: Path | None) -> list[RunRecord]:
    """Each distinct one once, in an order that does not depend on that of the folders."""
    runs = [RunRecord.read(run_file)] if run_file else []
    for result in found:
        if result.kind == RUN:
            with reading(result.folder / "summary.json", "a report's summary"):
                runs += [RunRecord.model_validate(run).renamed(names[result.run]) for run in result.summary["runs"]]
    texts = {json.dumps(run.model_dump(), sort_keys=True) for run in runs}
    return list(map(RunRecord.model_validate_json, sorted(texts)))


def _distinct(results: Sequence[Result]) -> list[Result]:
    distinct = {_identity(result): result for result in reversed(results)}
    return [distinct[key] for key in sorted(distinct, key=lambda key: [natural_order(part) for part in key])]


def _without_untested(results: list[Result]) -> list[Result]:
    """A model that saw all of a sample has no score on it, even if its calls were scored by hand."""
    untested = {(r.sample, name) for r in results for name in r.summary.get("untested_models", ())}
    return [r for r in results if (r.sample, r.summary.get("published_as", r.basecaller)) not in untested]


def _require_labels(results: Sequence[Result]) -> None:
    """Two assemblies of one basecaller would otherwise pass for two basecallers. Separate runs are told apart."""
    runs = {result.run for result in results if result.kind == RUN}
    first: dict[tuple[object, ...], Result] = {}
    for result in results:
        if result.kind == "given" and result.stage == UNLABELLED:
            other = first.setdefault((*_identity(result), result.run in runs and result.run), result)
            if not _agree([other, result]):
                raise InputError(
                    f"sample {result.sample}: {other.folder} and {result.folder} are different assemblies of "
                    f"{result.basecaller}; score each with its own --stage, such as flye or medaka"
                )


def _require_one_truth(results: Sequence[Result]) -> None:
    first: dict[str, Result] = {}
    for result in results:
        if result.basecaller and "reference" in result.summary:
            both = first.setdefault(result.sample, result), result
            truths = [(each.folder, each.summary["reference"]["file"], _truth_of(each)) for each in both]
            if _truth_of(both[0]) != _truth_of(result):
                described = " and ".join(f"{folder} ({file}, checksum {sha[:8]})" for folder, file, sha in truths)
                raise InputError(
                    f"sample {result.sample}: {described} were scored against different truths, so they "
                    "cannot be compared; score against one reference, or give the samples different names"
                )


def _truth_of(result: Result) -> str:
    return result.summary.get("reference", {}).get("sha256", "")


def _identity(result: Result) -> tuple[str, ...]:
    """Results of one identity count once. Those without a basecaller have no name to clash, so their content counts."""
    return result.sample, result.basecaller, result.kind, result.stage, "" if result.basecaller else _content(result)


def _content(result: Result) -> str:
    essential = {key: value for key, value in result.summary.items() if key not in _INCIDENTAL}
    return json.dumps([essential, _truth_of(result)], sort_keys=True)


def _agree(results: Sequence[Result]) -> bool:
    return len({(_identity(result), _content(result)) for result in results}) == len(set(map(_identity, results)))


def _tell_apart(results: Sequence[Result]) -> dict[Path, dict[str, str]]:
    """Rename a basecaller whose results differ between runs, in all of each run's results. Gives each run's names."""
    names: dict[Path, dict[str, str]] = defaultdict(dict)
    namesakes = defaultdict(list)
    for result in results:
        if result.basecaller:
            namesakes[result.basecaller].append(result)
    for name, group in namesakes.items():
        if _agree(group):
            continue
        variants: dict[Path, list[Result]] = {}
        for folder, members in _consistent_parts(group):
            home = next((other for other, known in variants.items() if _agree(known + members)), folder)
            variants.setdefault(home, []).extend(members)
        for label, members in zip(_shortest_labels(list(variants)), variants.values(), strict=True):
            for result in members:
                result.summary["published_as"] = name
                result.summary["basecaller"] = names[result.run][name] = f"{name} ({label})"
    for result in results:
        if parent := result.summary.get("parent_basecaller"):
            result.summary["parent_basecaller"] = names[result.run].get(parent, parent)
        for model in result.summary.get("trained_models", []):
            model["basecaller"] = names[result.run].get(model["basecaller"], model["basecaller"])
    return names


def _consistent_parts(results: Sequence[Result], below: int = 0) -> Iterator[tuple[Path, list[Result]]]:
    """By run; a run that disagrees with itself is a folder of several, and is split by its subfolders."""
    parts = defaultdict(list)
    for result in results:
        parts[Path(*result.folder.parts[: len(result.run.parts) + below])].append(result)
    for folder, members in parts.items():
        yield from [(folder, members)] if _agree(members) else _consistent_parts(members, below + 1)


def _shortest_labels(folders: Sequence[Path]) -> list[str]:
    """Folder names, or for `may/results` and `june/results` the nearest parents' names that differ."""
    longest = max(len(folder.parts) for folder in folders)
    for level in range(1, longest):
        labels = ["".join(folder.parts[-level:][:1]) for folder in folders]
        if len(set(labels)) == len(labels):
            return labels
    return [str(folder) for folder in folders]
