"""`poremark-check`: from parameters and sheets to `plan.json`, the list of problems or of work for Nextflow.

A job holds only what affects its own result, so that a change to one row reruns nothing else.
"""

import json
import re
import shlex
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

from poremark.formats.barcode_tags import UNCLASSIFIED
from poremark.model.download import STARTER, is_official_name
from poremark.planning.problems import Origin, Problems, suggestion
from poremark.planning.rows import ENGINE, BasecallerRow, SampleRow
from poremark.planning.settings import Settings, split_list
from poremark.planning.study import Study, read_study
from poremark.planning.tools import Tool, read_tools
from poremark.reads.kits import builtin_kits, kit_name
from poremark.support.naming import identifier
from poremark.support.outputs import atomic_file
from poremark.support.seeding import stable_hash

Job = dict[str, Any]
_ENGINE_OPTIONS = ("--chunk-size", "--overlap", "--float32", "--device")
_LEAVES_THE_TASK = re.compile(r"(^(-\w)?|[=,])(/|\.\.(/|$))|/\.\.(/|$)")


def write_plan(
    request: Mapping[str, Any], sheets: Mapping[str, Path], tool_tables: Sequence[Path], output: Path
) -> None:
    """`request` has Nextflow's `params` and what it found at `launch`."""
    problems = Problems(list(request["launch"].get("problems", [])))
    settings = _read_settings(request["params"], problems)
    study = read_study(settings, request["launch"], sheets, problems)
    plan = _Planner(settings, study, read_tools(tool_tables, problems), problems).plan()
    with atomic_file(output) as partial:
        partial.write_text(json.dumps({"problems": problems.messages, "paths": problems.paths, **plan}, indent=1))


def _read_settings(params: Mapping[str, Any], problems: Problems) -> Settings:
    # Nextflow may list `--shard-size` both as typed and as `shardSize`.
    unknown = {
        re.sub(r"[-_]", "", name.lower()): name
        for name in sorted(params, reverse=True)
        if name not in Settings.model_fields
    }
    for name in sorted(unknown.values()):
        problems.add(f"--{name}", f"unknown parameter{suggestion(name, Settings.model_fields, '--') or '; see --help'}")
    given = {}
    for name in filter(params.__contains__, Settings.model_fields):
        if str(params[name]).lower() == "true" and Settings.model_fields[name].annotation is not bool:
            problems.add(f"--{name}", "needs a value")
        elif params[name] not in (None, ""):
            given[name] = params[name]
    settings = problems.validate(Settings, given, Origin("")) or Settings()
    if settings.consensus_max_depth < settings.consensus_min_depth:
        problems.add("--consensus_max_depth", f"must be at least --consensus_min_depth, {settings.consensus_min_depth}")
    return settings


