"""The SQL files. Values travel as `{name:Type}` parameters; `$name` includes queries/fragments/name.sql."""

import re
from functools import cache
from pathlib import Path

_ROOT = Path(__file__).parent
_COMMENT = re.compile(r"^\s*--.*\n", re.MULTILINE)
_FRAGMENT = re.compile(r"(?<!\w)\$([a-z_][a-z_/]*)")


def _read(path: Path) -> str:
    text = _COMMENT.sub("", path.read_text(encoding="utf-8")).strip().removesuffix(";")
    return _FRAGMENT.sub(
        lambda found: statement(found[1] if "/" in found[1] else f"fragments/{found[1]}"), text
    )


@cache
def statement(name: str) -> str:
    """The text of queries/NAME.sql."""
    return _read(_ROOT / "queries" / f"{name}.sql")


def migrations() -> list[tuple[int, list[str]]]:
    """Each migration's number and statements, in order."""
    paths = sorted((_ROOT / "migrations").glob("*.sql"))
    return [(int(path.name.partition("_")[0]), _read(path).split(";\n")) for path in paths]
