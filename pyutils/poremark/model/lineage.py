"""Where a trained model comes from: its ancestors, and the files that record what each of them saw.

Each exported folder holds the whole lineage, and the calls of a trained model state it without the records.
"""

import hashlib
import json
import re
import shutil
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from urllib.parse import quote, unquote

from poremark.formats.call_files import find_call_files
from poremark.formats.call_headers import call_descriptions, call_origin
from poremark.formats.results import FORMAT_VERSION, read_summary, write_summary
from poremark.model.config import is_trained, model_folder
from poremark.model.download import STARTER, is_official_name
from poremark.support.errors import InputError, reading
from poremark.support.outputs import atomic_folder

_FILE = "lineage.json"
_WEIGHT_FILES = ("*.tensor", "weights_*.tar", "model.jsn")
_STATEMENT = re.compile(r"\bporemark_lineage=(\S+)")
# Release 0.1 stated only the model's name in its calls, and the pipeline names its models in this way.
_TRAINED_BY_NAME = re.compile(r"(?:\bbasecall_model=|\bRG:Z:\S*?_)(trained(?:_\S+)?)(?:\s|$)")
# Dorado names a model after its folder, and training exports every model as `model`.
_EXPORTED = "model"
_EXPORTED_IN_A_TITLE = re.compile(rf"\sRG:Z:[^\s_]+_{_EXPORTED}(?![^\s_])")


@dataclass(frozen=True)
class Generation:
    """One model of a lineage. `record` is the file of what it saw, which only a trained model can have."""

    name: str
    sha256: str | None
    trained: bool
    record: Path | None = None


@dataclass(frozen=True)
class Lineage:
    """A trained model, then its parent, and so on as far as they are known."""

    generations: tuple[Generation, ...]

    @property
    def model(self) -> Generation:
        return self.generations[0]

    @property
    def parent(self) -> Generation | None:
        return next(iter(self.generations[1:]), None)

    @property
    def stock_model(self) -> str | None:
        """The name of the model that the first training started from, if there was one and it is known."""
        return None if self.generations[-1].trained else self.generations[-1].name

    @property
    def records(self) -> list[Path]:
        return [generation.record for generation in self.generations if generation.record]

    @property
    def has_record(self) -> bool:
        """Whether all that training ever showed it is on record."""
        return all(generation.record for generation in self.generations if generation.trained)

    @property
    def statement(self) -> str:
        """One word for the description of its calls, which `lineage_of_calls` reads back."""
        return "poremark_lineage=" + ",".join(
            f"{quote(one.name, safe='@')}:{one.sha256 or ''}:{'trained' if one.trained else 'stock'}"
            for one in self.generations
        )


def write_lineage(lineage: Lineage, folder: Path) -> None:
    """Add the lineage and copies of its records to a folder that already holds its weights."""
    entries = []
    for number, generation in enumerate(reversed(lineage.generations)):
        name = f"seen_{number}.npz" if generation.record else None
        if generation.record and name:
            shutil.copyfile(generation.record, folder / name)
        entries.append(asdict(generation) | {"record": name})
    content = {"format_version": FORMAT_VERSION, "weight_files": _digest_weights(folder), "generations": entries[::-1]}
    (folder / _FILE).write_text(json.dumps(content, indent=1) + "\n")


def lineage_of_model(path: Path) -> Lineage | None:
    """The lineage of a model's folder, or of a file in it, for any tool. None unless poremark trained the model."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    folder = model_folder(path) if path.is_dir() else path.resolve().parent
    return _read_lineage(folder) if (folder / _FILE).exists() else _unrecorded_lineage(folder)


def lineage_of_calls(paths: Sequence[Path]) -> Lineage | None:
    """The lineage that calls state, or None. Damaged files are left for whatever reads their calls to report."""
    with suppress(InputError):
        for path in find_call_files(paths):
            for description in call_descriptions(path, lines_searched=4):
                if lineage := lineage_in(description):
                    return lineage
                if _is_exported_model_in_dorado(path, description):
                    return Lineage((Generation(_EXPORTED, None, True),))
    return None


def _is_exported_model_in_dorado(path: Path, description: str) -> bool:
    if f"basecall_model={_EXPORTED}" in description.split():
        return call_origin([path]).tool == "dorado"
    return bool(_EXPORTED_IN_A_TITLE.search(description))


def lineage_in(description: str) -> Lineage | None:
    """The lineage that one read group's description, or one read's title, states."""
    if stated := _STATEMENT.search(description):
        entries = re.findall(r"([^:,]+):(\w*):(trained|stock)", stated[1])
        generations = tuple(Generation(unquote(name), sha or None, kind == "trained") for name, sha, kind in entries)
        return Lineage(generations) if generations else None
    named = _TRAINED_BY_NAME.search(description)
    return Lineage((Generation(named[1], None, True),)) if named else None


def extract_lineage(path: Path, is_calls: bool, output: Path) -> None:
    """`poremark-lineage`: a small folder that stands for a model or for calls wherever only the lineage matters."""
    lineage = lineage_of_calls([path]) if is_calls else lineage_of_model(path)
    with atomic_folder(output, "lineage", [path]) as folder:
        if lineage:
            write_lineage(lineage, folder)
        write_summary(folder, "lineage", {"trained": bool(lineage), "records": len(lineage.records) if lineage else 0})


def _read_lineage(folder: Path) -> Lineage:
    with reading(folder / _FILE, "a model's lineage"):
        content = json.loads((folder / _FILE).read_text())
        if content["format_version"] > FORMAT_VERSION:
            raise InputError(f"{folder / _FILE}: written by a later poremark; upgrade to read it")
        generations = []
        for entry in content["generations"]:
            record = folder / Path(entry["record"] or "").name
            generations.append(Generation(**entry | {"record": record if record.is_file() else None}))
        if content["weight_files"] != _digest_weights(folder):
            # Another program has trained it further, on data unknown.
            generations.insert(0, replace(generations[0], sha256=None, record=None))
    return Lineage(tuple(generations))


def _unrecorded_lineage(folder: Path) -> Lineage | None:
    """Without the file, the config still marks a trained model, and its training's summary may name the parent."""
    config = {}
    with suppress(OSError, ValueError):
        config = tomllib.loads((folder / "config.toml").read_text(encoding="utf-8-sig"))
    name, training = config.get("poremark", {}).get("name"), {}
    with suppress(InputError):
        training = read_summary(folder.resolve().parent)
    exported_here = training.get("kind") == "training" and folder.resolve().name in training.get("formats", ())
    if exported_here and (not config or name == training["basecaller"]):
        generations = [Generation(training["basecaller"], training["model_sha256"], True)]
        if parent := training["parent"]:
            is_stock = parent == STARTER or is_official_name(parent)
            generations.append(Generation(parent, training["parent_sha256"], not is_stock))
        return Lineage(tuple(generations))
    return Lineage((Generation(name or folder.resolve().name, None, True),)) if is_trained(config) else None


def _digest_weights(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted(path for pattern in _WEIGHT_FILES for path in folder.glob(pattern) if path.name[0] != "."):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()
