"""Finding result folders, and merging those of separate runs."""

import json
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from poremark.comparison.reads import BY_ERRORS
from poremark.formats.results import Summary, read_summary
from poremark.report.study import Result, Study, natural_order
from poremark.scoring.statistics import q_value
from poremark.support.errors import InputError, reading

_SKIPPED_FOLDERS = ("earlier_runs", "work")
_DUPLEX = " (duplex)"
# The kinds that a report shows, each with the fields that show it to be whole.
_KINDS = {
    "reads": ("sample", "basecaller", "reads", "median_identity", "read_set_sha256", "reference"),
    "assembly": ("sample", "basecaller", "stage", "small_errors", "reference"),
    "depth": ("depths", "reference"),
    "selection": ("sample", "role", "chemistry", "reference"),
    "training": ("basecaller", "model_sha256", "funnels"),
    "polishing": ("polisher",),
    "barcodes": ("run", "shard", "counts"),
    "truth": ("samples", "assembler"),
    "run": ("runs",),
}
_Q_SCORES = {"q_score": "errors", "small_q_score": "small_errors"}
# These differ between two runs that computed the same thing.
_INCIDENTAL = ("speed", "seconds", "hardware", "poremark_version", "reference")


def load_study(folders: Sequence[Path], run_file: Path | None, headline: str | None) -> Study:
    found = sorted((result for folder in folders for result in _search(folder)), key=lambda r: (r.run, r.folder))
    names = _tell_apart([result for result in found if result.basecaller])
    for result in found:
        for model in result.summary.get("trained_models", []):
            model["basecaller"] = names[result.run].get(model["basecaller"], model["basecaller"])
    runs = [
        _renamed(run, names[result.run]) for result in found if result.kind == "run" for run in result.summary["runs"]
    ]
    runs += [_read_run(run_file)] if run_file else []
    runs = [json.loads(text) for text in sorted({json.dumps(run, sort_keys=True) for run in runs})]
    found = _without_untested(found)
    distinct = {_identity(result): result for result in reversed(found) if result.kind != "run"}
    results = [distinct[key] for key in sorted(distinct, key=lambda key: [natural_order(part) for part in key])]
    chosen = {run["settings"].get("headline") for run in runs} - {None}
    study = Study(results, runs, headline or (chosen.pop() if len(chosen) == 1 else BY_ERRORS))
    for sample in study.samples:
        _require_one_truth(study.of("reads", "duplex", "assembly", "depth", sample=sample))
    if not (study.samples or study.failures or study.of("training")):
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
    if kind not in _KINDS:
        return None
    if absent := [field for field in _KINDS[kind] if field not in summary]:
        raise InputError(f"{folder / 'summary.json'}: a result of kind {kind} needs the field {absent[0]}")
    if kind == "assembly" and summary.get("scored_bases"):
        # The first release stored a lower bound as the score of an assembly without errors.
        perfect = [score for score, errors in _Q_SCORES.items() if summary.get(errors) == 0]
        summary |= dict.fromkeys(perfect, q_value(0, summary["scored_bases"]))
    if summary.get("duplex"):
        kind, summary["basecaller"] = "duplex", summary["basecaller"].removesuffix(_DUPLEX) + _DUPLEX
    return Result(kind, summary, folder, folder if kind == "run" else run)


def _read_run(path: Path) -> Summary:
    with reading(path, "a run record"):
        run = json.loads(path.read_text(encoding="utf-8"))
        plan = run["plan"]
        failures = [
            {key: row.get(key) for key in ("sample", "basecaller", "stage", "message")}
            for row in run.get("failures", [])
        ]
        return {
            "nextflow_version": run.get("nextflow_version"),
            "settings": dict(plan.get("settings", {})),
            "samples": [{key: row.get(key) for key in ("name", "role", "group")} for row in plan.get("samples", [])],
            "basecallers": [
                {key: row.get(key) for key in ("name", "tool", "model", "args", "container")}
                for row in plan.get("basecallers", [])
            ],
            "release_dates": dict(plan.get("release_dates", {})),
            "failures": sorted(failures, key=str),
        }


def _without_untested(results: list[Result]) -> list[Result]:
    """A model that saw all of a sample has no score on it, even if its calls were scored by hand."""
    untested = {(r.sample, name) for r in results for name in r.summary.get("untested_models", ())}
    return [r for r in results if (r.sample, r.summary.get("published_as", r.basecaller)) not in untested]


def _require_one_truth(results: list[Result]) -> None:
    truths = {result.summary["reference"]["sha256"]: result for result in results}
    if len(truths) > 1:
        described = [
            f"{result.folder} ({result.summary['reference']['file']}, checksum {checksum[:8]})"
            for checksum, result in list(truths.items())[:2]
        ]
        raise InputError(
            f"sample {results[0].sample}: {' and '.join(described)} were scored against different truths, so they "
            "cannot be compared; score against one reference, or give the samples different names"
        )


def _identity(result: Result) -> tuple[str, ...]:
    """Results of one identity count once. Those without a basecaller have no name to clash, so their content counts."""
    return result.sample, result.basecaller, result.kind, result.stage, "" if result.basecaller else _content(result)


def _content(result: Result) -> str:
    essential = {key: value for key, value in result.summary.items() if key not in _INCIDENTAL}
    return json.dumps([essential, result.summary.get("reference", {}).get("sha256")], sort_keys=True)


def _agree(results: Sequence[Result]) -> bool:
    return len({(_identity(result), _content(result)) for result in results}) == len(set(map(_identity, results)))


def _tell_apart(results: Sequence[Result]) -> dict[Path, dict[str, str]]:
    """Rename a basecaller whose results differ between runs, in all of each run's results. Gives each run's names."""
    names: dict[Path, dict[str, str]] = defaultdict(dict)
    namesakes = defaultdict(list)
    for result in results:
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


def _renamed(run: Summary, names: dict[str, str]) -> Summary:
    return run | {
        "release_dates": {names.get(name, name): date for name, date in run["release_dates"].items()},
        "basecallers": [row | {"name": names.get(row["name"], row["name"])} for row in run["basecallers"]],
        "failures": [row | {"basecaller": names.get(row["basecaller"], row["basecaller"])} for row in run["failures"]],
    }
