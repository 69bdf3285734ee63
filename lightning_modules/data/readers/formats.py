"""The reader for each kind of file that holds both sides of its pairs."""

from collections.abc import Iterator
from pathlib import Path

from lightning_modules.data.readers.arrow_files import read_columnar
from lightning_modules.data.readers.delimited_text import delimited_rows
from lightning_modules.data.readers.files import ascii_head, read_head
from lightning_modules.data.readers.json_rows import is_json, read_json
from lightning_modules.data.readers.pair_table import header_test, read_table
from lightning_modules.data.readers.records import NumberedPair, Reading
from lightning_modules.data.readers.treebank import read_treebank
from lightning_modules.data.readers.workbook import read_workbook

DELIMITED = {".tsv", ".csv", ".tab", ".psv"}
JSON = {".jsonl", ".ndjson", ".json"}
COLUMNAR = {".parquet", ".pq", ".arrow", ".feather"}
WORKBOOK = {".xlsx", ".xlsm"}
TREES = {".ptb", ".mrg"}
BOTH_SIDES = DELIMITED | JSON | COLUMNAR | WORKBOOK | TREES | {".tmx"}
"""Suffixes of files that hold whole pairs."""
SGML = {".sgm", ".sgml", ".xml"}
PLAIN = {".txt", ".text"}
"""These may be one side or a table."""
UNREADABLE = {".xls", ".ods", ".zip", ".tar", ".tgz"}
"""Not passed over in silence: reading them says what to do."""


def is_columnar(path: Path, suffix: str) -> bool:
    return suffix in COLUMNAR or read_head(path).startswith((b"PAR1\x15", b"ARROW1\0"))


def read_file(path: Path, suffix: str, reading: Reading) -> Iterator[NumberedPair]:
    """Goes by content where that is plain, and otherwise by `suffix`."""
    if is_columnar(path, suffix):
        return read_columnar(path, reading)
    if suffix in WORKBOOK:
        return read_workbook(path, reading)
    if suffix in TREES:
        return read_treebank(path, reading)
    if suffix == ".tmx" or ascii_head(path).startswith(("<?xml", "<tmx", "<!DOCTYPE tmx")):
        from lightning_modules.data.readers.tmx import read_tmx  # xml.sax imports urllib

        return read_tmx(path, reading)
    if suffix in JSON or is_json(path):
        return read_json(path, reading)
    return read_table(delimited_rows(path, header_test(path, reading), reading), path, reading)
