"""Syntax that Nextflow 25.10 and later refuse, although the 25.04 linter accepts it."""

import re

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
