"""The samples, basecallers and calls of a run, from sheets or from the one-sample parameters."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from poremark.formats.discovery import bare_name, is_side_file
from poremark.planning.problems import Origin, Problems
from poremark.planning.request import Request
from poremark.planning.rows import ENGINE, BasecallerRow, CallsRow, Row, SampleRow, read_rows
from poremark.planning.settings import Settings, split_list

# The one-sample parameters that stand for cells of the samples sheet, and those that stand for rows of the calls sheet.
_SAMPLE_COLUMNS = ("signal", "reference", "truth", "annotation", "mask")
_PATTERN_COLUMNS = {"reads": "reads", "assemblies": "assembly"}


@dataclass(frozen=True)
class Study:
    samples: list[tuple[SampleRow, Origin]]
    basecallers: list[tuple[BasecallerRow, Origin]]
    calls: list[tuple[CallsRow, Origin]]

    @property
    def named_rows(self) -> list[tuple[BasecallerRow | CallsRow, Origin]]:
        return [*self.basecallers, *self.calls]


def read_study(settings: Settings, request: Request, sheets: Mapping[str, Path], problems: Problems) -> Study:
    def sheet(model: type[Row], parameter: str) -> list[tuple[Row, Origin]]:
        return (
            list(read_rows(model, sheets[parameter], request.addresses[parameter], problems))
            if parameter in sheets
            else []
        )

    def typed(model: type[Row], parameters: dict[str, str], /, **values: str | None) -> Iterator[tuple[Row, Origin]]:
        origin = Origin(request.folder, parameters=parameters)
        if row := problems.validate(model, {key: value for key, value in values.items() if value}, origin):
            yield row, origin

    study = Study(sheet(SampleRow, "input"), sheet(BasecallerRow, "basecallers"), sheet(CallsRow, "calls"))
    models = split_list(settings.models)
    for model, name in zip(models, _model_names(models, settings.train), strict=True):
        study.basecallers.extend(
            typed(BasecallerRow, {"model": "models", "name": "models"}, name=name, tool=ENGINE, model=model)
        )
    if settings.input:
        for parameter in (*_SAMPLE_COLUMNS, *_PATTERN_COLUMNS, "sample"):
            if getattr(settings, parameter):
                problems.add(f"--{parameter}", "cannot be used with --input; put it in a sheet")
    elif not (settings.reference or settings.signal or settings.reads):
        problems.add(
            "--input", "give a sheet of samples, or --signal and --models, or --reads, or --reference with --assemblies"
        )
    else:
        sample = settings.sample or (bare_name(Path(settings.reference)) if settings.reference else "sample")
        cells = {column: getattr(settings, column) for column in _SAMPLE_COLUMNS}
        study.samples.extend(typed(SampleRow, {}, sample=sample, **cells))
        for parameter, column in _PATTERN_COLUMNS.items():
            matches = [path for path in request.matches.get(parameter, []) if not is_side_file(Path(path))]
            if getattr(settings, parameter) and not matches:
                problems.add(f"--{parameter}", f"{getattr(settings, parameter)} matches no file")
            for path, name in zip(matches, _distinct_names(matches), strict=True):
                origin = {"name": parameter, column: parameter}
                study.calls.extend(typed(CallsRow, origin, sample=sample, name=name, **{column: path}))
    return study


def _model_names(models: list[str], training: bool) -> list[str]:
    """A trained model is named after its published folder, not the `model` in it, and apart from any trained now."""
    names = _distinct_names([re.sub(r"(?<=[^/.])/(model|bonito)/*$", "", model) for model in models], keep_suffix=True)
    return [f"earlier_{name}" if training and re.fullmatch("(?i)trained(_.*)?", name) else name for name in names]


def _distinct_names(paths: list[str], keep_suffix: bool = False) -> list[str]:
    """The last parts of the paths or, if those repeat, the nearest folders that do not."""
    parts = [PurePosixPath(path).parts[::-1] for path in paths]
    last = [names[0] if keep_suffix else bare_name(Path(names[0])) for names in parts if names]
    options = [last, *map(list, zip(*parts, strict=False))]
    return next((names for names in options if len(set(names)) == len(paths)), paths)
