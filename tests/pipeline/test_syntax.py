"""What some releases of Nextflow refuse, although the 25.04 linter accepts it."""

import re
from collections import Counter

import pytest

from helpers import ROOT

# The parser reads `T ?` as a nullable type.
INSTANCEOF_BEFORE_TERNARY = re.compile(r"instanceof\s+[\w.]+\s*(<[^()\n]*>|\[\s*\])?\s*\?")


@pytest.mark.parametrize(
    ("code", "refused"),
    [
        ("x instanceof Boolean ? a : b", True),
        ("y && x !instanceof java.nio.file.Path\n    ? a\n    : b", True),
        ("x instanceof List<String>? a : b", True),
        ("(x instanceof Boolean) ? a : b", False),
        ("x instanceof Boolean && x ? a : b", False),
    ],
)
def test_the_search_tells_bracketed_from_unbracketed(code, refused):
    assert bool(INSTANCEOF_BEFORE_TERNARY.search(code)) == refused


def test_instanceof_is_bracketed_before_a_ternary():
    files = [*ROOT.glob("*"), *(path for folder in ("modules", "conf", "tests") for path in (ROOT / folder).rglob("*"))]
    sources = {path: path.read_text(encoding="utf-8") for path in files if path.suffix in (".nf", ".config")}
    assert {ROOT / "main.nf", ROOT / "nextflow.config"} < sources.keys()
    assert [(path, match[0]) for path in sources for match in INSTANCEOF_BEFORE_TERNARY.finditer(sources[path])] == []


def test_a_module_with_includes_is_included_from_one_file():
    """The strict parser of Nextflow 25.04 would run it again for the second file, and fail on the repeated names."""

    def included(path):
        found = (
            (path.parent / name).resolve() for name in re.findall(r"(?m)^include .* from '(.*)'", path.read_text())
        )
        return {module / "main.nf" if module.is_dir() else module.with_suffix(".nf") for module in found}

    counts = Counter(module for path in [ROOT / "main.nf", *ROOT.glob("modules/**/*.nf")] for module in included(path))
    assert counts[ROOT / "modules/basecall/main.nf"]
    assert [module for module, count in counts.items() if count > 1 and included(module)] == []