class _Planner:
    def __init__(self, settings: Settings, study: Study, tools: Mapping[str, Tool], problems: Problems) -> None:
        self._settings, self._study, self._tools, self._problems = settings, study, tools, problems
        # An unreadable sheet or row would make the checks between sheets report problems that are not there.
        self._complete = not problems.messages

    def plan(self) -> Job:
        settings, study = self._settings, self._study
        self._require_distinct([(row.sample, origin, "sample") for row, origin in study.samples], "name")
        self._require_distinct([(row.name, origin, "name") for row, origin in study.basecallers], "name")
        self._require_distinct(
            [
                (repr((row.tool, row.model and origin.resolve(row.model), row.args, row.container)), origin, "model")
                for row, origin in study.basecallers
            ],
            "tool, model and arguments",
        )
        basecallers = [job for row, origin in study.basecallers if (job := self._basecaller(row, origin))]
        calls = self._calls()
        surveyor = self._surveyor(basecallers, calls)
        samples = [self._sample(row, origin, calls, surveyor) for row, origin in study.samples]
        samples = [sample for sample in samples if settings.train or sample["role"] != "train"]
        placed = self._placing(samples, calls, surveyor, for_trained_models=False)
        samples = [sample | placed["samples"][sample["id"]] for sample in samples]
        sources = {sample["source"]["id"]: sample["source"] for sample in samples if sample["source"]}
        for source in sources.values():
            users = [sample for sample in samples if sample["source"] and sample["source"]["id"] == source["id"]]
            source["barcodes"] = sorted({sample["barcode"] for sample in users} - {None})
            source |= placed["sources"][source["id"]]
        groups = self._groups(samples)
        if self._complete and study.samples and all(sample["role"] == "train" for sample in samples):
            self._problems.add("--input", "no sample has the role test or both, so nothing would be scored")
        tested = {sample["id"] for sample in samples if sample["role"] != "train"}
        return {
            "settings": settings.model_dump()
            | {"polish": split_list(settings.polish), "motifs": split_list(settings.motifs)},
            "samples": [sample | {"source": sample["source"] and sample["source"]["id"]} for sample in samples],
            "sources": list(sources.values()),
            "basecallers": basecallers,
            "surveyor": surveyor and surveyor["id"],
            "calls": [job for job in calls if job["sample"] in tested],
            "groups": groups,
            # Only a task can read the models, so Nextflow applies this if one proves to have a record of what it saw.
            "placing_for_trained_models": self._placing(samples, calls, surveyor, for_trained_models=True),
            "release_dates": {row.name: row.release_date for row, _ in study.named_rows if row.release_date},
        }

    def _require_distinct(self, entries: list[tuple[str, Origin, str]], what: str) -> None:
        """Letter case makes no difference, since results go into folders and some file systems ignore it."""
        first: dict[str, Origin] = {}
        for key, origin, column in entries:
            earlier = first.setdefault(key.casefold(), origin)
            if earlier is not origin:
                self._problems.add(origin.at(column), f"has the same {what} as {earlier.at(column)}")

    def _basecaller(self, row: BasecallerRow, origin: Origin) -> Job | None:
        tool, arguments = self._tools.get(row.tool), shlex.split(row.args or "")
        if row.tool != ENGINE and not tool:
            known = [ENGINE, *self._tools]
            self._problems.add(
                origin.at("tool"),
                f"unknown tool '{row.tool}'{suggestion(row.tool, known) or '; known are ' + ', '.join(known)}",
            )
            return None
        model = row.model or (next(iter(tool.models), tool.default_model) if tool else None)
        if model is None:
            self._problems.add(origin.at("model"), f"{row.tool} needs a model")
            return None
        if tool and tool.models:
            model = next((known for known in tool.models if known.lower() == model.lower()), model)
            if model not in tool.models:
                self._problems.add(origin.at("model"), f"for {row.tool} it must be {' or '.join(tool.models)}")
        if problem := _arguments_problem(arguments, row.tool):
            self._problems.add(origin.at("args"), problem)
        fetched = is_official_name(model) and (not tool or tool.official_models)
        if not fetched and ("/" in model if tool else model != STARTER):
            self._problems.expect_path(origin, "model", model, "any" if tool else "folder")
        job: Job = {
            "id": identifier(row.name),
            "name": row.name,
            "tool": row.tool,
            "args": arguments,
            "model": model,
            "fetched": fetched,
        }
        # Nextflow stages `model_path` if there is such a file, and else takes `model` as a name.
        job["model_path"] = origin.resolve(model) if model and not (tool and tool.models) else None
        external = (
            tool.model_dump(include={"command", "version", "signal", "outputs", "gpu", "duplex", "own_threads"})
            if tool
            else {}
        )
        return job | external | {"container": row.container or (tool and tool.container)}

    def _calls(self) -> list[Job]:
        study, jobs = self._study, []
        samples = {row.sample.casefold(): row for row, _ in study.samples}
        self._require_distinct(
            [(f"{row.sample}\n{row.name}", origin, "name") for row, origin in study.calls], "sample and name"
        )
        spelling = {row.name.casefold(): row.name for row, _ in reversed(study.calls)}
        for row, origin in study.calls:
            reads = self._problems.expect_path(origin, "reads", row.reads, "any")
            if not (sample := samples.get(row.sample.casefold())):
                if self._complete:
                    hint = suggestion(row.sample, [sample.sample for sample in samples.values()])
                    self._problems.add(origin.at("sample"), f"there is no sample '{row.sample}'{hint}")
                continue
            if sample.signal and row.name.casefold() in {other.name.casefold() for other, _ in study.basecallers}:
                self._problems.add(
                    origin.at("name"), f"'{row.name}' is also the name of a basecaller that calls this sample"
                )
            name = spelling[row.name.casefold()]
            jobs.append({"sample": identifier(sample.sample), "id": identifier(name), "name": name, "reads": reads})
        return jobs

    def _surveyor(self, basecallers: list[Job], calls: list[Job]) -> Job | None:
        """The basecaller that calls the reads before they are divided. In training it is also the parent."""
        settings = self._settings
        parameter = "train_from" if settings.train and settings.train_from else "select_with"
        wanted = getattr(settings, parameter)
        if settings.train and settings.select_with and settings.select_with.casefold() != wanted.casefold():
            self._problems.add("--select_with", "in training, reads are selected with the --train_from basecaller")
        able = [job for job in basecallers if job["tool"] == ENGINE or not (settings.train or job["duplex"])]
        named = [
            job
            for job in [*able, *([] if settings.train else calls)]
            if wanted and job["name"].casefold() == wanted.casefold()
        ]
        if self._complete and wanted and not named:
            kind = "basecaller of tool poremark" if settings.train else "simplex basecaller or set of calls"
            self._problems.add(
                f"--{parameter}", f"there is no {kind} '{wanted}'{suggestion(wanted, [job['name'] for job in able])}"
            )
        elif self._complete and settings.train and not able:
            self._problems.add("--train", "needs a basecaller of tool poremark, whose calls label the training data")
        return next((job for job in [*named, *able] if "tool" in job), None)

    def _sample(self, row: SampleRow, origin: Origin, calls: list[Job], surveyor: Job | None) -> Job:
        settings, problems, sample_id = self._settings, self._problems, identifier(row.sample)
        role = row.role or ("both" if row.signal else "test")
        role = "test" if role == "both" and not settings.train else role
        own_calls = [job for job in calls if job["sample"] == sample_id]
        if role != "test" and settings.train and not row.signal:
            problems.add(origin.at("signal"), f"a sample of role {role} needs signal")
        elif self._complete and role != "train" and not own_calls and not (row.signal and self._study.basecallers):
            problems.add(
                origin.at("signal"),
                "nothing to score: give signal and basecallers or --models, or calls made elsewhere",
            )
        if "nanopolish" in split_list(settings.polish) and not row.signal and role != "train":
            problems.add(origin.at("signal"), "Nanopolish needs the signal")
        return {
            "id": sample_id,
            "name": row.sample,
            "role": role,
            "group": row.group,
            "truth": self._truth(row, origin, role),
            "mask": row.mask and problems.expect_path(origin, "mask", row.mask),
            "source": self._source(row, origin, surveyor),
            "barcode": row.barcode if row.kit or row.barcodes else None,
        }

    def _placing(self, samples: list[Job], calls: list[Job], surveyor: Job | None, for_trained_models: bool) -> Job:
        """By ID, whose calls place each sample's reads on the genome, and whether each source needs the surveyor's."""
        settings, placing = self._settings, dict[str, Job](samples={}, sources={})
        filtered = settings.min_aligned_length or settings.target_depth
        for sample in samples:
            source, own_calls = sample["source"], [job for job in calls if job["sample"] == sample["id"]]
            named = [job for job in own_calls if job["name"].casefold() == (settings.select_with or "").casefold()]
            placed_by = None
            if sample["role"] != "test" or filtered or (for_trained_models and source and (surveyor or own_calls)):
                placed_by = "basecaller" if source and surveyor and not named else "calls"
            placing_calls = (named or own_calls)[0]["id"] if placed_by == "calls" and own_calls else None
            placing["samples"][sample["id"]] = {"placed_by": placed_by, "placing_calls": placing_calls}
            if source:
                entry = placing["sources"].setdefault(source["id"], {"surveyed": bool(source["kit"])})
                entry["surveyed"] |= placed_by == "basecaller"
        return placing

    def _truth(self, row: SampleRow, origin: Origin, role: str) -> Job:
        columns = [
            column for column in ("reference", "hifi", "illumina_1", "illumina_2", "nanopore") if getattr(row, column)
        ]
        files = {column: self._problems.expect_path(origin, column, getattr(row, column)) for column in columns}
        if columns == ["illumina_1", "illumina_2"] and role != "train":
            self._problems.add(
                origin.at("role"), "a truth from Illumina reads alone breaks at repeats, so the role must be train"
            )
        elif columns not in (
            ["reference"],
            ["hifi"],
            ["illumina_1", "illumina_2"],
            ["illumina_1", "illumina_2", "nanopore"],
        ):
            self._problems.add(
                origin.at("reference"),
                "give exactly one truth: a reference; hifi; or illumina_1 and illumina_2, maybe with nanopore",
            )
        return {"id": _named_after(next(iter(files.values()), ""), files), **files}

    def _source(self, row: SampleRow, origin: Origin, surveyor: Job | None) -> Job | None:
        """Samples that share signal and a way of telling barcodes apart share one source, which is ingested once."""
        problems = self._problems
        if (row.kit or row.barcodes) and not row.barcode:
            problems.add(origin.at("barcode"), "is empty, but the row says how to demultiplex")
        if not row.signal:
            if row.barcode:
                problems.add(
                    origin.at("barcode"), "only signal is demultiplexed; give each barcode's calls a row of their own"
                )
            return None
        source: Job = {
            "signal": origin.resolve(row.signal),
            "kit": None,
            "kit_file": None,
            "table": None,
            "folder": None,
        }
        if row.barcodes:
            source["table"] = problems.expect_path(origin, "barcodes", row.barcodes, "any")
        elif row.kit:
            source["kit"] = self._kit(row, origin, source)
            if self._complete and not surveyor:
                problems.add(origin.at("kit"), "demultiplexing needs a simplex basecaller")
        else:
            source["folder"] = row.barcode
        problems.expect_path(origin, "signal", row.signal, "signal", source["folder"])
        return {"id": _named_after(source["signal"], source), **source}

    def _kit(self, row: SampleRow, origin: Origin, source: Job) -> str:
        text = row.kit or ""
        if name := kit_name(text):
            if row.barcode and row.barcode not in (*builtin_kits()[name].barcodes, UNCLASSIFIED):
                self._problems.add(origin.at("barcode"), f"{name} has no {row.barcode}")
            return name
        if re.search(r"\.f(ast|n)?a(\.gz)?$", text, re.IGNORECASE):
            source["kit_file"] = self._problems.expect_path(origin, "kit", text)
        else:
            self._problems.add(
                origin.at("kit"), f"'{text}' is neither a known kit nor a FASTA file{suggestion(text, builtin_kits())}"
            )
        return "custom"

    def _groups(self, samples: list[Job]) -> list[Job]:
        """One trained model for each group with a training sample. Group names that differ in case are one group."""
        if not self._settings.train:
            return []
        spelling = {sample["group"].casefold(): sample["group"] for sample in reversed(samples) if sample["group"]}
        groups: dict[str | None, Job] = {}
        for sample in samples:
            group = sample["group"] = sample["group"] and spelling[sample["group"].casefold()]
            if sample["role"] != "test":
                name = f"trained_{group}" if group else "trained"
                groups.setdefault(group, {"id": identifier(name), "name": name, "group": group, "samples": []})[
                    "samples"
                ].append(sample["id"])
        if self._complete and not groups:
            self._problems.add("--train", "no sample with signal has the role train or both")
        elif self._complete and not any(sample["source"] and sample["role"] != "train" for sample in samples):
            self._problems.add("--train", "no test sample has signal, so the trained model could not be scored")
        trained = {job["name"].casefold() for job in groups.values()}
        for row, origin in self._study.named_rows:
            if row.name.casefold() in trained:
                self._problems.add(origin.at("name"), "the model that this run trains will have that name")
        return list(groups.values())


def _arguments_problem(words: list[str], tool: str) -> str | None:
    for before, word in pairwise(["", *words]):
        if _LEAVES_THE_TASK.search(word):
            return f"{word} is a path outside the task, which is not staged; give files as the model or in --tool_table"
        is_value = before in _ENGINE_OPTIONS and before != "--float32"
        if tool == ENGINE and not is_value and word.split("=")[0] not in _ENGINE_OPTIONS:
            return f"{word} is not one of {', '.join(_ENGINE_OPTIONS)}"
    return None


def _named_after(path: str, content: Job) -> str:
    stem = re.sub(r"[^A-Za-z0-9]+", "_", path.rstrip("/").rpartition("/")[2].split(".")[0]).strip("_")
    return f"{stem[:30] or 'input'}_{stable_hash(*content.values()) % 16**8:08x}"
