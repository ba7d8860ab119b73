"""Calls as files. Text from models and tools never becomes a spreadsheet formula."""

import csv
import io
import json
from collections.abc import Mapping, Sequence

Record = Mapping[str, object]

_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


def _cell(value: object) -> object:
    if isinstance(value, list | tuple):
        value = " ".join(map(str, value))
    if isinstance(value, str) and (
        value.lstrip().startswith(_FORMULA_STARTS) or value.startswith(("\t", "\r"))
    ):
        return f"'{value}"
    return value


def as_csv(records: Sequence[Record]) -> bytes:
    text = io.StringIO()
    # Quoting every cell keeps it whole where a spreadsheet splits on semicolons.
    writer = csv.writer(text, quoting=csv.QUOTE_ALL)
    writer.writerows(records[:1])
    writer.writerows(map(_cell, record.values()) for record in records)
    # Excel reads UTF-8 only after a byte-order mark.
    return text.getvalue().encode("utf-8-sig")


def as_json_lines(records: Sequence[Record]) -> bytes:
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records).encode()
