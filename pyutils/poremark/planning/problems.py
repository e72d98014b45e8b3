"""Collecting everything that is wrong with a run's inputs, so that all of it is reported at once."""

import difflib
import posixpath
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal, TypeVar

from pydantic import BaseModel, ValidationError

Parsed = TypeVar("Parsed", bound=BaseModel)
PathKind = Literal["file", "folder", "any", "signal", "pattern"]


@dataclass(frozen=True)
class Origin:
    """Where values came from: a row of a sheet, or the command line. Relative paths start at `folder`."""

    folder: str
    sheet: str | None = None
    row: int | None = None
    parameters: Mapping[str, str] = field(default_factory=dict)

    def at(self, column: str) -> str:
        return (
            f"{self.sheet}, row {self.row}, column '{column}'"
            if self.sheet
            else f"--{self.parameters.get(column, column)}"
        )

    def resolve(self, path: str) -> str:
        if re.match(r"\w+://|/", path):
            return path
        # Sheets typed on Windows have backslashes.
        path = path.replace("\\", "/")
        address = re.fullmatch(r"(\w+://[^/]*)(.*)", self.folder)
        return address[1] + posixpath.normpath(f"{address[2]}/{path}") if address else posixpath.join(self.folder, path)


class ExpectedPath(BaseModel):
    """An input for Nextflow to look for, and `where` the user named it. Signal may have to lie in a `subfolder`."""

    path: str
    kind: PathKind
    subfolder: list[str] | None
    where: str


@dataclass
class Problems:
    """`messages` stop the run and `notes` do not. Only Nextflow can check the `paths` on every kind of storage."""

    messages: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    paths: list[ExpectedPath] = field(default_factory=list)
    _read_whole: bool = True

    def add(self, where: str, what: str) -> None:
        self.messages.append(f"{where}: {what}")

    def finish_reading(self) -> None:
        self._read_whole = not self.messages

    def add_mismatch(self, where: str, what: str) -> None:
        """A problem between rows or sheets. It is left unsaid if some could not be read, which may be its cause."""
        if self._read_whole:
            self.add(where, what)

    def require_distinct(self, entries: Iterable[tuple[str, Origin]], column: str, what: str) -> None:
        """Letter case makes no difference, since results go into folders and some file systems ignore it."""
        first: dict[str, Origin] = {}
        for key, origin in entries:
            earlier = first.setdefault(key.casefold(), origin)
            if earlier is not origin:
                self.add(origin.at(column), f"has the same {what} as {earlier.at(column)}")

    def expect_path(
        self, origin: Origin, column: str, text: str, kind: PathKind = "file", subfolder: list[str] | None = None
    ) -> str:
        """The resolved path."""
        path = origin.resolve(text)
        self.paths.append(ExpectedPath(path=path, kind=kind, subfolder=subfolder, where=origin.at(column)))
        return path

    def validate(self, model: type[Parsed], values: Mapping[str, object], origin: Origin) -> Parsed | None:
        """Parse the values. Bad optional ones are reported and left out, so that the other checks can go on."""
        try:
            return model.model_validate(values)
        except ValidationError as error:
            bad = {str(issue["loc"][0]): issue for issue in error.errors()}
        for column, issue in bad.items():
            reason = (
                issue["msg"]
                .removeprefix("Value error, ")
                .replace("Input should", "should")
                .replace("String should", "should")
            )
            self.add(
                origin.at(column),
                "is empty" if issue["type"] == "missing" else f"{str(values[column])!r} is not valid: {reason}",
            )
        if any(model.model_fields[column].is_required() for column in bad):
            return None
        return model.model_validate({column: value for column, value in values.items() if column not in bad})


def closest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    by_key = {re.sub(r"[-_ ]", "", name.lower()): name for name in known}
    matches = difflib.get_close_matches(re.sub(r"[-_ ]", "", word.lower()), by_key, 1, cutoff)
    return by_key[matches[0]] if matches else None


def suggestion(word: str, known: Iterable[str], prefix: str = "") -> str:
    match = closest(word, known)
    return f"; did you mean '{prefix}{match}'?" if match else ""
